package membership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
)

func TestAJoinThroughOneBrokerRegistersAllOfThem(t *testing.T) {
	for own, want := range map[string]string{
		"http://west,west-2":   "http://west,west-2",
		"http://inner,inner-2": "http://west", // the only address that is known to work from outside
	} {
		t.Run(own, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				require.NoError(t, w.west.config.UpdateCluster(t.Context(),
					federation.Cluster{Name: "west", ServiceURL: own, BrokerServiceURL: "pulsar://west:6650"}))
				south := w.start("south")
				south.join(w.west)
				west, _ := south.config.View().Cluster("west")
				require.Equal(t, want, west.ServiceURL)
			})
		})
	}
}

func TestBothSidesOfAJoinFollowTheOthersChangedAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		south := w.start("south")
		south.join(w.west)
		for mover, follower := range map[*region]*region{south: w.west, w.west: south} {
			moved := federation.Cluster{Name: mover.name, ServiceURL: mover.url(), BrokerServiceURL: "pulsar://elsewhere:6650"}
			require.NoError(t, mover.config.UpdateCluster(t.Context(), moved))
			settle()
			known, _ := follower.config.View().Cluster(mover.name)
			require.Equal(t, moved, known)
		}
	})
}
