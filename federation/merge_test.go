package federation_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// apart returns two regions that share acme/orders, and hear no more of each
// other until they heal. East's edits are the later ones.
func apart(t *testing.T) (west, east *region) {
	west, east = newRegion(t, "west", regionNames...), newRegion(t, "east")
	west.must(west.CreateTenant(t.Context(), acme(regionNames...)))
	west.must(west.CreateNamespace(t.Context(), orders, []string{"west", "east"}))
	heal(west, east)
	return west.at(10), east.at(20)
}

func (r *region) requireConflicts(want ...string) {
	var got []string
	for _, c := range r.Conflicts() {
		got = append(got, fmt.Sprintf("%s %s: %s lost to %s", c.Kind, c.Object, c.Lost.Region, c.Won.Region))
	}
	require.ElementsMatch(r.t, want, got)
}

func (r *region) setTTL(ttl time.Duration) {
	r.must(r.Customize(r.t.Context(), federation.OfNamespace(orders), setTTL(ttl)))
}

func (r *region) ttl() time.Duration {
	return r.View().Rules(federation.OfNamespace(orders), policy.Rules{}).MessageTTL
}

func TestOnlyAnEditThatLostUnseenIsAConflict(t *testing.T) {
	west, east := apart(t)
	west.setTTL(time.Hour)
	east.setTTL(2 * time.Hour)
	heal(west, east)
	require.Equal(t, 2*time.Hour, west.ttl())
	west.requireConflicts("overruled namespace acme/orders: west lost to east")

	west.setTTL(3 * time.Hour)
	heal(west, east)
	require.Equal(t, 3*time.Hour, east.ttl())
	west.requireConflicts()

	west.setTTL(4 * time.Hour)
	east.setTTL(4 * time.Hour)
	heal(west, east)
	west.requireConflicts()
}

func TestListsMergeByMemberAndCountsByTheHighest(t *testing.T) {
	ctx := t.Context()
	west, east := apart(t)
	west.must(west.SetClusters(ctx, orders, regionNames))
	west.must(west.CreatePartitioned(ctx, events, 8))
	east.must(east.SetClusters(ctx, orders, []string{"east"}))
	east.must(east.CreatePartitioned(ctx, events, 2))
	heal(west, east)
	require.Equal(t, []string{"cent", "east"}, west.View().Replicas(orders))
	require.Equal(t, 8, east.View().Partitions(events))
	west.requireConflicts()
}

func TestTheLatestRemovalIsIgnoredWhereItWouldLeaveNoCluster(t *testing.T) {
	ctx := t.Context()
	west, east := apart(t)
	west.must(west.SetClusters(ctx, orders, []string{"west"}))
	east.must(east.SetClusters(ctx, orders, []string{"east"}))
	heal(west, east)
	for _, r := range []*region{west, east} {
		require.Equal(t, []string{"west"}, r.View().Replicas(orders))
	}
	east.requireConflicts("last-cluster namespace acme/orders: east lost to east")

	east.must(east.SetClusters(ctx, orders, []string{"west", "cent"}))
	heal(west, east)
	require.Equal(t, []string{"cent", "west"}, west.View().Replicas(orders))
	west.requireConflicts()
}

func TestAnIgnoredRemovalBringsBackNoClusterThatBothRemoved(t *testing.T) {
	west, east := apart(t)
	west.must(west.UpdateTenant(t.Context(), acme("west")))
	east.must(east.UpdateTenant(t.Context(), acme("east")))
	heal(west, east)
	tenant, _ := east.View().Tenant(orders.Tenant)
	require.Equal(t, []string{"west"}, tenant.AllowedClusters)
}

func TestWhatIsKeptHasTheClustersThatWereInForce(t *testing.T) {
	ctx := t.Context()
	west, east := apart(t)
	for _, r := range []*region{west, east} {
		r.must(r.SetClusters(ctx, orders, []string{r.Local()}))
		r.must(r.UpdateTenant(ctx, acme(r.Local())))
	}
	heal(west, east)
	west.logs[events] = true
	east.must(east.dropTenant(orders.Tenant))
	heal(west, east)
	require.Equal(t, []string{"west"}, west.View().ListedClusters(orders))
	require.Equal(t, []string{"west"}, west.View().Replicas(orders))
}

