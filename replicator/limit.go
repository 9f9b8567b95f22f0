package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/ledger/topiclog"
)

// shedSlack is the share of a limit that a drop frees, so that the next message does not cause another.
const shedSlack = 10

// CheckLimits applies each link's limit on what it owes. It drops the oldest
// entries where that is asked for, and otherwise returns as hold the error for
// local producers. A backlog that is well within its limit costs no read.
func (s *Set) CheckLimits(ctx context.Context, now time.Time) (hold, err error) {
	for _, l := range s.linksNow() {
		limit, oldest, past, failure := l.pastLimit(ctx, now)
		switch {
		case !past:
		case limit.Action == policy.OwedHold:
			hold = fault.New(fault.QuotaHold, "topic %s in cluster %s is past its limit of %v on backlog owed to %s, with %d bytes of age %v: "+
				"producers wait until %[4]s catches up, or `parallax admin replication set-limit` changes the limit",
				s.topic, s.local, limit, l.remote, s.bytesFrom(oldest), oldest.Age(now))
		case l.mayShed():
			failure = l.shed(ctx, now, limit, oldest)
		}
		err = errors.Join(err, failure)
	}
	return hold, err
}

// pastLimit also returns the limit and the oldest entry owed. It takes Set.mu itself.
func (l *link) pastLimit(ctx context.Context, now time.Time) (limit policy.OwedLimit, oldest topiclog.Landmark, past bool, err error) {
	l.set.mu.Lock()
	limit = l.limit
	l.set.mu.Unlock()
	if !limit.Limited() {
		return limit, oldest, false, nil
	}
	exceeds := func() bool { return limit.TooLarge(l.set.bytesFrom(oldest)) || limit.TooOld(oldest.Age(now)) }
	if oldest, _ = l.findOldest(ctx, true); !exceeds() { // memory's answer is never too small
		return limit, oldest, false, nil
	}
	if oldest, err = l.findOldest(ctx, false); err != nil {
		return limit, oldest, false, fmt.Errorf("measure the backlog owed to %s: %w", l.remote, err)
	}
	return limit, oldest, exceeds(), nil
}

// mayShed reports whether entries can be dropped now. While the peer confirms what
// it is sent, the worker does it once nothing is in flight, so that no entry is
// both delivered and counted as dropped. It takes Set.mu itself.
func (l *link) mayShed() bool {
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	if s := l.session; s != nil && l.state == Replicating {
		l.shedIn = s
		l.wake()
		return false
	}
	return !l.redeclare || l.held()
}

// sheds is the worker's part of mayShed. It reports whether the session must not send now.
func (s *session) sheds() bool {
	l := s.link
	l.set.mu.Lock()
	due, inFlight := l.shedIn == s, len(s.flights) > 0
	if due && inFlight {
		s.awaitsReceipt = true
	} else {
		l.shedIn = nil
	}
	l.set.mu.Unlock()
	if due && !inFlight {
		now := time.Now()
		limit, oldest, past, err := l.pastLimit(l.life, now)
		if past && limit.Action == policy.OwedDrop {
			err = l.shed(l.life, now, limit, oldest)
		}
		if err != nil && l.life.Err() == nil {
			l.set.logger().Warn("cannot apply the limit on backlog owed; will try again", "error", err)
		}
	}
	return due && inFlight
}

// shed gives up the oldest entries until the backlog is within the limit. It takes Set.mu itself.
func (l *link) shed(ctx context.Context, now time.Time, limit policy.OwedLimit, oldest topiclog.Landmark) (err error) {
	log, cut := l.set.log, oldest.Offset
	if limit.TooOld(oldest.Age(now)) {
		cut, err = log.FirstSince(ctx, cut, now.Add(limit.Age/shedSlack-limit.Age))
	}
	if err == nil && limit.TooLarge(l.set.bytesFrom(oldest)) {
		cut, err = log.FirstWithin(ctx, cut, uint64(limit.Bytes-limit.Bytes/shedSlack))
	}
	if err == nil {
		_, err = l.giveUpBefore(ctx, cut, whyLimit)
	}
	if err != nil {
		return fmt.Errorf("drop what is past the limit on backlog owed to %s: %w", l.remote, err)
	}
	return nil
}
