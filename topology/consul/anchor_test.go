package consul_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/consultest"
	"parallax/topology"
	"parallax/topology/consul"
)

func testAnchor(t *testing.T, server *consultest.Server) {
	ctx, o := t.Context(), options(server.Address)
	s, other := open(t, o), open(t, neighbour(o, server.Address))
	region, err := topology.InitRegion(ctx, s, o.Cluster)
	require.NoError(t, err)
	var superseded atomic.Bool
	require.NoError(t, s.Anchor(ctx, region, func(error) { superseded.Store(true) }))
	version := commit(t, s, topology.Put("topic", []byte("ours"), 0))
	watch := s.Watch(ctx, "topic")
	awaitLen(t, watch, 1)
	requireBereft := func() {
		t.Helper()
		_, err := s.Get(ctx, "topic")
		require.ErrorIs(t, err, consul.ErrBereft)
		_, err = s.List(ctx, "")
		require.ErrorIs(t, err, consul.ErrBereft)
		for _, op := range []topology.Op{topology.Put("topic", nil, version), topology.Put("new", nil, 0)} {
			_, err = s.Commit(ctx, op)
			require.ErrorIs(t, err, consul.ErrBereft, "and no conflict, which would end a loaded topic")
		}
	}
	awaitBereft := func(want ...string) {
		t.Helper()
		eventually(t, func() bool { got, err := other.Bereft(ctx); return err == nil && slices.Equal(got, want) })
	}

	// Losing only its witness costs a process nothing.
	require.NoError(t, other.Evict(ctx))
	require.Equal(t, version, versionOf(t, s, "topic"))

	_, err = server.Client().KV().DeleteTree("parallax/"+o.Cluster+"/", nil)
	require.NoError(t, err)
	requireBereft()
	awaitBereft("broker/" + o.Service.ID)

	_, err = topology.InitRegion(ctx, other, o.Cluster)
	require.NoError(t, err)
	version = commit(t, other, topology.Put("topic", []byte("a namesake's"), 0))
	requireBereft()
	require.False(t, superseded.Load())

	// The region's own data comes back, and the watch has shown nothing in between.
	back := commit(t, other, topology.PutRegion(region, topology.NewestLevel, versionOf(t, other, topology.RegionKey)), topology.Put("topic", []byte("back"), version))
	awaitBereft()
	require.Equal(t, "back", string(next(t, watch)[0].Value))
	version = commit(t, s, topology.Put("topic", nil, back))

	region.Identity = "restored"
	commit(t, other, topology.PutRegion(region, topology.NewestLevel, back), topology.Restoration{Stage: topology.StageLoading}.Put(0))
	require.NoError(t, other.Evict(ctx))
	requireBereft()
	require.True(t, superseded.Load())
}
