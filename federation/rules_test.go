package federation_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func TestRefusalsChangeNothing(t *testing.T) {
	ctx, c := t.Context(), seeded(t, newStore(t))
	require.NoError(t, c.CreatePartitioned(ctx, events, 3))
	require.NoError(t, c.CreateTenant(ctx, federation.Tenant{Name: "abroad", AllowedClusters: []string{"east"}}))
	absent := names.Namespace{Tenant: "acme", Name: "absent"}
	orphan := names.Topic{Domain: names.Persistent, Namespace: absent, Local: "t"}
	crowded := acme("west")
	for i := range 5000 {
		crowded.AdminRoles = append(crowded.AdminRoles, fmt.Sprint("role-", i))
	}
	before := c.View()

	for _, tc := range []struct {
		err  error
		kind fault.Kind
		text string
	}{
		{c.CreateCluster(ctx, federation.Cluster{Name: "west"}), fault.Conflict, `cluster "west" already exists`},
		{c.CreateCluster(ctx, federation.Cluster{Name: "global"}), fault.BadName, "reserved"},
		{c.CreateCluster(ctx, federation.Cluster{Name: "x", ServiceURL: "x:80"}), fault.BadRequest, "serviceUrl"},
		{c.UpdateCluster(ctx, federation.Cluster{Name: "west", BrokerServiceURL: "x"}), fault.BadRequest, "brokerServiceUrl"},
		{c.UpdateCluster(ctx, federation.Cluster{Name: "x"}), fault.NotFound, `cluster "x" does not exist`},
		{c.DeleteCluster(ctx, "x"), fault.NotFound, `cluster "x"`},

		{c.CreateTenant(ctx, acme("west", "east")), fault.Conflict, "already exists"},
		{c.CreateTenant(ctx, federation.Tenant{Name: "a b"}), fault.BadName, "a b"},
		{c.CreateTenant(ctx, federation.Tenant{Name: "x"}), fault.Precondition, "at least one"},
		{c.UpdateTenant(ctx, acme("west", "mars")), fault.Precondition, `"mars" does not exist`},
		{c.UpdateTenant(ctx, federation.Tenant{Name: "x"}), fault.NotFound, `tenant "x"`},
		{c.UpdateTenant(ctx, crowded), fault.TooLarge, "the limit is"},
		{c.DeleteTenant(ctx, "acme"), fault.Conflict, "acme/orders"},

		{c.CreateNamespace(ctx, orders, nil), fault.Conflict, "already exists"},
		{c.CreateNamespace(ctx, names.Namespace{Tenant: "acme", Name: ".."}, nil), fault.BadName, ".."},
		{c.CreateNamespace(ctx, names.Namespace{Tenant: "x", Name: "n"}, nil), fault.NotFound, `tenant "x"`},
		{c.CreateNamespace(ctx, names.Namespace{Tenant: "abroad", Name: "n"}, nil), fault.Forbidden, "clusters from [east]"},
		{c.CreateNamespace(ctx, absent, []string{"west", "cent"}), fault.Forbidden, `"cent" is not among`},
		{c.SetClusters(ctx, orders, []string{"west", "cent"}), fault.Forbidden, `"cent" is not among`},
		{c.SetClusters(ctx, orders, []string{"global"}), fault.Forbidden, `"global" does not exist`},
		{c.SetClusters(ctx, orders, nil), fault.Precondition, "at least one"},
		{c.SetClusters(ctx, absent, []string{"west"}), fault.NotFound, "acme/absent"},
		{c.DeleteNamespace(ctx, orders), fault.Conflict, events.String()},

		{c.CreatePartitioned(ctx, events, 3), fault.Conflict, "already exists"},
		{c.CreatePartitioned(ctx, orphan, 3), fault.NotFound, "acme/absent"},
		{c.CreatePartitioned(ctx, topicNamed("t"), 0), fault.BadRequest, "from 1 to 10000"},
		{c.CreatePartitioned(ctx, topicNamed("t").Partition(1), 1), fault.BadName, "name of a partition"},
		{c.CreatePartitioned(ctx, topicNamed(strings.Repeat("t", names.MaxLocalLen)), 1), fault.BadName, "naming the partitions"},
		{c.GrowPartitioned(ctx, events, 2), fault.Precondition, "can only grow"},
		{c.GrowPartitioned(ctx, events, federation.MaxPartitions+1), fault.BadRequest, "from 1 to 10000"},
		{c.GrowPartitioned(ctx, topicNamed("t"), 2), fault.Conflict, "not a partitioned topic"},
		{c.GrowPartitioned(ctx, orphan, 2), fault.NotFound, "acme/absent"},
		{c.AdoptPartitioned(ctx, orphan, 2, "east"), fault.NotFound, "acme/absent"},
		{c.DeletePartitioned(ctx, topicNamed("t")), fault.NotFound, "does not exist"},
	} {
		requireFault(t, tc.kind, tc.text, tc.err)
	}
	require.Same(t, before, c.View())
}

