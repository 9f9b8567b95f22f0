package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation/backfill"
)

func TestBackfillSurvivesKillsOnBothSides(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "cent")
	west, east, cent := f.Regions[0], f.Regions[1], f.Regions[2]
	topic, large := harness.Topic("orders"), harness.Topic("large")
	atWest := func(args ...string) []string { return append([]string{"admin", "--admin-url", west.WebURL()}, args...) }
	add := atWest("namespaces", "set-clusters", harness.Namespace, "--clusters", "west,east,cent", "--backfill")
	from := func(origin string) (line backfill.Line) {
		var report backfill.Report
		west.Get("/admin/v2/namespaces/"+harness.Namespace+"/backfill", &report)
		for _, line = range report.Backfills {
			if line.From == origin {
				break
			}
		}
		return line
	}

	refused := harness.Exec(t, add...)
	require.NotZero(t, refused.Code)
	require.Contains(t, refused.Stderr, "take the cluster off the list, then add it again with --backfill")

	// Subscriptions keep the history, and what arrives.
	for _, r := range f.Regions {
		r.Consumer(topic, "keep").Close()
		r.Consumer(large, "keep").Close()
	}
	west.SetClusters(harness.Namespace, west, east)
	west.WaitApplied(east, cent)
	streams := []*harness.Stream{west.Stream(entryEach(topic)), east.Stream(entryEach(topic))}
	streams[0].Send(2000)
	streams[1].Send(300)
	streams[0].WaitConfirmed(2000)
	streams[1].WaitConfirmed(300)
	streams[1].End()
	chunked := noise(20 << 10)
	harness.Send(t, west.Producer(pulsar.ProducerOptions{Topic: large, EnableChunking: true, DisableBatching: true, ChunkMaxMessageSize: 2 << 10}),
		&pulsar.ProducerMessage{Payload: chunked})

	// East is down when the order is given. At this rate, west needs minutes.
	east.Kill()
	display := harness.Start(t, harness.Command{Args: append(add, "--backfill-rate", "1K")})
	display.WaitOutput("east to cent: waiting")
	display.WaitOutput("west to cent: ")
	display.Signal(os.Interrupt)
	require.Contains(t, display.Wait().Stderr, "the regions go on with the backfill")

	for _, victim := range []*harness.Region{west, cent} {
		left := from("west").Remaining
		harness.WaitFor(t, "history to move", func() bool {
			line := from("west")
			left = max(left, line.Remaining)
			return line.State == backfill.Running && line.Remaining < left
		})
		victim.Kill()
		victim.Start()
	}
	streams[0].Send(100)
	streams[0].End()
	east.Start()

	done := harness.Exec(t, append(add, "--backfill-rate", "-1", "--json")...)
	require.Zero(t, done.Code, done.Stderr)
	var report backfill.Report
	require.NoError(t, json.Unmarshal([]byte(done.Stdout), &report))
	require.True(t, report.Done)
	require.Len(t, report.Backfills, 2)
	require.EqualValues(t, streams[1].Sent(), from("east").Entries)

	cent.Tail(topic, "keep").RequireExactly(streams...)
	require.Equal(t, chunked, harness.Receive(t, cent.Consumer(large, "keep")).Payload())
	require.Regexp(t, `acme/everywhere +west +cent +done +2 `, harness.Exec(t, atWest("namespaces", "backfill-status", harness.Namespace)...).Stdout)

	t.Run("a whole tenant", func(t *testing.T) {
		const local = harness.Tenant + "/local"
		west.MustCall(http.MethodPut, "/admin/v2/namespaces/"+local, "")
		ledger := "persistent://" + local + "/ledger"
		publishText(t, west.Producer(pulsar.ProducerOptions{Topic: ledger}), "before")
		west.WaitApplied(east)
		notes := "persistent://" + local + "/notes" // east has had the namespace to itself too
		publishText(t, east.Producer(pulsar.ProducerOptions{Topic: notes}), "in east")

		command := atWest("tenants", "set-clusters", harness.Tenant, "--clusters", "west,east,cent", "--backfill")
		dry := harness.Exec(t, append(command, "--dry-run")...)
		require.Contains(t, dry.Stdout, "acme/local: add cent and east; backfill cent, east and west", dry.Stderr)
		require.JSONEq(t, `["west"]`, west.MustCall(http.MethodGet, "/admin/v2/namespaces/"+local+"/replication", ""))

		result := harness.Exec(t, command...)
		require.Regexp(t, `acme/local +west +east +done +1 +1 +0 `, result.Stdout, result.Stderr)
		requireNext(t, east.Consumer(ledger, "late"), "before")
		requireNext(t, cent.Consumer(ledger, "late"), "before")
		requireNext(t, west.Consumer(notes, "late"), "in east")
	})
}
