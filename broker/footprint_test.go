package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func TestTenantsCapIsSummedOverBrokersAndClears(t *testing.T) {
	r, ctx := startRegion(t, 2, nil), t.Context()
	first := r.brokers[0]
	topics := map[*brokertest.Region]names.Topic{}
	for i := 0; len(topics) < 2; i++ {
		name := names.Topic{Domain: names.Persistent, Namespace: names.Namespace{Tenant: "public", Name: fmt.Sprint("n", i)}, Local: "t"}
		require.NoError(t, first.Federation.CreateNamespace(ctx, name.Namespace, nil))
		topics[r.owner(name)] = name
	}
	for b, name := range topics {
		require.NoError(t, b.Broker.CreateSubscription(ctx, name, "s", subscription.Start{Earliest: true}, nil))
		b.Publish(name, brokertest.Message{Text: strings.Repeat("x", 6000)})
	}
	connected, err := first.Producer(topics[first])
	require.NoError(t, err)

	require.NoError(t, first.Federation.Customize(ctx, federation.OfTenant("public"), func(c *federation.Custom) error {
		return policy.RuleTenantStorageCap.Set(&c.Overrides, 10_000)
	}))
	r.eventually(func() bool { return first.Broker.CheckQuotas(ctx) == nil && connected.Dismissed() })
	_, err = first.Producer(topics[first])
	requireKind(t, fault.QuotaExceeded, err)
	require.ErrorContains(t, err, "tenant public is past its storage cap of 10000 bytes")
	held, err := first.Broker.Holdings(ctx, []names.Namespace{topics[first].Namespace}, func(name names.Topic) bool { return name == topics[first] })
	require.NoError(t, err)
	require.Contains(t, held[0].Refusal, "past its storage cap")

	// The other broker's topic catches up, and is trimmed with no sweep.
	require.NoError(t, first.Broker.Seek(ctx, topics[r.brokers[1]], "s", subscription.Target{Time: time.Now()}))
	r.eventually(func() bool {
		_, err := first.Producer(topics[first])
		return err == nil
	})
	require.Empty(t, r.brokers[1].Read(topics[r.brokers[1]]))
	require.Len(t, first.Read(topics[first]), 1)
}
