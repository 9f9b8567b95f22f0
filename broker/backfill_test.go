package broker_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/internal/names"
)

func TestBackfillsAreSummedOverBrokersAndFollowTheirBundles(t *testing.T) {
	const topics = 12
	ctx, ns := t.Context(), names.Namespace{Tenant: "archive", Name: "orders"}
	first := brokertest.Start(t, brokertest.Options{Name: "west", Several: true})
	require.NoError(t, first.Federation.CreateCluster(ctx, federation.Cluster{Name: "east"})) // without an address, so all stays owed
	require.NoError(t, first.Federation.CreateTenant(ctx, federation.Tenant{Name: ns.Tenant, AllowedClusters: []string{"west", "east"}}))
	require.NoError(t, first.Federation.CreateNamespace(ctx, ns, nil))
	for i := range topics {
		name := names.Topic{Domain: names.Persistent, Namespace: ns, Local: fmt.Sprint("t", i)}
		require.NoError(t, first.Broker.CreateSubscription(ctx, name, "keep", subscription.Start{Earliest: true}, nil))
		first.Publish(name, brokertest.Message{Text: "1"}, brokertest.Message{Text: "2"})
	}
	second := first.AddBroker()
	require.NoError(t, first.Federation.SetClustersAndBackfill(ctx, ns, []string{"west", "east"}, 0))

	bundles, err := first.Broker.Bundles(ctx, ns)
	require.NoError(t, err)
	for _, b := range bundles {
		require.NoError(t, first.Broker.UnloadBundle(ctx, b.Bundle, ""))
		for _, asked := range []*brokertest.Region{first, second} {
			reports, err := asked.Broker.Backfills(ctx, ns)
			require.NoError(t, err)
			require.Equal(t, topics, reports["east"].TopicsLeft)
			require.Equal(t, federation.BackfillProgress{Entries: 2 * topics, Remaining: 2 * topics}, reports["east"].BackfillProgress)
		}
	}
}
