package federation_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
)

var (
	allToEast    = federation.LinkScope{From: "west", To: "east"}
	ordersToEast = federation.LinkScope{From: "west", To: "east", Namespace: orders}
	eventsToEast = federation.LinkScope{From: "west", To: "east", Namespace: orders, Topic: events}
)

func controlling(to policy.LinkControls) func(*policy.LinkControls) error {
	return func(c *policy.LinkControls) error { *c = to; return nil }
}

func TestTheNarrowestRateOfALinkWins(t *testing.T) {
	ctx, store := t.Context(), newStore(t)
	c := seeded(t, store)
	limit := &policy.OwedLimit{Bytes: 7, Age: 90 * time.Second, Action: policy.OwedDrop}
	forPeer := func(s federation.LinkScope) func(policy.Rate) error {
		return func(r policy.Rate) error {
			return c.SetLinkControls(ctx, s, func(c *policy.LinkControls) error { c.Rate = &r; return nil })
		}
	}
	forAll := func(s federation.Scope) func(policy.Rate) error {
		return func(r policy.Rate) error {
			return c.Customize(ctx, s, func(c *federation.Custom) error { return policy.RuleReplicatorDispatchRate.Set(&c.Overrides, r) })
		}
	}
	require.NoError(t, c.SetLinkControls(ctx, allToEast, controlling(policy.LinkControls{Limit: limit})))
	for i, set := range []func(policy.Rate) error{
		forPeer(allToEast), forAll(federation.OfNamespace(orders)), forPeer(ordersToEast), forAll(federation.OfTopic(events)), forPeer(eventsToEast),
	} {
		rate := policy.Rate{Messages: int64(i + 1)}
		require.NoError(t, set(rate))
		require.Equal(t, policy.LinkControls{Rate: &rate, Limit: limit}, open(t, store, "west").View().LinkControls(events.Partition(2), "west", "east"))
		sharers := []federation.LinkScope{allToEast, {}, ordersToEast, {}, eventsToEast}
		require.Equal(t, sharers[i], c.View().RateScope(events.Partition(2), "west", "east"))
	}
	require.Nil(t, c.View().LinkControls(events, "east", "west").Limit, "a control has one direction")
}

func TestAnExceptionGoesWithItsPause(t *testing.T) {
	ctx, c := t.Context(), seeded(t, newStore(t))
	pause := controlling(policy.LinkControls{Paused: new(true)})
	paused := func() bool { return c.View().LinkControls(events, "west", "east").IsPaused() }

	require.NoError(t, c.ResumeLinks(ctx, eventsToEast))
	require.Empty(t, c.View().AllLinkControls())
	require.NoError(t, c.SetLinkControls(ctx, allToEast, pause))
	require.True(t, paused())
	require.NoError(t, c.ResumeLinks(ctx, eventsToEast))
	require.False(t, paused())
	require.NoError(t, c.ResumeLinks(ctx, allToEast))
	require.Empty(t, c.View().AllLinkControls())

	require.NoError(t, c.SetLinkControls(ctx, ordersToEast, pause))
	require.NoError(t, c.ResumeLinks(ctx, allToEast))
	require.True(t, paused(), "a narrower pause stays")
}

func TestControlsOutliveTheirSubjectAndCanStillBeRemoved(t *testing.T) {
	ctx, c := t.Context(), seeded(t, newStore(t))
	pause := controlling(policy.LinkControls{Paused: new(true)})
	require.NoError(t, c.SetLinkControls(ctx, eventsToEast, pause))
	require.NoError(t, c.ForgetTopic(ctx, events))
	require.NoError(t, c.DeleteNamespace(ctx, orders))
	require.Len(t, c.View().AllLinkControls(), 1)
	requireFault(t, fault.NotFound, "does not exist", c.SetLinkControls(ctx, ordersToEast, pause))
	require.NoError(t, c.ResumeLinks(ctx, eventsToEast))
	require.Empty(t, c.View().AllLinkControls())
}
