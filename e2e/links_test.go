package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func TestBothSidesWorkThroughACutAndAreExactAfterIt(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic := harness.Topic("orders")
	// With a delay, every cut catches entries and receipts on the way.
	f.Relay(west, east).Delay(20 * time.Millisecond)
	f.Relay(east, west).Delay(20 * time.Millisecond)
	westTail, eastTail := west.Tail(topic, "live"), east.Tail(topic, "live")
	fromWest, fromEast := west.Stream(entryEach(topic)), east.Stream(smallBatches(topic))
	fromWest.Flow()
	fromEast.Flow()

	for range 3 {
		eastTail.WaitThrough(fromWest, fromWest.Sent()+100)
		westTail.WaitThrough(fromEast, fromEast.Sent()+100)

		f.Cut(west, east)
		westAtCut, eastAtCut := fromWest.Sent(), fromEast.Sent()
		westTail.WaitThrough(fromWest, westAtCut+200)
		eastTail.WaitThrough(fromEast, eastAtCut+200)
		require.LessOrEqual(t, len(eastTail.Numbers(fromWest)), westAtCut, "nothing gets around the cut")
		require.LessOrEqual(t, len(westTail.Numbers(fromEast)), eastAtCut, "nothing gets around the cut")
		f.Heal(west, east)
	}

	fromWest.End()
	fromEast.End()
	westTail.RequireExactly(fromWest, fromEast)
	eastTail.RequireExactly(fromWest, fromEast)
}

func TestTopicIsCreatedDuringACut(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic := harness.Topic("orders")
	f.Cut(west, east)

	westTail, eastTail := west.Tail(topic, "live"), east.Tail(topic, "live")
	fromWest, fromEast := west.Stream(entryEach(topic)), east.Stream(entryEach(topic))
	fromWest.Send(100)
	fromEast.Send(100)
	westTail.WaitThrough(fromWest, 99)
	eastTail.WaitThrough(fromEast, 99)

	f.Heal(west, east)
	fromWest.End()
	fromEast.End()
	westTail.RequireExactly(fromWest, fromEast)
	eastTail.RequireExactly(fromWest, fromEast)
}

// Each region reaches the others by itself: a cut neither holds up the third
// region nor sends entries round through it.
func TestCutBetweenTwoRegionsSparesTheThird(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "cent")
	west, east, cent := f.Regions[0], f.Regions[1], f.Regions[2]
	topic := harness.Topic("orders")
	eastTail, centTail := east.Tail(topic, "live"), cent.Tail(topic, "live")
	f.Cut(west, east)

	fromWest := west.Stream(entryEach(topic))
	fromWest.Send(200)
	fromWest.End()
	centTail.RequireExactly(fromWest)
	fromCent := cent.Stream(entryEach(topic))
	fromCent.End()
	eastTail.RequireExactly(fromCent)

	f.Heal(west, east)
	eastTail.RequireExactly(fromWest, fromCent)
}

func TestLostReceiptsRepeatNothing(t *testing.T) {
	t.Parallel()
	recoveries := map[string]func(*harness.Relay, *harness.Region){
		"then the link is cut": func(relay *harness.Relay, _ *harness.Region) {
			relay.Cut()
			relay.Heal()
		},
		"then the receiver is killed": func(relay *harness.Relay, receiver *harness.Region) {
			receiver.Kill()
			relay.Heal()
			receiver.Start()
		},
		// The connection stays open and silent, so only the sender can end it.
		"until the sender gives up on the connection": func(relay *harness.Relay, _ *harness.Region) {
			relay.Heal()
		},
	}
	for name, recovery := range recoveries {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, west, east := unsyncedRegions(t) // so that the relay counts only the link's traffic
			topic, relay := harness.Topic("orders"), f.Relay(west, east)
			stream := west.Stream(entryEach(topic))
			stream.Send(100)
			west.WaitLink(topic, east, harness.Drained)
			watcher := east.Tail(topic, "watcher")

			connections := relay.Connections()
			relay.Swallow(harness.Replies)
			stream.Send(100)
			watcher.WaitThrough(stream, 199)
			harness.WaitFor(t, "a receipt to be lost", func() bool { return relay.Swallowed() > 0 })
			require.EqualValues(t, 100, west.Stats(topic).Replication["east"].ReplicationBacklog,
				"the sender still owes what the receiver has")

			recovery(relay, east)
			stream.Send(100)
			stream.End()
			east.Tail(topic, "audit").RequireExactly(stream)
			require.Greater(t, relay.Connections(), connections, "the sender dialled again")
		})
	}
}

func TestEntriesLostOnTheLinkAreSentAgain(t *testing.T) {
	t.Parallel()
	f, west, east := unsyncedRegions(t) // so that the relay counts only the link's traffic
	topic, relay := harness.Topic("orders"), f.Relay(west, east)
	tail, stream := east.Tail(topic, "live"), west.Stream(entryEach(topic))
	stream.Send(100)
	west.WaitLink(topic, east, harness.Drained)

	relay.Swallow(harness.Requests)
	stream.Send(100)
	harness.WaitFor(t, "an entry to be lost", func() bool { return relay.Swallowed() > 0 })
	relay.Cut()
	relay.Heal()

	stream.End()
	tail.RequireExactly(stream)
}
