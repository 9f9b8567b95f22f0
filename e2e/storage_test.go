package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// A pile is large beside the segments, metadata and state that a region keeps
// however little it holds.
const (
	pileMessages    = 128
	pileMessageSize = 128 << 10
	pileSize        = pileMessages * pileMessageSize
	pileSlack       = pileSize / 4
	// A ledger that is not full stays, so those of two topics must fit well within the slack.
	ledgerEntries = 8
)

var eagerTrimming = harness.Settings{
	"managedLedgerMaxEntriesPerLedger":          strconv.Itoa(ledgerEntries),
	"managedLedgerMinLedgerRolloverTimeMinutes": "0",
	"retentionCheckIntervalInSeconds":           "1",
	"logSizeLimit":                              strconv.Itoa(1 << 20),
	"gcWaitTime":                                "500",
}

// publishPile fills a topic, and returns the payloads and their ledgers' count.
func publishPile(t *testing.T, r *harness.Region, topic string) (payloads [][]byte, ledgers int) {
	t.Helper()
	producer := r.Producer(entryEach(topic))
	defer producer.Close()
	var ledger, entry int64
	for i := range pileMessages {
		payloads = append(payloads, noise(pileMessageSize))
		id := harness.Send(t, producer, &pulsar.ProducerMessage{Payload: payloads[i]})
		if id.LedgerID() != ledger {
			require.Greater(t, id.LedgerID(), ledger)
			ledger, entry, ledgers = id.LedgerID(), 0, ledgers+1
		}
		require.Equal(t, entry, id.EntryID(), "a ledger's entries count from 0")
		entry++
	}
	return payloads, ledgers
}

func waitDiskBelow(t *testing.T, r *harness.Region, limit int64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if used := r.DiskUsage(); used >= limit {
			return fmt.Errorf("%s takes %d bytes of disk, not under %d", r.Name, used, limit)
		}
		return nil
	})
}

func TestDiskSpaceReturnsOnceNobodyNeedsTheMessages(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, eagerTrimming, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	replicated, local := harness.Topic("scans"), "persistent://public/default/scans"
	westReplicated, westLocal := west.Consumer(replicated, "archive"), west.Consumer(local, "archive")
	eastReplicated := east.Consumer(replicated, "archive")
	f.Cut(west, east)

	owed, ledgers := publishPile(t, west, replicated)
	require.Greater(t, ledgers, 4, "the topic rolls over")
	private, _ := publishPile(t, west, local)
	require.Greater(t, west.DiskUsage(), int64(2*pileSize))

	// The local topic's space shows that trimming has run, and has spared what
	// east is still owed.
	requirePayloads(t, westReplicated, owed...)
	requirePayloads(t, westLocal, private...)
	waitDiskBelow(t, west, pileSize+pileSlack)
	require.Greater(t, west.DiskUsage(), int64(pileSize))

	f.Heal(west, east)
	waitDiskBelow(t, west, pileSlack)
	require.Greater(t, east.DiskUsage(), int64(pileSize-pileSlack), "east keeps what is not acknowledged")
	requirePayloads(t, eastReplicated, owed...)
	waitDiskBelow(t, east, pileSlack)

	// With the messages gone, subscriptions and links still know where they are.
	east.WaitBacklog(replicated, "archive", 0)
	west.Restart()
	east.Restart()
	publishText(t, west.Producer(entryEach(replicated)), "after trimming")
	requireNext(t, westReplicated, "after trimming")
	requireNext(t, eastReplicated, "after trimming")
}

func TestPurgingADeletedTopicReturnsItsSpace(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", eagerTrimming)
	const topic = "persistent://public/default/scans"
	r.Consumer(topic, "archive").Close()
	publishPile(t, r, topic)
	require.Greater(t, r.DiskUsage(), int64(pileSize))

	r.MustCall(http.MethodDelete, harness.TopicPath(topic)+"?force=true", "")
	r.Operate("admin", "topics", "purge-deleted", topic)
	waitDiskBelow(t, r, pileSlack)
}

func TestBacklogSurvivesAKillAcrossLedgers(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", eagerTrimming)
	const topic = "persistent://public/default/scans"
	r.Consumer(topic, "archive").Close()
	payloads, _ := publishPile(t, r, topic)

	r.Kill()
	r.Start()
	r.WaitBacklog(topic, "archive", pileMessages)
	requirePayloads(t, r.Consumer(topic, "archive"), payloads...)
}

// The disk is made full by demanding more free space than any disk has.
func TestFullDiskRefusesMessagesAndLosesNone(t *testing.T) {
	t.Parallel()
	_, west, east := twoRegions(t)
	const minFree = "minUsableSizeForEntryLogCreation"
	topic := harness.Topic("orders")
	fromWest, fromEast := west.Stream(entryEach(topic)), east.Stream(entryEach(topic))
	fromWest.Send(50)
	fromEast.Send(50)
	fromEast.End()
	west.WaitLink(topic, east, harness.Drained)

	east.Settings[minFree] = strconv.Itoa(1 << 60)
	east.Restart()
	_, err := harness.NewClient(t, east.BrokerURL()).CreateProducer(entryEach(topic))
	require.ErrorContains(t, err, east.Dir, "the error says which disk")
	ready := east.Call(http.MethodGet, "/admin/v2/brokers/ready", "")
	require.Equal(t, http.StatusInsufficientStorage, ready.Status)
	require.Contains(t, ready.Body, east.Dir)

	// Consuming is what frees space, so it has to work. The peer keeps its entries.
	tail := east.Tail(topic, "live")
	tail.WaitEnd(fromEast)
	tail.WaitAcknowledged()
	fromWest.Send(50)
	link := west.WaitLink(topic, east, func(l harness.LinkStats) bool { return strings.Contains(l.Reason, east.Dir) })
	require.EqualValues(t, 50, link.ReplicationBacklog)

	delete(east.Settings, minFree)
	east.Restart()
	fromWest.End()
	tail.RequireExactly(fromWest, fromEast)
}
