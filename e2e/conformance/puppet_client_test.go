//go:build conformance

package conformance

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/e2e/harness"
)

// The types here put a puppet behind the Go client's interfaces. They have the
// methods and options that package moves uses; any other method panics.

// slower is how many times longer than the Go client a puppet waits between messages, and for a batch.
const slower = 4

type remoteClient struct {
	pulsar.Client
	puppet *puppet
	number string
}

func (p *puppet) connect(t harness.T, url string) pulsar.Client {
	t.Helper()
	t.Cleanup(p.kill) // before the regions stop, so that its log ends with what went wrong
	number, err := p.call("client", url)
	if err != nil {
		t.Fatalf("making a client for %s: %v", url, err)
	}
	return remoteClient{puppet: p, number: number}
}

func (c remoteClient) CreateProducer(o pulsar.ProducerOptions) (pulsar.Producer, error) {
	var partition, chunkBytes int
	var batchDelay time.Duration
	if o.MessageRouter != nil {
		partition = o.MessageRouter(nil, nil)
	}
	if !o.DisableBatching {
		batchDelay = cmp.Or(o.BatchingMaxPublishDelay, slower*10*time.Millisecond)
	}
	if o.EnableChunking {
		chunkBytes = int(o.ChunkMaxMessageSize)
	}
	number, err := c.puppet.call("producer", c.number, o.Topic, cmp.Or(o.Name, "-"),
		strconv.Itoa(partition), strconv.FormatInt(batchDelay.Milliseconds(), 10), strconv.Itoa(chunkBytes))
	if o.BackOffPolicyFunc != nil {
		c.puppet.onReconnect(o.Name, func() { o.BackOffPolicyFunc() }) // as the Go client does
	}
	return remoteProducer{puppet: c.puppet, number: number, topic: o.Topic}, err
}

var subscriptionTypes = map[pulsar.SubscriptionType]string{pulsar.Exclusive: "Exclusive", pulsar.Failover: "Failover", pulsar.Shared: "Shared"}

// Subscribe always starts at the earliest message.
func (c remoteClient) Subscribe(o pulsar.ConsumerOptions) (pulsar.Consumer, error) {
	number, err := c.puppet.call("subscribe", c.number, o.Topic, o.SubscriptionName, subscriptionTypes[o.Type],
		strconv.FormatBool(o.EnableBatchIndexAcknowledgment), strconv.FormatBool(o.AckWithResponse))
	return &remoteConsumer{source: source{puppet: c.puppet, number: number}, options: o}, err
}

// CreateReader always starts at the earliest message.
func (c remoteClient) CreateReader(o pulsar.ReaderOptions) (pulsar.Reader, error) {
	number, err := c.puppet.call("read", c.number, o.Topic)
	return &remoteReader{source: source{puppet: c.puppet, number: number}}, err
}

type remoteProducer struct {
	pulsar.Producer
	puppet        *puppet
	number, topic string
}

func (p remoteProducer) Topic() string { return p.topic }

func (p remoteProducer) SendAsync(_ context.Context, m *pulsar.ProducerMessage, done func(pulsar.MessageID, *pulsar.ProducerMessage, error)) {
	p.puppet.begin(func(err error) { done(nil, m, err) }, "send", p.number, base64.StdEncoding.EncodeToString(m.Payload))
}

func (p remoteProducer) Send(_ context.Context, m *pulsar.ProducerMessage) (pulsar.MessageID, error) {
	_, err := p.puppet.call("send", p.number, base64.StdEncoding.EncodeToString(m.Payload))
	return nil, err
}

func (p remoteProducer) FlushWithCtx(context.Context) error {
	_, err := p.puppet.call("flush", p.number)
	return err
}

// source is what consumers and readers share. One goroutine calls next.
type source struct {
	puppet    *puppet
	number    string
	listening bool
	failure   atomic.Pointer[error] // of a call that nobody waited for
}

func (s *source) note(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
		s.puppet.inbox(s.number).put("")
	}
}

func (s *source) next(ctx context.Context) (pulsar.Message, error) {
	if !s.listening {
		s.listening = true
		s.puppet.begin(s.note, "listen", s.number)
	}
	for box := s.puppet.inbox(s.number); ; {
		line, ok := box.take()
		if err := s.failure.Load(); err != nil {
			return nil, *err
		}
		if ok {
			return parseMessage(line)
		}
		select {
		case <-box.arrived:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.puppet.ctx.Done():
			return nil, context.Cause(s.puppet.ctx)
		}
	}
}

type remoteReader struct {
	pulsar.Reader
	source
}

func (r *remoteReader) Next(ctx context.Context) (pulsar.Message, error) { return r.next(ctx) }

type remoteConsumer struct {
	pulsar.Consumer
	source
	options pulsar.ConsumerOptions
}

func (c *remoteConsumer) Subscription() string { return c.options.SubscriptionName }

func (c *remoteConsumer) Receive(ctx context.Context) (pulsar.Message, error) { return c.next(ctx) }

func (c *remoteConsumer) Ack(m pulsar.Message) error { return c.ack("ack", m) }

func (c *remoteConsumer) AckCumulative(m pulsar.Message) error { return c.ack("cumulative", m) }

func (c *remoteConsumer) ack(verb string, m pulsar.Message) error {
	message, ours := m.(remoteMessage)
	if !ours {
		return errors.New("the message is another library's")
	}
	if c.options.AckWithResponse {
		_, err := c.puppet.call(verb, c.number, message.number)
		return err
	}
	c.puppet.begin(c.note, verb, c.number, message.number)
	return nil
}

func (c *remoteConsumer) Close() {
	_, err := c.puppet.call("close", c.number)
	c.note(err)
}

type remoteMessage struct {
	pulsar.Message
	number  string
	id      remoteID
	payload []byte
}

func parseMessage(line string) (pulsar.Message, error) {
	number, rest := cutWord(line)
	id, text := cutWord(rest)
	payload, err := base64.StdEncoding.DecodeString(text)
	return remoteMessage{number: number, id: remoteID{text: id}, payload: payload}, err
}

func (m remoteMessage) Payload() []byte      { return m.payload }
func (m remoteMessage) ID() pulsar.MessageID { return m.id }

// GetReplicatedFrom is empty, since the Python client cannot tell.
func (remoteMessage) GetReplicatedFrom() string { return "" }

type remoteID struct {
	pulsar.MessageID
	text string
}

func (id remoteID) String() string { return id.text }
