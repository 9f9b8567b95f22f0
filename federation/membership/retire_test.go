package membership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/membership"
	"parallax/internal/fault"
)

func TestARegionIsRemovedOnlyOnceItOwesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		owed := []membership.Owed{{From: "north", To: "east", Entries: 5, Topics: 1}}
		w.north.hold(events, "east")
		require.Equal(t, federation.Retiring, w.west.step("north").State)
		require.Error(t, w.north.config.View().CheckPublishing())
		require.Equal(t, owed, w.west.step("north").Owed)

		w.north.hold(events)
		w.isolate(w.east)
		require.Equal(t, "east", w.west.step("north").Silent[0].Region)
		require.Equal(t, everyone, w.west.config.View().Replicas(orders))

		w.heal()
		require.False(t, w.west.step("north").Done)
		require.Equal(t, []string{"east", "west"}, w.north.config.View().Replicas(orders))
		require.True(t, w.west.step("north").Done)
		for _, r := range []*region{w.west, w.east, w.north} {
			require.Equal(t, federation.Retired, r.state("north"), r.name)
		}
	})
}

func TestARetirementThatIsCalledOffGoesNoFurther(t *testing.T) {
	for name, c := range map[string]struct {
		steps    int
		during   bool
		replicas []string
	}{
		"after its first step":   {1, false, everyone},
		"while it is delisting":  {1, true, everyone},
		"before its last step":   {2, false, []string{"east", "west"}},
		"during its last survey": {2, true, []string{"east", "west"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				for range c.steps {
					w.west.step("north")
				}
				cancel := func() {
					_, err := w.east.CancelRetirement(t.Context(), "north")
					assert.NoError(t, err)
				}
				if c.during {
					w.north.with(func() { w.north.onSurvey = cancel })
				} else {
					cancel()
				}
				_, err := w.west.retire("north")
				requireFault(t, fault.Conflict, "called off", err)
				settle()
				require.NoError(t, w.north.config.View().CheckPublishing())
				require.Equal(t, c.replicas, w.west.config.View().Replicas(orders))
				require.Equal(t, federation.Retiring, w.west.step("north").State, "it can be begun again")
			})
		})
	}
}

func TestOneRegionAlwaysStays(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.west.step("east")
		_, err := w.east.retire("west")
		requireFault(t, fault.Precondition, "leaving the federation itself", err)
		require.Equal(t, federation.Retiring, w.north.step("north").State, "through west, as east is leaving")
		_, err = w.west.retire("west")
		requireFault(t, fault.Precondition, "only region of its federation", err)
		require.Equal(t, federation.Member, w.west.state("west"))
	})
}

func TestADrainWaitsForARegionThatWasTakenOffEarlier(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.north.hold(events, "east")
		w.west.setClusters("east", "west")
		drain := func() membership.Progress {
			p, err := w.west.Drain(t.Context(), orders, []string{"west"}, "run")
			require.NoError(t, err)
			return p
		}
		require.Equal(t, []membership.Owed{{From: "north", To: "east", Entries: 5, Topics: 1}}, drain().Owed)
		w.north.hold(events)
		require.True(t, drain().Drained())
	})
}
