//go:build conformance

package conformance

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/internal/wire"
)

// These scenarios are about what Parallax sends to Apache Pulsar.

func (b *bed) namespacePath() string { return "/admin/v2/namespaces/" + b.namespace }

// waitRefusedByPulsar waits until west's link gives a reason.
func (b *bed) waitRefusedByPulsar(topic, reason string) harness.LinkStats {
	return b.west.WaitLink(topic, b.pulsar, func(l harness.LinkStats) bool { return l.State == "refused" && strings.Contains(l.Reason, reason) })
}

func requireTextsFromWest(t *testing.T, consumer pulsar.Consumer, texts ...string) {
	t.Helper()
	for _, text := range texts {
		m := harness.Receive(t, consumer)
		require.Equal(t, text, string(m.Payload()))
		require.Equal(t, "west", m.GetReplicatedFrom())
		require.NoError(t, consumer.Ack(m))
	}
}

var _ = besidePulsar("out-messages", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	consumer := b.pulsar.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s", Type: pulsar.Shared})
	producer := b.west.Producer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true, EnableChunking: true})
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("not listed"), ReplicationClusters: []string{"west", "east"}})
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("local"), DisableReplication: true})
	// An application that passes on the properties of what it consumed brings a stale position.
	for _, text := range []string{"1", "2"} {
		id := harness.Send(t, producer, &pulsar.ProducerMessage{
			Payload: []byte(text), Key: "k", Properties: map[string]string{wire.SourcePosition: "1:1", "own": text}, ReplicationClusters: []string{"pulsar"},
		})
		m := harness.Receive(t, consumer)
		require.Equal(t, []string{text, "k", "west", producer.Name()}, []string{string(m.Payload()), m.Key(), m.GetReplicatedFrom(), m.ProducerName()})
		require.Equal(t, map[string]string{"own": text, wire.SourcePosition: fmt.Sprintf("%d:%d", id.LedgerID(), id.EntryID())}, m.Properties())
	}

	large := bytes.Repeat([]byte("0123456789"), 1_200_000) // three chunks, two of the largest size
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: large})
	require.True(t, bytes.Equal(large, harness.Receive(t, consumer).Payload()))

	due := time.Now().Add(3 * time.Second)
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("delayed"), DeliverAt: due})
	requireTextsFromWest(t, consumer, "delayed")
	require.WithinRange(t, time.Now(), due.Add(-time.Second), due.Add(time.Hour), "Pulsar may deliver one tick early")
})

var _ = besidePulsar("out-resends", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	tail := b.pulsar.Tail(topic, "s")
	batched := b.west.Stream(pulsar.ProducerOptions{Topic: topic, CompressionType: pulsar.ZSTD})
	single := b.west.Stream(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	batched.Send(500)
	single.Send(500)
	b.west.WaitLink(topic, b.pulsar, harness.Drained)

	b.Relay(b.west, b.pulsar).Swallow(harness.Replies)
	single.Send(200)
	tail.WaitThrough(single, 500)
	b.Relay(b.west, b.pulsar).Cut()
	b.west.Kill()
	b.Relay(b.west, b.pulsar).Heal()
	b.west.Start()
	batched.Send(500)
	batched.End()
	single.End()
	tail.RequireExactly(batched, single)
})

var _ = besidePulsar("out-resends-after-pulsars-crash", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	b.pulsar.Consumer(topic, "s").Close()
	stream := b.west.Stream(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	stream.Send(1500)
	b.west.WaitLink(topic, b.pulsar, harness.Drained)

	b.Relay(b.west, b.pulsar).Swallow(harness.Replies)
	stream.Send(100)
	harness.WaitFor(t, "entries without a receipt", func() bool { return b.pulsar.Stats(topic).Subscriptions["s"].MsgBacklog > 1500 })
	b.pulsar.Kill()
	b.Cut(b.west, b.pulsar)
	b.Heal(b.west, b.pulsar)
	b.pulsar.Start()
	stream.End()
	b.pulsar.Tail(topic, "s").RequireExactly(stream)
})

