package failover

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	gosync "sync"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// deliveryPatience is how long held clients wait for the last entries and acks to cross.
	deliveryPatience = 8 * time.Second
	// holdLease leaves the time to make the move, so that it is not made after the hold has lapsed.
	holdLease = deliveryPatience + activatePatience
)

const handOverCall = control.Method[handover, handedOver]("failover.HandOver")

var errHeld = errors.New("another switchover is under way")

type handover struct {
	Order   order         `json:"order"`
	AckWait time.Duration `json:"ackWait"`
}

type handedOver struct {
	Move    federation.Move `json:"move"`
	Held    federation.Held `json:"held"`
	Seconds float64         `json:"seconds"`
}

// handOverHere is all of a switchover that clients notice. It runs in the active
// region, so that they wait for no third one, and to its end even if the caller goes.
func (s *Service) handOverHere(ctx context.Context, _ topology.Region, h handover) (handedOver, error) {
	ns := h.Order.Namespace
	leave, err := s.turns.take(ctx, ns)
	if err != nil {
		return handedOver{}, err
	}
	defer leave()
	for {
		if made, err := s.checkOrder(ctx, h.Order); err != nil || made.Number != 0 {
			return handedOver{Move: made}, err
		}
		// Another broker's hold is waited out, not shared: its release would end this one too.
		done, err := s.handOver(h)
		if !errors.Is(err, errHeld) || pause(ctx, lookAgain+mathrand.N(lookAgain)) != nil {
			return done, err
		}
	}
}

func (s *Service) handOver(h handover) (handedOver, error) {
	ns, id, began := h.Order.Namespace, rand.Text(), time.Now()
	done, err := s.holdAndMove(h, id)
	// Sends that are released before the move is known here would be stored here.
	if err == nil {
		err = s.learn(s.life, ns, done.Move.Number)
		if err != nil {
			s.log.Warn("a namespace has moved, and its hold is left to lapse", "namespace", ns, "error", err)
			return done, nil
		}
		s.broker.Spread(s.life)
	}
	releasing, cancel := context.WithTimeout(s.life, lookPatience)
	defer cancel()
	if err := s.broker.Release(releasing, ns, id); err != nil {
		s.log.Warn("the hold on a namespace is left to lapse", "namespace", ns, "error", err)
	}
	done.Seconds = time.Since(began).Seconds()
	return done, err
}

func (s *Service) holdAndMove(h handover, id string) (done handedOver, err error) {
	ns, to := h.Order.Namespace, h.Order.Move.Region
	ctx, cancel := context.WithTimeout(s.life, h.AckWait+deliveryPatience)
	defer cancel()
	done.Held, err = s.broker.Hold(ctx, ns, federation.HoldTerms{ID: id, AckWait: h.AckWait, Lease: holdLease})
	if fault.KindOf(err) == fault.Conflict {
		err = errHeld
	} else if err == nil {
		delivering, cancel := context.WithTimeout(ctx, deliveryPatience)
		defer cancel()
		err = s.broker.Deliver(delivering, ns, id, to)
	}
	if err != nil {
		return done, fault.New(fault.Unavailable, "namespace %s stays in %s, where its clients go on: %w", ns, s.local, err)
	}
	done.Move, err = s.activate(s.life, h.Order)
	return done, err
}

// turns lets one hand-over of a namespace run at a time, so that a repeated one finds the first's outcome.
type turns struct {
	mu    gosync.Mutex
	taken map[names.Namespace]chan struct{}
}

func (t *turns) take(ctx context.Context, ns names.Namespace) (leave func(), _ error) {
	for {
		t.mu.Lock()
		left := t.taken[ns]
		if left == nil {
			defer t.mu.Unlock()
			if t.taken == nil {
				t.taken = map[names.Namespace]chan struct{}{}
			}
			left = make(chan struct{})
			t.taken[ns] = left
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.taken, ns)
				close(left)
			}, nil
		}
		t.mu.Unlock()
		select {
		case <-left:
		case <-ctx.Done():
			return nil, fault.New(fault.Unavailable, "another switchover of %s is under way", ns)
		}
	}
}
