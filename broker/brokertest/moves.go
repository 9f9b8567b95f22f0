package brokertest

import (
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/names"
)

// Govern replicates a namespace to a standby, and gives it a failover policy under
// which this region is active. A standby that is not registered yet is one that
// never answers. It returns the move's number.
func (r *Region) Govern(ns names.Namespace, standby string) policy.MoveNumber {
	t, ctx, both := r.t, r.t.Context(), []string{r.Name, standby}
	t.Helper()
	if _, known := r.Federation.View().Cluster(standby); !known {
		require.NoError(t, r.Federation.CreateCluster(ctx, federation.Cluster{Name: standby}))
	}
	require.NoError(t, r.Federation.UpdateTenant(ctx, federation.Tenant{Name: ns.Tenant, AllowedClusters: both}))
	require.NoError(t, r.Federation.SetClusters(ctx, ns, both))
	require.NoError(t, r.Federation.SetFailover(ctx, ns, policy.Failover{Regions: both}))
	r.Broker.Spread(ctx)
	return r.Federation.View().LastMove(ns).Number
}

// MoveTo records a move in this region, and returns its number once the loaded topics have taken it up.
func (r *Region) MoveTo(ns names.Namespace, region string) policy.MoveNumber {
	t, ctx := r.t, r.t.Context()
	t.Helper()
	require.NoError(t, r.Federation.Activate(ctx, ns, r.Federation.View().LastMove(ns).Number, region, federation.BySwitchover))
	r.Broker.Spread(ctx)
	return r.Federation.View().LastMove(ns).Number
}
