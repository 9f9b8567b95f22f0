package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation/membership"
	"parallax/federation/sync"
)

// succeeds returns the output of a command that may note its progress.
func (u cliUser) succeeds(line string, more ...string) string {
	u.t.Helper()
	result := u.start(line, more...).Wait()
	require.Zero(u.t, result.Code, "%s: %s", line, result.Stderr)
	return result.Stdout
}

// waitList waits until the list at a path holds exactly these names.
func waitList(t *testing.T, r *harness.Region, path string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got []string
		if err := r.TryGet(t.Context(), path, &got); err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s in %s is %v, not %v", path, r.Name, got, want)
		}
		return nil
	})
}

// storedIn returns the payloads that a region has of a topic.
func storedIn(t *testing.T, r *harness.Region, topic string) (payloads []string) {
	t.Helper()
	reader, err := r.Client().CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(t, err)
	defer reader.Close()
	for reader.HasNext() {
		message, err := reader.Next(t.Context())
		require.NoError(t, err)
		payloads = append(payloads, string(message.Payload()))
	}
	return payloads
}

const (
	clustersRoute    = "/admin/v2/clusters"
	replicationRoute = "/admin/v2/namespaces/" + harness.Namespace + "/replication"
	topicsRoute      = "/admin/v2/persistent/" + harness.Namespace
	keepEverything   = "admin namespaces set-retention " + harness.Namespace + " --size -1 --time -1"
)

func TestARegionJoinsAWholeFederationInOneStep(t *testing.T) {
	t.Parallel()
	west, east, north := harness.StartRegion(t, "west", nil), harness.StartRegion(t, "east", nil), harness.StartRegion(t, "north", nil)
	atWest, atNorth := cliAt(t, west), cliAt(t, north)
	require.Contains(t, cliAt(t, east).ok("admin clusters join", west.WebURL()), "west: registered both ways; configuration is in step")
	atWest.ok("admin tenants create acme")
	atWest.ok("admin namespaces create acme/everywhere --clusters west,east")

	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	closed := fmt.Sprintf("127.0.0.1:%d", harness.ReservePort(t))
	atNorth.fails("leads back to north itself", "admin clusters join", north.WebURL())
	atNorth.fails("no Parallax region answers", "admin clusters join", other.URL)
	atNorth.fails("serviceUrl", "admin clusters join", west.BrokerURL())
	atNorth.fails("west cannot reach north.*--advertised-url", "admin clusters join --advertised-url http://"+closed, west.WebURL())
	atNorth.fails("west cannot reach north at pulsar:", "admin clusters join --advertised-broker-url pulsar://"+closed, west.WebURL())
	atNorth.fails("leads to another region, named east", "admin clusters join --advertised-url "+east.WebURL(), west.WebURL())
	twin := harness.StartRegion(t, "east", nil)
	cliAt(t, twin).fails("already has a live region named east", "admin clusters join", west.WebURL())
	cliAt(t, twin).fails("both named east", "admin clusters join", east.WebURL())
	require.Contains(t, atNorth.ok("admin clusters join --dry-run", west.WebURL()), "east: would be registered both ways")
	require.Equal(t, []string{"east", "west"}, atWest.lines("admin clusters list"))
	require.Equal(t, []string{"north"}, atNorth.lines("admin clusters list"))

	// A namespace of its own with the same name would stop being served, so the exchange waits for that to be settled.
	atNorth.ok("admin tenants create acme")
	atNorth.ok("admin namespaces create acme/everywhere")
	east.Kill()
	said := atNorth.ok("admin clusters join", west.WebURL())
	require.Regexp(t, "west: registered both ways; the first exchange of configuration waits: .*acme/everywhere", said)
	require.Contains(t, said, "east: does not answer")
	waitList(t, north, replicationRoute, "north")
	atNorth.ok("admin tenants update acme --allowed-clusters west,east")
	atNorth.ok("admin namespaces set-clusters acme/everywhere --clusters west,east")
	north.WaitSync(west, sync.InStep)

	east.Start()
	for _, r := range []*harness.Region{west, east, north} {
		waitList(t, r, clustersRoute, "east", "north", "west")
		waitList(t, r, "/admin/v2/namespaces/public/default/replication", r.Name)
	}
	east.WaitSync(north, sync.InStep)
	var again membership.Joined
	atNorth.decode("admin clusters join --json "+east.WebURL(), &again)
	require.Len(t, again.Regions, 2)
	for _, r := range again.Regions {
		require.Equal(t, membership.AlreadyRegistered, r.Outcome)
	}
	waitList(t, west, replicationRoute, "east", "west")

	atNorth.ok("admin tenants create fresh")
	atNorth.ok("admin namespaces create fresh/ns --clusters north,east")
	waitList(t, east, "/admin/v2/namespaces/fresh/ns/replication", "east", "north")
	consumer := east.Consumer("fresh/ns/t", "s")
	north.Publish("fresh/ns/t", "hello")
	require.Equal(t, "hello", string(harness.Receive(t, consumer).Payload()))
}

func TestRetiringARegionUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east, north := f.Regions[0], f.Regions[1], f.Regions[2]
	atWest, atNorth, topic := cliAt(t, west), cliAt(t, north), harness.Topic("orders")
	atWest.fails("does not exist", "admin clusters retire south")

	north.Consumer("only-here", "s").Close()
	north.Publish("only-here", "precious")
	atWest.fails("only cluster of data in public/default", "admin clusters retire north")
	atNorth.ok("admin topics delete only-here --force")

	tails := []*harness.Tail{west.Tail(topic, "s"), east.Tail(topic, "s"), north.Tail(topic, "s")}
	fromEast, fromNorth := east.Stream(pulsar.ProducerOptions{Topic: topic}), north.Stream(pulsar.ProducerOptions{Topic: topic})
	f.Cut(east, north)
	fromNorth.Send(200)
	fromNorth.End()
	fromEast.Flow()
	fromEast.WaitConfirmed(100)
	planned := atWest.ok("admin clusters retire north --dry-run")
	require.Contains(t, planned, "north would be taken off the clusters of namespace "+harness.Namespace)
	require.Contains(t, planned, "north would first deliver to east")

	// The cut holds the drain, which is interrupted, called off, and begun again at the region itself.
	interrupted := atWest.start("admin clusters retire north")
	waitRefused(t, north.Client(), topic, "being retired")
	interrupted.Kill()
	waitList(t, west, replicationRoute, "east", "north", "west")
	atWest.ok("admin clusters retire north --cancel")
	north.Producer(pulsar.ProducerOptions{Topic: topic}).Close()
	owed := fromEast.Confirmed()
	retiring := atNorth.start("admin clusters retire north")
	waitRefused(t, north.Client(), topic, "being retired")
	f.Heal(east, north)
	result := retiring.Wait()
	require.Zero(t, result.Code, result.Stderr)
	require.Contains(t, result.Stdout, "north is retired")
	tails[2].WaitThrough(fromEast, owed-1)
	waitRefused(t, north.Client(), "fresh", "north")
	atNorth.ok("admin clusters retire north")

	fromEast.End()
	for i, r := range []*harness.Region{west, east} {
		for _, s := range []*harness.Stream{fromEast, fromNorth} {
			require.Equal(t, harness.Span(0, s.Sent()), harness.Runs(tails[i].WaitEnd(s)), "%s in %s", s.Name, r.Name)
		}
		waitList(t, r, clustersRoute, "east", "west")
		waitList(t, r, replicationRoute, "east", "west")
		require.NotContains(t, r.MustCall("GET", "/admin/v2/tenants/acme", "")+r.MustCall("GET", "/admin/v2/tenants/public", ""), "north")
	}
	require.Contains(t, cliAt(t, east).ok("admin clusters retire north"), "north is retired")

	deleted := atWest.start("admin clusters delete east").Wait()
	require.Zero(t, deleted.Code)
	require.Contains(t, deleted.Stderr, "clusters retire east --lost")
}

