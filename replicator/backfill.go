package replicator

import (
	"fmt"
	"slices"

	"parallax/federation"
	"parallax/internal/entry"
	"parallax/internal/units"
	"parallax/ledger/topiclog"
)

// backfill is what makes a link one that sends history: the origin's own lane,
// up to where it stood when the live link was born. The live link numbers what
// is published meanwhile, and is held until this one is done. Set.mu guards it.
type backfill struct {
	live *link
	ration

	surveyed bool   // the backfill is checkpointed, and trimmed is known
	passed   uint64 // no number through this is owed, whether or not the peer has it
	trimmed  uint64 // no number through this is stored here; <= passed
	outlived uint64 // how many numbers the TTL took
	create   bool   // an entry waits for the peer to create the topic
}

// obey starts the backfills that the configuration orders and this topic has
// not heard of, and reports whether it heard of any.
//
// Each gets a new live lane, even if there is a link already, as when this
// region was away for a removal. What the old lane owed is then history, and so
// keeps its place in the order.
func (s *Set) obey(replicas []string) (changed bool) {
	if s.inMemory() {
		return false
	}
	view := s.service.opts.Federation.View()
	for _, order := range view.Backfills(s.topic.Namespace) {
		remote, l := order.Cluster, s.link(order.Cluster)
		wanted := slices.Contains(view.TopicReplicas(s.topic), remote)
		if s.obeyed[remote] == order.ID {
			if l != nil && l.history != nil {
				l.history.past.limit(l.history, order.Rate)
			}
			continue
		}
		if remote == s.local || wanted != slices.Contains(replicas, remote) {
			continue // replicas come from an older View, and another Configure follows
		}
		if s.obeyed == nil {
			s.obeyed = map[string]int64{}
		}
		if s.obeyed[remote], changed = order.ID, true; !wanted || s.own.last == 0 {
			continue
		}
		if l != nil {
			s.unlink(l)
		}
		h := s.addLink(remote, newLane()).addHistory(s.own, order.Rate)
		h.cursor, _ = s.log.Bounds()
		h.end, h.maybeSent, h.copies.answered = s.log.Next(), h.last, h.last
	}
	return changed
}

func (l *link) addHistory(own lane, rate int64) *link {
	l.history = l.set.newLink(l.remote, own)
	l.history.past, l.history.courier = &backfill{live: l}, l.courier
	l.history.past.limit(l.history, rate)
	return l.history
}

// sending returns the link whose turn it is to send to l's region.
func (l *link) sending() *link {
	if l.history != nil {
		return l.history
	}
	return l
}

// hasChore reports whether a backfill is about to begin or to end, which no pause puts off.
func (l *link) hasChore() bool { return l.past != nil && (!l.past.surveyed || l.owed() == 0) }

// doChore begins or ends a backfill. Both wait for a checkpoint: after a crash
// no earlier lane may send what the backfill has, and no history may follow
// live entries. It takes Set.mu itself.
func (l *link) doChore() (done bool) {
	set, b := l.set, l.past
	set.mu.Lock()
	ending, from, trimmed := b.surveyed, l.cursor, l.last
	set.mu.Unlock()

	err := set.log.Checkpoint(l.life)
	var first topiclog.Landmark
	if err == nil && !ending {
		first, err = set.log.Find(l.life, topiclog.Search{From: from, Ahead: func(e entry.Stored) uint64 {
			number := e.Route().Number(l.id)
			if number == 0 {
				return 1
			}
			trimmed = min(trimmed, number-1)
			return 0
		}})
	}

	set.mu.Lock()
	switch {
	case err != nil:
		l.fail(Stalled, fmt.Errorf("store where the backfill of %s stands: %w", l.remote, err))
	case l.life.Err() != nil:
	case ending:
		l.handOver()
	default:
		b.surveyed, b.trimmed, b.passed, l.cursor = true, trimmed, trimmed, max(l.cursor, first.Offset)
	}
	set.mu.Unlock()
	set.log.Changed()
	return err == nil
}

// handOver ends a backfill that owes nothing, and lets the live link send.
func (l *link) handOver() {
	live := l.past.live
	l.stop()
	l.set.rememberEnded(l)
	live.backfilled, live.history = live.backfillProgress(), nil
	live.state, live.reason, live.copies.anchor = l.state, l.reason, l.copies.anchor
	live.advance()
	live.connectNow()
}

// passOver ceases to owe history up to a number. The peer is told of no gap,
// since it was never promised these.
func (l *link) passOver(through uint64, why string) {
	if entries := through - l.settled(); why == whyExpired {
		l.past.outlived += entries
	} else {
		l.set.drop(l.remote, entries, why)
	}
	l.past.passed = through
	l.wake()
}

// backfillProgress is nil for a link that never had a backfill.
func (l *link) backfillProgress() *federation.BackfillProgress {
	h := l.history
	if h == nil {
		return l.backfilled
	}
	return &federation.BackfillProgress{Entries: h.last - h.past.trimmed, Remaining: h.owed(), Trimmed: h.past.trimmed, Expired: h.past.outlived}
}

// backfillStatus is status for a link that is held for its history.
func (l *link) backfillStatus() (Status, string) {
	state, reason := l.history.status()
	if state != Replicating {
		return state, reason
	}
	text := fmt.Sprintf("backfilling: %d entries of history are left, and newer ones wait behind them", l.history.owed())
	if rate := l.history.past.rate; rate > 0 {
		text += fmt.Sprintf("; this broker's backfills share %s/s", units.Size(rate))
	}
	if reason != "" {
		text += "; " + reason
	}
	return state, text
}

// Backfills accounts for each link that has or had a backfill, by its remote region.
func (s *Set) Backfills() map[string]federation.BackfillReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string]federation.BackfillReport{}
	for _, l := range s.links {
		progress := l.backfillProgress()
		if progress == nil {
			continue
		}
		report := federation.BackfillReport{BackfillProgress: *progress, Topics: 1}
		if l.history != nil {
			report.TopicsLeft = 1
			if state, reason := l.status(); state != Replicating && state != Connecting {
				report.Trouble = fmt.Sprintf("%s is %s: %s", s.topic, state, reason)
			}
		}
		all[l.remote] = report
	}
	return all
}

func (l *link) snapshotBackfill() *BackfillState {
	progress := l.backfillProgress()
	if progress == nil {
		return nil
	}
	state := &BackfillState{Entries: progress.Entries, Trimmed: progress.Trimmed, Expired: progress.Expired}
	if h := l.history; h != nil {
		state.Link, state.End = h.snapshot(h.cursor), uint64(h.end)
		state.Rate, state.Surveyed, state.Passed = h.past.rate, h.past.surveyed, h.past.passed
	}
	return state
}

func (l *link) restoreBackfill(state *BackfillState) {
	switch {
	case state == nil:
	case state.Link == nil:
		l.backfilled = &federation.BackfillProgress{Entries: state.Entries, Trimmed: state.Trimmed, Expired: state.Expired}
	default:
		h := l.addHistory(decodeLane(state.Link.Lane), state.Rate)
		h.restore(state.Link, entry.Offset(state.End))
		h.past.surveyed, h.past.passed, h.past.trimmed, h.past.outlived = state.Surveyed, state.Passed, state.Trimmed, state.Expired
	}
}
