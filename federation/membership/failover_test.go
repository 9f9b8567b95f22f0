package membership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation/membership"
	"parallax/federation/policy"
)

func TestAnActiveRegionIsNotRetired(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.NoError(t, w.west.config.SetFailover(t.Context(), orders, policy.Failover{Regions: everyone}))
		settle()
		for _, lost := range []bool{false, true} {
			_, err := w.west.Retire(t.Context(), membership.Retire{Cluster: "east", Lost: lost})
			require.ErrorContains(t, err, "parallax switchover --from east")
		}
		_, err := w.east.Retire(t.Context(), membership.Retire{Cluster: "east"})
		require.ErrorContains(t, err, "parallax switchover --from east")
		_, err = w.west.Retire(t.Context(), membership.Retire{Cluster: "north", Lost: true})
		require.NoError(t, err)
	})
}
