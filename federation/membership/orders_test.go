package membership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation/membership"
	"parallax/internal/fault"
)

func TestDeletingPartitionsEverywhereSparesATopicThatHasNone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.west.hold(events)
		_, err := w.west.DeleteEverywhere(t.Context(), events, true, membership.Terms{})
		requireFault(t, fault.Conflict, "not a partitioned topic", err)
		settle()
		require.True(t, w.west.holds(events))
	})
}

func TestARegionThatWasGivenUpCannotDeleteEverywhere(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.north.hold(events)
		w.isolate(w.north)
		w.west.giveUp("north")
		w.heal()
		_, err := w.north.DeleteEverywhere(t.Context(), events, false, membership.Terms{})
		requireFault(t, fault.Precondition, "would not reach cluster", err)
		require.True(t, w.north.holds(events))
	})
}

func TestAnAbsentRegionPurgesOnceItOwesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.north.hold(events, "west")
		w.isolate(w.north)
		w.west.setClusters("east", "west")
		report, err := w.west.Purge(t.Context(), orders, "north", membership.Terms{})
		require.NoError(t, err)
		require.False(t, report.Regions[0].Done)
		w.heal()
		require.Len(t, w.north.config.View().OrdersDue(), 1)
		require.True(t, w.north.holds(events))

		w.north.hold(events)
		settle()
		require.False(t, w.north.holds(events))
		require.Empty(t, w.north.config.View().OrdersDue())
	})
}
