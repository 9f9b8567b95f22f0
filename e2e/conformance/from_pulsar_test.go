//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation/status"
	"parallax/internal/wire"
)

// These scenarios are about what Apache Pulsar sends to Parallax.

func requireTextFromPulsar(t *testing.T, consumer pulsar.Consumer, text string) pulsar.Message {
	t.Helper()
	m := harness.Receive(t, consumer)
	require.Equal(t, []string{text, "pulsar"}, []string{string(m.Payload()), m.GetReplicatedFrom()})
	require.NoError(t, consumer.Ack(m))
	return m
}

type inboundFromPulsar struct {
	MsgInCount      int
	InboundPosition string
	InboundRefusal  string
}

func inboundAt(r *harness.Region, topic string) inboundFromPulsar {
	var stats struct{ Replication map[string]inboundFromPulsar }
	r.Get(harness.TopicPath(topic)+"/stats", &stats)
	return stats.Replication["pulsar"]
}

var _ = besidePulsar("in-messages", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	west, east := b.west.Consumer(topic, "s"), b.east.Consumer(topic, "s")
	producer := b.pulsar.Producer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true, EnableChunking: true})
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("for east"), ReplicationClusters: []string{"east"}})
	first := harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("for all"), Key: "k"})
	requireTextFromPulsar(t, east, "for east")
	requireTextFromPulsar(t, east, "for all")
	m := requireTextFromPulsar(t, west, "for all")
	require.Equal(t, []string{"k", producer.Name()}, []string{m.Key(), m.ProducerName()})
	require.Equal(t, fmt.Sprintf("%d:%d", first.LedgerID(), first.EntryID()), m.Properties()[wire.SourcePosition])

	// This one carries the last one's position ahead of its own.
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("passed on"), Properties: m.Properties()})
	requireTextFromPulsar(t, west, "passed on")

	large := bytes.Repeat([]byte("0123456789"), 700_000) // two chunks, one of the largest size
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: large})
	require.True(t, bytes.Equal(large, harness.Receive(t, west).Payload()))
	last := harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("last")})
	requireTextFromPulsar(t, west, "last")

	b.pulsar.WaitLink(topic, b.west, harness.Drained)
	require.Equal(t, inboundFromPulsar{MsgInCount: 5, InboundPosition: fmt.Sprintf("%d:%d", last.LedgerID(), last.EntryID())}, inboundAt(b.west, topic))
	for peer, link := range b.west.Stats(topic).Replication {
		require.Zero(t, link.MsgOutCount+link.ReplicationBacklog, "west passes nothing on to %s", peer)
	}
})

var _ = besidePulsar("in-resends", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	tail := b.west.Tail(topic, "s")
	batched := b.pulsar.Stream(pulsar.ProducerOptions{Topic: topic, CompressionType: pulsar.ZSTD})
	single := b.pulsar.Stream(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	batched.Send(500)
	single.Send(300)
	tail.WaitThrough(single, 299)
	b.pulsar.WaitLink(topic, b.west, harness.Drained)

	b.Relay(b.pulsar, b.west).Swallow(harness.Replies)
	single.Send(200)
	tail.WaitThrough(single, 300)
	tail.WaitAcknowledged()
	b.Relay(b.pulsar, b.west).Cut()
	b.Relay(b.pulsar, b.west).Heal()
	batched.Send(500)
	batched.End()
	single.End()
	tail.RequireExactly(batched, single)
})

var _ = besidePulsar("in-kill", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	b.west.Consumer(topic, "s").Close()
	b.pulsar.Publish(topic, "1")
	b.pulsar.WaitLink(topic, b.west, harness.Drained)
	b.Relay(b.pulsar, b.west).Swallow(harness.Replies)
	b.pulsar.Publish(topic, "2", "3")
	b.west.WaitBacklog(topic, "s", 3)
	b.west.Kill()
	b.Relay(b.pulsar, b.west).Cut()
	b.Relay(b.pulsar, b.west).Heal()
	b.west.Start()
	b.pulsar.Publish(topic, "4")
	consumer := b.west.Consumer(topic, "s")
	for _, text := range []string{"1", "2", "3", "4"} {
		requireTextFromPulsar(t, consumer, text)
	}
})

var _ = besidePulsar("in-topics", func(t *testing.T, b *bed) {
	namespace := "/admin/v2/namespaces/" + b.namespace
	odd, wide := b.topic("a+b c"), b.topic("wide")
	b.west.MustCall(http.MethodPost, namespace+"/retention", `{"retentionTimeInMinutes":-1,"retentionSizeInMB":-1}`)
	b.pulsar.Publish(odd, "1")
	b.pulsar.WaitLink(odd, b.west, harness.Drained)
	require.Contains(t, b.west.Topics(b.namespace), odd)

	for i, method := range []string{http.MethodPut, http.MethodPost} {
		count := 2 + i
		b.pulsar.MustCall(method, harness.TopicPath(wide)+"/partitions", fmt.Sprint(count))
		last := fmt.Sprintf("%s-partition-%d", wide, count-1)
		b.pulsar.Publish(last, method)
		for _, r := range b.Peers(b.pulsar) {
			b.pulsar.WaitLink(last, r, harness.Drained)
			var shape struct{ Partitions int }
			r.Get(harness.TopicPath(wide)+"/partitions", &shape)
			require.Equal(t, count, shape.Partitions)
		}
		requireTextFromPulsar(t, b.west.Consumer(last, "s"), method)
	}

	// Pulsar compares only the clusters that a change adds.
	b.pulsar.MustCall(http.MethodPost, namespace+"/replication", `["pulsar","east"]`)
	b.pulsar.MustCall(http.MethodPost, namespace+"/replication?compareTopicPartitions=true", `["pulsar","east","west"]`)

	b.pulsar.WaitLink(b.topic("__change_events"), b.west, harness.Drained)
	require.Len(t, b.west.Topics(b.namespace), 4)
})

