package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/internal/fault"
)

func TestAHoldSpansBrokersAndFollowsBundles(t *testing.T) {
	ctx, ns := t.Context(), orders.Namespace
	r := startRegion(t, 2, func(o *broker.Options) { o.NoShedding = true })
	r.fill()
	terms := federation.HoldTerms{ID: "move", Lease: broker.MaxHold}
	b := r.brokers[0].Broker
	hold := func() {
		held, err := b.Hold(ctx, ns, terms)
		require.NoError(t, err)
		require.Equal(t, 16, held.Topics)
	}
	hold()
	_, err := r.brokers[1].Broker.Hold(ctx, ns, federation.HoldTerms{ID: "another", Lease: time.Second})
	requireKind(t, fault.Conflict, err)

	// A broker that came later knows nothing of the hold, until it is renewed.
	require.NoError(t, b.UnloadBundle(ctx, r.bundleOf(orders.Partition(0)), nameOf(r.add())))
	requireKind(t, fault.Precondition, b.Deliver(ctx, ns, terms.ID, "east"))
	hold()
	require.NoError(t, b.SplitBundle(ctx, r.bundleOf(orders.Partition(1)), false))
	require.NoError(t, r.brokers[1].Broker.Deliver(ctx, ns, terms.ID, "east"))

	var producers []*brokertest.Producer
	for i := range 16 {
		p, err := r.owner(orders.Partition(i)).Producer(orders.Partition(i))
		require.NoError(t, err)
		p.Send(brokertest.Message{Text: "held"})
		producers = append(producers, p)
	}
	hold() // which would wait for the receipts of any that had passed
	r.requireBacklog(16)

	require.NoError(t, r.brokers[2].Broker.Release(ctx, ns, terms.ID))
	requireKind(t, fault.Precondition, b.Deliver(ctx, ns, terms.ID, "east"))
	for _, p := range producers {
		require.NoError(t, p.Drain(ctx))
	}
	r.requireBacklog(32)
}