var _ = besidePulsar("out-topics", func(t *testing.T, b *bed) {
	idle, odd, wide := b.topic("idle"), b.topic("a+b c"), b.topic("wide")
	b.pulsar.MustCall(http.MethodPost, b.namespacePath()+"/retention", `{"retentionTimeInMinutes":-1,"retentionSizeInMB":-1}`)
	b.pulsar.MustCall(http.MethodPost, b.namespacePath()+"/autoTopicCreation", `{"allowAutoTopicCreation":false}`)
	b.west.MustCall(http.MethodPut, harness.TopicPath(idle), "")
	b.west.WaitLink(idle, b.pulsar, harness.Drained)
	require.NotContains(t, b.pulsar.Topics(b.namespace), idle)

	b.west.Publish(odd, "1")
	b.west.WaitLink(odd, b.pulsar, harness.Drained)
	require.Contains(t, b.pulsar.Topics(b.namespace), odd)

	for i, method := range []string{http.MethodPut, http.MethodPost} {
		count := 2 + i
		b.Cut(b.west, b.pulsar)
		b.west.MustCall(method, harness.TopicPath(wide)+"/partitions", fmt.Sprint(count))
		last := fmt.Sprintf("%s-partition-%d", wide, count-1)
		b.west.Publish(last, method)
		b.Heal(b.west, b.pulsar)
		b.west.WaitLink(last, b.pulsar, harness.Drained)
		var shape struct{ Partitions int }
		b.pulsar.Get(harness.TopicPath(wide)+"/partitions", &shape)
		require.Equal(t, count, shape.Partitions)
		requireTextsFromWest(t, b.pulsar.Consumer(last, "s"), method)
	}
})

var _ = besidePulsar("out-schemas", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	record := func(field string) pulsar.Schema {
		return pulsar.NewAvroSchema(`{"type":"record","name":"Order","fields":[{"name":"`+field+`","type":"int","default":0}]}`, nil)
	}
	b.pulsar.MustCall(http.MethodPost, b.namespacePath()+"/schemaValidationEnforced", "true")
	consumer := b.pulsar.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s", Schema: record("theirs")})
	for i, field := range []string{"a", "b"} {
		producer := b.west.Producer(pulsar.ProducerOptions{Topic: topic, Schema: record(field)})
		harness.Send(t, producer, &pulsar.ProducerMessage{Value: map[string]any{field: 7}})
		m := harness.Receive(t, consumer)
		require.Equal(t, wire.EncodeSchemaVersion(int64(i+1)), m.SchemaVersion())
		var value map[string]any
		require.NoError(t, m.GetSchemaValue(&value))
		require.Equal(t, map[string]any{field: 7}, value)
	}
})

var _ = besidePulsar("out-encrypted", func(t *testing.T, b *bed) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	require.NoError(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "key.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	keys := crypto.NewFileKeyReader(save("PUBLIC KEY", public), save("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)))

	topic := b.topic("orders")
	b.pulsar.MustCall(http.MethodPost, b.namespacePath()+"/encryptionRequired", "true")
	consumer := b.pulsar.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s", Decryption: &pulsar.MessageDecryptionInfo{KeyReader: keys}})
	producer := b.west.Producer(pulsar.ProducerOptions{Topic: topic, Encryption: &pulsar.ProducerEncryptionInfo{KeyReader: keys, Keys: []string{"k"}}})
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("first")})
	b.west.Publish(topic, "plain")
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("second")})
	require.EqualValues(t, 2, b.waitRefusedByPulsar(topic, "must be encrypted").ReplicationBacklog)
	b.west.Operate("admin", "replication", "skip", "--from", "west", "--to", "pulsar", topic)
	requireTextsFromWest(t, consumer, "first", "second")
})

