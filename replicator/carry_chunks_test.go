package replicator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/subscription"
	"parallax/internal/crashfs"
	"parallax/ledger/topiclog"
)

var eagerTrimming = setup{logs: topiclog.Options{Rollover: topiclog.Rollover{MaxBytes: 1}}}

func (w *world) backlogOf(region, name string) uint64 {
	stats, err := w.regions[region].Broker.Stats(w.t.Context(), orders)
	require.NoError(w.t, err)
	return stats.Subscriptions[name].MsgBacklog
}

func (w *world) retainedEntries(region string) uint64 {
	w.settle()
	require.NoError(w.t, w.regions[region].Logs.Sweep(w.t.Context()))
	return w.ordersIn(region).Holding().Entries
}

// splitParcel strands the start of "abcd" in west, and sends its end to east. The receipt of "b" is lost.
func (w *world) splitParcel() {
	message := parcel{text: "abcd"}
	w.settle()
	w.cut("west", "east")
	w.cut("east", "west")
	w.sendParcel("west", message, 0, 1)
	w.activate("east")
	w.sendParcel("east", message, 1, 2, 3)
}

func TestSplitMessageOutlastsCumulativeAcksTrimmingAndCrashes(t *testing.T) {
	inWorld(t, eagerTrimming, func(t *testing.T, w *world) {
		w.givePolicy()
		consumer := w.newConsumer(subscription.Exclusive).goTo("west")
		w.splitParcel()
		w.regions["west"].Stop()

		last, err := consumer.goTo("east").Last(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, -1, last.ID.Entry, "a reader would wait for the last id")
		w.publish("east", 1, 2)
		require.Equal(t, numbers(1, 2), consumer.takeAll())
		consumer.ackAll()
		w.settle()
		w.powerCut("east", crashfs.Unsynced{})
		consumer.goTo("east")
		require.NoError(t, w.ordersIn("east").Sweep(t.Context(), time.Now().Add(100*time.Hour)), "west is away, so it waits on")
		require.EqualValues(t, 5, w.retainedEntries("east"))

		w.regions["west"].Start()
		require.Equal(t, []string{"abcd"}, consumer.takeAll())
		require.Zero(t, consumer.dropped)
		consumer.ackAll()
		require.Zero(t, w.backlogOf("east", "s"))
		require.Zero(t, w.retainedEntries("east"))
	})
}

func TestEachRegionRejoinsASplitMessageOnce(t *testing.T) {
	inWorld(t, threeToMoveAmong, func(t *testing.T, w *world) {
		w.givePolicy()
		w.splitParcel()
		w.powerCut("east", crashfs.Unsynced{}) // before a checkpoint, and it heals the links
		w.settle()
		for _, region := range w.names {
			w.powerCut(region, crashfs.Unsynced{})
			reader := w.newReader().goTo(region)
			require.Equal(t, []string{"abcd"}, reader.takeAll(), region)
			require.Zero(t, reader.dropped, region)
			require.EqualValues(t, 5+4, w.ordersIn(region).Holding().Entries, region)
		}
	})
}

func TestStartOfASplitMessageLeavesNoHole(t *testing.T) {
	for _, kind := range []subscription.Type{subscription.Exclusive, subscription.Shared, subscription.KeyShared} {
		inWorld(t, setup{}, func(t *testing.T, w *world) {
			message := parcel{text: "abc"}
			w.sendParcel("west", message, 0, 1)
			w.givePolicy() // between two chunks
			w.activate("east")
			consumer := w.newConsumer(kind).goTo("east")
			require.Empty(t, consumer.takeAll())
			w.sendParcel("east", message, 2)
			require.Equal(t, []string{"abc"}, consumer.takeAll(), kind)
			require.EqualValues(t, 3, w.backlogOf("east", "s"), "only the copies are left to acknowledge")
		})
	}
}

func TestChunksOfOneOriginAreNotCopied(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.sendParcel("west", parcel{text: "ab"}, 0)
		w.givePolicy()
		w.sendParcel("west", parcel{text: "ab"}, 1)
		w.sendParcel("west", parcel{text: "cde"}, 0, 1, 0, 1, 2, 2) // two resends
		for _, region := range w.names {
			reader := w.newReader().goTo(region)
			require.Equal(t, []string{"ab", "cde"}, reader.takeAll())
			require.Zero(t, reader.dropped)
			require.EqualValues(t, 8, w.ordersIn(region).Holding().Entries)
		}
	})
}

func TestIncompleteMessagesAreLetGoOnceEveryRegionHasHadTime(t *testing.T) {
	inWorld(t, eagerTrimming, func(t *testing.T, w *world) {
		w.givePolicy()
		w.sendParcel("west", parcel{text: "start"}, 0)
		w.settle()
		w.sendParcel("west", parcel{text: "end"}, 2)
		for _, step := range []struct {
			after    time.Duration
			retained int
		}{{time.Minute, 2}, {2 * time.Hour, 1}, {25 * time.Hour, 0}} {
			w.settle()
			require.NoError(t, w.ordersIn("west").Sweep(t.Context(), time.Now().Add(step.after)))
			require.EqualValues(t, step.retained, w.retainedEntries("west"), step.after)
		}
	})
}

func TestDeduplicationAfterAMoveAlsoGoesByPublishTime(t *testing.T) {
	deduplicating := setup{configure: func(o *broker.Options) { o.Defaults.Deduplication = true }}
	for _, crash := range []bool{false, true} {
		inWorld(t, deduplicating, func(t *testing.T, w *world) {
			send := func(text string, sequence, published uint64, indexes ...int) {
				w.sendParcel("west", parcel{text: text, sequence: sequence, published: published}, indexes...)
				if crash {
					w.powerCut("west", crashfs.Unsynced{})
				}
			}
			awayAndBack := func() {
				w.activate("east")
				w.activate("west")
				w.ordersIn("west").Reconfigure()
				w.settle()
			}
			w.givePolicy()
			w.ordersIn("west")
			w.settle()
			send("first", 50, 100, unchunked)
			send("retried", 50, 150, unchunked)
			awayAndBack()
			send("resent", 50, 100, unchunked)
			send("restarted", 7, 200, unchunked)
			send("retried", 7, 250, unchunked)
			send("next", 8, 300, unchunked)
			awayAndBack()
			send("chunks", 2, 400, 0, 1)
			send("chunks", 2, 400, 1, 2, 3, 4, 5)
			reader := w.newReader().goTo("west")
			require.Equal(t, []string{"first", "restarted", "next", "chunks"}, reader.takeAll())
			require.Zero(t, reader.dropped)
		})
	}
}
