package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// twoRegions federates west and east with default settings.
func twoRegions(t *testing.T) (f *harness.Federation, west, east *harness.Region) {
	t.Helper()
	f = harness.Federate(t, nil, "west", "east")
	return f, f.Regions[0], f.Regions[1]
}

// entryEach makes a producer that stores each message as an entry of its own.
func entryEach(topic string) pulsar.ProducerOptions {
	return pulsar.ProducerOptions{Topic: topic, DisableBatching: true}
}

// smallBatches makes a producer that stores up to three messages as one entry.
func smallBatches(topic string) pulsar.ProducerOptions {
	return pulsar.ProducerOptions{Topic: topic, BatchingMaxMessages: 3}
}

// noise returns bytes that no compression shortens and no other message has.
func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // never fails
	return b
}

// publishText sends one message and waits for its receipt.
func publishText(t *testing.T, producer pulsar.Producer, text string) {
	t.Helper()
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte(text)})
}

// requireNext receives and acknowledges the next messages, which must be these.
func requireNext(t *testing.T, consumer pulsar.Consumer, texts ...string) {
	t.Helper()
	for _, text := range texts {
		message := harness.Receive(t, consumer)
		require.Equal(t, text, string(message.Payload()))
		require.NoError(t, consumer.Ack(message))
	}
}

// linkDown is the condition of a link that has noticed that its peer is away.
func linkDown(link harness.LinkStats) bool { return !link.Connected }

// requirePayloads is requireNext for payloads that are too large to print.
func requirePayloads(t *testing.T, consumer pulsar.Consumer, payloads ...[]byte) {
	t.Helper()
	for i, payload := range payloads {
		message := harness.Receive(t, consumer)
		require.True(t, bytes.Equal(payload, message.Payload()), "message %d", i)
		require.NoError(t, consumer.Ack(message))
	}
}

// readNext waits for a reader's next message.
func readNext(t *testing.T, reader pulsar.Reader) pulsar.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	m, err := reader.Next(ctx)
	require.NoError(t, err)
	return m
}