var _ = besidePulsar("in-schemas", func(t *testing.T, b *bed) {
	topic := b.topic("orders")
	record := func(field string) pulsar.Schema {
		return pulsar.NewAvroSchema(`{"type":"record","name":"Order","fields":[{"name":"`+field+`","type":"int","default":0}]}`, nil)
	}
	consumer := b.west.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s", Schema: record("ours")})
	b.west.MustCall(http.MethodPost, "/admin/v2/namespaces/"+b.namespace+"/isAllowAutoUpdateSchema", "false")
	for i, field := range []string{"a", "b"} {
		producer := b.pulsar.Producer(pulsar.ProducerOptions{Topic: topic, Schema: record(field)})
		harness.Send(t, producer, &pulsar.ProducerMessage{Value: map[string]any{field: 7}})
		m := harness.Receive(t, consumer)
		require.Equal(t, wire.EncodeSchemaVersion(int64(i+1)), m.SchemaVersion())
		var value map[string]any
		require.NoError(t, m.GetSchemaValue(&value))
		require.Equal(t, map[string]any{field: 7}, value)
	}
})

var _ = besidePulsar("in-refused", func(t *testing.T, b *bed) {
	topic, required := b.topic("orders"), "/admin/v2/namespaces/"+b.namespace+"/encryptionRequired"
	consumer := b.west.Consumer(topic, "s")
	b.west.MustCall(http.MethodPost, required, "true")
	b.pulsar.Publish(topic, "1", "2")
	harness.WaitFor(t, "west refuses an entry", func() bool { return inboundAt(b.west, topic).InboundRefusal != "" })
	b.pulsar.Publish(topic, "3")
	b.waitRefusalInStatus(t, topic, "encrypt")
	require.Zero(t, inboundAt(b.west, topic).MsgInCount)
	b.west.MustCall(http.MethodPost, required, "false")
	for _, text := range []string{"1", "2", "3"} {
		requireTextFromPulsar(t, consumer, text)
	}
})

// waitRefusalInStatus waits until east's status says that west refuses Pulsar a topic.
func (b *bed) waitRefusalInStatus(t *testing.T, topic, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var report status.Report
		b.east.Get("/admin/v2/federation/status", &report)
		if !slices.ContainsFunc(report.Problems, func(p status.Problem) bool {
			return p.Kind == status.KindRefusing && p.Region == "west" && p.Peer == "pulsar" && strings.Contains(p.Text, topic) && strings.Contains(p.Text, reason)
		}) {
			return fmt.Errorf("the problems are %+v", report.Problems)
		}
		return nil
	})
}

var _ = besidePulsar("in-refused-schema", func(t *testing.T, b *bed) {
	topic, strategy := b.topic("orders"), b.namespacePath()+"/schemaCompatibilityStrategy"
	record := func(kind string) pulsar.Schema {
		return pulsar.NewAvroSchema(`{"type":"record","name":"Order","fields":[{"name":"id","type":"`+kind+`"}]}`, nil)
	}
	consumer := b.west.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "s", Schema: record("int")})
	producer := b.pulsar.Producer(pulsar.ProducerOptions{Topic: topic, Schema: record("string")})
	for _, id := range []string{"1", "2"} {
		harness.Send(t, producer, &pulsar.ProducerMessage{Key: id, Value: map[string]any{"id": id}})
	}
	b.waitRefusalInStatus(t, topic, "schema")
	b.west.MustCall(http.MethodPut, strategy, `"ALWAYS_COMPATIBLE"`)
	for _, id := range []string{"1", "2"} {
		m := harness.Receive(t, consumer)
		require.Equal(t, id, m.Key())
		require.Equal(t, wire.EncodeSchemaVersion(1), m.SchemaVersion())
	}
	require.Empty(t, inboundAt(b.west, topic).InboundRefusal)
})

var _ = besidePulsar("in-quota", func(t *testing.T, b *bed) {
	topic, large := b.topic("orders"), strings.Repeat("x", 20_000)
	consumer := b.west.Consumer(topic, "s")
	b.pulsar.Publish(topic, large)
	b.pulsar.WaitLink(topic, b.west, harness.Drained)
	b.west.MustCall(http.MethodPost, b.namespacePath()+"/backlogQuota", `{"limitSize":10000,"policy":"producer_exception"}`)
	b.waitRefusalInStatus(t, topic, "quota")
	b.pulsar.Publish(topic, "1", "2")
	b.west.MustCall(http.MethodDelete, b.namespacePath()+"/backlogQuota", "")
	for _, text := range []string{large, "1", "2"} {
		requireTextFromPulsar(t, consumer, text)
	}
	require.Empty(t, inboundAt(b.west, topic).InboundRefusal)
})

var _ = besidePulsar("in-non-persistent", func(t *testing.T, b *bed) {
	topic := "non-" + b.topic("prices")
	consumer := b.west.Consumer(topic, "s")
	producer := b.pulsar.Producer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	b.pulsar.WaitLink(topic, b.west, harness.Drained)
	for _, text := range []string{"1", "2"} {
		harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte(text)})
		requireTextFromPulsar(t, consumer, text)
	}
})
