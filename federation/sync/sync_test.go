package sync_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/sync"
	"parallax/internal/names"
)

func TestAChangeCrossesWithoutATimerAndGetsRoundACut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east", "cent")
		west, east := regions[0], regions[1]
		w.cut(west, east)
		began := time.Now()
		west.furnish("west", "east")
		requireSame(t, regions...)
		require.Equal(t, []string{"east", "west"}, east.View().Replicas(orders))
		require.Zero(t, time.Since(began))

		applied := west.Await(t.Context())
		require.Equal(t, sync.Applied{Region: "cent", Applied: true}, applied[0])
		require.False(t, applied[1].Applied)
		require.Contains(t, applied[1].Reason, "no answer from http://east")
		west.requireState(east, sync.Unreachable, "no answer")
	})
}

func TestChangesMergeAfterACutEvenThroughAOneWayFirewall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		west.furnish("west", "east")
		w.cut(west, east)
		require.NoError(t, west.CreatePartitioned(t.Context(), topicNamed("of-west"), 2))
		require.NoError(t, east.CreatePartitioned(t.Context(), topicNamed("of-east"), 3))
		settle()
		require.Zero(t, west.View().Partitions(topicNamed("of-east")))

		w.block(west, east, false)
		time.Sleep(time.Second)
		requireSame(t, regions...)
		require.Equal(t, 3, west.View().Partitions(topicNamed("of-east")))
		require.Equal(t, 2, east.View().Partitions(topicNamed("of-west")))
		west.requireState(east, sync.InStep, "")
		east.requireState(west, sync.Unreachable, "no answer")
	})
}

func TestOneChangeAmongManyRecordsCostsLittle(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const topics = 1200 // several messages each way
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		west.furnish("west", "east")
		w.cut(west, east)
		west.createTopics("w", topics)
		east.createTopics("e", topics)
		w.heal(west, east)
		settle()
		requireSame(t, regions...)
		require.Len(t, east.View().PartitionedTopics(orders), 2*topics)

		w.net.Bytes.Store(0)
		require.NoError(t, west.GrowPartitioned(t.Context(), topicNamed("e7"), 3))
		requireSame(t, regions...)
		require.Less(t, w.net.Bytes.Load(), int64(4<<10), "a push")

		w.cut(west, east)
		require.NoError(t, west.GrowPartitioned(t.Context(), topicNamed("e7"), 4))
		w.heal(west, east)
		w.net.Bytes.Store(0)
		settle()
		require.Equal(t, 4, east.View().Partitions(topicNamed("e7")))
		require.Less(t, w.net.Bytes.Load(), int64(32<<10), "a repair")
	})
}

func TestMoreBrokersPushNoMore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		west.furnish("west", "east")
		cost := func(at *region, topic string) int64 {
			settle()
			w.net.Bytes.Store(0)
			require.NoError(t, at.CreatePartitioned(t.Context(), topicNamed(topic), 2))
			requireSame(t, at, east)
			return w.net.Bytes.Load()
		}
		alone := cost(west, "a")
		var last *region
		for range 6 {
			last = w.addBroker(west)
		}
		require.Less(t, cost(last, "b"), 2*alone)

		// Without a leader, a difference that lasts is repaired by whoever sees it.
		west.stop()
		east.stop()
		east = w.run(&region{name: east.name, t: t, meta: east.meta, follower: true}, false)
		require.NoError(t, last.CreatePartitioned(t.Context(), topicNamed("c"), 2))
		settle()
		requireSame(t, last, east)
	})
}

func TestCatchUpTakesWhatNobodyPushes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east", "cent")
		west, east, cent := regions[0], regions[1], regions[2]
		cent.stop()
		w.cut(west, east)
		west.furnish("west", "east")
		w.block(east, west, false)

		applied := east.CatchUp(t.Context())
		require.True(t, east.View().HasNamespace(orders))
		require.False(t, applied[0].Applied)
		require.Equal(t, sync.Applied{Region: "west", Applied: true}, applied[1])
	})
}

func TestASilentPeerDelaysOneChange(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		w.mute(east)
		began := time.Now()
		for _, tenant := range []string{"a", "b", "c"} {
			require.NoError(t, west.CreateTenant(t.Context(), federation.Tenant{Name: tenant, AllowedClusters: []string{"west"}}))
			west.Flush(t.Context())
		}
		require.Equal(t, 2*time.Second, time.Since(began))
		time.Sleep(15 * time.Second)
		west.requireState(east, sync.Unreachable, "no answer")
	})
}

// storage has a partition of one topic, and may fail to extend it.
type storage struct {
	base   names.Topic
	extend error
}

func (s storage) Logs(context.Context, names.Namespace) ([]names.Topic, error) {
	return []names.Topic{s.base.Partition(0)}, nil
}

func (s storage) Extend(context.Context, names.Topic, int) error { return s.extend }

func TestACountWaitsForTheBrokerAndHoldsUpNothingElse(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		events := topicNamed("events")
		west.furnish("west", "east")
		require.NoError(t, west.CreatePartitioned(t.Context(), events, 2))
		synctest.Wait()

		east.UseStorage(storage{events, errors.New("no bookie")})
		require.NoError(t, west.GrowPartitioned(t.Context(), events, 5))
		require.NoError(t, west.CreatePartitioned(t.Context(), topicNamed("other"), 1))
		settle()
		require.Equal(t, 2, east.View().Partitions(events))
		require.Equal(t, 1, east.View().Partitions(topicNamed("other")))
		west.requireState(east, sync.Refused, "no bookie")
		east.requireState(west, sync.Refused, "no bookie")

		east.UseStorage(storage{events, nil})
		settle()
		require.Equal(t, 5, east.View().Partitions(events))
		west.requireState(east, sync.InStep, "")
	})
}
