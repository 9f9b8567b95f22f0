package replicator

import (
	"context"
	"sync"
	"time"

	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

const (
	// sluiceTurns is how many backfills may read at once under one rate. Each may
	// overdraw it by one read, or by one entry if that is larger.
	sluiceTurns = 4
	// readsPerSecond keeps a read small beside the rate.
	readsPerSecond = 16
)

// sluice holds all of a broker's backfills to one region at one rate to that
// rate together. They take turns in the order of their coming, so the number of
// topics changes neither the rate nor the burst.
type sluice struct {
	turns chan struct{}

	mu       sync.Mutex
	throttle policy.Throttle
}

type sluiceKey struct {
	remote string
	rate   int64
}

// sluices has one for each region and rate that the broker has had a backfill at.
type sluices struct{ all sync.Map }

func (all *sluices) get(remote string, rate int64) *sluice {
	fresh := &sluice{turns: make(chan struct{}, sluiceTurns)}
	fresh.throttle.Set(policy.Rate{Bytes: rate, Period: time.Second})
	s, _ := all.all.LoadOrStore(sluiceKey{remote, rate}, fresh)
	return s.(*sluice)
}

// enter waits for a turn and until the rate is out of debt. If it reports true, the caller must leave.
func (s *sluice) enter(ctx context.Context) bool {
	select {
	case s.turns <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	for {
		s.mu.Lock()
		wait := s.throttle.Wait(time.Now())
		s.mu.Unlock()
		if wait == 0 {
			return true
		}
		if !clock.Sleep(ctx, wait) {
			<-s.turns
			return false
		}
	}
}

func (s *sluice) leave(bytes int) {
	s.mu.Lock()
	s.throttle.Spend(time.Now(), 0, bytes)
	s.mu.Unlock()
	<-s.turns
}

// ration is one backfill's place at its sluice. Set.mu guards all but within.
type ration struct {
	rate      int64   // in bytes a second; negative for no limit
	sluice    *sluice // nil for no limit
	interrupt func()  // ends the worker's wait for a turn, if it is waiting
	within    *sluice // the worker's own: where it has a turn
}

func (r *ration) limit(l *link, rate int64) {
	if rate == r.rate {
		return
	}
	if r.rate, r.sluice = rate, nil; rate > 0 {
		r.sluice = l.set.service.sluices.get(l.remote, rate)
	}
	r.stopWaiting()
}

func (r *ration) stopWaiting() {
	if r.interrupt != nil {
		r.interrupt()
	}
}

// narrow keeps a read to a fraction of a second's worth.
func (r *ration) narrow(limit topiclog.Limit) topiclog.Limit {
	if r.rate > 0 {
		limit.Bytes = min(limit.Bytes, max(int(r.rate/readsPerSecond), 1))
	}
	return limit
}

// spend ends the worker's turn, if it has one.
func (r *ration) spend(sent []entry.Stored) {
	if r.within == nil {
		return
	}
	bytes := 0
	for _, e := range sent {
		bytes += len(e.Entry)
	}
	r.within.leave(bytes)
	r.within = nil
}

// sendHistory is send for a backfill, in its turn.
func (s *session) sendHistory() (more bool) {
	l, b := s.link, s.link.past
	ctx, cancel := context.WithCancel(l.life)
	defer cancel()
	l.set.mu.Lock()
	sluice, idle := b.sluice, l.session != s || s.reached() == l.last || s.awaitsReceipt || s.awaitsSocket || l.held()
	b.interrupt = cancel
	l.set.mu.Unlock()
	if idle {
		return false
	}
	if sluice != nil && !sluice.enter(ctx) {
		return true // the session or the rate has changed
	}
	b.within = sluice
	defer b.spend(nil)
	return s.send()
}
