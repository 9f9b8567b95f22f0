package federation_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// governed returns west, whose acme/orders is in three regions and active in west.
func governed(t *testing.T) *federation.Config {
	c := seeded(t, newStore(t))
	all := []string{"west", "east", "cent"}
	require.NoError(t, c.UpdateTenant(t.Context(), acme(all...)))
	require.NoError(t, c.SetClusters(t.Context(), orders, all))
	require.NoError(t, c.SetFailover(t.Context(), orders, policy.Failover{Regions: all}))
	return c
}

func moveTo(t *testing.T, c *federation.Config, region string) federation.Move {
	t.Helper()
	require.NoError(t, c.Activate(t.Context(), orders, c.View().LastMove(orders).Number, region, federation.ByFailover))
	m, _ := c.View().Active(orders)
	require.Equal(t, region, m.Region)
	return m
}

func TestMoveNumbersRiseAndKeepEachRegionsSlot(t *testing.T) {
	c := governed(t)
	last, _ := c.View().Active(orders)
	require.Equal(t, "west", last.Region)
	slots := map[string]int{"west": last.Number.Slot()}
	for _, region := range []string{"east", "west", "west", "cent", "east", "cent"} {
		m := moveTo(t, c, region)
		require.Greater(t, m.Number, last.Number)
		require.Equal(t, last.Region, m.From)
		require.Equal(t, m, c.View().LastMoveTo(orders, region))
		if slot, had := slots[region]; had {
			require.Equal(t, slot, m.Number.Slot())
		}
		slots[region], last = m.Number.Slot(), m
	}
	require.ErrorIs(t, c.Activate(t.Context(), orders, last.Number-1, "west", federation.ByFailover), federation.ErrMovedSince)
	_, ok := policy.MoveNumber(math.MaxUint16 - 3).Next(0)
	require.False(t, ok)
}

func TestEditsMoveNothingAndNumbersOutliveTheNamespace(t *testing.T) {
	c, ctx := governed(t), t.Context()
	moved := moveTo(t, c, "east")
	require.NoError(t, c.SetFailover(ctx, orders, policy.Failover{Regions: []string{"cent", "east"}, Automatic: true}))
	require.Equal(t, moved, c.View().LastMove(orders))
	requireFault(t, fault.Precondition, "is active in east", c.SetFailover(ctx, orders, policy.Failover{Regions: []string{"cent", "west"}}))
	requireFault(t, fault.Precondition, "not in the failover policy", c.Activate(ctx, orders, moved.Number, "west", federation.ByFailover))

	require.NoError(t, c.DeleteNamespace(ctx, orders))
	require.NoError(t, c.CreateNamespace(ctx, orders, []string{"west", "east"}))
	_, has := c.View().Active(orders)
	require.False(t, has)
	require.NoError(t, c.SetFailover(ctx, orders, policy.Failover{Regions: []string{"west", "east"}}))
	again, _ := c.View().Active(orders)
	require.Equal(t, "west", again.Region)
	require.Greater(t, again.Number, moved.Number)
}

func TestTheHighestMoveWinsWhateverCameLast(t *testing.T) {
	west, east := governed(t), open(t, newStore(t), "east")
	tell := func(from, to *federation.Config) {
		records, _, err := from.Shared(0)
		require.NoError(t, err)
		_, err = to.Merge(t.Context(), from.Local(), records)
		require.NoError(t, err)
	}
	tell(west, east)
	moveTo(t, west, "west")
	highest := moveTo(t, west, "west")
	require.Less(t, moveTo(t, east, "east").Number, highest.Number)
	tell(west, east)
	tell(east, west)
	require.Equal(t, highest, west.View().LastMove(orders))
	require.Equal(t, highest, east.View().LastMove(orders))
}

