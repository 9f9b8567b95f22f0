package admin

import (
	"net/http"
	"strings"
)

// route is one call of the API.
type route struct {
	method string
	// path is a ServeMux pattern. The names in it are checked, and put in the
	// call, before serve runs.
	path   string
	status int // of success
	serve  action
	// query names the parameters that serve reads, or that cannot change the
	// answer. Any other is refused unless it is empty or false.
	query []string
}

const (
	brokersPath      = "/admin/v2/brokers"
	versionPath      = brokersPath + "/version"
	readyPath        = brokersPath + "/ready"
	healthPath       = brokersPath + "/health"
	bookiesPath      = "/admin/v2/bookies"
	clusterPath      = "/admin/v2/clusters/{cluster}"
	isolationPath    = clusterPath + "/namespaceIsolationPolicies"
	tenantPath       = "/admin/v2/tenants/{tenant}"
	namespacePath    = "/admin/v2/namespaces/{tenant}/{namespace}"
	topicsPath       = "/admin/v2/persistent/{tenant}/{namespace}"
	topicPath        = topicsPath + "/{topic}"
	subscriptionPath = topicPath + "/subscription/{subscription}"
	lookupPath       = "/lookup/v2/topic/{domain}/{tenant}/{namespace}/{topic}"
)

func (h *handler) routes() []route {
	const (
		get, put, post, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete
		ok, done            = http.StatusOK, http.StatusNoContent
	)
	var (
		forced   = []string{"force"}
		deleting = []string{"force", "deleteSchema"}
		listing  = []string{"includeSystemTopic"} // there are no system topics
		// Backlogs are always exact, and always have their size.
		stats = []string{"excludePublishers", "excludeConsumers", "getEarliestTimeInBacklog", "getPreciseBacklog", "subscriptionBacklogSize"}
	)
	spread, owner, local := h.spreading, h.atOwner, h.inThisCluster
	return []route{
		{get, versionPath, ok, h.getVersion, nil},
		{get, readyPath, ok, h.getReady, nil},
		{get, healthPath, ok, h.getHealth, []string{"topicVersion"}}, // of the topic that Pulsar would use
		{get, brokersPath, ok, h.listBrokers, nil},
		{get, "/internal/v1/addresses", ok, h.listAddresses, nil},
		{get, "/internal/v1/namespaces", ok, h.listAllNamespaces, nil},
		{get, brokersPath + "/{cluster}", ok, local(h.listBrokers), nil},
		{get, brokersPath + "/{cluster}/{broker}/ownedNamespaces", ok, local(h.listOwned), nil},
		{get, brokersPath + "/backlog-quota-check", done, h.checkQuotas, nil},
		{get, brokersPath + "/configuration", ok, lacked, nil},
		{get, brokersPath + "/internal-configuration", ok, lacked, nil},
		{get, brokersPath + "/leaderBroker", ok, lacked, nil},
		{post, brokersPath + "/shutdown", ok, lacked, nil},

		{get, bookiesPath, ok, h.getBookies, nil},
		{get, bookiesPath + "/all", ok, h.listAllBookies, nil},
		{post, bookiesPath + "/{bookie}/decommission", done, h.decommissionBookie, []string{"dryRun"}},

		{get, "/admin/v2/clusters", ok, h.listClusters, nil},
		{get, clusterPath, ok, h.getCluster, nil},
		{put, clusterPath, ok, spread(h.createCluster), nil},
		{post, clusterPath, ok, spread(h.updateCluster), nil},
		{del, clusterPath, done, spread(h.deleteCluster), nil},
		{get, isolationPath, ok, local(h.listIsolations), nil},
		{get, isolationPath + "/{policy}", ok, local(h.getIsolation), nil},
		{post, isolationPath + "/{policy}", done, local(spread(h.setIsolation)), nil},
		{del, isolationPath + "/{policy}", done, local(spread(h.deleteIsolation)), nil},
		{get, isolationPath + "/brokers", ok, lacked, nil},

		{get, "/admin/v2/tenants", ok, h.listTenants, nil},
		{get, tenantPath, ok, h.getTenant, nil},
		{put, tenantPath, done, spread(h.createTenant), nil},
		{post, tenantPath, done, spread(h.updateTenant), nil},
		{del, tenantPath, done, spread(h.deleteTenant), forced},

		{get, "/admin/v2/namespaces/{tenant}", ok, h.listNamespaces, nil},
		{get, namespacePath, ok, h.getPolicies, nil},
		{put, namespacePath, done, spread(h.createNamespace), nil},
		{del, namespacePath, done, spread(h.deleteNamespace), forced},
		{get, namespacePath + "/replication", ok, h.getReplication, nil},
		// Pulsar's libraries may ask for the comparison unbidden. Here each link
		// compares its topic's partitions on connecting, whether asked or not.
		{post, namespacePath + "/replication", ok, spread(h.setReplication), []string{"compareTopicPartitions", "backfill", "backfillRate"}},
		{get, namespacePath + "/topics", ok, h.listTopicsByMode, append([]string{"mode"}, listing...)},
		{get, namespacePath + "/persistence", ok, h.getPersistence, []string{"applied"}},
		{post, namespacePath + "/persistence", done, spread(h.setPersistence), nil},
		{del, namespacePath + "/persistence", done, spread(h.removePersistence), nil},
		{get, namespacePath + "/bundles", ok, h.getBundles, nil},
		{put, namespacePath + "/unload", done, h.unloadNamespace, nil},
		{put, namespacePath + "/{bundle}/unload", done, h.unloadBundle, []string{"destinationBroker"}},
		// A split always unloads.
		{put, namespacePath + "/{bundle}/split", done, h.splitBundle, []string{"splitAlgorithmName", "unload"}},

		{get, topicsPath, ok, h.listTopics, listing},
		{get, topicsPath + "/partitioned", ok, h.listPartitioned, listing},

		{get, lookupPath, ok, h.lookup, []string{"listenerName"}},
		{get, lookupPath + "/bundle", ok, h.getBundleRange, nil},
		{put, topicPath, done, owner(h.createTopic), nil},
		{del, topicPath, done, owner(h.deleteTopic), deleting},
		{put, topicPath + "/unload", done, owner(h.unload), nil},
		{get, topicPath + "/partitions", ok, h.getPartitions, []string{"checkAllowAutoCreation"}},
		{put, topicPath + "/partitions", done, owner(spread(h.createPartitioned)), []string{"createLocalTopicOnly"}},
		// force lets an update to the present count through, which it always is.
		{post, topicPath + "/partitions", done, owner(spread(h.growPartitioned)), []string{"updateLocalTopicOnly", "force"}},
		{del, topicPath + "/partitions", done, owner(spread(h.deletePartitioned)), deleting},
		{post, topicPath + "/createMissedPartitions", done, owner(h.createMissedPartitions), nil},
		{get, topicPath + "/stats", ok, owner(h.getStats), stats},
		{get, topicPath + "/partitioned-stats", ok, owner(h.getPartitionedStats), append([]string{"perPartition"}, stats...)},

		{get, topicPath + "/subscriptions", ok, owner(h.listSubscriptions), nil},
		{put, subscriptionPath, done, owner(h.createSubscription), []string{"replicated"}},
		{del, subscriptionPath, done, owner(h.deleteSubscription), forced},
		{get, subscriptionPath + "/properties", ok, owner(h.getSubscriptionProperties), nil},
		{put, subscriptionPath + "/properties", done, owner(h.setSubscriptionProperties), nil},
		{get, replicatedPath, ok, owner(h.getReplicated), nil},
		{post, replicatedPath, done, owner(h.setReplicated), nil},
		{post, subscriptionPath + "/resetcursor", done, owner(h.resetToID), nil},
		{post, subscriptionPath + "/resetcursor/{time}", done, owner(h.resetToTime), nil},
	}
}

// isProbe reports whether the route tells how things stand, and so must
// not wait for the metadata store.
func (rt route) isProbe() bool {
	return rt.path == versionPath || rt.path == readyPath || rt.path == healthPath || strings.HasPrefix(rt.path, statusPath)
}

// legacyPath spells a path as it was when a namespace's name held a cluster.
var legacyPath = strings.NewReplacer(
	"/admin/v2/", "/admin/",
	"/lookup/v2/topic/", "/lookup/v2/destination/",
	"{namespace}", "{legacyCluster}/{namespace}",
	"/topics", "/destinations",
)

// paths returns the route's path and, if it names a namespace, its legacy alias.
// A route of persistent topics has the same two for non-persistent ones.
func (rt route) paths() []string {
	if !strings.Contains(rt.path, "{namespace}") {
		return []string{rt.path}
	}
	paths := []string{rt.path, legacyPath.Replace(rt.path)}
	if rest, onTopics := strings.CutPrefix(rt.path, topicsPath); onTopics {
		paths = append(paths, nonPersistentPath+rest, legacyPath.Replace(nonPersistentPath+rest))
	}
	return paths
}
