package controltest

import (
	"net/http"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/topology"
)

// NewRegion returns the identity and the empty configuration of a region whose
// metadata is in memory until t ends. It needs no bubble.
func NewRegion(t *testing.T, name string) (topology.Region, *federation.Config) {
	t.Helper()
	meta, err := topology.OpenEmbedded(vfs.NewMem(), "metadata", nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, meta.Close()) })
	identity, err := topology.InitRegion(t.Context(), meta, name)
	require.NoError(t, err)
	config, err := federation.Open(t.Context(), meta, name, nil)
	require.NoError(t, err)
	t.Cleanup(config.Close)
	return identity, config
}

// Server returns a web server that answers an endpoint's calls, and nothing else.
func Server(calls *control.Endpoint) *http.Server {
	return &http.Server{Handler: calls.Before(http.NotFoundHandler()), Protocols: control.Protocols()}
}