func TestAListOfClustersKeepsTheActiveRegion(t *testing.T) {
	c, ctx, rest := governed(t), t.Context(), []string{"cent", "east"}
	requireFault(t, fault.Precondition, "is active in west", c.SetClusters(ctx, orders, rest))
	_, err := c.SetTenantClusters(ctx, orders.Tenant, federation.ClustersEdit{Clusters: rest})
	requireFault(t, fault.Precondition, "is active in west", err)
	moveTo(t, c, "east")
	require.NoError(t, c.SetClusters(ctx, orders, rest))
}

var ordersPaid = names.Topic{Domain: names.Persistent, Namespace: orders, Local: "paid"}

func TestNoListTakesClientsOutOfTheActiveRegion(t *testing.T) {
	c, ctx, rest := governed(t), t.Context(), []string{"cent", "east"}
	requireFault(t, fault.Precondition, "namespace acme/orders is active in west", c.UpdateTenant(ctx, acme(rest...)))
	requireFault(t, fault.BadRequest, `must include "west"`, c.SetAllowedClusters(ctx, orders, rest))
	requireFault(t, fault.Precondition, "acme/orders/paid is active in west", c.SetTopicClusters(ctx, ordersPaid, rest))
	moveTo(t, c, "east")
	require.NoError(t, c.SetTopicClusters(ctx, ordersPaid, rest))
	require.NoError(t, c.UpdateTenant(ctx, acme(rest...)))
}

func TestATopicThatTheActiveRegionLacksStaysWhereItsIDsAreHighest(t *testing.T) {
	c, ctx, rest := governed(t), t.Context(), []string{"cent", "east"}
	require.NoError(t, c.SetTopicClusters(ctx, ordersPaid, []string{"cent", "west"}))
	moveTo(t, c, "east")
	require.Empty(t, c.View().Post(ordersPaid, "west").Elsewhere)
	require.Equal(t, "west", c.View().Post(ordersPaid, "cent").Elsewhere)

	require.NoError(t, c.SetClusters(ctx, orders, rest))
	for _, err := range []error{
		c.SetTopicClusters(ctx, ordersPaid, []string{"cent"}), c.UpdateTenant(ctx, acme(rest...)),
		c.SetAllowedClusters(ctx, orders, rest), c.View().CheckNoneActiveIn("west"),
	} {
		requireFault(t, fault.Precondition, "acme/orders/paid is active in west", err)
	}
	require.NoError(t, c.SetTopicClusters(ctx, ordersPaid, rest), "ids rise on the way to the active region")
	require.Equal(t, "east", c.View().Post(ordersPaid, "cent").Elsewhere)
}

func TestIDsRiseForClientsThatTheEndOfAPolicySendsElsewhere(t *testing.T) {
	for name, end := range map[string]func(*federation.Config) error{
		"removed": func(c *federation.Config) error { return c.RemoveFailover(t.Context(), orders) },
		"deleted with its namespace": func(c *federation.Config) error {
			return cmp.Or(c.DeleteNamespace(t.Context(), orders), c.CreateNamespace(t.Context(), orders, []string{"west", "east"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := governed(t)
			number := func(region string) policy.MoveNumber { return c.View().Post(ordersPaid, region).Move }
			last := moveTo(t, c, "east").Number
			require.NoError(t, end(c))
			require.Equal(t, last, number("east"), "a client may reconnect here before it goes")
			require.Equal(t, "east", c.View().MovedTo(orders, last))
			floor := number("west")
			require.Greater(t, floor, last)
			require.Equal(t, floor, number("joins-later"))
			require.Empty(t, c.View().MovedTo(orders, floor))
			require.NoError(t, c.RemoveFailover(t.Context(), orders))
			require.Equal(t, floor, number("west"), "there was no policy to end")

			require.NoError(t, c.SetFailover(t.Context(), orders, policy.Failover{Regions: []string{"east", "west"}}))
			require.Greater(t, number("east"), floor)
			require.Equal(t, floor, number("west"))
		})
	}
}