var _ = besidePulsar("out-refused", func(t *testing.T, b *bed) {
	topic, large := b.topic("orders"), strings.Repeat("x", 3000)
	consumer := b.pulsar.Consumer(topic, "s")
	b.west.Publish(topic, large+"first")
	requireTextsFromWest(t, consumer, large+"first")

	// The limit falls below what Pulsar has taken, so that the link does not hold back what follows.
	limit := harness.TopicPath(topic) + "/maxMessageSize"
	b.pulsar.MustCall(http.MethodPost, limit, "1000")
	harness.WaitFor(t, "the limit", func() bool { return b.pulsar.MustCall(http.MethodGet, limit, "") == "1000" })
	b.west.Operate("admin", "replication", "pause", "--from", "west", "--to", "pulsar", topic)
	b.west.Publish(topic, large, "behind")
	b.west.Operate("admin", "replication", "resume", "--from", "west", "--to", "pulsar", topic)
	b.waitRefusedByPulsar(topic, "maximum message size")
	b.west.Publish(topic, "last")

	b.pulsar.MustCall(http.MethodDelete, limit, "")
	got := []string{string(harness.Receive(t, consumer).Payload()), string(harness.Receive(t, consumer).Payload())}
	require.ElementsMatch(t, []string{large, "behind"}, got)
	t.Logf("the refused entry was overtaken: %t", got[1] == large)
	requireTextsFromWest(t, consumer, "last")
	require.Zero(t, b.west.WaitLink(topic, b.pulsar, harness.Drained).DroppedEntries)
})

var _ = besidePulsar("out-quota", func(t *testing.T, b *bed) {
	topic, large := b.topic("orders"), strings.Repeat("x", 20_000)
	b.pulsar.Consumer(topic, "s").Close() // one that stayed would get the message again after the unload
	b.west.Publish(topic, large)
	b.west.WaitLink(topic, b.pulsar, harness.Drained)
	b.pulsar.MustCall(http.MethodPost, b.namespacePath()+"/backlogQuota", `{"limitSize":10000,"policy":"producer_request_hold"}`)
	b.pulsar.MustCall(http.MethodPut, harness.TopicPath(topic)+"/unload", "") // it checks each new producer, and others once a minute
	b.west.Publish(topic, "held")
	b.waitRefusedByPulsar(topic, "quota")
	consumer := b.pulsar.Consumer(topic, "s")
	requireTextsFromWest(t, consumer, large)
	b.pulsar.MustCall(http.MethodDelete, b.namespacePath()+"/backlogQuota", "")
	requireTextsFromWest(t, consumer, "held")
})

var _ = besidePulsar("out-non-persistent", func(t *testing.T, b *bed) {
	topic := "non-" + b.topic("ticks")
	consumer := b.pulsar.Consumer(topic, "s")
	producer := b.west.Producer(pulsar.ProducerOptions{Topic: topic})
	for _, text := range []string{"1", "2", "3"} {
		harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte(text)})
		// Pulsar gives them all one id, so after an ack the client would take the next for a repeat.
		require.Equal(t, text, string(harness.Receive(t, consumer).Payload()))
	}
	require.Zero(t, b.west.WaitLink(topic, b.pulsar, harness.Drained).DroppedEntries)
})

var _ = besidePulsar("out-backfill", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	consumer := b.pulsar.Consumer(topic, "s")
	b.west.Consumer(topic, "keep")
	b.west.SetClusters(b.namespace, b.west, b.east)
	b.west.Publish(topic, "before")
	b.west.SetClusters(b.namespace, b.west, b.east, b.pulsar)
	b.west.Publish(topic, "listed")
	b.west.WaitLink(topic, b.pulsar, harness.Drained)
	b.west.SetClusters(b.namespace, b.west, b.east)
	b.west.Publish(topic, "between")

	b.west.Operate("admin", "namespaces", "set-clusters", b.namespace, "--clusters", "west,east,pulsar", "--backfill")
	b.west.Publish(topic, "live")
	requireTextsFromWest(t, consumer, "listed", "before", "between", "live")
})