func TestALostRegionIsRefusedUntilItJoinsAnew(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east, north := f.Regions[0], f.Regions[1], f.Regions[2]
	atWest, atNorth, topic := cliAt(t, west), cliAt(t, north), harness.Topic("orders")
	atWest.ok(keepEverything)
	atWest.ok("admin namespaces create acme/old --clusters west,north")
	west.WaitApplied(north)
	north.Kill()
	west.Publish(topic, "1", "2", "3")
	atWest.fails("cannot be drained.*--lost", "admin clusters retire north")
	var lost membership.Retirement
	require.NoError(t, json.Unmarshal([]byte(cliAt(t, east).succeeds("admin clusters retire north --lost --json")), &lost))
	require.Len(t, lost.Owed, 1)
	require.Equal(t, membership.Owed{From: "west", To: "north", Entries: 3, Topics: 1, Reason: lost.Owed[0].Reason}, lost.Owed[0])
	waitList(t, west, clustersRoute, "east", "west")
	atWest.ok("admin namespaces delete acme/old")
	atWest.fails("must join anew", "admin clusters create north --url", north.WebURL())

	north.Start()
	north.Publish(topic, "stranded")
	atNorth.ok("admin namespaces set-clusters " + harness.Namespace + " --clusters north,west")
	harness.WaitFor(t, "north to be told why its sync is refused", func() bool {
		return strings.Contains(north.WaitSync(west, sync.Refused).Reason, "given up as lost")
	})
	north.WaitLink(topic, west, func(l harness.LinkStats) bool { return strings.Contains(l.Reason, "must join anew") })
	waitList(t, west, replicationRoute, "east", "west")
	require.Equal(t, []string{"1", "2", "3"}, storedIn(t, west, topic))

	rejoin := func() {
		atNorth.ok("admin clusters join", west.WebURL())
		for _, r := range f.Regions {
			waitList(t, r, clustersRoute, "east", "north", "west")
			waitList(t, r, replicationRoute, "east", "west")
			waitList(t, r, "/admin/v2/namespaces/acme", harness.Namespace)
			for _, peer := range f.Peers(r) {
				r.WaitSync(peer, sync.InStep)
			}
		}
		north.Publish("at-home", "public/default works")
	}
	rejoin()
	north.WaitLink(topic, west, harness.Drained)
	require.Equal(t, []string{"1", "2", "3", "stranded"}, storedIn(t, west, topic))

	north.Kill()
	atWest.succeeds("admin clusters retire north --lost")
	north.Wipe()
	north.Start()
	rejoin()
	atWest.ok("admin tenants update acme --allowed-clusters west,east,north")
	atWest.succeeds("admin namespaces set-clusters " + harness.Namespace + " --clusters west,east,north --wait")
	consumer := north.Consumer(topic, "s")
	east.Publish(topic, "welcome back")
	require.Equal(t, "welcome back", string(harness.Receive(t, consumer).Payload()))
}

func TestDeletingEverywhereReachesARegionThatWasDown(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east, north := f.Regions[0], f.Regions[1], f.Regions[2]
	atWest := cliAt(t, west)
	gone, reborn, parts, later := harness.Topic("gone"), harness.Topic("reborn"), harness.Topic("parts"), harness.Topic("later")
	atWest.ok(keepEverything)
	atWest.ok("admin topics create-partitioned-topic -p 2", parts)
	atWest.fails("does not exist in any", "admin topics delete --everywhere", gone)
	atWest.fails("use delete-partitioned-topic", "admin topics delete --everywhere", parts)
	atWest.fails("is a partition", "admin topics delete --everywhere", parts+"-partition-0")
	atWest.ok("admin topics create", later)
	for _, topic := range []string{gone, reborn, parts + "-partition-0"} {
		west.Publish(topic, "old")
		west.WaitLink(topic, north, harness.Drained)
		west.WaitLink(topic, east, harness.Drained)
	}
	reading := east.Consumer(gone, "s")
	atWest.fails("connected in east", "admin topics delete --everywhere", gone)
	reading.Close()
	require.Contains(t, atWest.ok("admin topics delete --everywhere --dry-run", gone), "north: would delete 1 topic with 1 entry")

	f.Cut(north, west)
	f.Cut(north, east)
	for _, topic := range []string{gone, reborn, parts + "-partition-1"} {
		north.Publish(topic, "old backlog")
	}
	north.Kill()
	said := atWest.ok("admin topics delete --everywhere", gone)
	require.Contains(t, said, "east: deleted 1 topic with")
	require.Contains(t, said, "north: does not answer, and deletes when it returns")
	cliAt(t, east).ok("admin topics delete --everywhere", reborn)
	atWest.ok("admin topics delete --everywhere", later)
	atWest.ok("admin topics delete-partitioned-topic --everywhere", parts)
	require.Empty(t, append(west.Topics(harness.Namespace), east.Topics(harness.Namespace)...))
	west.Publish(reborn, "new")

	// It returns cut off, so it has not heard when one of the names is used there for the first time.
	north.Start()
	north.Publish(later, "new in north")
	f.Heal(north, west)
	f.Heal(north, east)
	for _, r := range f.Regions {
		waitList(t, r, topicsRoute, later, reborn)
	}
	f.WaitDrained(reborn)
	f.WaitDrained(later)
	north.Restart()
	for _, r := range f.Regions {
		require.Equal(t, []string{"new"}, storedIn(t, r, reborn), r.Name)
		require.Equal(t, []string{"new in north"}, storedIn(t, r, later), r.Name)
		require.Equal(t, []string{later, reborn}, r.Topics(harness.Namespace), r.Name)
	}
}

