package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation/status"
	"parallax/federation/status/tally"
)

// statusShows waits until `status` exits with a code and prints all the patterns.
func statusShows(u cliUser, line string, code int, patterns ...string) {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		result := u.start(line).Wait()
		missing := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return regexp.MustCompile(p).MatchString(result.Stdout) })
		if result.Code != code || result.Stderr != "" || len(missing) > 0 {
			return fmt.Errorf("%s exits with %d, and lacks %q:\n%s%s", line, result.Code, missing, result.Stdout, result.Stderr)
		}
		return nil
	})
}

func TestStatusFollowsAFederationThroughItsFaults(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east, north := f.Regions[0], f.Regions[1], f.Regions[2]
	u, topic := cliAt(t, west), harness.Topic("orders")
	orders := west.Stream(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	orders.Send(5)
	const healthy = `\nHealthy: 3 regions, 6 links in use\.\n$`
	statusShows(u, "status", 0, healthy, `north +healthy +\S+ +1/1 +1/1 +1 +[\d.]+ .iB`, `west → east +replicating +0 +0 B +0s .* in-step`)
	statusShows(u, "status --admin-url "+east.StartGateway(nil).WebURL(), 0, healthy, "as east sees it")

	// A pause is no fault until its backlog meets the limit.
	control := func(line string) {
		result := u.start("admin replication "+line+" --to east", harness.Namespace).Wait()
		require.Zero(t, result.Code, result.Stderr)
	}
	control("pause")
	orders.Send(7)
	statusShows(u, "status", 0, `west → east +paused +7 `, `is paused for acme/everywhere`, `acme/everywhere/orders +west → east +paused +7`)
	control("set-limit --age 10h --action hold")
	statusShows(u, "status", 0, `limit in 9h5\dm`)
	require.Equal(t, 1.0, west.Metric("parallax_link_topics", "state", "paused"))
	require.Zero(t, west.Metric("parallax_link_active_lag_seconds", "remote_cluster", "east"))
	require.Zero(t, west.Metric("pulsar_replication_disconnected_count", "remote_cluster", "east"))
	require.Positive(t, west.Metric("parallax_link_backlog_bytes", "remote_cluster", "east"))
	require.Positive(t, west.Metric("parallax_link_limit_usage_ratio", "remote_cluster", "east"))
	control("set-limit --size 1 --action hold")
	statusShows(u, "status", 2, `\nDegraded: west → east has 1 topic at the limit.*\n$`)
	statusShows(u, "status public/default", 0, `west → east +unused`)
	control("resume")
	control("set-limit --size 1G --action hold")
	statusShows(u, "status", 0, healthy)

	f.Relay(west, east).Cut()
	orders.Send(3)
	statusShows(u, "status acme", 2, "answered through north", `west → east +unreachable +3 `, `east → west +replicating`,
		`\nDegraded.*: west → east is unreachable for 1 of 1 topic: .*parallax doctor.*\n$`)
	harness.Eventually(t, func() error {
		var r status.Report
		require.NoError(t, json.Unmarshal([]byte(cliAt(t, north).start("status --json").Wait().Stdout), &r))
		i := slices.IndexFunc(r.Links, func(l status.Link) bool { return l.From == "west" && l.To == "east" })
		if i < 0 || r.Links[i].State != tally.Unreachable || r.Links[i].Backlog != 3 || r.Links[i].LagSeconds == 0 || r.Links[i].Worst[0].Name != topic {
			return fmt.Errorf("north reports %+v", r)
		}
		return nil
	})
	f.Relay(west, east).Heal()

	north.Pause()
	statusShows(u, "status", 2, `north +silent +\?`, `north → west +unknown +\?`, `west → north .*\n  \S`, `\nDegraded.*: north does not answer.*\n$`)
	north.Resume()
	statusShows(u, "status", 0, healthy)

	east.MustCall(http.MethodPut, "/admin/v2/clusters/twin", fmt.Sprintf(`{"serviceUrl": %q}`, north.WebURL()))
	statusShows(u, "status", 2, `twin +misaddressed`, `\nDegraded.*"twin" .*clusters update twin.*\n$`)
}

func TestStatusOfOneRegion(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	u := cliAt(t, r)
	u.fails("nobody", "status nobody")
	u.fails("public/none", "status public/none --watch")
	u.fails("--help", "status a/b/c")
	u.fails("--interval needs --watch", "status --interval 1s")

	watch := u.start("status --watch --json --interval 100ms")
	harness.WaitFor(t, "two healthy reports", func() bool { return strings.Count(watch.Stdout(), "Healthy: 1 region,") >= 2 })
	r.Stop()
	u.fails("cannot reach", "status")
	harness.WaitFor(t, "the watch to say that it has no answer", func() bool { return strings.Contains(watch.Stderr(), "No status at") })
	watch.Stop()
	for line := range strings.Lines(watch.Stdout()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestStatusShowsAWaitingSyncAConflictAndABackfill(t *testing.T) {
	t.Parallel()
	f := harness.StartRegions(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	u := cliAt(t, west)
	east.CreateTenant("east")
	east.CreateNamespace(harness.Namespace, "east")
	f.Configure(west)
	f.Register(east)
	statusShows(u, "status", 2, `west → east .* waiting`, `\nDegraded: .*start or stop the replication of acme/everywhere.*set-clusters.*\n$`)
	cliAt(t, east).ok("admin tenants update acme -c west,east")
	cliAt(t, east).ok("admin namespaces set-clusters -c west,east", harness.Namespace)
	west.WaitApplied(east)

	f.Cut(west, east)
	for i, r := range f.Regions {
		r.MustCall(http.MethodPost, harness.NamespacePath(harness.Namespace)+"/messageTTL", fmt.Sprint(1000+i))
	}
	f.Heal(west, east)
	statusShows(u, "status", 0, `Note: The configuration has \d+ conflict`)
	west.WaitMetric(func(n float64) bool { return n > 0 }, "parallax_sync_conflicts")

	const history = "persistent://acme/old/events"
	west.CreateNamespace("acme/old", "west")
	west.Consumer(history, "keeps")
	west.Stream(pulsar.ProducerOptions{Topic: history, DisableBatching: true}).Send(4)
	west.MustCall(http.MethodPost, "/admin/v2/federation/controls/pause?to=east", "")
	west.MustCall(http.MethodPost, harness.NamespacePath("acme/old")+"/replication?backfill=true", `["west", "east"]`)
	statusShows(u, "status", 0, "paused for everything", "west → east is backfilling: 0% done, 4 of 4 entries to go")
	require.Equal(t, 4.0, west.Metric("parallax_link_backfill_entries"))
}
