package failover_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/subscription"
	"parallax/federation/failover"
)

func TestWithoutTheActiveRegionADryRunAsksTheSurvivors(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		now := func() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
		require.NoError(t, r.west.Broker.CreateTopic(t.Context(), paid))
		require.NoError(t, r.west.Broker.CreateSubscription(t.Context(), paid, "billing", subscription.Start{}, nil))
		first := now()
		r.west.send(paid, 3)
		after(time.Second)
		r.cut(r.east, dataPort)
		second := now()
		r.west.send(paid, 1)
		r.east.send(refunds, 1)
		r.cut(r.west, dataPort, controlPort)

		a, err := r.north.moves.Assess(t.Context(), failOver("east"))
		require.NoError(t, err)
		require.True(t, a.Possible)
		held := []failover.HeldSubscription{{Topic: paid.String(), Subscription: "billing"}}
		require.Equal(t, []failover.Survivor{
			{Region: "east", Topics: 2, Unheard: 1, CompleteThrough: first, Latest: first, Subscriptions: 1, Held: held},
			{Region: "north", Topics: 1, CompleteThrough: second, Latest: second, Subscriptions: 1, Held: held},
		}, a.Survivors)

		r.cut(r.north, controlPort)
		a, err = r.east.moves.Assess(t.Context(), failOver("east"))
		require.NoError(t, err)
		require.Empty(t, a.Survivors[0].Unknown)
		require.NotEmpty(t, a.Survivors[1].Unknown)
	})
}
