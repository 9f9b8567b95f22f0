package topic

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"parallax/broker/subscription"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
	"parallax/replicator"
)

// ProducerOptions describe a producer as its client asked for it.
type ProducerOptions struct {
	Name                string // "" has one generated
	ID                  uint64 // on its connection
	Metadata            map[string]string
	InitialSubscription string // created at the earliest message, unless it exists
	Access              AccessMode
	Epoch               *uint64 // what Producer.Epoch gave an exclusive producer that is reconnecting
	Plaintext           bool    // the client said that it does not encrypt
	Client              subscription.Client
	Intake              *Intake // its connection's; needed under a publish rate or a hold
}

// ProducerSink is a producer's connection. Only Alive may block, and no method
// calls the topic before it returns.
type ProducerSink interface {
	// Receipts answers sends, in their order. It does not keep the slice.
	Receipts([]Receipt)
	// Closed says that the broker ended the producer. It follows the last
	// receipt, and may come before AddProducer has returned.
	Closed()
	// Alive probes the connection, before a newcomer is refused this producer's name.
	Alive(ctx context.Context) bool
}

// Producer is a client's producer, or another region's replication producer.
type Producer struct {
	topic   *Topic
	opts    ProducerOptions
	sink    ProducerSink
	since   time.Time
	inbound *replicator.Inbound // nil for a client's

	resumesAfter int64             // see LastSequenceID
	move         policy.MoveNumber // set when it attaches

	// Guarded by topic.mu.
	detached bool // out of topic.producers; its sends are dropped
	meter    telemetry.Meter
	waiting  waiting
	begun    wire.Begun
	spilled  bool   // see spill
	turn     *turn  // nil unless it was queued for the topic; set when it attaches
	epoch    uint64 // under which it became the topic's holder
}

func (t *Topic) newProducer(o ProducerOptions, sink ProducerSink) *Producer {
	return &Producer{topic: t, opts: o, sink: sink, since: time.Now(), resumesAfter: -1}
}

