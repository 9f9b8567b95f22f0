package topiclog

import (
	"context"
	"sync"
	"time"

	"parallax/internal/clock"
	"parallax/ledger"
)

const (
	// healInterval is how often the ailing logs are looked at.
	healInterval = 500 * time.Millisecond
	// maxSetbacks limits how many times retryDelay an ailing log waits after
	// repeated failures to store its chain.
	maxSetbacks = 5
)

// ward is the logs whose open ledger has a Lack, or whose Lacks are not stored
// yet. One goroutine tends them all, so an idle one needs no timer.
type ward struct {
	admitted chan struct{} // holds a token once logs is not empty

	mu   sync.Mutex
	logs map[*Log]struct{}
}

func (w *ward) admit(l *Log) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logs == nil {
		w.logs = map[*Log]struct{}{}
		w.admitted <- struct{}{}
	}
	w.logs[l] = struct{}{}
}

// discharge empties the ward. The caller has taken the token.
func (w *ward) discharge() map[*Log]struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	logs := w.logs
	w.logs = nil
	return logs
}

func (s *Store) healUntil(ctx context.Context) {
	for {
		select {
		case <-s.ailing.admitted:
		case <-ctx.Done():
			return
		}
		if !clock.Sleep(ctx, healInterval) {
			return
		}
		s.heal()
	}
}

func (s *Store) heal() {
	known := map[ledger.Quorum]bool{}
	canPlanWhole := func(q ledger.Quorum) bool {
		if _, ok := known[q]; !ok {
			known[q] = s.canPlanWhole(q)
		}
		return known[q]
	}
	for l := range s.ailing.discharge() {
		l.mu.Lock()
		l.heal(canPlanWhole)
		l.mu.Unlock()
	}
}

func (s *Store) canPlanWhole(q ledger.Quorum) bool { return s.ledgers.CanPlanWhole(q, false) }

// heal has the Lacks stored, and a degraded ledger rolled if the next would have
// every copy. It keeps the Log in the ward until that is done, and needs mu held.
func (l *Log) heal(canPlanWhole func(ledger.Quorum) bool) {
	degraded := l.last().Ledger.Degraded()
	if l.refusal() != nil || !degraded && !l.unrecorded && !l.tidying {
		return
	}
	if degraded && canPlanWhole(l.quorum()) {
		l.rollWanted = true
	}
	if time.Since(l.retryAt) >= time.Duration(l.setbacks-1)*retryDelay {
		l.startTidying()
	}
	l.store.ailing.admit(l)
}
