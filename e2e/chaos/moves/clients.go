package moves

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// producer and receiver add to their records under the Load's lock.
type producer struct {
	*Producer
	Style
	side      *Side
	client    pulsar.Producer
	confirmed int // a count
}

type receiver struct {
	*Receiver
	side    *Side // of a reader; a subscription spans them all
	got     map[Message]bool
	highest map[string]int // by producer: one more than the highest number got
}

func (l *Load) addProducer(client pulsar.Client, side *Side, topic Topic, style Style, partition int) {
	l.t.Helper()
	p := &producer{Producer: &Producer{Name: side.Name + "-" + topic.Name + "-" + style.Name, Topic: topic.Name}, Style: style, side: side}
	var err error
	p.client, err = client.CreateProducer(pulsar.ProducerOptions{
		Topic:               harness.Topic(topic.Name),
		Name:                p.Producer.Name,
		SendTimeout:         harness.Patience,
		DisableBatching:     !style.Batched,
		EnableChunking:      style.Chunks > 0,
		ChunkMaxMessageSize: chunkBytes,
		MessageRouter:       func(*pulsar.ProducerMessage, pulsar.TopicMetadata) int { return partition },
		// The client calls this as it begins to reconnect. The policy is its own.
		BackOffPolicyFunc: func() backoff.Policy {
			l.locked(func() { p.Reconnects = append(p.Reconnects, time.Now()) })
			return backoff.NewDefaultBackoff()
		},
	})
	require.NoError(l.t, err, "creating producer %s", p.Producer.Name)
	l.producers = append(l.producers, p)
}

// publish sends until stop is closed.
func (l *Load) publish(p *producer, stop <-chan struct{}) {
	tick := time.NewTicker(p.Every * time.Duration(max(1, l.library.Slower)))
	defer tick.Stop()
	for {
		select {
		case <-stop:
			return
		case <-l.ctx.Done():
			return
		case <-tick.C:
		}
		if done := l.send(p); p.Slow {
			select {
			case <-done:
			case <-l.ctx.Done():
			}
		}
	}
}

func (l *Load) send(p *producer) <-chan struct{} {
	m, done := Message{Producer: p.Producer.Name}, make(chan struct{})
	l.locked(func() { m.Number, p.Sends = len(p.Sends), append(p.Sends, Send{Sent: time.Now()}) })
	p.client.SendAsync(l.ctx, &pulsar.ProducerMessage{Payload: payload(m, p.Chunks)}, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			l.fail(fmt.Errorf("publishing %v: %w", m, err))
			return
		}
		l.locked(func() {
			p.Sends[m.Number].Confirmed = time.Now()
			p.confirmed++
		})
		close(done)
	})
	return done
}

func (l *Load) addReceiver(name string, topic Topic, role Role, side *Side) *receiver {
	r := &receiver{Receiver: &Receiver{Name: name, Topic: topic.Name, Role: role}, side: side, got: map[Message]bool{}, highest: map[string]int{}}
	l.receivers = append(l.receivers, r)
	return r
}

func (l *Load) subscribe(client pulsar.Client, topic Topic, s subscription) pulsar.Consumer {
	l.t.Helper()
	if s.kind == pulsar.Exclusive && s.role != Parked && len(l.sides) > 1 {
		s.kind = pulsar.Failover
	}
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{
		Topic:                          harness.Topic(topic.Name),
		SubscriptionName:               s.name,
		Type:                           s.kind,
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		EnableBatchIndexAcknowledgment: s.kind == pulsar.Shared,
	})
	require.NoError(l.t, err, "subscribing to %s as %s", topic.Name, s.name)
	return consumer
}

func (l *Load) consume(r *receiver, consumer pulsar.Consumer, s subscription) {
	ack := consumer.Ack
	if s.cumulative {
		ack = consumer.AckCumulative
	}
	l.workers.Go(func() { l.receive(r, consumer.Receive, ack) })
}

func (l *Load) read(client pulsar.Client, side *Side, topic Topic) {
	l.t.Helper()
	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: harness.Topic(topic.Name), StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(l.t, err, "reading %s", topic.Name)
	r := l.addReceiver(side.Name+"-reader", topic, Reader, side)
	l.workers.Go(func() { l.receive(r, reader.Next, func(pulsar.Message) error { return nil }) })
}

// receive records before it acknowledges, so once a backlog is zero the record is complete.
func (l *Load) receive(r *receiver, next func(context.Context) (pulsar.Message, error), ack func(pulsar.Message) error) {
	for {
		message, err := next(l.ctx)
		if err == nil {
			d := Delivery{Message: parsePayload(message.Payload()), ID: message.ID().String(), From: message.GetReplicatedFrom(), At: time.Now()}
			l.locked(func() {
				r.Deliveries, r.got[d.Message] = append(r.Deliveries, d), true
				r.highest[d.Producer] = max(r.highest[d.Producer], d.Number+1)
			})
			err = ack(message)
		}
		if err != nil {
			l.fail(fmt.Errorf("%v: %w", r, err))
			return
		}
	}
}
