package server_test

import (
	"bytes"
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parallax/internal/names"
)

// stock is pulsar-client-go, with helpers that fail the test.
type stock struct {
	pulsar.Client
	t   *testing.T
	ctx context.Context
}

func (f *fixture) stock() *stock {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: f.url, Logger: log.DefaultNopLogger()})
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	f.t.Cleanup(cancel)
	return &stock{client, f.t, ctx}
}

func (s *stock) producer(o pulsar.ProducerOptions) pulsar.Producer {
	s.t.Helper()
	p, err := s.CreateProducer(o)
	require.NoError(s.t, err)
	return p
}

func (s *stock) consumer(o pulsar.ConsumerOptions) pulsar.Consumer {
	s.t.Helper()
	o.SubscriptionName, o.SubscriptionInitialPosition = "sub", pulsar.SubscriptionPositionEarliest
	c, err := s.Subscribe(o)
	require.NoError(s.t, err)
	return c
}

// send stores the numbers in [from, to).
func (s *stock) send(p pulsar.Producer, from, to int) {
	s.t.Helper()
	for i := from; i < to; i++ {
		p.SendAsync(s.ctx, &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(i))}, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			assert.NoError(s.t, err)
		})
	}
	require.NoError(s.t, p.FlushWithCtx(s.ctx))
}

// receive expects the numbers in [from, to), and returns the last message.
func (s *stock) receive(next func(context.Context) (pulsar.Message, error), from, to int) (m pulsar.Message) {
	s.t.Helper()
	for i := from; i < to; i++ {
		var err error
		m, err = next(s.ctx)
		require.NoError(s.t, err)
		require.Equal(s.t, strconv.Itoa(i), string(m.Payload()))
	}
	return m
}

func TestStockProducersReachAConsumer(t *testing.T) {
	s := overTCP(t).stock()
	c := s.consumer(pulsar.ConsumerOptions{Topic: "t", Schema: pulsar.NewBytesSchema(nil), ReadCompacted: true, ReceiverQueueSize: 20})
	for i, o := range []pulsar.ProducerOptions{
		{},
		{DisableBatching: true},
		{CompressionType: pulsar.LZ4, Schema: pulsar.NewBytesSchema(nil)},
		{CompressionType: pulsar.ZLib, DisableBatching: true, Name: "named", Properties: map[string]string{"k": "v"}},
	} {
		o.Topic = "t"
		p := s.producer(o)
		s.send(p, 100*i, 100*(i+1))
		p.Close()
		require.NoError(t, c.AckCumulative(s.receive(c.Receive, 100*i, 100*(i+1))))
	}
	require.NoError(t, c.Unsubscribe())
}

func TestStockLargestAndChunkedMessages(t *testing.T) {
	s := overTCP(t).stock()
	c := s.consumer(pulsar.ConsumerOptions{Topic: "t"})
	for size, o := range map[int]pulsar.ProducerOptions{
		maxMessage - 100: {Topic: "t"},
		4 * maxMessage:   {Topic: "t", DisableBatching: true, EnableChunking: true},
	} {
		payload := bytes.Repeat([]byte{7}, size)
		_, err := s.producer(o).Send(s.ctx, &pulsar.ProducerMessage{Payload: payload})
		require.NoError(t, err)
		m, err := c.Receive(s.ctx)
		require.NoError(t, err)
		require.True(t, bytes.Equal(payload, m.Payload()))
	}
}

func TestStockAcksAndRedelivery(t *testing.T) {
	s := overTCP(t).stock()
	o := pulsar.ConsumerOptions{
		Topic: "t", Type: pulsar.Shared, AckWithResponse: true, EnableBatchIndexAcknowledgment: true, NackRedeliveryDelay: time.Millisecond,
	}
	c := s.consumer(o)
	s.send(s.producer(pulsar.ProducerOptions{Topic: "t", BatchingMaxPublishDelay: time.Hour}), 0, 3)
	require.NoError(t, c.Ack(s.receive(c.Receive, 0, 1)))
	c.Nack(s.receive(c.Receive, 1, 3))
	require.EqualValues(t, 1, s.receive(c.Receive, 1, 3).RedeliveryCount())
	c.Close()
	s.receive(s.consumer(o).Receive, 1, 3)
}

func TestStockReaderWithAMoveNumber(t *testing.T) {
	f := overTCP(t)
	move := f.Govern(names.Default, "east")
	s := f.stock()
	p := s.producer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true})
	r, err := s.CreateReader(pulsar.ReaderOptions{Topic: "t", StartMessageID: pulsar.EarliestMessageID(), StartMessageIDInclusive: true})
	require.NoError(t, err)
	defer r.Close()
	require.False(t, r.HasNext())

	s.send(p, 0, 10)
	require.True(t, r.HasNext())
	middle := s.receive(r.Next, 0, 5)
	require.EqualValues(t, move, middle.ID().LedgerID()>>47)
	s.receive(r.Next, 5, 10)
	require.False(t, r.HasNext())

	// By time first: after a seek by id, the client itself discards what lies before that id.
	require.NoError(t, r.SeekByTime(time.Now().Add(-time.Hour)))
	require.True(t, r.HasNext())
	s.receive(r.Next, 0, 10)
	require.NoError(t, r.Seek(middle.ID()))
	s.receive(r.Next, 4, 10)
}

func TestStockPatternOverPartitions(t *testing.T) {
	f := overTCP(t)
	require.NoError(t, f.Broker.CreatePartitioned(t.Context(), topicNamed("orders"), 3, false))
	s := f.stock()
	s.send(s.producer(pulsar.ProducerOptions{Topic: "orders", DisableBatching: true}), 0, 3)
	c := s.consumer(pulsar.ConsumerOptions{TopicsPattern: "persistent://public/default/ord.*"})
	from := map[string]bool{}
	for range 3 {
		m, err := c.Receive(s.ctx)
		require.NoError(t, err)
		from[m.Topic()] = true
	}
	require.Len(t, from, 3)
}

func TestStockConsumerOutlivesAnUnload(t *testing.T) {
	f := overTCP(t)
	s := f.stock()
	c, p := s.consumer(pulsar.ConsumerOptions{Topic: "t", AckWithResponse: true}), s.producer(pulsar.ProducerOptions{Topic: "t"})
	s.send(p, 0, 5)
	require.NoError(t, c.AckCumulative(s.receive(c.Receive, 0, 5)))
	p.Close() // The client's producer has a data race of its own when it reconnects.
	require.NoError(t, f.Broker.Unload(s.ctx, topicNamed("t")))
	s.send(s.producer(pulsar.ProducerOptions{Topic: "t"}), 5, 10)
	s.receive(c.Receive, 5, 10)
}

func TestStockClientIsToldWhy(t *testing.T) {
	f := overTCP(t)
	s := f.stock()
	s.consumer(pulsar.ConsumerOptions{Topic: "t"})
	for want, o := range map[string]pulsar.ConsumerOptions{
		"ConsumerBusy":        {},
		"that is not durable": {ReplicateSubscriptionState: true, SubscriptionMode: pulsar.NonDurable},
	} {
		o.Topic, o.SubscriptionName = "t", "sub"
		_, err := s.Subscribe(o)
		require.ErrorContains(t, err, want)
	}
	s.producer(pulsar.ProducerOptions{Topic: "t"})
	_, err := s.CreateProducer(pulsar.ProducerOptions{Topic: "t", ProducerAccessMode: pulsar.ProducerAccessModeExclusive})
	require.ErrorContains(t, err, "has another producer")
}