func TestTenantLimitsItsNamespacesOnReading(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	c := seeded(t, s)
	local := names.Namespace{Tenant: "acme", Name: "local"}
	require.NoError(t, c.CreateNamespace(ctx, local, nil))
	require.NoError(t, c.SetClusters(ctx, orders, []string{"west", "east", "west"}))
	both, record := c.View(), stored(t, s, namespaceKey)

	require.NoError(t, c.UpdateTenant(ctx, acme("east")))
	require.Equal(t, []string{"east"}, c.View().Replicas(orders))
	require.Equal(t, []string{}, c.View().Replicas(local))
	require.Equal(t, []string{"east", "west"}, both.Replicas(orders), "an old View changed")
	require.Equal(t, record, stored(t, s, namespaceKey))

	require.NoError(t, c.UpdateTenant(ctx, acme("east", "west", "cent")))
	require.NoError(t, c.DeleteCluster(ctx, "east"))
	require.Equal(t, []string{"east", "west"}, c.View().Replicas(orders))
	require.Equal(t, []string{"west"}, c.View().Replicas(local))
	require.Nil(t, c.View().Replicas(names.Default))
}

func TestListNeverSetIsLocalInEachRegion(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	west := seeded(t, s)
	require.NoError(t, west.DeleteNamespace(ctx, orders))
	require.NoError(t, west.CreateNamespace(ctx, orders, []string{"west"}))
	require.Empty(t, stored(t, s, namespaceKey).Lists)
	require.Equal(t, []string{"east"}, open(t, s, "east").View().Replicas(orders))
	require.Empty(t, open(t, s, "cent").View().Replicas(orders))

	require.NoError(t, west.SetClusters(ctx, orders, []string{"west"}))
	require.Equal(t, "west", stored(t, s, namespaceKey).Lists["clusters"]["west"].Stamp.Region)
	require.Equal(t, []string{"west"}, open(t, s, "east").View().Replicas(orders))
}

func TestNamespaceMayBeCreatedForOtherRegions(t *testing.T) {
	ctx, c := t.Context(), seeded(t, newStore(t))
	ns := names.Namespace{Tenant: "acme", Name: "abroad"}
	require.NoError(t, c.UpdateTenant(ctx, acme("east")))
	require.NoError(t, c.CreateNamespace(ctx, ns, []string{"east"}))
	require.Equal(t, []string{"east"}, c.View().Replicas(ns))
}

func TestRecreatedRecordInheritsNothing(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	c := seeded(t, s)
	require.NoError(t, c.SetClusters(ctx, orders, []string{"west", "east"}))
	require.NoError(t, c.CreatePartitioned(ctx, events, 8))
	require.NoError(t, c.DeletePartitioned(ctx, events))
	require.NoError(t, c.DeleteNamespace(ctx, orders))
	require.False(t, c.View().HasNamespace(orders))
	tombstone := stored(t, s, namespaceKey).Exists
	require.NotZero(t, tombstone.Stamp)

	require.NoError(t, c.CreateNamespace(ctx, orders, nil))
	require.NoError(t, c.CreatePartitioned(ctx, events, 2))
	require.Equal(t, []string{"west"}, c.View().Replicas(orders))
	require.Equal(t, 2, c.View().Partitions(events))
	require.Equal(t, tombstone.Stamp, stored(t, s, namespaceKey).Exists.Replaced)
}

func TestCreatingWhatAnotherRegionStamped(t *testing.T) {
	ctx, west, east := t.Context(), seeded(t, newStore(t)), newRegion(t, "east")
	require.NoError(t, west.CreatePartitioned(ctx, events, 3))
	records, _, err := west.Shared(0)
	require.NoError(t, err)
	east.take(records)
	digests := east.Digests()

	// This one gives the region its own record of the cluster, which is not shared.
	require.NoError(t, east.CreateCluster(ctx, federation.Cluster{Name: "cent"}))
	require.Equal(t, digests, east.Digests())
	before := east.View()
	require.NoError(t, east.CreateTenant(ctx, acme("east", "west")))
	require.NoError(t, east.CreateNamespace(ctx, orders, nil))
	require.NoError(t, east.CreatePartitioned(ctx, events, 3))
	for _, err := range []error{
		east.CreateCluster(ctx, federation.Cluster{Name: "cent", ServiceURL: "http://cent"}),
		east.CreateTenant(ctx, acme("east")),
		east.CreateNamespace(ctx, orders, []string{"east", "west"}),
		east.CreatePartitioned(ctx, events, 2),
		east.CreatePartitioned(ctx, events, 4),
	} {
		requireFault(t, fault.Conflict, "already exists", err)
	}
	require.Same(t, before, east.View())
}

func TestPartitionCountsOnlyGrow(t *testing.T) {
	ctx, c := t.Context(), seeded(t, newStore(t))
	require.NoError(t, c.AdoptPartitioned(ctx, events, 3, "east"))
	three := c.View()
	require.NoError(t, c.AdoptPartitioned(ctx, events, 2, "east"))
	require.NoError(t, c.CreatePartitioned(ctx, events, 3))
	require.NoError(t, c.GrowPartitioned(ctx, events, 3))
	require.ErrorIs(t, c.GrowPartitioned(ctx, events, 2), federation.ErrFewerPartitions)
	require.Same(t, three, c.View())

	require.NoError(t, c.GrowPartitioned(ctx, events, 4))
	require.NoError(t, c.AdoptPartitioned(ctx, events, 6, "east"))
	require.Equal(t, 6, c.View().Partitions(events))
	require.Equal(t, 3, three.Partitions(events))
}
