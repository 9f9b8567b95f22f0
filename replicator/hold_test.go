package replicator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/policy"
)

func TestASwitchoverKeepsOrderOverALineThatWasCut(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		ctx, west := t.Context(), w.regions["west"]
		require.NoError(t, west.Federation.SetFailover(ctx, namespace, policy.Failover{Regions: w.names}))
		w.cut("west", "east")
		w.publish("west", 1, 5)
		p, err := west.Producer(orders)
		require.NoError(t, err)

		_, err = west.Broker.Hold(ctx, namespace, federation.HoldTerms{ID: "move", AckWait: time.Second, Lease: 20 * time.Second})
		require.NoError(t, err)
		p.Send(brokertest.Message{Text: "6"})
		time.AfterFunc(time.Second, func() { w.heal("west", "east") })
		require.NoError(t, west.Broker.Deliver(ctx, namespace, "move", "east"))
		require.Empty(t, p.Receipts())
		p.Close()

		w.publish("east", 6, 7) // as the client does once it has been moved
		w.settle()
		for _, region := range w.names { // The hold does not keep out what another region sends.
			stats, err := w.regions[region].Broker.Stats(ctx, orders)
			require.NoError(t, err)
			require.EqualValues(t, 7, stats.MsgInCounter, region)
		}
		require.NoError(t, west.Broker.Release(ctx, namespace, "move"))
		for _, region := range w.names {
			var texts []string
			for _, held := range w.regions[region].Read(orders) {
				texts = append(texts, held.Text)
			}
			require.Equal(t, numbers(1, 7), texts, region)
		}
	})
}
