package node

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/names"
)

var demo = names.Namespace{Tenant: "demo", Name: "global"}

func startFederation(t *testing.T, dir string, regions ...string) *Node {
	t.Helper()
	return startWith(t, options(t, dir), regions)
}

func startUnsynced(t *testing.T, dir string, regions ...string) *Node {
	t.Helper()
	return startWith(t, options(t, dir, "federationSyncEnabled=false"), regions)
}

func startWith(t *testing.T, o Options, regions []string) *Node {
	t.Helper()
	n, err := StartFederation(t.Context(), o, regions, demo)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Stop()) })
	return n
}

func requireAcquainted(t *testing.T, n *Node) {
	t.Helper()
	for _, r := range n.Regions {
		for _, peer := range n.Regions {
			require.Equal(t, peer.Cluster, record(r, peer.Name))
		}
		require.Equal(t, []string{r.Name}, r.View().Replicas(names.Default))
	}
}

func requireReplicas(t *testing.T, n *Node, want ...string) {
	t.Helper()
	for _, r := range n.Regions {
		require.Equal(t, want, r.View().Replicas(demo), r.Name)
		require.Empty(t, r.federation.Conflicts(), r.Name)
	}
}

func TestFederationGivesANewRegionWhatWasConfiguredSince(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	require.NoError(t, startUnsynced(t, dir, "a", "b").Stop())
	n := startFederation(t, dir, "a", "b", "c")
	requireAcquainted(t, n)
	requireReplicas(t, n, "a", "b", "c")
	require.NoError(t, n.Regions[0].federation.SetClusters(ctx, demo, []string{"a", "c"}))
	n.catchUp(ctx)
	require.NoError(t, n.Stop())

	n = startFederation(t, dir, "a", "d")
	requireAcquainted(t, n)
	requireReplicas(t, n, "a", "c", "d")
	require.Equal(t, 24*time.Hour, n.Regions[1].broker.Rules(federation.OfNamespace(demo)).Inactivity.After)
	require.NoError(t, n.Stop())

	// This is the first start in which b and d both run.
	n = startFederation(t, dir, "a", "b", "d")
	requireAcquainted(t, n)
	requireReplicas(t, n, "a", "c", "d")
	require.NoError(t, n.Regions[0].broker.DeleteNamespace(ctx, demo, false))
	require.NoError(t, n.Regions[0].federation.DeleteCluster(ctx, "b"))
	n.catchUp(ctx)
	require.NoError(t, n.Stop())

	n = startFederation(t, dir, "a", "e", "b")
	for _, r := range n.Regions[:2] {
		require.Equal(t, []string{"a", "c", "d", "e"}, r.View().Clusters())
		require.False(t, r.View().HasNamespace(demo))
	}
}

func TestUnsyncedFederationKeepsWhatWasConfiguredSince(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	n := startUnsynced(t, dir, "a", "b", "c")
	requireAcquainted(t, n)
	for _, r := range n.Regions {
		require.Equal(t, []string{"a", "b", "c"}, r.View().Replicas(demo))
		require.Equal(t, 24*time.Hour, r.broker.Rules(federation.OfNamespace(demo)).Inactivity.After)
	}
	require.NoError(t, n.Regions[0].federation.SetClusters(ctx, demo, []string{"a", "b"}))
	require.NoError(t, n.Regions[2].broker.DeleteNamespace(ctx, demo, false))
	require.NoError(t, n.Stop())

	n = startUnsynced(t, dir, "a", "b", "c", "d")
	requireAcquainted(t, n)
	require.Equal(t, []string{"a", "b", "d"}, n.Regions[0].View().Replicas(demo))
	require.Equal(t, []string{"a", "b", "c", "d"}, n.Regions[1].View().Replicas(demo))
	require.False(t, n.Regions[2].View().HasNamespace(demo))
	require.Equal(t, []string{"a", "b", "c", "d"}, n.Regions[3].View().Replicas(demo))
	require.NoError(t, n.Regions[0].federation.DeleteCluster(ctx, "b"))
	require.NoError(t, n.Stop())

	n = startUnsynced(t, dir, "a", "b", "e")
	require.Equal(t, []string{"a", "c", "d", "e"}, n.Regions[0].View().Clusters())
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, n.Regions[1].View().Replicas(demo), "a region that is only down stays")
}

func TestFederationDirectoryIsItsOwn(t *testing.T) {
	dir := t.TempDir()
	n := startFederation(t, dir, "a")
	_, err := StartFederation(t.Context(), options(t, dir), []string{"b"}, demo)
	require.ErrorContains(t, err, dir+" is in use")
	require.NoError(t, n.Stop())

	_, err = Start(t.Context(), options(t, dir))
	require.ErrorContains(t, err, `holds the regions of "parallax up"`)

	// One region's failure stops the others.
	alone, _ := start(t, filepath.Join(dir, "a"), "clusterName=a")
	_, err = StartFederation(t.Context(), options(t, dir), []string{"b", "a"}, demo)
	require.ErrorContains(t, err, "a: the data directory")
	require.NoError(t, alone.Stop())
	requireAcquainted(t, startFederation(t, dir, "a", "b"))
}

func TestFederationRefusesBeforeTouchingData(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for why, regions := range map[string][]string{
		"from 1 to":            {},
		"named twice":          {"a", "b", "a"},
		"invalid cluster name": {"../a"},
	} {
		_, err := StartFederation(t.Context(), options(t, dir), regions, demo)
		require.ErrorContains(t, err, why)
	}
	_, err := StartFederation(t.Context(), options(t, dir, "webServicePort="+takePort(t)), []string{"a"}, demo)
	require.ErrorContains(t, err, "already in use")
	require.ErrorContains(t, err, "--port-offset")
	require.NoDirExists(t, dir)
}
