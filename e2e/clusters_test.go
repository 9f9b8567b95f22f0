package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func requireClusters(t *testing.T, r *harness.Region, namespace string, want ...string) {
	t.Helper()
	got, err := r.Admin().Namespaces().GetNamespaceReplicationClusters(namespace)
	require.NoError(t, err)
	require.ElementsMatch(t, want, got)
}

// unsyncedRegions federates west and east, which keep the configuration that each is given.
func unsyncedRegions(t *testing.T) (f *harness.Federation, west, east *harness.Region) {
	t.Helper()
	f = harness.Federate(t, harness.Unsynced, "west", "east")
	return f, f.Regions[0], f.Regions[1]
}

func TestSetClustersStartsAndStopsLinksAtOnceUnderTraffic(t *testing.T) {
	t.Parallel()
	// East goes on serving its consumer while west leaves it out.
	_, west, east := unsyncedRegions(t)
	topic := harness.Topic("orders")
	west.SetClusters(harness.Namespace, west)
	live, stream := east.Tail(topic, "live"), west.Stream(entryEach(topic))
	stream.Flow()

	// A change takes effect at some message between the last one confirmed before
	// the call and the first one sent after it.
	type moment struct{ earliest, latest int }
	change := func(clusters ...*harness.Region) moment {
		stream.WaitConfirmed(stream.Sent() + 200)
		earliest := stream.Confirmed()
		west.SetClusters(harness.Namespace, clusters...)
		return moment{earliest, stream.Sent()}
	}
	added := change(west, east)
	live.WaitThrough(stream, added.latest+100)
	removed := change(west)
	addedAgain := change(west, east)
	stream.End()

	live.WaitEnd(stream)
	west.WaitLink(topic, east, harness.Drained)
	live.WaitAcknowledged()
	got := live.Numbers(stream)
	second := slices.IndexFunc(got, func(n int) bool { return n >= removed.latest })
	require.Equal(t, harness.Span(got[0], got[second-1]+1)+" "+harness.Span(got[second], stream.Sent()), harness.Runs(got))
	require.GreaterOrEqual(t, got[0], added.earliest, "history is not sent")
	require.LessOrEqual(t, got[0], added.latest, "the link starts at once")
	require.GreaterOrEqual(t, got[second], addedAgain.earliest, "the link stops at once")
	require.LessOrEqual(t, got[second], addedAgain.latest, "the link starts again at once")

	// Neither region has lost anything that it stored.
	west.Tail(topic, "audit").RequireExactly(stream)
	require.Equal(t, harness.Runs(got), harness.Runs(east.Tail(topic, "audit").WaitEnd(stream)))
}

func TestRemovingARegionStopsItsQueuedBacklog(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic := harness.Topic("orders")
	producer, consumer := west.Producer(entryEach(topic)), east.Consumer(topic, "live")
	publishText(t, producer, "before")
	requireNext(t, consumer, "before")

	f.Cut(west, east)
	publishText(t, producer, "queued at the removal")
	west.SetClusters(harness.Namespace, west)
	f.Heal(west, east)
	west.SetClusters(harness.Namespace, west, east)
	publishText(t, producer, "after")

	requireNext(t, consumer, "after")
	require.False(t, east.DiskHolds([]byte("queued at the removal")))
	requireNext(t, west.Consumer(topic, "audit"), "before", "queued at the removal", "after")
}

func TestDroppedRegionKeepsItsDataAndSendsWhatItConfirmed(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic := harness.Topic("orders")
	fromWest := west.Stream(entryEach(topic))
	fromWest.Send(50)
	fromWest.End()
	west.WaitLink(topic, east, harness.Drained)
	f.Cut(west, east)
	fromEast := east.Stream(entryEach(topic))
	fromEast.Send(50)
	fromEast.End()

	west.SetClusters(harness.Namespace, west)
	east.SetClusters(harness.Namespace, west)
	f.Heal(west, east)

	_, err := east.Client().CreateProducer(pulsar.ProducerOptions{Topic: topic})
	require.ErrorContains(t, err, harness.Namespace)
	for _, r := range f.Regions {
		tail := r.Tail(topic, "audit")
		require.Equal(t, harness.Span(0, 51), harness.Runs(tail.WaitEnd(fromWest)), r.Name)
		require.Equal(t, harness.Span(0, 51), harness.Runs(tail.WaitEnd(fromEast)), r.Name)
	}
}

func TestNewNamespaceIsLocal(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	const namespace, topic = harness.Tenant + "/fresh", "persistent://" + harness.Tenant + "/fresh/orders"
	for _, r := range f.Regions {
		require.NoError(t, r.Admin().Namespaces().CreateNamespace(namespace))
		requireClusters(t, r, namespace, r.Name)
	}
	producer := west.Producer(entryEach(topic))
	publishText(t, producer, "while local")
	require.Empty(t, west.Stats(topic).Replication)
	require.Empty(t, east.Topics(namespace))

	for _, r := range f.Regions {
		r.SetClusters(namespace, west, east)
		requireClusters(t, r, namespace, "west", "east")
	}
	publishText(t, producer, "once replicated")
	requireNext(t, east.Consumer(topic, "audit"), "once replicated")
}

func TestClusterOutsideTheTenantsListIsForbidden(t *testing.T) {
	t.Parallel()
	_, west, _ := twoRegions(t)
	west.MustCall(http.MethodPut, "/admin/v2/tenants/homebody", `{"allowedClusters":["west"]}`)
	west.MustCall(http.MethodPut, "/admin/v2/namespaces/homebody/files", "")

	for _, outsider := range []string{"east", "atlantis"} {
		list := `["west","` + outsider + `"]`
		for _, response := range []harness.Response{
			west.Call(http.MethodPost, "/admin/v2/namespaces/homebody/files/replication", list),
			west.Call(http.MethodPut, "/admin/v2/namespaces/homebody/other", `{"replication_clusters":`+list+`}`),
		} {
			require.Equal(t, http.StatusForbidden, response.Status, response.Body)
			require.Contains(t, response.Body, outsider)
		}
	}
	requireClusters(t, west, "homebody/files", "west")
	namespaces, err := west.Admin().Namespaces().GetNamespaces("homebody")
	require.NoError(t, err)
	require.Equal(t, []string{"homebody/files"}, namespaces)
}

func TestReceiverRefusesWhatItsOwnTenantExcludes(t *testing.T) {
	t.Parallel()
	_, west, east := unsyncedRegions(t)
	const tenant = "/admin/v2/tenants/" + harness.Tenant
	topic := harness.Topic("orders")
	east.MustCall(http.MethodPost, tenant, `{"allowedClusters":["west"]}`)

	publishText(t, west.Producer(entryEach(topic)), "only with both sides' consent")
	link := west.WaitLink(topic, east, refused)
	require.EqualValues(t, 1, link.ReplicationBacklog)
	require.False(t, east.DiskHolds([]byte("only with both sides' consent")))

	east.MustCall(http.MethodPost, tenant, `{"allowedClusters":["west","east"]}`)
	requireNext(t, east.Consumer(topic, "audit"), "only with both sides' consent")
	require.True(t, east.DiskHolds([]byte("only with both sides' consent")))
}
