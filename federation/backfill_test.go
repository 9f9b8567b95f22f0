package federation_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func TestBackfillOrderLastsAsLongAsTheMembership(t *testing.T) {
	c, ctx, both := seeded(t, newStore(t)), t.Context(), []string{"west", "east"}
	order := func(rate int64) federation.Backfill {
		require.NoError(t, c.SetClustersAndBackfill(ctx, orders, both, rate))
		all := c.View().Backfills(orders)
		require.Len(t, all, 1)
		return all[0]
	}
	requireNone := func() {
		require.Empty(t, c.View().Backfills(orders))
		err := c.SetClustersAndBackfill(ctx, orders, both, 0)
		require.Equal(t, fault.Precondition, fault.KindOf(err))
		require.ErrorContains(t, err, "take the cluster off the list")
	}

	require.NoError(t, c.SetClusters(ctx, orders, both))
	require.NoError(t, c.SetClusters(ctx, orders, []string{"west"}))
	require.Equal(t, fault.BadRequest, fault.KindOf(c.SetClustersAndBackfill(ctx, orders, both, 10)))
	first := order(0)
	require.Equal(t, federation.Backfill{Cluster: "east", ID: first.ID, Rate: federation.DefaultBackfillRate}, first)
	require.Equal(t, federation.Backfill{Cluster: "east", ID: first.ID, Rate: 5000}, order(5000))
	require.EqualValues(t, 5000, order(0).Rate)

	require.NoError(t, c.SetClusters(ctx, orders, []string{"west"}))
	require.NoError(t, c.SetClusters(ctx, orders, both))
	requireNone()

	require.NoError(t, c.SetClusters(ctx, orders, []string{"west"}))
	require.Greater(t, order(0).ID, first.ID)
	require.NoError(t, c.UpdateTenant(ctx, acme("west")))
	require.NoError(t, c.UpdateTenant(ctx, acme(both...)))
	requireNone()

	require.NoError(t, c.SetClusters(ctx, orders, []string{"west"}))
	order(0)
}

func TestTenantsClustersChangeInEveryNamespaceOrNone(t *testing.T) {
	c, ctx := seeded(t, newStore(t)), t.Context()
	private := names.Namespace{Tenant: "acme", Name: "private"}
	require.NoError(t, c.CreateNamespace(ctx, private, nil))
	require.NoError(t, c.SetAllowedClusters(ctx, private, []string{"west"}))
	edit := federation.ClustersEdit{Clusters: []string{"west", "east"}, Backfill: true}

	_, err := c.SetTenantClusters(ctx, "acme", edit)
	require.ErrorContains(t, err, "acme/private")
	require.Equal(t, []string{"west"}, c.View().Replicas(orders))

	require.NoError(t, c.SetAllowedClusters(ctx, private, edit.Clusters))
	for _, edit.DryRun = range []bool{true, false} {
		require.Empty(t, c.View().Backfills(orders))
		changes, err := c.SetTenantClusters(ctx, "acme", edit)
		require.NoError(t, err)
		east, both := []string{"east"}, []string{"east", "west"} // each had the namespaces to itself
		require.Equal(t, []federation.ClustersChange{
			{Namespace: "acme/orders", Added: east, Backfilled: both}, {Namespace: "acme/private", Added: east, Backfilled: both},
		}, changes)
	}
	require.Len(t, c.View().Backfills(private), 2)
}
