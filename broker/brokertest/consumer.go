package brokertest

import (
	"slices"

	"github.com/stretchr/testify/require"

	"parallax/broker/subscription"
	"parallax/internal/names"
)

// Consumer is attached straight to a topic, and records what it is sent.
type Consumer struct {
	*subscription.Consumer
	region *Region
	sink   *readerSink
}

// Consumer attaches a consumer with some permits, creating the topic if need be.
func (r *Region) Consumer(name names.Topic, o subscription.Options, permits uint32) *Consumer {
	t, ctx := r.t, r.t.Context()
	t.Helper()
	loaded, err := r.Broker.Topic(ctx, name, true)
	require.NoError(t, err)
	c := &Consumer{region: r, sink: &readerSink{wake: make(chan struct{}, 1)}}
	c.Consumer, err = loaded.Subscriptions().Subscribe(ctx, o, c.sink)
	require.NoError(t, err)
	c.Start()
	c.Flow(permits)
	return c
}

// Acknowledge takes what has been sent, acknowledges the messages with these texts, and drops the rest.
func (c *Consumer) Acknowledge(texts ...string) {
	c.region.t.Helper()
	var acks []subscription.Ack
	for _, d := range c.sink.take() {
		if slices.Contains(texts, c.region.decode(d).Text) {
			acks = append(acks, subscription.Ack{ID: d.ID})
		}
	}
	require.Len(c.region.t, acks, len(texts), "messages that were sent, of those to acknowledge")
	c.Ack(acks)
}

// Take returns the texts of what has been sent since the last call. It does not wait.
func (c *Consumer) Take() (texts []string) {
	for _, d := range c.sink.take() {
		texts = append(texts, c.region.decode(d).Text)
	}
	return texts
}