func TestARemovedRegionGetsWhatItIsOwedAndCanBePurged(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	atWest, topic, parts := cliAt(t, west), harness.Topic("orders"), harness.Topic("parts")
	const purge, setClusters = "admin namespaces purge " + harness.Namespace + " --cluster east", "admin namespaces set-clusters " + harness.Namespace
	atWest.ok(keepEverything)
	atWest.ok("admin topics create-partitioned-topic -p 1", parts)
	atWest.fails("still in cluster east", purge+" --force")
	atWest.fails("does not exist", setClusters+" --wait --clusters west,south")

	// Paused, east keeps owing this.
	atWest.ok("admin replication pause --from east --to west", parts)
	east.Publish(parts, "from east")
	east.Consumer(topic, "s").Close()
	f.Cut(west, east)
	stream := west.Stream(pulsar.ProducerOptions{Topic: topic})
	stream.Flow()
	stream.WaitConfirmed(100)
	owed := stream.Confirmed()
	waiting := atWest.start(setClusters + " --wait --clusters west")
	waiting.WaitOutput("west owes east")
	waitList(t, west, replicationRoute, "east", "west")
	f.Heal(west, east)
	result := waiting.Wait()
	require.Equal(t, "east: applied\n", result.Stdout, result.Stderr)
	require.Equal(t, []string{"west"}, cliAt(t, east).lines("admin namespaces get-clusters", harness.Namespace))
	stream.End()
	require.GreaterOrEqual(t, len(storedIn(t, east, topic)), owed)

	atWest.fails("still owes other regions 1 entries", purge)
	require.Contains(t, atWest.ok(purge+" --dry-run"), "east: would delete 2 topics")
	east.Kill()
	require.Contains(t, atWest.ok(purge), "east: does not answer, and deletes when it returns")
	east.Start()
	west.WaitSync(east, sync.InStep)
	cliAt(t, east).ok("admin replication resume --to west", parts)
	waitList(t, east, topicsRoute, parts+"-partition-0") // the count is shared, and stays
	harness.Eventually(t, func() error {
		if said := atWest.ok(purge + " --dry-run"); !strings.Contains(said, "would delete 0 topics") {
			return fmt.Errorf("the purge is not finished: %s", said)
		}
		return nil
	})
	require.Equal(t, []string{"from east"}, storedIn(t, west, parts+"-partition-0"))
	require.Len(t, storedIn(t, west, topic), stream.Sent())
}

func TestRegionsOfSeveralBrokersDeleteAndDrainOnAllOfThem(t *testing.T) {
	t.Parallel()
	m := harness.StartMesh(t, quickLayout(t, 2, 3), "west", "east")
	west, east := m.Clusters[0], m.Clusters[1]
	atWest := cliUser{t, harness.Settings{"PULSAR_ADMIN_URL": west.WebURL()}}
	const partitions = 8
	parts := harness.Topic("parts")
	atWest.ok(keepEverything)
	fill := func(c *harness.Cluster) {
		atWest.ok(fmt.Sprint("admin topics create-partitioned-topic -p ", partitions), parts)
		west.WaitApplied(east)
		for i := range partitions {
			c.Publish(fmt.Sprint(parts, "-partition-", i), "one")
		}
	}
	fill(west)
	require.Contains(t, atWest.ok("admin topics delete-partitioned-topic --everywhere --dry-run", parts), "west: would delete 8 topics with 8 entries")
	atWest.ok("admin topics delete-partitioned-topic --everywhere", parts)
	require.Empty(t, append(west.Topics(harness.Namespace), east.Topics(harness.Namespace)...))

	fill(east)
	require.Contains(t, atWest.succeeds("admin clusters retire east"), "east is retired")
	require.Contains(t, atWest.ok("admin topics delete-partitioned-topic --everywhere --dry-run", parts), "west: would delete 8 topics with 8 entries")
}
