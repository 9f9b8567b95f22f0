package broker

import (
	"context"
	"sync"
	"time"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// MaxHold is when a hold lapses however it is renewed. Stock clients fail a send after 30 s.
const MaxHold = 25 * time.Second

// holds is the namespaces that this broker keeps still. Its lock nests inside a topic's.
type holds struct {
	mu  sync.Mutex
	all map[names.Namespace]*hold
}

// hold is this broker's share of one. It ends by a release, by a move, or when its lease runs out.
type hold struct {
	topic.Hold
	ns    names.Namespace
	after policy.MoveNumber // the move that was in force at its beginning
	began time.Time
	life  context.Context
	end   context.CancelFunc
	lease *time.Timer
}

func (hs *holds) of(ns names.Namespace) *hold {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.all[ns]
}

// forTopic is topic.Options.Hold.
func (hs *holds) forTopic(ns names.Namespace) *topic.Hold {
	if h := hs.of(ns); h != nil {
		return &h.Hold
	}
	return nil
}

// deadline is when the hold stops waiting for clients.
func (h *hold) deadline() time.Time { return h.began.Add(h.AckWait) }

func errNotHeld(ns names.Namespace) error {
	return fault.New(fault.Precondition, "the hold on namespace %s has lapsed or ended, and its clients have gone on", ns)
}

// beginHold begins a hold at this broker, or renews it.
func (b *Broker) beginHold(ctx context.Context, ns names.Namespace, terms federation.HoldTerms) (*hold, error) {
	if h := b.holds.of(ns); h == nil || h.ID != terms.ID {
		// A move that this broker has yet to hear of would end the new hold, and has ended an old one.
		if err := b.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	b.endMovedHolds()

	hs := &b.holds
	hs.mu.Lock()
	h := hs.all[ns]
	switch {
	case h == nil:
		begun := &hold{Hold: topic.Hold{HoldTerms: terms}, ns: ns, after: b.opts.Federation.View().LastMove(ns).Number, began: time.Now()}
		begun.life, begun.end = context.WithCancel(b.life)
		begun.lease = time.AfterFunc(MaxHold, func() { b.spawn(func() { b.lapse(begun) }) })
		if h = begun; hs.all == nil {
			hs.all = map[names.Namespace]*hold{}
		}
		hs.all[ns] = h
	case h.ID != terms.ID:
		hs.mu.Unlock()
		return nil, fault.New(fault.Conflict, "namespace %s is being held for another move; if that was interrupted, its hold lapses within %v",
			ns, min(h.AckWait+h.Lease, MaxHold))
	}
	h.lease.Reset(min(max(time.Until(h.deadline()), 0)+terms.Lease, MaxHold-time.Since(h.began)))
	hs.mu.Unlock()
	b.followHold(ns)
	return h, nil
}

func (b *Broker) lapse(h *hold) {
	_ = b.refresh(h.life) // after a move that has been recorded, the held sends must not be stored here
	if b.endHold(h) {
		b.opts.Log.Warn("a hold for a move lapsed; the namespace goes on here", "namespace", h.ns, "after", time.Since(h.began).Round(time.Millisecond))
	}
}

// endHold reports whether the hold was still in force.
func (b *Broker) endHold(h *hold) bool {
	hs := &b.holds
	hs.mu.Lock()
	inForce := hs.all[h.ns] == h
	if inForce {
		delete(hs.all, h.ns)
		h.lease.Stop()
		h.end()
	}
	hs.mu.Unlock()
	b.followHold(h.ns)
	return inForce
}

// endMovedHolds ends the holds that have served their purpose.
func (b *Broker) endMovedHolds() {
	var moved []*hold
	b.holds.mu.Lock()
	for ns, h := range b.holds.all {
		if b.opts.Federation.View().LastMove(ns).Number != h.after {
			moved = append(moved, h)
		}
	}
	b.holds.mu.Unlock()
	for _, h := range moved {
		b.endHold(h)
	}
}

// followHold has a namespace's loaded topics take up its hold, or the end of it.
func (b *Broker) followHold(ns names.Namespace) {
	b.mu.Lock()
	bundles := b.held[ns]
	b.mu.Unlock()
	for _, bun := range bundles {
		for _, t := range bun.loaded() {
			t.FollowHold()
		}
	}
}
