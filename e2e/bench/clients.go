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
	clientMemory  = 64 << 20         // the client's default limit on pending payloads
)

// publisher sends one run's messages in the background.
type publisher struct {
	*pair
	workload workload
	producer pulsar.Producer
	buffers  chan []byte   // those that are not pending: the client borrows one until its receipt
	failed   chan error    // the first send that failed
	done     chan struct{} // closed once every send has its outcome
}

func (p *pair) newPublisher(site *harness.Site, w workload) *publisher {
	buffers := make(chan []byte, min(maxPending, clientMemory/w.payloadBytes()))
	for range cap(buffers) {
		payload := make([]byte, w.payloadBytes())
		_, _ = rand.Read(payload) // never fails
		buffers <- payload
	}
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
			payload, number := <-p.buffers, p.next+uint64(i)
			binary.BigEndian.PutUint64(payload[numberAt:], number)
			binary.BigEndian.PutUint64(payload[sentAt:], uint64(time.Since(p.began)))
			p.producer.SendAsync(ctx, &pulsar.ProducerMessage{Payload: payload, Key: p.workload.key(number)}, confirm)
		}
		p.confirm(nil, nil, p.producer.FlushWithCtx(ctx))
	}()
}

func (p *publisher) confirm(_ pulsar.MessageID, sent *pulsar.ProducerMessage, err error) {
	if sent != nil {
		p.buffers <- sent.Payload
	}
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
	if w.keys > 0 {
		options.Type = pulsar.KeyShared
	}
	if w.consumers > 1 {
		return newTeam(p.to, options, w.consumers)
	}
	return p.to.Subscribe(options)
}

// consume receives one run's messages and fails unless each comes once and in its order. For a
// paced run it returns how long each one took.
func (p *pair) consume(consumer pulsar.Consumer, w workload) (delays []time.Duration) {
	// One timer for every thousand messages, so that timers stay out of the figures.
	stuck := time.NewTimer(harness.Patience)
	defer stuck.Stop()
	arrived := newArrivals(w.shape, p.next, w.messages)
	for i := range w.messages {
		var message pulsar.ConsumerMessage
		select {
		case message = <-consumer.Chan():
		case <-stuck.C:
			p.t.Fatalf("receiving is stuck after %d messages of %d", i, w.messages)
		}
		payload := message.Payload()
		if len(payload) != w.payloadBytes() {
			p.t.Fatalf("a message has %d bytes, not %d", len(payload), w.payloadBytes())
		}
		strand, err := arrived.add(message, binary.BigEndian.Uint64(payload[numberAt:]))
		if err != nil {
			p.t.Fatalf("%v", err)
		}
		if w.interval > 0 {
			delays = append(delays, time.Since(p.began)-time.Duration(binary.BigEndian.Uint64(payload[sentAt:])))
		}
		if w.ackEach {
			err = message.Ack(message.Message)
		} else if strand.unacked++; strand.unacked == ackEvery {
			err = strand.ackThrough()
		}
		if err != nil {
			p.t.Fatalf("acknowledging message %d: %v", strand.number, err)
		}
		if (i+1)%ackEvery == 0 {
			stuck.Reset(harness.Patience)
		}
	}
	for i := range arrived.strands {
		require.NoError(p.t, arrived.strands[i].ackThrough())
	}
	return delays
}

// finish checks that nothing follows the run's last message, and closes the consumer.
func (p *pair) finish(consumer pulsar.Consumer) {
	p.waitDrained(p.regions[1])
	for _, topic := range p.topics() {
		p.to.WaitBacklog(topic, subscription, 0)
	}
	if p.replicated {
		p.regions[1].WaitBacklog(p.topic, subscription, 0)
	}
	consumer.Close()
}
