package e2e

import (
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation"
)

func linkIs(state string) func(harness.LinkStats) bool {
	return func(link harness.LinkStats) bool { return link.State == state }
}

func TestLinkControls(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	const replication = "admin replication "

	t.Run("a pause set at the peer holds through a restart, but for its exception", func(t *testing.T) {
		atWest, atEast := cliAt(t, west), cliAt(t, east)
		held, excepted := harness.Topic("held"), harness.Topic("excepted")
		require.Regexp(t, `west +east +\(all\) +paused`, atEast.ok(replication+"pause --from west --to east"))
		atWest.ok(replication+"resume --to east", excepted)
		west.Kill()
		west.Start()
		heldAtEast, exceptedAtEast := east.Consumer(held, "s"), east.Consumer(excepted, "s")
		publishText(t, west.Producer(entryEach(held)), "waits")
		publishText(t, west.Producer(entryEach(excepted)), "passes")
		requireNext(t, exceptedAtEast, "passes")
		link := west.WaitLink(held, east, linkIs("paused"))
		require.EqualValues(t, 1, link.ReplicationBacklog)
		require.Zero(t, link.MsgOutCount)

		west.WaitApplied(east) // the exception was set in west
		var set []federation.ShownControl
		atEast.decode(replication+"list --json", &set)
		require.Equal(t, []federation.ShownControl{
			{From: "west", To: "east", Paused: new(true)}, {From: "west", To: "east", Scope: excepted, Paused: new(false)},
		}, set)
		atWest.ok(replication + "resume --to east")
		requireNext(t, heldAtEast, "waits")
		require.JSONEq(t, "[]", atWest.ok(replication+"list --json"))
	})

	t.Run("a rate for the peer beats Pulsar's policy", func(t *testing.T) {
		atWest := cliAt(t, west)
		topic := harness.Topic("slow")
		consumer, producer := east.Consumer(topic, "s"), west.Producer(entryEach(topic))
		atWest.ok("admin topicPolicies set-replicator-dispatch-rate -bd 1 -dt 3600", topic)
		publishText(t, producer, "first")
		publishText(t, producer, "second")
		requireNext(t, consumer, "first")
		west.WaitLink(topic, east, func(link harness.LinkStats) bool { return link.Reason == "held to a rate limit: 1 bytes per 1h0m0s" })
		require.Contains(t, atWest.ok(replication+"set-rate --to east --byte-rate 1M", topic), "1048576 bytes per 1s")
		requireNext(t, consumer, "second")
		require.Contains(t, atWest.ok(replication+"remove-rate --to east", topic), "1 bytes per 1h0m0s")
	})

	t.Run("a limit drops the oldest", func(t *testing.T) {
		atWest := cliAt(t, west)
		topic := harness.Topic("limited")
		consumer, producer := east.Consumer(topic, "s"), west.Producer(entryEach(topic))
		atWest.ok(replication+"pause --to east", topic)
		publishText(t, producer, "old")
		publishText(t, producer, "new")
		require.Contains(t, atWest.ok(replication+"set-limit --to east --size 1 --action drop --dry-run", topic), "1 bytes, then drop")
		require.NotContains(t, atWest.ok(replication+"list", topic), "drop")
		atWest.ok(replication+"set-limit --to east --size 1 --action drop", topic)
		west.WaitLink(topic, east, func(link harness.LinkStats) bool { return link.DroppedEntries == 1 })
		atWest.ok(replication+"remove-limit --to east", topic)
		atWest.ok(replication+"resume --to east", topic)
		requireNext(t, consumer, "new")
	})

	t.Run("mistakes are named and change nothing", func(t *testing.T) {
		atWest := cliAt(t, west)
		for line, why := range map[string]string{
			"pause":                          `"to" not set`,
			"pause --to north":               `cluster "north" does not exist`,
			"pause --to west":                "sends nothing to itself",
			"resume --to east public/absent": "does not exist",
			"pause --to east public":         "is a tenant",
			"pause --to east t-partition-0":  "all of a topic's partitions",
			"set-rate --to east":             "msg-rate",

			"set-rate --to east --msg-rate -5":           "0 or more",
			"set-limit --to east --size 1G":              "--action is missing",
			"set-limit --to east --size 1G --action end": "unknown action",
			"skip --to east absent":                      "does not exist",
		} {
			atWest.fails(why, replication+line)
		}
		atWest.fails("is empty", replication+"pause --to east", "")
		require.JSONEq(t, "[]", atWest.ok(replication+"list --json"))
	})

	t.Run("a control for a sender that is away says so", func(t *testing.T) {
		atWest := cliAt(t, west)
		east.Kill()
		result := atWest.start(replication + "set-rate --from east --to west --msg-rate 1000").Wait()
		require.Equal(t, 2, result.Code)
		require.Contains(t, result.Stderr, "east has not applied it yet")
		east.Settings["maxMessageSize"] = "1024"
		east.Start()
	})

	t.Run("a partition's entry is skipped from the peer", func(t *testing.T) {
		atWest, atEast := cliAt(t, west), cliAt(t, east)
		topic := harness.Topic("large")
		partition := topic + "-partition-1"
		atWest.ok("admin topics create-partitioned-topic -p 2", topic)
		west.WaitApplied(east)
		consumer, producer := east.Consumer(partition, "s"), west.Producer(entryEach(partition))
		sent := harness.Send(t, producer, &pulsar.ProducerMessage{Payload: noise(64 << 10)})
		publishText(t, producer, "behind it")
		west.WaitLink(partition, east, func(link harness.LinkStats) bool {
			return link.State == "refused" && strings.Contains(link.Reason, "replication skip")
		})

		const skip = replication + "skip --from west --to east "
		atEast.fails(partition, skip+topic)
		require.Contains(t, atEast.ok(skip+"--dry-run", partition), "Would skip")
		var skipped federation.Skipped
		atEast.decode(skip+"--json "+partition, &skipped)
		require.True(t, skipped.Skipped)
		require.Equal(t, [2]int64{sent.LedgerID(), sent.EntryID()}, [2]int64{skipped.LedgerID, skipped.EntryID})
		requireNext(t, consumer, "behind it")
		require.Contains(t, atEast.ok(skip+"--message-id", skipped.ID().String(), partition), "Nothing was skipped")
		require.EqualValues(t, 1, west.WaitLink(partition, east, harness.Drained).DroppedEntries)
	})
}
