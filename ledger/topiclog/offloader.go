package topiclog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"parallax/internal/clock"
	"parallax/internal/entry"
	"parallax/ledger"
	"parallax/ledger/offload"
)

const (
	// A topic's pause after a failed step doubles between these. The first keeps
	// its worker's place, so however many topics wait, a store that is down hears little.
	firstOffloadPause = time.Second
	lastOffloadPause  = time.Minute
	// recheckInterval spaces the verifications of a damaged object that is its ledger's only copy.
	recheckInterval = 5 * time.Minute
)

// offloading is a Log's side of tiered storage. Log.mu guards it.
type offloading struct {
	running   bool  // the offloading goroutine is
	uploading int64 // the ledger that it is reading, which is a hold; or 0
	requested bool
	err       error
	failedAt  int64 // when a step last failed, in Unix milliseconds; or 0
	// doubts is, by ledger, the verified objects in which a read has met damage.
	doubts map[int64]doubt
}

type doubt struct {
	checkAt   time.Time // when it is verified next
	confirmed bool      // a verification has met the damage too, and there is no other copy
}

// step is the next thing to do for a span, which is a copy: an upload if it has
// no verified object, and otherwise a verification.
type step struct {
	span
	drop bool // if the object is sound, the bookies' copy goes
}

// offload takes steps until none is due. After a failure it goes on with the
// next ledger, so that one that cannot be offloaded holds up no other.
func (l *Log) offload() {
	workers := l.store.offloaders
	var after int64
	for pause := time.Duration(0); l.stillOffloading() && clock.Sleep(l.ctx, pause) && workers.Acquire(l.ctx, 1) == nil; {
		id, err := l.takeStep(after)
		if l.noteStep(id, err) {
			clock.Sleep(l.ctx, firstOffloadPause)
			after, pause = id, min(max(2*pause, firstOffloadPause), lastOffloadPause)
		} else {
			after, pause = id-1, 0
		}
		workers.Release(1)
	}
}

func (l *Log) stillOffloading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, l.offloading.running = l.nextStep(0, time.Now()); !l.offloading.running {
		l.offloading.err = nil
	}
	return l.offloading.running
}

// noteStep reports whether a step has failed at something that is still wanted.
func (l *Log) noteStep(id int64, err error) (failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal() != nil || l.spanOf(id) == nil {
		return false
	}
	if err != nil && l.offloading.err == nil {
		l.store.options.Log.Warn("cannot offload a ledger; will try again", "topic", l.name.String(), "ledger", id, "error", err)
	}
	if err != nil {
		l.offloading.failedAt = time.Now().UnixMilli()
	}
	l.offloading.err = err
	return err != nil
}

// takeStep takes the first step that is due after a ledger, if any is, and returns its ledger.
func (l *Log) takeStep(after int64) (int64, error) {
	l.mu.Lock()
	next, due := l.nextStep(after, time.Now())
	if due && !next.hasObject() {
		next.span, l.offloading.uploading = l.attempt(next.Ledger.ID), next.Ledger.ID
	}
	l.mu.Unlock()
	switch {
	case !due:
		return 0, nil
	case next.hasObject():
		return next.Ledger.ID, l.verify(next)
	}
	err := l.upload(next.span)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offloading.uploading = 0
	l.reclaim(false)
	return next.Ledger.ID, err
}

// upload has the attempt stored, and only then makes it.
func (l *Log) upload(s span) error {
	if err := l.recordOffload(); err != nil {
		return err
	}
	object, err := l.store.options.Offload.Tier.Upload(l.ctx, s.Offload.Object, l.describeSpan(&s), l.source(s.Ledger))
	if err != nil {
		return err
	}
	l.mu.Lock()
	if held := l.spanOf(s.Ledger.ID); held != nil {
		l.setOffload(held, offloaded{Object: object, Verified: time.Now().UnixMilli()})
	}
	retried := l.offloading.err != nil
	l.mu.Unlock()
	if err = l.recordOffload(); retried { // which may have left unfinished uploads
		l.store.options.Offload.Released(offload.Folder(object.Key))
	}
	return err
}

// source reads a ledger from the bookies, and follows its repairs.
func (l *Log) source(m ledger.Metadata) offload.Source {
	return func(ctx context.Context, first int64) ([][]byte, error) {
		l.mu.Lock()
		if s := l.spanOf(m.ID); s != nil {
			m = s.Ledger
		}
		l.mu.Unlock()
		return l.store.readRange(ctx, m, ledger.Range{First: first, Last: m.Entries - 1, MaxBytes: maxReadBytes / 2})
	}
}

