package e2e

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// deafened returns a producer whose receipts the relay can lose.
func deafened(t *testing.T, r *harness.Region, options pulsar.ProducerOptions) (pulsar.Producer, *harness.Relay) {
	relay := harness.NewRelay(t)
	options.BackOffPolicyFunc, options.SendTimeout = harness.SteadyBackoff, -1
	producer, err := harness.NewClient(t, "pulsar://"+relay.Forward(r.BrokerAddr())).CreateProducer(options)
	require.NoError(t, err)
	return producer, relay
}

// keyPair makes a key and returns its reader.
func keyPair(t *testing.T) crypto.KeyReader {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	require.NoError(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "key.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return crypto.NewFileKeyReader(save("PUBLIC KEY", public), save("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)))
}

func TestDeduplicationStoresResendsOnceThroughAKill(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic := harness.Topic("payments")
	for _, r := range f.Regions {
		r.MustCall(http.MethodPost, harness.NamespacePath(harness.Namespace)+"/deduplication", "true")
		r.Consumer(topic, "s").Close()
	}
	options := pulsar.ProducerOptions{Topic: topic, Name: "till", DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: 1000}
	producer, relay := deafened(t, west, options)
	relay.Swallow(harness.Replies)
	payloads := [][]byte{noise(10), noise(2500), noise(10)} // five entries
	confirmed := make(chan error, len(payloads))
	for _, payload := range payloads {
		producer.SendAsync(t.Context(), &pulsar.ProducerMessage{Payload: payload}, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			confirmed <- err
		})
	}
	west.WaitBacklog(topic, "s", 5)
	west.Kill()
	relay.Heal()
	west.Start()
	for range payloads {
		require.NoError(t, <-confirmed)
	}
	require.EqualValues(t, 5, west.Metric("parallax_deduplicated_messages_total"))
	producer.Close()

	// The same name goes on from its sequence after an unload, and starts its own in another region.
	west.MustCall(http.MethodPut, harness.TopicPath(topic)+"/unload", "")
	for _, r := range f.Regions {
		payloads = append(payloads, noise(10))
		harness.Send(t, r.Producer(options), &pulsar.ProducerMessage{Payload: payloads[len(payloads)-1]})
		f.WaitDrained(topic)
	}
	for _, r := range []*harness.Region{west, east} {
		requirePayloads(t, r.Consumer(topic, "s"), payloads...)
		r.WaitBacklog(topic, "s", 0)
		require.Equal(t, "Enabled", r.Stats(topic).DeDuplicationStatus)
	}
}

func TestEncryptedMessagesStaySealedThroughRestartAndReplication(t *testing.T) {
	t.Parallel()
	f, west, east := twoRegions(t)
	topic, keys := harness.Topic("sealed"), keyPair(t)
	for _, r := range f.Regions {
		r.MustCall(http.MethodPost, harness.NamespacePath(harness.Namespace)+"/encryptionRequired", "true")
		r.Consumer(topic, "s").Close()
	}
	encryption := &pulsar.ProducerEncryptionInfo{KeyReader: keys, Keys: []string{"k"}}
	batching := west.Producer(pulsar.ProducerOptions{Topic: topic, Encryption: encryption, CompressionType: pulsar.LZ4})
	chunking := west.Producer(pulsar.ProducerOptions{
		Topic: topic, Encryption: encryption, DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: 1000,
	})
	var payloads [][]byte
	for _, upset := range []func(){
		func() { west.MustCall(http.MethodPut, harness.TopicPath(topic)+"/unload", "") },
		func() { f.WaitDrained(topic); west.Kill(); west.Start() },
		east.Restart,
	} {
		small, large := noise(100), noise(2500)
		harness.Send(t, batching, &pulsar.ProducerMessage{Payload: small})
		harness.Send(t, chunking, &pulsar.ProducerMessage{Payload: large})
		payloads = append(payloads, small, large)
		upset()
	}

	plain := noise(100)
	west.Producer(entryEach(topic)).SendAsync(t.Context(), &pulsar.ProducerMessage{Payload: plain}, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
	payloads = append(payloads, noise(100))
	harness.Send(t, batching, &pulsar.ProducerMessage{Payload: payloads[len(payloads)-1]})
	for _, r := range f.Regions {
		requirePayloads(t, r.Subscribe(pulsar.ConsumerOptions{
			Topic: topic, SubscriptionName: "s", Decryption: &pulsar.MessageDecryptionInfo{KeyReader: keys},
		}), payloads...)
		r.WaitBacklog(topic, "s", 0)
		require.False(t, r.DiskHolds(payloads[0]) || r.DiskHolds(payloads[1][:100]) || r.DiskHolds(plain))
	}
}

func TestFencedProducerStaysOutAfterAKill(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	const topic = "persistent://public/default/leader"
	consumer := r.Consumer(topic, "s")
	old, relay := deafened(t, r, pulsar.ProducerOptions{Topic: topic, ProducerAccessMode: pulsar.ProducerAccessModeExclusive})
	publishText(t, old, "old")
	require.NoError(t, consumer.Ack(harness.Receive(t, consumer)))
	consumer.Close()

	next := make(chan pulsar.Producer, 1)
	client := r.Client()
	go func() {
		producer, _ := client.CreateProducer(pulsar.ProducerOptions{Topic: topic, ProducerAccessMode: pulsar.ProducerAccessModeWaitForExclusive})
		next <- producer
	}()
	relay.Cut()
	successor := <-next
	require.NotNil(t, successor)
	publishText(t, successor, "new")
	successor.Close()

	r.Kill()
	r.Start()
	relay.Heal()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	_, err := old.Send(ctx, &pulsar.ProducerMessage{Payload: []byte("stale")})
	require.Error(t, err)
	require.NoError(t, ctx.Err())
	var stats struct{ TopicEpoch int }
	r.Get(harness.TopicPath(topic)+"/stats", &stats)
	require.Equal(t, 2, stats.TopicEpoch)
}
