package replicator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/subscription"
	"parallax/internal/entry"
)

// Ids rise across a move, so the client sees what was reopened, and its cumulative ack must count.
func TestAMoveEndsTheExemptionOfReopenedEntries(t *testing.T) {
	inWorld(t, setup{configure: func(o *broker.Options) { o.TrimGrace = time.Hour }}, func(t *testing.T, w *world) {
		w.givePolicy()
		w.activate("east")
		w.publish("east", 1, 3)
		c := w.newConsumer(subscription.Exclusive).goTo("east")
		require.Equal(t, numbers(1, 3), c.takeAll())
		c.ackAll()
		w.settle()

		w.activate("west")
		require.NoError(t, w.regions["west"].Broker.Seek(t.Context(), orders, "s", subscription.Target{ID: &entry.ID{Ledger: -1, Entry: -1}}))
		w.settle()
		w.activate("east")
		require.Equal(t, numbers(1, 3), c.goTo("east").takeAll())
		c.ackAll()
		w.settle()
		w.activate("west")
		require.Empty(t, c.goTo("west").takeAll())
	})
}
