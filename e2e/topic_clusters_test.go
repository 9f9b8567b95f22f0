package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func TestATopicsOwnClustersAndItsNamespacesAllowedOnes(t *testing.T) {
	t.Parallel()
	_, west, east := twoRegions(t)
	atWest, atEast := cliAt(t, west), cliAt(t, east)
	const ns, shared, home = "shop/files", "persistent://shop/files/shared", "persistent://shop/files/home"
	atWest.ok("admin tenants create shop")
	atWest.ok("admin namespaces create", ns)
	atWest.ok("admin namespaces set-clusters -c west", ns)
	atWest.ok("admin topics create", home)
	atWest.ok("admin topics create", shared)

	atWest.ok("admin namespaces set-allowed-clusters -c west", ns)
	atWest.fails("namespace's allowed clusters", "admin topics set-replication-clusters -c west,east", shared)
	atWest.ok("admin namespaces set-allowed-clusters -c west,east", ns)
	require.Empty(t, atWest.ok("admin topics get-replication-clusters", shared))
	atWest.ok("admin topicPolicies set-max-producers -p 7 --global", shared)
	atWest.ok("admin topics set-replication-clusters -c west,east", shared)
	west.WaitApplied(east)
	require.Equal(t, []string{"east", "west"}, atEast.lines("admin namespaces get-allowed-clusters", ns))
	require.Equal(t, []string{"east", "west"}, atEast.lines("admin topicPolicies get-replication-clusters", shared))

	// The topic is in east, and its namespace is not. Creating it there keeps what west has set on it.
	inEast, inWest := east.Consumer(shared, "s"), west.Consumer(shared, "s")
	producer := west.Producer(entryEach(shared))
	publishText(t, producer, "from west")
	requireNext(t, inEast, "from west")
	atEast.ok("client produce -m from-east", shared)
	requireNext(t, inWest, "from west", "from-east")
	requireNext(t, inEast, "from-east")
	require.Equal(t, []string{"7"}, atEast.lines("admin topicPolicies get-max-producers", shared))
	atEast.fails("namespace shop/files takes no messages in cluster east", "admin topics create", home)
	exported := atEast.ok("admin export")
	require.Regexp(t, `shop/files:\n +clusters: \[west\]\n +allowedClusters: \[east, west\]\n`, exported)
	require.Regexp(t, `shop/files/shared:\n +clusters: \[east, west\]\n`, exported)

	// Narrowing the namespace's allowed clusters gives up what is queued, and counts it.
	west.WaitLink(shared, east, func(l harness.LinkStats) bool { return l.ReplicationBacklog == 0 })
	east.WaitBacklog(shared, "s", 0)
	inEast.Close()
	atWest.ok("admin replication pause --to east")
	publishText(t, producer, "queued for east")
	atWest.ok("admin namespaces set-allowed-clusters -c west", ns)
	require.Equal(t, []string{"west"}, atWest.lines("admin topics get-replication-clusters --applied", shared))
	atWest.ok("admin namespaces remove-allowed-clusters", ns)
	atWest.ok("admin replication resume --to east")
	west.WaitApplied(east)
	publishText(t, producer, "allowed again")
	requireNext(t, east.Consumer(shared, "s"), "allowed again")
	require.False(t, east.DiskHolds([]byte("queued for east")))
	west.WaitLink(shared, east, func(l harness.LinkStats) bool { return l.DroppedEntries == 1 })

	atWest.ok("admin topicPolicies remove-replication-clusters", shared)
	west.WaitApplied(east)
	require.Equal(t, []string{"west"}, atEast.lines("admin topics get-replication-clusters --applied", shared))
}
