package replicator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker/subscription"
	"parallax/internal/wire"
)

func TestAnUpdateCrossesInPartsEvenIfOneIsRefused(t *testing.T) {
	for _, refused := range []bool{false, true} {
		inWorld(t, setup{}, func(t *testing.T, w *world) {
			if refused { // a reader has the name of the first subscription
				defer w.regions["east"].Consumer(orders, subscription.Options{Subscription: "audit-00"}, 0).Close()
			}
			const size = 60 << 10
			const ahead = wire.MaxStateUpdate/size + 1 // so billing is in the second part
			w.sever("east")
			for i := range ahead {
				require.NoError(t, w.regions["west"].Broker.CreateReplicatedSubscription(t.Context(), orders,
					fmt.Sprintf("audit-%02d", i), earliest, map[string]string{"note": strings.Repeat("x", size)}))
			}
			w.replicate("west", earliest)
			w.publish("west", 1, 3)
			w.acknowledge("west", "2")
			w.mend("east")
			w.settle()
			w.settle()
			require.Len(t, w.subscriptionsIn("east"), ahead+1)
			require.Equal(t, []string{"1", "3"}, w.unacked("east"))
			require.Equal(t, !refused, w.loaded("west").Protection(t.Context(), "east")[0].Protected)
		})
	}
}