// verify reads a verified object again. It gives up either the bookies' copy or a damaged object, or neither.
func (l *Log) verify(st step) error {
	id := st.Ledger.ID
	l.mu.Lock()
	before := l.offloading.doubts[id]
	l.mu.Unlock()
	err := l.store.options.Offload.Tier.Verify(l.ctx, st.Offload.Object)
	if err != nil && !errors.Is(err, offload.ErrDamaged) {
		return err
	}
	l.mu.Lock()
	dropped := l.judge(st, err, l.offloading.doubts[id] != before)
	l.mu.Unlock()
	if !dropped {
		return nil
	}
	return l.recordOffload()
}

// recordOffload returns once the record has what the Log has now. If it gives up, the Log goes on trying.
func (l *Log) recordOffload() error {
	ctx, cancel := context.WithTimeout(l.ctx, recordTimeout)
	defer cancel()
	if err := l.awaitRecord(ctx); err != nil {
		return fmt.Errorf("store the record of topic %s: %w", l.name, err)
	}
	return nil
}

// The methods below need mu held.

// judge takes the outcome of a verification, and reports whether the bookies' copy has gone.
func (l *Log) judge(st step, damage error, doubtedSince bool) (dropped bool) {
	id, log := st.Ledger.ID, l.store.options.Log
	switch s := l.spanOf(id); {
	case s == nil || l.refusal() != nil:
	case damage == nil && doubtedSince: // it is verified again
	case damage == nil:
		delete(l.offloading.doubts, id)
		if dropped = st.drop && l.offloadPolicy().drops(s.Offload, time.Now()); dropped {
			s.Ledger.Fragments, s.moved = nil, true
			l.setOffload(s, *s.Offload)
		}
	case s.onBookies():
		log.Warn("an offloaded ledger is damaged; it will be uploaded again", "topic", l.name.String(), "ledger", id, "error", damage)
		delete(l.offloading.doubts, id)
		l.setOffload(s, offloaded{})
	default:
		log.Error("an offloaded ledger is damaged, and has no other copy", "topic", l.name.String(), "ledger", id, "error", damage)
		l.offloading.doubts[id] = doubt{time.Now().Add(recheckInterval), true}
	}
	return dropped
}

// attempt gives a span an attempt of this Log's own, unless it has one.
func (l *Log) attempt(id int64) span {
	s := l.spanOf(id)
	if s.Offload == nil || !s.Offload.ours {
		l.setOffload(s, offloaded{Object: l.store.options.Offload.Tier.NewObject(l.name, id), ours: true})
	}
	return *s
}

// nextStep looks at the ledgers after one, and then at the rest.
func (l *Log) nextStep(after int64, now time.Time) (first step, due bool) {
	if l.owner == nil || l.refusal() != nil || !l.mayOffload() {
		return first, false
	}
	policy := l.offloadPolicy()
	for i := range l.spans {
		st, ok := l.stepFor(&l.spans[i], policy, now)
		if ok && st.Ledger.ID > after {
			return st, true
		}
		if ok && !due {
			first, due = st, true
		}
	}
	return first, due
}

func (l *Log) stepFor(s *span, policy OffloadPolicy, now time.Time) (st step, due bool) {
	if s.hasObject() {
		// Loading the topic replays what the checkpoint does not cover, and must not need the object store.
		st.drop = s.onBookies() && policy.drops(s.Offload, now) && s.End.Offset <= l.saved.Covers
		d, doubted := l.offloading.doubts[s.Ledger.ID]
		due = st.drop || doubted && !now.Before(d.checkAt)
	} else {
		due = s.Offload != nil || s.closed() && policy.offloads(s, l.stored, now)
	}
	if due {
		st.span = *s
	}
	return st, due
}

func (l *Log) startOffloading(now time.Time) {
	if l.offloading.running {
		return
	}
	maps.DeleteFunc(l.offloading.doubts, func(id int64, _ doubt) bool { return l.spanOf(id) == nil })
	if _, due := l.nextStep(0, now); due {
		l.offloading.running = true
		l.background.Go(l.offload)
	}
}

// offloadHold returns the start of the ledger that is being uploaded, if one is.
func (l *Log) offloadHold() entry.Offset {
	if id := l.offloading.uploading; id != 0 {
		if s := l.spanOf(id); s != nil {
			return s.from.Offset
		}
	}
	return math.MaxUint64
}
