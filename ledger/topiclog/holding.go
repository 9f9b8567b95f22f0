package topiclog

import (
	"context"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"

	"parallax/internal/clock"
	"parallax/ledger"
	"parallax/ledger/topiclog/statelog"
)

// ErrNotHeld says that a Holding's ledger has been trimmed, deleted or changed,
// or that its topic is no longer open here.
var ErrNotHeld = errors.New("the ledger is not held here any more")

// Holding is a ledger of a topic or a state log that is open in a Store, or of
// a kept log that it looks after, as it was at one moment.
// A record has one writer, so repairs go through this.
type Holding struct {
	// Owner is the key of the record that embeds the ledger.
	Owner string
	// Ledger is never Closed for a state log, which is repaired by rewriting it.
	Ledger ledger.Metadata

	log   *Log // exactly one of the three is set
	state *statelog.Log
	kept  *keptHolding
}

// Changes gives a token after Holdings may have changed. It has one reader.
func (s *Store) Changes() <-chan struct{} { return s.changes }

func (s *Store) noteChange() {
	select {
	case s.changes <- struct{}{}:
	default:
	}
}

// Holdings yields the ledgers of what is open, from memory, with no lock held.
func (s *Store) Holdings() iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		s.mu.Lock()
		bundles := slices.Collect(maps.Keys(s.bundles))
		s.mu.Unlock()
		held := s.kept.holdings()
		for _, h := range held {
			if !yield(h) {
				return
			}
		}
		for _, b := range bundles {
			held = b.appendHoldings(held[:0])
			for _, h := range held {
				if !yield(h) {
					return
				}
			}
		}
	}
}

func (b *Bundle) appendHoldings(held []Holding) []Holding {
	for _, m := range b.state.Ledgers() {
		m.State = ledger.Open
		held = append(held, Holding{Owner: statelog.Key(b.name), Ledger: m, state: b.state})
	}
	for _, l := range b.openLogs() {
		held = l.appendHoldings(held)
	}
	return held
}

func (l *Log) appendHoldings(held []Holding) []Holding {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal() != nil {
		return held
	}
	for i := range l.spans {
		if l.spans[i].onBookies() {
			held = append(held, Holding{Owner: l.recorder.key, Ledger: l.spans[i].Ledger, log: l})
		}
	}
	if l.compaction.survivors() > 0 {
		held = append(held, Holding{Owner: l.recorder.key, Ledger: l.compaction.Compacted.Ledger, log: l})
	}
	return held
}

// Roll asks for a ledger that is not Closed to be ended, even an empty one, and
// for a new one to take its place. It does not wait.
func (h Holding) Roll() {
	if h.state != nil {
		h.state.Rewrite(h.Ledger.ID)
		return
	}
	l := h.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last().Ledger.ID == h.Ledger.ID {
		l.rollWanted = true
		l.startTidying()
	}
}

// Check returns ErrNotHeld unless a Closed ledger is still as the Holding has it.
func (h Holding) Check() error {
	if h.kept != nil {
		return h.kept.check(h.Ledger)
	}
	h.log.mu.Lock()
	defer h.log.mu.Unlock()
	if h.compacted() {
		return nil
	}
	_, err := h.span()
	return err
}

// compacted reports whether it is the ledger of the Log's Compacted, unchanged. It needs the Log's mu held.
func (h Holding) compacted() bool {
	c := h.log.compaction.Compacted
	return c != nil && h.log.refusal() == nil && reflect.DeepEqual(c.Ledger, h.Ledger)
}

// span needs the Log's mu held.
func (h Holding) span() (*span, error) {
	l := h.log
	s := l.spanOf(h.Ledger.ID)
	if s == nil || l.refusal() != nil || !reflect.DeepEqual(s.Ledger, h.Ledger) {
		return nil, ErrNotHeld
	}
	return s, nil
}

// Swap puts a repaired version of a Closed ledger in its place, and returns once
// that is stored. Reads follow at once, which is safe because the copies exist
// already. If ctx ends first, the Log goes on trying to store it.
func (h Holding) Swap(ctx context.Context, repaired ledger.Metadata) error {
	if h.kept != nil {
		return h.kept.swap(ctx, h.Ledger, repaired)
	}
	l := h.log
	l.mu.Lock()
	s, err := h.span()
	if err == nil {
		s.Ledger, s.repaired, s.moved, l.unrecorded = repaired, l.store.repairs.Add(1), true, true
	} else if h.compacted() {
		c := *l.compaction.Compacted
		c.Ledger = repaired
		l.compaction.Compacted, l.unrecorded, err = &c, true, nil
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.awaitRecord(ctx)
}

// awaitRecord returns once the record has what the Log has now.
func (l *Log) awaitRecord(ctx context.Context) error {
	for {
		if stored, err := l.tidyOnce(ctx); stored || err != nil {
			return err
		}
		if !clock.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// tidyOnce makes or joins an attempt to store the chain.
func (l *Log) tidyOnce(ctx context.Context) (stored bool, err error) {
	l.mu.Lock()
	l.startTidying()
	l.mu.Unlock()
	ended := false
	err = l.await(ctx, func() bool {
		ended, stored = l.refusal() != nil, !l.tidying && !l.unrecorded
		return !l.tidying
	})
	if err == nil && ended {
		return false, ErrNotHeld
	}
	return stored, err
}
