package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation"
	"parallax/federation/sync"
)

// Pulsar's scripts assume one configuration store, or one for each cluster.
func TestScriptsOfBothStylesConfigureEveryRegion(t *testing.T) {
	t.Parallel()
	f := harness.StartRegions(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	f.Register(west)
	f.Register(east)
	west.WaitApplied(east)

	// The partitions get logs, so the region that is cleaned up last must keep them meanwhile.
	setUp := func(tenant string) []string {
		return []string{
			"tenants create " + tenant + " --admin-roles first --allowed-clusters west,east",
			"tenants update " + tenant + " --admin-roles second --allowed-clusters west,east",
			"namespaces create " + tenant + "/dev",
			"namespaces set-retention " + tenant + "/dev --size 1G --time 1h",
			"topics create-partitioned-topic " + tenant + "/dev/events --partitions 2",
			"topics create-subscription " + tenant + "/dev/events -s audit",
			"namespaces create " + tenant + "/shared",
			"namespaces set-clusters " + tenant + "/shared --clusters west,east",
		}
	}
	cleanUp := func(tenant string) []string {
		return []string{
			"topics delete-partitioned-topic " + tenant + "/dev/events",
			"namespaces delete " + tenant + "/dev",
			"namespaces delete " + tenant + "/shared",
			"tenants delete " + tenant,
		}
	}
	give := func(t *testing.T, r *harness.Region, lines ...string) {
		for _, line := range lines {
			cliAt(t, r).ok("admin " + line)
		}
	}
	for tenant, run := range map[string]func(t *testing.T, lines []string){
		"to-one-region": func(t *testing.T, lines []string) { give(t, west, lines...) },
		"region-by-region": func(t *testing.T, lines []string) {
			give(t, west, lines...)
			give(t, east, lines...)
		},
		"line-by-line": func(t *testing.T, lines []string) {
			for _, line := range lines {
				give(t, east, line)
				give(t, west, line)
			}
		},
	} {
		t.Run(tenant, func(t *testing.T) {
			run(t, setUp(tenant))
			west.WaitApplied(east)
			for _, r := range f.Regions {
				requireClusters(t, r, tenant+"/shared", "west", "east")
				requireClusters(t, r, tenant+"/dev", r.Name)
				requireClusters(t, r, "public/default", r.Name)
				requirePartitioned(t, r, "persistent://"+tenant+"/dev/events", 2)
				require.Contains(t, r.MustCall(http.MethodGet, "/admin/v2/tenants/"+tenant, ""), `"adminRoles":["second"]`)
				require.Contains(t, r.MustCall(http.MethodGet, harness.NamespacePath(tenant+"/dev")+"/retention", ""), "1024")
			}
			run(t, cleanUp(tenant))
			west.WaitApplied(east)
			for _, r := range f.Regions {
				require.NotContains(t, r.MustCall(http.MethodGet, "/admin/v2/tenants", ""), tenant, r.Name)
			}
		})
	}
}

func TestSetClustersSaysWhoHasAppliedIt(t *testing.T) {
	t.Parallel()
	f := harness.StartRegions(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	const change = "admin namespaces set-clusters " + harness.Namespace + " -c west,east"
	east.CreateTenant("east")
	east.CreateNamespace(harness.Namespace, "east")
	f.Configure(west)
	require.Regexp(t, "^east: not applied: .*`clusters create west` in east\n$", cliAt(t, west).ok(change))

	f.Register(east)
	require.Equal(t, []string{harness.Namespace}, east.WaitSync(west, sync.Waiting).Namespaces)
	require.Regexp(t, "^east: not applied: .*start or stop the replication of "+harness.Namespace, cliAt(t, west).ok(change))
	requireClusters(t, east, harness.Namespace, "east")

	cliAt(t, east).ok("admin tenants update " + harness.Tenant + " -c west,east")
	cliAt(t, east).ok(change)
	west.WaitApplied(east)
	var applied []sync.Applied
	cliAt(t, west).decode(change+" --json", &applied)
	require.Equal(t, []sync.Applied{{Region: "east", Applied: true}}, applied)
	require.Positive(t, west.Metric("parallax_sync_records_sent_total", "remote_cluster", "east"))

	f.Cut(west, east)
	require.Regexp(t, "^east: not applied: no answer", cliAt(t, west).ok("admin namespaces set-clusters "+harness.Namespace+" -c east"))
	f.Heal(west, east)
	west.WaitApplied(east)
	requireClusters(t, east, harness.Namespace, "east")
}

func TestEditsOnBothSidesOfACutMergeAndTheLosersAreListed(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	atWest, atEast := cliAt(t, west), cliAt(t, east)
	const ns = harness.Namespace
	require.Equal(t, "No conflicts.\n", atWest.ok("admin conflicts"))

	f.Cut(west, east)
	post := func(r *harness.Region, policy, value string) {
		r.MustCall(http.MethodPost, harness.NamespacePath(ns)+"/"+policy, value)
	}
	post(west, "maxProducersPerTopic", "7")
	post(west, "messageTTL", "3600")
	post(west, "maxConsumersPerTopic", "1")
	post(east, "messageTTL", "7200")
	post(east, "maxConsumersPerTopic", "2")
	post(east, "deduplication", "true")
	f.Heal(west, east)
	west.WaitApplied(east)
	east.WaitApplied(west)

	requireEverywhere := func(settings string) {
		for _, u := range []cliUser{atWest, atEast} {
			require.Regexp(t, settings, u.ok("admin export"))
		}
	}
	requireEverywhere(`messageTTL: 2h\s+maxProducers: 7\s+maxConsumers: 2\s+deduplication: true`)
	var conflicts []federation.Conflict
	atWest.decode("admin conflicts --json", &conflicts)
	require.Len(t, conflicts, 2)
	consumers, ttl := conflicts[0].ID, conflicts[1].ID
	list := atWest.ok("admin conflicts")
	require.Regexp(t, ttl+"  namespace "+ns+`, messageTTL\n  lost  west  .* UTC  1h\n  won   east  .* UTC  2h\n.*conflicts restore `+ttl, list)
	require.Equal(t, list, atEast.ok("admin conflicts"))

	atEast.fails("either the IDs of conflicts or --all", "admin conflicts clear")
	atEast.fails(`conflict "typo" does not exist`, "admin conflicts clear", consumers, "typo")
	require.Contains(t, atEast.ok("admin conflicts restore --dry-run", ttl), "messageTTL: 2h -> 1h")
	require.Equal(t, list, atEast.ok("admin conflicts"))

	require.Contains(t, atEast.ok("admin conflicts restore", ttl), "west: applied")
	require.Equal(t, "Cleared "+consumers+", namespace "+ns+", maxConsumers: 1 from west had lost to 2 from east.\nwest: applied\n",
		atEast.ok("admin conflicts clear --all"))
	requireEverywhere(`messageTTL: 1h\s+maxProducers: 7\s+maxConsumers: 2\s+deduplication: true`)
	require.Equal(t, "[]\n", atWest.ok("admin conflicts --json"))
	require.Equal(t, "No conflicts.\n", atEast.ok("admin conflicts"))
}

func TestACountThatComesBySyncIsCoveredBySubscriptions(t *testing.T) {
	t.Parallel()
	_, west, east := twoRegions(t)
	// Between regions that do not replicate it, no link's handshake can do that first.
	const namespace, topic = harness.Tenant + "/apart", "persistent://" + harness.Tenant + "/apart/orders"
	west.MustCall(http.MethodPut, harness.NamespacePath(namespace), "")
	west.MustCall(http.MethodPut, harness.TopicPath(topic)+"/partitions", "1")
	west.WaitApplied(east)
	east.MustCall(http.MethodPut, harness.TopicPath(topic)+"/subscription/audit", "")

	west.MustCall(http.MethodPost, harness.TopicPath(topic)+"/partitions", "3")
	west.WaitApplied(east)
	added := partitionOf(topic, 2)
	publishText(t, east.Producer(entryEach(added)), "in a new partition")
	east.WaitBacklog(added, "audit", 1)

	// So they are in a region that is out of the namespace for a while.
	west.SetClusters(namespace, west)
	west.MustCall(http.MethodPost, harness.TopicPath(topic)+"/partitions", "4")
	west.WaitApplied(east)
	east.WaitBacklog(partitionOf(topic, 3), "audit", 0)
}

func TestANamespaceThatIsDeletedElsewhereLeavesNothing(t *testing.T) {
	t.Parallel()
	_, west, east := twoRegions(t)
	schema := "/admin/v2/schemas/" + harness.Namespace + "/orders/schema"
	east.MustCall(http.MethodPost, schema, `{"type":"STRING","schema":""}`)
	east.MustCall(http.MethodGet, schema, "")
	west.MustCall(http.MethodDelete, harness.NamespacePath(harness.Namespace), "")
	west.WaitApplied(east)

	east.CreateNamespace(harness.Namespace, east.Name)
	require.Equal(t, http.StatusNotFound, east.Call(http.MethodGet, schema, "").Status)
}
