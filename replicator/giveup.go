package replicator

import (
	"context"
	"fmt"
	"maps"

	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// Why entries are given up.
const (
	whyExpired = "they outlived the message TTL"
	whyLimit   = "the backlog owed was past its limit"
	whyTrimmed = "they are no longer stored here"
	whyLost    = "the topic is non-persistent, and the region did not take them in time"
	whyMarker  = "they are markers for Apache Pulsar, whose place a region has taken"
)

// giveUpBefore ceases to owe the entries before cut, durably, and reports
// whether there were any. It takes Set.mu itself.
func (l *link) giveUpBefore(ctx context.Context, cut entry.Offset, why string) (bool, error) {
	set := l.set
	set.mu.Lock()
	lane, end := l.lane, l.end
	set.mu.Unlock()
	through := lane.last
	if cut < end {
		if _, stored := set.log.Bounds(); stored < end {
			through = 0 // stays so if the lane's next entry is not stored yet
		}
		_, err := set.log.Find(ctx, topiclog.Search{From: cut, Ahead: func(e entry.Stored) uint64 {
			number := e.Route().Number(lane.id)
			if number == 0 {
				return 1
			}
			through = number - 1
			return 0
		}})
		if err != nil {
			return false, fmt.Errorf("find the first entry that stays owed to %s: %w", l.remote, err)
		}
	}

	set.mu.Lock()
	gaveUp := l.giveUp(through, cut, why)
	set.mu.Unlock()
	if !gaveUp {
		return false, nil
	}
	return true, set.log.Checkpoint(ctx) // or a crash would forget the count
}

// giveUp ceases to owe the numbers up to through, whose entries lie before cut.
func (l *link) giveUp(through uint64, cut entry.Offset, why string) bool {
	// What is all on its way already is left to arrive.
	if l.life.Err() != nil || through <= l.settled() || l.session != nil && through <= l.session.sent {
		return false
	}
	if l.past != nil && !l.past.surveyed { // it would then take these for trimmed
		return false
	}
	if l.past != nil {
		l.passOver(through, why)
	} else {
		entries := through - l.settled()
		if l.set.drop(l.remote, entries, why); why == whyExpired {
			l.expiries.Add(int(entries), 0)
		}
		l.expired, l.maybeSent = through, max(l.maybeSent, through)
	}
	l.advance()
	if l.cursor = max(l.cursor, cut); l.session != nil {
		l.endSession()
		l.wake()
	}
	return true
}

// recordExpiry makes the count of what was given up durable before the peer hears
// of it: after a crash, a mark that had moved past those numbers would pass for
// their receipt. It takes Set.mu itself, and fails the link if it returns false.
func (l *link) recordExpiry(through uint64) bool {
	if through == 0 || through == l.recorded {
		return true
	}
	if err := l.set.log.Checkpoint(l.life); err != nil {
		l.set.mu.Lock()
		defer l.set.mu.Unlock()
		l.fail(Stalled, fmt.Errorf("record what was given up for %s: %w", l.remote, err))
		return false
	}
	l.recorded = through
	return true
}

func (s *Set) drop(remote string, entries uint64, why string) {
	if entries == 0 {
		return
	}
	if s.dropped == nil {
		s.dropped = map[string]uint64{}
	}
	s.dropped[remote] += entries
	if l := s.link(remote); l != nil {
		l.drops.Add(int(entries), 0)
	}
	s.totals(remote).DroppedEntries.Add(entries)
	s.logger().Warn("entries were given up unconfirmed", "remote", remote, "entries", entries, "why", why)
}

// Dropped returns, by remote region, how many entries were given up. It
// includes regions that the topic has stopped replicating to.
func (s *Set) Dropped() map[string]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.dropped)
}
