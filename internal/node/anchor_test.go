package node

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/broker/restore"
	"parallax/topology"
)

func TestAnOlderMetadataDirectoryIsRefusedAndRestoredFrom(t *testing.T) {
	ctx, dir, older := t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "older")
	metadata := filepath.Join(dir, metadataDir)
	publish := func(text string) {
		n, r := start(t, dir)
		client := newClient(t, r.BrokerServiceURL)
		producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "kept"})
		require.NoError(t, err)
		_, err = producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte(text)})
		require.NoError(t, err)
		client.Close()
		require.NoError(t, n.Stop())
	}
	publish("before")
	require.NoError(t, os.CopyFS(older, os.DirFS(metadata)))
	publish("after")
	require.NoError(t, os.RemoveAll(metadata))
	require.NoError(t, os.Rename(older, metadata))

	o := options(t, dir)
	for range 2 {
		_, err := Start(ctx, o)
		require.ErrorIs(t, err, topology.ErrRewound)
		require.ErrorContains(t, err, "--from-store")
	}
	b, err := ReadStore(ctx, o)
	require.NoError(t, err)
	_, err = Restore(ctx, o, RestoreOptions{Options: restore.Options{Cluster: o.Config.Cluster, Overwrite: true}, Backup: b, Progress: func(string) {}})
	require.NoError(t, err)

	_, r := start(t, dir)
	reader, err := newClient(t, r.BrokerServiceURL).CreateReader(pulsar.ReaderOptions{Topic: "kept", StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(t, err)
	for _, want := range []string{"before", "after"} {
		require.True(t, reader.HasNext())
		m, err := reader.Next(ctx)
		require.NoError(t, err)
		require.Equal(t, want, string(m.Payload()))
	}
}
