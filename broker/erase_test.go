package broker_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/internal/names"
)

func TestOnlyAForcedPurgeDeletesATopicThatOwesEntries(t *testing.T) {
	ctx, ns, both := t.Context(), names.Namespace{Tenant: "archive", Name: "orders"}, []string{"west", "east"}
	r := brokertest.Start(t, brokertest.Options{Name: "west"})
	require.NoError(t, r.Federation.CreateCluster(ctx, federation.Cluster{Name: "east"})) // without an address, so all stays owed
	require.NoError(t, r.Federation.CreateTenant(ctx, federation.Tenant{Name: ns.Tenant, AllowedClusters: both}))
	require.NoError(t, r.Federation.CreateNamespace(ctx, ns, both))
	r.Publish(names.Topic{Domain: names.Persistent, Namespace: ns, Local: "owing"}, brokertest.Message{Text: "1"})
	purge := func(force bool) (left int, err error) {
		o, err := r.Federation.GiveOrder(ctx, federation.Order{Namespace: ns, Regions: []string{"west"}, Force: force})
		require.NoError(t, err)
		refusal := r.Broker.Erase(ctx, o)
		held, err := r.Broker.Holdings(ctx, []names.Namespace{ns}, nil)
		require.NoError(t, err)
		return len(held), refusal
	}

	left, err := purge(true)
	require.NoError(t, err)
	require.Equal(t, 1, left, "the region is on the list")

	require.NoError(t, r.Federation.SetClusters(ctx, ns, []string{"east"}))
	left, err = purge(false)
	require.ErrorContains(t, err, "while it owes")
	require.Equal(t, 1, left)

	left, err = purge(true)
	require.NoError(t, err)
	require.Zero(t, left)
}
