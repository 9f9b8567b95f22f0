package consul_test

import (
	"bytes"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/consultest"
	"parallax/topology"
	"parallax/topology/consul"
)

func TestRestoreOfASnapshot(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), consultest.Start(t, consultest.Options{})
	var ended atomic.Bool
	join := func(o consul.Options) *consul.Store {
		s := open(t, o)
		region, err := topology.InitRegion(ctx, s, o.Cluster)
		require.NoError(t, err)
		require.NoError(t, s.Anchor(ctx, region, func(error) { ended.Store(true) }))
		return s
	}
	// In one region a process writes after the snapshot, and in the other one starts.
	first, second := options(server.Address), options(server.Address)
	writer, idle := join(first), join(neighbour(first, server.Address))
	elder := join(second)
	saved, _, err := server.Client().Snapshot().Save(nil)
	require.NoError(t, err)
	defer saved.Close()
	snapshot, err := io.ReadAll(saved)
	require.NoError(t, err)
	commit(t, writer, topology.Put("topic", nil, 0))
	newcomer := join(neighbour(second, server.Address))
	require.False(t, ended.Load())

	require.NoError(t, server.Client().Snapshot().Restore(nil, bytes.NewReader(snapshot)))
	for _, s := range []*consul.Store{writer, idle, newcomer, elder} {
		_, err := s.List(ctx, "")
		require.ErrorIs(t, err, topology.ErrRewound)
		_, err = s.Commit(ctx, topology.Put("topic", nil, 0))
		require.ErrorIs(t, err, topology.ErrRewound)
	}
	require.True(t, ended.Load())
	held, err := topology.CollectionHeld(ctx, open(t, neighbour(first, server.Address)))
	require.NoError(t, err)
	require.True(t, held)
}
