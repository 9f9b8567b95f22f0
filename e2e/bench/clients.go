package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// A payload is the message's number, its time of sending, and random bytes.
const (
	payloadSize = 1024
	numberAt    = 0
	sentAt      = 8
)

const (
	subscription  = "bench"
	maxPending    = 2000
	receiverQueue = 5000
	ackEvery      = 1000
	sendTimeout   = 30 * time.Second // the client's default

	// The client borrows a payload until its receipt, so a buffer is reused only
	// when it is well beyond what can be pending.
	payloadBuffers = 2 * maxPending
)

// publisher sends one run's messages in the background.
type publisher struct {
	*pair
	workload workload
	producer pulsar.Producer
	buffers  []byte
	failed   chan error    // the first send that failed
	done     chan struct{} // closed once every send has its outcome
}

func (p *pair) newPublisher(site *harness.Site, w workload) *publisher {
	buffers := make([]byte, payloadBuffers*payloadSize)
	_, _ = rand.Read(buffers) // never fails
	producer := site.Producer(pulsar.ProducerOptions{
		Topic: p.topic, DisableBatching: !w.batched, MaxPendingMessages: maxPending, SendTimeout: sendTimeout,
	})
	return &publisher{p, w, producer, buffers, make(chan error, 1), make(chan struct{})}
}

func (p *publisher) start() {
	ctx, cancel := context.WithCancel(context.Background())
	p.t.Cleanup(func() {
		cancel()
		<-p.done
	})
	go func() {
		defer close(p.done)
		confirm := p.confirm
		start := time.Now()
		for i := 0; i < p.workload.messages && ctx.Err() == nil && len(p.failed) == 0; i++ {
			if p.workload.interval > 0 {
				time.Sleep(time.Until(start.Add(time.Duration(i) * p.workload.interval)))
			}
			payload := p.buffers[i%payloadBuffers*payloadSize:][:payloadSize]
			binary.BigEndian.PutUint64(payload[numberAt:], p.next+uint64(i))
			binary.BigEndian.PutUint64(payload[sentAt:], uint64(time.Since(p.began)))
			p.producer.SendAsync(ctx, &pulsar.ProducerMessage{Payload: payload}, confirm)
		}
		p.confirm(nil, nil, p.producer.FlushWithCtx(ctx))
	}()
}

func (p *publisher) confirm(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
	if err != nil {
		select {
		case p.failed <- err:
			p.t.Errorf("publishing: %v", err)
		default:
		}
	}
}

// finish waits for every receipt and closes the producer.
func (p *publisher) finish() {
	<-p.done
	if p.t.Failed() {
		p.t.FailNow()
	}
	p.producer.Close()
}

func (p *pair) subscribe(w workload) pulsar.Consumer {
	options := pulsar.ConsumerOptions{Topic: p.topic, SubscriptionName: subscription, ReceiverQueueSize: receiverQueue, ReplicateSubscriptionState: p.replicated}
	if w.ackEach {
		options.Type = pulsar.Shared
	}
	return p.to.Subscribe(options)
}

// consume receives one run's messages and fails unless each is the next. For a
// paced run it returns how long each one took.
func (p *pair) consume(consumer pulsar.Consumer, w workload) (delays []time.Duration) {
	// One timer for every thousand messages, so that timers stay out of the figures.
	stuck := time.NewTimer(harness.Patience)
	defer stuck.Stop()
	for i := range w.messages {
		var message pulsar.Message
		select {
		case received := <-consumer.Chan():
			message = received.Message
		case <-stuck.C:
			p.t.Fatalf("receiving is stuck after %d messages of %d", i, w.messages)
		}
		payload, want := message.Payload(), p.next+uint64(i)
		if len(payload) != payloadSize {
			p.t.Fatalf("message %d has %d bytes", want, len(payload))
		}
		if got := binary.BigEndian.Uint64(payload[numberAt:]); got != want {
			p.t.Fatalf("message %d arrived in place of %d", got, want)
		}
		if w.interval > 0 {
			delays = append(delays, time.Since(p.began)-time.Duration(binary.BigEndian.Uint64(payload[sentAt:])))
		}
		if w.ackEach {
			if err := consumer.Ack(message); err != nil {
				p.t.Fatalf("acknowledging message %d: %v", want, err)
			}
		}
		if (i+1)%ackEvery == 0 || i+1 == w.messages {
			if !w.ackEach {
				require.NoError(p.t, consumer.AckCumulative(message))
			}
			stuck.Reset(harness.Patience)
		}
	}
	return delays
}

// finish checks that nothing follows the run's last message, and closes the consumer.
func (p *pair) finish(consumer pulsar.Consumer) {
	p.a.WaitLink(p.topic, p.b, harness.Drained)
	p.to.WaitBacklog(p.topic, subscription, 0)
	if p.replicated {
		p.b.WaitBacklog(p.topic, subscription, 0)
	}
	consumer.Close()
}
