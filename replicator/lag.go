package replicator

import (
	"context"
	"time"

	"parallax/internal/entry"
	"parallax/internal/telemetry"
	"parallax/ledger/topiclog"
)

// Statuses are all that a link can have.
var Statuses = [...]Status{Replicating, Connecting, Unreachable, Refused, Stalled, Paused, Drill}

// Reading is a link's figures, for metrics.
type Reading struct {
	Remote  string
	State   Status
	Reason  string
	In, Out telemetry.Rate
	Expired telemetry.Rate // of entries
	Drops   telemetry.Rate // of entries given up, for any cause
	Backlog uint64         // in entries
	Lag     time.Duration  // the age of the oldest of those that is stored
	Dropped uint64         // entries, since the topic was created
	// BackfillLeft is the part of Backlog that is history, which Lag and OwedBytes
	// leave out. It and BackfillTotal are 0 unless a backfill is under way.
	BackfillLeft, BackfillTotal uint64
	OwedMessages                uint64 // in what OwedBytes measures
	Restraint
}

// oldestOwed is where a link's oldest unconfirmed entry was last found.
type oldestOwed struct {
	topiclog.Landmark
	number uint64
}

// Readings describes each link from memory. Unless exact, some Lag and OwedBytes
// are only upper bounds until Locate has run.
func (s *Set) Readings(now time.Time) (all []Reading, exact bool) {
	var few [4]*link
	s.mu.Lock()
	links := append(few[:0], s.links...)
	all = make([]Reading, len(links))
	for i, l := range links {
		all[i] = Reading{Remote: l.remote, Out: l.out.Rate(), Backlog: l.backlog(), Expired: l.expiries.Rate(), Drops: l.drops.Rate()}
		all[i].State, all[i].Reason = l.status()
		all[i].Dropped, all[i].Restraint = s.dropped[l.remote], l.restraint()
		if h := l.history; h != nil {
			all[i].BackfillLeft, all[i].BackfillTotal = h.owed(), h.last-h.past.trimmed
		}
		if source := s.sources[l.remote]; source != nil {
			all[i].In = source.meter.Rate()
		}
	}
	s.mu.Unlock()

	exact = true
	for i, l := range links {
		if all[i].Backlog > 0 {
			oldest, err := l.findOldest(l.life, true)
			all[i].Lag, exact = oldest.Age(now), exact && err == nil
			all[i].OwedBytes, all[i].OwedMessages = s.bytesFrom(oldest), s.log.MessagesFrom(oldest)
		}
	}
	return all, exact
}

// Locate finds each link's oldest unconfirmed entry, on bookies if need be, for Readings to come.
func (s *Set) Locate(ctx context.Context) error {
	for _, l := range s.linksNow() {
		if _, err := l.findOldest(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

// findOldest answers as topiclog.Log.Find does. It takes Set.mu itself.
func (l *link) findOldest(ctx context.Context, cachedOnly bool) (topiclog.Landmark, error) {
	l.set.mu.Lock()
	lane, from, number, known := l.lane, l.cursor, l.settled()+1, l.oldest
	l.set.mu.Unlock()
	switch {
	case number > lane.last:
		return topiclog.Landmark{}, nil
	case number == known.number:
		return known.Landmark, nil
	}
	found, err := l.set.log.Find(ctx, topiclog.Search{From: from, Known: known.Landmark, CachedOnly: cachedOnly, Ahead: func(e entry.Stored) uint64 {
		if n := e.Route().Number(lane.id); n > 0 {
			return number - min(n, number)
		}
		return 1 // a copy from elsewhere, or an entry addressed elsewhere
	}})
	if err == nil && found.Time != 0 {
		l.set.mu.Lock()
		defer l.set.mu.Unlock()
		l.oldest = oldestOwed{found, number}
	}
	return found, err
}
