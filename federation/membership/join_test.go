package membership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/membership"
)

func TestALostRegionsOwnDeletionsDoNotReturnWithIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := events
		old.Local = "old"
		w.west.hold(events)
		w.north.hold(old)
		w.isolate(w.north)
		_, err := w.west.DeleteEverywhere(t.Context(), old, false, membership.Terms{})
		require.NoError(t, err)
		w.west.giveUp("north")
		_, err = w.north.DeleteEverywhere(t.Context(), events, false, membership.Terms{})
		require.NoError(t, err)

		w.heal()
		require.True(t, w.north.join(w.east).Rejoined)
		settle()
		require.True(t, w.west.holds(events))
		require.NoError(t, w.west.config.View().CheckLink(events, "north"))
		require.False(t, w.north.holds(old), "the federation's deletion still holds for it")
	})
}

func TestRegionsThatGaveEachOtherUpAreMembersAfterAJoin(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.isolate(w.north)
		w.west.giveUp("north")
		w.north.giveUp("west")
		w.north.giveUp("east")
		w.heal()
		require.True(t, w.north.join(w.west).Rejoined)
		settle()
		for _, r := range []*region{w.west, w.east, w.north} {
			for _, name := range everyone {
				require.Equal(t, federation.Member, r.state(name), "%s in %s", name, r.name)
			}
			require.Equal(t, everyone, r.config.View().Clusters(), r.name)
			require.Equal(t, []string{"east", "west"}, r.config.View().Replicas(orders), r.name)
		}
	})
}
