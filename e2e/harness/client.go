package harness

import (
	"context"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	"github.com/apache/pulsar-client-go/pulsar/log"
)

// NewClient returns a stock client that logs nothing and is closed when t ends.
func NewClient(t T, url string) pulsar.Client {
	t.Helper()
	return NewClientWith(t, pulsar.ClientOptions{URL: url, OperationTimeout: Patience})
}

// NewClientWith is NewClient with the caller's options.
func NewClientWith(t T, options pulsar.ClientOptions) pulsar.Client {
	t.Helper()
	options.Logger = log.DefaultNopLogger()
	client, err := pulsar.NewClient(options)
	must(t, err, "making a client for %s", options.URL)
	t.Cleanup(client.Close)
	return client
}

// Client returns the one client that the region's helpers share.
func (r *Site) Client() pulsar.Client {
	r.t.Helper()
	if r.client == nil {
		r.client = NewClient(r.t, r.BrokerURL())
		r.t.Cleanup(func() { r.client = nil }) // for a T that passes from subtest to subtest
	}
	return r.client
}

// Producer creates a producer that reconnects promptly and, unless the options
// give a SendTimeout, never gives up on a message.
func (r *Site) Producer(options pulsar.ProducerOptions) pulsar.Producer {
	r.t.Helper()
	options.BackOffPolicyFunc = SteadyBackoff
	if options.SendTimeout == 0 {
		options.SendTimeout = -1
	}
	producer, err := r.Client().CreateProducer(options)
	must(r.t, err, "creating a producer of %s in %s", options.Topic, r.Name)
	return producer
}

// Subscribe creates a consumer that reconnects promptly.
func (r *Site) Subscribe(options pulsar.ConsumerOptions) pulsar.Consumer {
	r.t.Helper()
	options.BackOffPolicyFunc = SteadyBackoff
	consumer, err := r.Client().Subscribe(options)
	must(r.t, err, "subscribing to %s in %s", options.Topic, r.Name)
	return consumer
}

// Consumer creates an Exclusive consumer. A subscription that is new starts at
// the earliest message.
func (r *Site) Consumer(topic, subscription string) pulsar.Consumer {
	r.t.Helper()
	return r.Subscribe(pulsar.ConsumerOptions{
		Topic:                       topic,
		SubscriptionName:            subscription,
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
	})
}

// Send publishes one message and waits for its receipt.
func Send(t T, producer pulsar.Producer, message *pulsar.ProducerMessage) pulsar.MessageID {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	id, err := producer.Send(ctx, message)
	must(t, err, "publishing to %s", producer.Topic())
	return id
}

// Publish stores each text as an entry of its own, by a producer that it then closes.
func (r *Site) Publish(topic string, texts ...string) {
	r.t.Helper()
	producer := r.Producer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	defer producer.Close()
	for _, text := range texts {
		Send(r.t, producer, &pulsar.ProducerMessage{Payload: []byte(text)})
	}
}

// Receive waits for a consumer's next message. It does not acknowledge it.
func Receive(t T, consumer pulsar.Consumer) pulsar.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	message, err := consumer.Receive(ctx)
	must(t, err, "receiving on subscription %s", consumer.Subscription())
	return message
}

// steadyBackoff replaces the client's pause between reconnects, which doubles
// and so would leave a restarted region idle for as long as it had been down.
type steadyBackoff struct{}

// SteadyBackoff is a BackOffPolicyFunc that always pauses for 100 ms.
func SteadyBackoff() backoff.Policy { return steadyBackoff{} }

func (steadyBackoff) Next() time.Duration       { return 100 * time.Millisecond }
func (steadyBackoff) IsMaxBackoffReached() bool { return false }
func (steadyBackoff) Reset()                    {}
