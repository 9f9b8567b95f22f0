package topic

import (
	"context"
	"slices"

	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

// AccessMode says whether a producer shares its topic with other clients'. Other
// regions' replication producers never count, so each region has its own holder.
type AccessMode = pb.ProducerAccessMode

// access is who has the topic to itself. Topic.mu guards it, and is held for
// the methods here unless they take it.
type access struct {
	// epoch rises with each new holder, and is checkpointed before that one hears
	// of it. An earlier holder that reconnects is known by its lower epoch.
	epoch  uint64
	holder *Producer   // nil while the topic is shared
	queue  []*Producer // waiting to be the holder; empty unless the topic has another client's producer
}

// turn is a producer's place in the queue. Queued producers are in Topic.producers.
type turn struct {
	over    chan struct{} // closed once the producer has left the queue
	refusal error         // why it did not become the holder
}

func (p *Producer) exclusive() bool { return p.opts.Access != pb.ProducerAccessMode_Shared }

// excluded returns why a client's producer may not attach beside the others, and
// the one to probe, if one alone is in the way.
func (t *Topic) excluded(p *Producer) (rival *Producer, err error) {
	a := &t.access
	rival = a.holder
	switch mode := p.opts.Access; {
	case mode == pb.ProducerAccessMode_Shared:
		if rival != nil || len(a.queue) > 0 {
			return rival, fault.New(fault.ProducerBusy, "topic %s has an exclusive producer, or one that waits for it", t.name)
		}
	case p.outdated():
		return nil, t.errFenced()
	case mode == pb.ProducerAccessMode_Exclusive:
		for _, other := range t.producers {
			if other.inbound == nil {
				return rival, fault.New(fault.ProducerFenced, "topic %s has another producer, %q, so none can have it alone", t.name, other.Name())
			}
		}
	}
	return nil, nil
}

// outdated reports whether another producer has held the topic since this one did.
func (p *Producer) outdated() bool {
	return p.opts.Epoch != nil && *p.opts.Epoch < p.topic.access.epoch
}

func (t *Topic) errFenced() error {
	return fault.New(fault.ProducerFenced, "another producer has taken topic %s for itself", t.name)
}

// claim gives a producer that has just attached the access that it asked for, or a place in the queue.
func (p *Producer) claim() {
	t, a := p.topic, &p.topic.access
	switch {
	case !p.exclusive():
	case p.opts.Access == pb.ProducerAccessMode_WaitForExclusive && t.clientProducers() > 1:
		p.turn = &turn{over: make(chan struct{})}
		a.queue = append(a.queue, p)
	default:
		for len(a.queue) > 0 {
			a.queue[0].leaveQueue(t.errFenced())
		}
		for _, other := range t.producers {
			if other.inbound == nil && other != p {
				other.dismiss()
			}
		}
		p.grant()
	}
}

// grant makes p the holder. One that returns keeps its epoch.
func (p *Producer) grant() {
	a := &p.topic.access
	if a.holder = p; p.opts.Epoch != nil {
		a.epoch = *p.opts.Epoch
	} else {
		a.epoch = max(a.epoch+1, p.topic.firstEpoch())
	}
	p.epoch = a.epoch
}

func (p *Producer) queued() bool { return p.turn != nil && slices.Contains(p.topic.access.queue, p) }

// leaveQueue ends a queued producer's wait: as the holder, or with a refusal.
func (p *Producer) leaveQueue(refusal error) {
	a := &p.topic.access
	a.queue = slices.DeleteFunc(a.queue, func(other *Producer) bool { return other == p })
	if p.turn.refusal = refusal; refusal == nil {
		p.grant()
	} else {
		p.detached = true
		delete(p.topic.producers, p.opts.Name)
	}
	close(p.turn.over)
}

// passOn follows the departure of a producer that was not queued: the first in
// the queue becomes the holder if only the queue is left.
func (t *Topic) passOn(left *Producer) {
	a := &t.access
	if a.holder == left {
		a.holder = nil
	}
	for len(a.queue) > 0 && !t.closed && t.servesNow && t.clientProducers() == len(a.queue) {
		if next := a.queue[0]; next.outdated() {
			next.leaveQueue(t.errFenced())
		} else {
			next.leaveQueue(nil)
		}
	}
}

// Waits reports whether the producer was put in the queue for the topic. If so,
// it is used only once Await has succeeded.
func (p *Producer) Waits() bool { return p.turn != nil }

// Await returns once a producer that Waits has the topic to itself. After an
// error it is closed, and its sink hears nothing.
func (p *Producer) Await(ctx context.Context) error {
	select {
	case <-p.turn.over:
		if p.turn.refusal != nil {
			return p.turn.refusal
		}
		return p.begin(ctx)
	case <-ctx.Done():
		p.Close()
		return ctx.Err()
	}
}

// Epoch returns what an exclusive producer presents when it reconnects, or nil.
func (p *Producer) Epoch() *uint64 {
	if !p.exclusive() {
		return nil
	}
	return new(p.epoch)
}
