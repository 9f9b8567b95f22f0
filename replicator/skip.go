package replicator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"parallax/federation"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/ledger/topiclog"
)

// obstacle is the last entry that a session could not send as it is.
type obstacle struct {
	session *session // nil once that has failed
	number  uint64
	refused bool // the session failed for this entry's sake
}

// meet notes that the session stops at an entry, for the entry's own sake.
func (l *link) meet(number uint64) {
	l.obstacle = obstacle{l.session, number, l.obstacle.refused && l.obstacle.number == number}
}

// noteFailure keeps track of whether the link is stuck on one entry. It runs before the session ends.
func (l *link) noteFailure(state Status) {
	o, s := &l.obstacle, l.session
	o.refused = state == Refused && s != nil && o.session == s && o.number == s.reached()+1
	o.session, l.redeclare = nil, false
}

// stuck reports whether the peer refuses the oldest entry owed, rather than the topic.
func (l *link) stuck() bool {
	return l.state == Refused && l.obstacle.refused && l.obstacle.number == l.settled()+1
}

// Skip asks a link to give up the oldest entry that it owes.
type Skip struct {
	Remote string    `json:"remote"`
	Only   *entry.ID `json:"only,omitempty"`  // if it is this one
	Force  bool      `json:"force,omitempty"` // even if the link is not stuck on it
	DryRun bool      `json:"dryRun,omitempty"`
}

// Skip gives up one entry, counted. That is checkpointed before the peer hears
// of it, in the next handshake, and before Skip returns.
func (s *Set) Skip(ctx context.Context, q Skip) (federation.Skipped, error) {
	s.mu.Lock()
	l := s.link(q.Remote)
	if l != nil {
		l = l.sending()
	}
	s.mu.Unlock()
	if l == nil {
		return federation.Skipped{}, fault.New(fault.NotFound, "topic %s is not replicated from %s to %.300q", s.topic, s.local, q.Remote)
	}
	e, err := l.readOldest(ctx)
	if err != nil {
		return federation.Skipped{}, fmt.Errorf("read the oldest entry owed to %s: %w", l.remote, err)
	}
	result := federation.Skipped{Topic: s.topic.String(), Remote: l.remote}
	switch {
	case q.Only != nil && passed(*q.Only, e):
		result.LedgerID, result.EntryID, result.Gone = q.Only.Ledger, q.Only.Entry, true
		return result, s.log.Checkpoint(ctx) // that of an earlier try may have failed
	case e == nil:
		return federation.Skipped{}, fault.New(fault.Precondition, "topic %s owes %s nothing", s.topic, l.remote)
	case q.Only != nil && *q.Only != e.ID:
		return federation.Skipped{}, fault.New(fault.Precondition, "the next message that topic %s owes %s is %s, not %s: only the next can be skipped",
			s.topic, l.remote, e.ID, *q.Only)
	}
	result.LedgerID, result.EntryID = e.ID.Ledger, e.ID.Entry
	result.Messages, result.Bytes, result.Stored = e.Messages(), e.BodySize(), time.UnixMilli(e.Time())

	s.mu.Lock()
	if l.stuck() {
		result.Refusal = l.reason
	}
	if err = l.checkSkip(*e, q.Force); err == nil && !q.DryRun {
		l.endSession()
		result.Skipped = l.giveUp(l.settled()+1, e.Offset+1, fmt.Sprintf("an operator skipped message %s", e.ID))
		l.skipping++
	}
	s.mu.Unlock()
	if err != nil || q.DryRun {
		return result, err
	}

	err = s.log.Checkpoint(ctx)
	s.mu.Lock()
	l.skipping--
	l.connectNow()
	l.wake()
	s.mu.Unlock()
	if err != nil {
		return result, fault.New(fault.Unavailable, "message %s was skipped, but a crash may undo that: repeat the skip with its id: %w", e.ID, err)
	}
	return result, nil
}

// passed reports whether an id lies before the oldest entry owed, or none is owed.
func passed(id entry.ID, oldest *entry.Stored) bool {
	return oldest == nil || id.Compare(oldest.ID) < 0
}

func (l *link) checkSkip(e entry.Stored, force bool) error {
	switch state, reason := l.status(); {
	case l.life.Err() != nil || e.Route().Number(l.id) != l.settled()+1:
		return fault.New(fault.Conflict, "the link to %s has moved on from message %s: nothing was skipped", l.remote, e.ID)
	case !force && !l.stuck():
		return fault.New(fault.Precondition, "the link of topic %s to %s is not stuck on an entry, but %s (%s): --force gives up message %s all the same",
			l.set.topic, l.remote, state, cmp.Or(reason, "it is sending"), e.ID)
	}
	return nil
}

// readOldest returns the header of the oldest entry owed, or nil. It takes Set.mu itself.
func (l *link) readOldest(ctx context.Context) (*entry.Stored, error) {
	oldest, err := l.findOldest(ctx, false)
	if err != nil || oldest.Time == 0 {
		return nil, err
	}
	read, err := l.set.log.Read(ctx, oldest.Offset, topiclog.Limit{Entries: 1, HeadersOnly: true}, nil)
	if err != nil || len(read) == 0 {
		return nil, err
	}
	return &read[0], nil
}
