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

func TestSubscriptionsCrossBetweenRegionsOfSeveralBrokers(t *testing.T) {
	const partitions = 8
	ctx, ns := t.Context(), names.Namespace{Tenant: "acme", Name: "global"}
	base, both := names.Topic{Domain: names.Persistent, Namespace: ns, Local: "orders"}, []string{"west", "east"}
	var regions [2]*region
	for i, name := range both {
		regions[i] = &region{t, []*brokertest.Region{brokertest.Start(t, brokertest.Options{Name: name, Several: true})}}
		regions[i].add()
	}
	for i, r := range regions {
		f := r.brokers[0].Federation
		require.NoError(t, f.CreateCluster(ctx, federation.Cluster{Name: both[1-i], BrokerServiceURL: regions[1-i].brokers[0].BrokerURL}))
		require.NoError(t, f.CreateTenant(ctx, federation.Tenant{Name: ns.Tenant, AllowedClusters: both}))
		require.NoError(t, f.CreateNamespace(ctx, ns, both))
	}
	west, east := regions[0], regions[1]
	first := west.brokers[0].Broker
	require.NoError(t, first.CreatePartitioned(ctx, base, partitions, false))
	require.NoError(t, first.CreateSubscription(ctx, base, "audit", subscription.Start{}, nil))
	require.NoError(t, first.CreateReplicatedSubscription(ctx, base, "billing", subscription.Start{}, nil))

	var want []string
	for i := range partitions {
		part := base.Partition(i)
		owner := west.owner(part)
		owner.Publish(part, brokertest.Message{Text: "open"})
		loaded, err := owner.Broker.Topic(ctx, part, false)
		require.NoError(t, err)
		require.NoError(t, loaded.AwaitDelivered(ctx, "east"))
		want = append(want, fmt.Sprint(part, " audit not-replicated"), fmt.Sprint(part, " billing "))
	}

	status, err := east.brokers[1].Broker.Replicated(ctx, base, "billing")
	require.NoError(t, err)
	require.Len(t, status, partitions)
	all, err := west.brokers[1].Broker.Protection(ctx, ns, "east")
	require.NoError(t, err)
	var got []string
	for _, p := range all {
		got = append(got, fmt.Sprintf("%s %s %s", p.Topic, p.Subscription, p.Cause))
	}
	require.Equal(t, want, got)
}