func TestADeletionBeatsALaterEditAndTheNextLifeInheritsNothing(t *testing.T) {
	ctx := t.Context()
	west, east := apart(t)
	west.must(west.DeleteNamespace(ctx, orders))
	west.must(west.CreateNamespace(ctx, orders, nil))
	east.setTTL(time.Hour)
	heal(west, east)
	require.Zero(t, east.ttl())
	require.Equal(t, []string{"east"}, east.View().Replicas(orders))
	east.requireConflicts("deleted namespace acme/orders: east lost to west")
	_, _, err := east.IfRestored(ctx, east.Conflicts()[0].ID)
	requireFault(t, fault.Precondition, "only an edit that was overruled", err)
}

func TestADeletionSparesTheRegionThatHasTopics(t *testing.T) {
	west, east := apart(t)
	east.setTTL(time.Hour)
	heal(west, east)
	east.logs[events] = true
	west.must(west.dropTenant(orders.Tenant))
	heal(west, east)
	require.Empty(t, west.View().Tenants())
	require.Contains(t, east.View().Replicas(orders), "east")
	require.Equal(t, time.Hour, east.ttl())
	west.requireConflicts("kept namespace acme/orders: west lost to east", "kept tenant acme: west lost to east")

	east.must(east.dropTenant(orders.Tenant))
	heal(west, east)
	require.Empty(t, east.View().Tenants())
	west.requireConflicts()
}

func TestACountHidesNoTopicOfItsName(t *testing.T) {
	west, east := apart(t)
	west.must(west.CreatePartitioned(t.Context(), events, 3))
	east.logs[events] = true
	heal(west, east)
	require.Equal(t, 3, west.View().Partitions(events))
	require.Zero(t, east.View().Partitions(events))
	west.requireConflicts("name-taken topic " + events.String() + ": west lost to east")

	east.must(east.dropTopic(events))
	heal(west, east)
	require.Equal(t, 3, east.View().Partitions(events))
	west.requireConflicts()
}

func TestAnAddressSetInARegionStaysItsOwn(t *testing.T) {
	ctx := t.Context()
	west, east := apart(t)
	unset := newRegion(t, "north")
	east.must(east.CreateCluster(ctx, federation.Cluster{Name: "cent", ServiceURL: "http://from-east"}))
	heal(west, east, unset)
	west.must(west.UpdateCluster(ctx, federation.Cluster{Name: "cent", ServiceURL: "http://from-west"}))
	heal(west, east, unset)
	for r, want := range map[*region]string{west: "http://from-west", east: "http://from-east", unset: "http://from-west"} {
		cent, _ := r.View().Cluster("cent")
		require.Equal(t, want, cent.ServiceURL, r.Local())
	}
	west.requireConflicts()
}

func TestAFieldOfANewerReleaseIsKeptAndPassedOn(t *testing.T) {
	west, east := apart(t)
	record := func(r *region) policy.Record { return byKey(r.records())[namespaceKey] }
	at := policy.Stamp{Micros: epoch.Add(time.Second).UnixMicro(), Region: "cent"}
	west.take([]federation.Keyed{{Key: namespaceKey, Record: record(west).SetField("novelty", "on", at)}})
	west.setTTL(time.Hour)
	heal(west, east)
	require.Equal(t, "on", record(east).Field("novelty"))
}

func TestABadRecordHoldsUpNoOther(t *testing.T) {
	west, east := apart(t)
	west.setTTL(time.Hour)
	const own = "federation/clusters/cent"
	records := west.records()
	merged, err := east.Merge(t.Context(), "west", slices.Insert(records, 0, federation.Keyed{Key: own, Record: records[0].Record}))
	require.NoError(t, err)
	require.Equal(t, []federation.Refusal{{Key: own, Reason: "each region keeps its own records of this kind"}}, merged.Refused)
	require.Equal(t, time.Hour, east.ttl())
}

func TestTopicsOfOneNameInTwoNamespacesAreEachListedOnce(t *testing.T) {
	ctx, r := t.Context(), newRegion(t, "west", "west")
	r.must(r.CreateTenant(ctx, acme("west")))
	other := events
	other.Namespace.Name = "audit"
	for _, topic := range []names.Topic{events, other} {
		r.must(r.CreateNamespace(ctx, topic.Namespace, nil))
		r.must(r.CreatePartitioned(ctx, topic, 2))
		r.must(r.Customize(ctx, federation.OfTopic(topic), setTTL(time.Hour)))
	}
	require.Equal(t, []names.Topic{other, events}, r.View().RecordedTopics())
}