// AddProducer attaches a client's producer. One that has its name, or has the
// topic to itself, gives way only if its connection is dead. See also Producer.Waits.
func (t *Topic) AddProducer(ctx context.Context, o ProducerOptions, sink ProducerSink) (*Producer, error) {
	if o.Name == "" {
		// Clients keep a generated name for life, also across regions and restarts.
		o.Name = t.opts.Federation.Local() + "-" + strings.ToLower(rand.Text()[:16])
	} else if err := names.CheckProducer(o.Name); err != nil {
		return nil, err
	}
	p := t.newProducer(o, sink)
	t.recheck(ctx)
	holder, err := t.attach(p, nil)
	if holder != nil && !holder.sink.Alive(ctx) && ctx.Err() == nil {
		_, err = t.attach(p, holder)
	}
	if err != nil {
		return nil, err
	}
	if !p.Waits() {
		if err := p.begin(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// begin makes durable what a client is about to be told. If it cannot, it closes the producer.
func (p *Producer) begin(ctx context.Context) error {
	t := p.topic
	err := p.resume(ctx)
	if err == nil && p.exclusive() {
		err = t.log.Checkpoint(ctx)
	}
	if name := p.opts.InitialSubscription; err == nil && name != "" {
		err = t.subscriptions.Ensure(ctx, name)
	}
	if err != nil {
		p.Close()
		return t.explain(err)
	}
	return nil
}

// explain turns the failure of a wait that a close cut short into the error that makes a client try again.
func (t *Topic) explain(err error) error {
	if t.Closed() {
		return fault.New(fault.Unavailable, "topic %s is being unloaded: %w", t.name, err)
	}
	return err
}

// attach gives p its name, after ending stale, which may be nil. If another
// producer is in the way, it returns that one with the error.
func (t *Topic) attach(p, stale *Producer) (holder *Producer, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idleness.producers++
	if err := cmp.Or(t.refusal(), t.opts.Federation.View().CheckPublishing(), t.quotas.clients); err != nil {
		return nil, err
	}
	if err := t.post.Admit(t.name, p.opts.Client.Routed); err != nil {
		return nil, err
	}
	p.move = t.post.Move
	if err := t.checkEncrypted(!p.opts.Plaintext); err != nil {
		return nil, err
	}
	if stale != nil && !stale.detached {
		stale.dismiss()
	}
	if holder = t.producers[p.opts.Name]; holder != nil {
		return holder, fault.New(fault.ProducerBusy, "a producer named %q is already connected to %s", p.opts.Name, t.name)
	}
	if holder, err = t.excluded(p); err != nil {
		return holder, err
	}
	evicts := p.opts.Access == pb.ProducerAccessMode_ExclusiveWithFencing
	if limit := t.rules.MaxProducers; limit > 0 && !evicts && t.clientProducers() >= limit {
		return nil, fault.New(fault.ProducerBusy, "Topic reached max producers limit: %s allows %d", t.name, limit)
	}
	t.producers[p.opts.Name] = p
	p.claim()
	return nil, nil
}

// AddReplicator attaches another region's replication producer, in place of
// any earlier one, and returns the stored mark of its lane.
func (t *Topic) AddReplicator(ctx context.Context, hello *pb.LaneHello, o ProducerOptions, sink ProducerSink) (p *Producer, mark uint64, err error) {
	o.Name = replicator.ProducerName(hello.GetOrigin(), hello.GetDestination())
	p = t.newProducer(o, sink)

	t.recheck(ctx)
	t.mu.Lock()
	if err := cmp.Or(t.refusal(), t.quotas.links, t.replication.CheckLane(hello)); err != nil {
		t.mu.Unlock()
		return nil, 0, err
	}
	if earlier := t.producers[o.Name]; earlier != nil {
		earlier.dismiss()
	}
	t.producers[o.Name] = p
	p.inbound, mark = t.replication.Greet(hello, o.Client.Address)
	next := t.log.Next()
	t.mu.Unlock()

	if hello.GetGapThrough() > 0 {
		err = t.log.Checkpoint(ctx)
	} else {
		err = t.log.WaitStored(ctx, next)
	}
	if err != nil {
		p.Close()
		return nil, 0, err
	}
	return p, mark, nil
}

// Name returns the producer's name, given or generated.
func (p *Producer) Name() string { return p.opts.Name }

// Earlier returns, for the producer of a backfill, the stored marks of its origin's other lanes.
func (p *Producer) Earlier() []*pb.LaneMark { return p.inbound.Earlier() }

// Drain returns once every send so far is answered, or never will be.
func (p *Producer) Drain(ctx context.Context) error {
	done := make(chan struct{})
	p.topic.mu.Lock()
	p.afterSends(func() { close(done) })
	p.topic.mu.Unlock()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close detaches the producer. Its sends so far are still stored, but for those that wait for the publish rate or a hold.
func (p *Producer) Close() {
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	p.detach()
}

// Dismiss is Close, after which the sink gets the receipts that are due, and then Closed.
func (p *Producer) Dismiss() {
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	if !p.detached {
		p.dismiss()
	}
}

func (p *Producer) detach() {
	if p.detached {
		return
	}
	if p.queued() {
		p.leaveQueue(fault.New(fault.Unavailable, "the wait for topic %s was cut short", p.topic.name))
		return
	}
	p.detached = true
	p.forgetHeld(len(p.waiting.sends))
	delete(p.topic.producers, p.opts.Name)
	if p.inbound != nil {
		p.inbound.Close()
	} else if s := p.topic.sequences.byName[p.opts.Name]; s != nil {
		s.used = time.Now().UnixMilli()
	}
	p.topic.passOn(p)
}

// dismiss ends the producer from our side. The client hears of it after its
// receipts, or it would resend messages that are stored.
func (p *Producer) dismiss() {
	queued := p.queued() // then Await tells it
	if p.detach(); !queued {
		p.topic.afterAnswers(p.sink.Closed)
	}
}

func (t *Topic) dismissAll() {
	for _, p := range t.producers {
		p.dismiss()
	}
}

// clientProducers counts the producers that are not other regions'.
func (t *Topic) clientProducers() (n int) {
	for _, p := range t.producers {
		if p.inbound == nil {
			n++
		}
	}
	return n
}
