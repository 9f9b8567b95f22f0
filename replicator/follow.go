package replicator

import (
	"slices"

	"parallax/federation/trace"
)

// Follow completes a sighting with what the marks and the links know of an entry's
// lanes. It reports whether a backfill may have brought the entry here.
func (s *Set) Follow(q trace.Question, into *trace.Sighting) (backfilled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	into.Deliveries = map[string]trace.Delivery{}
	for _, lane := range q.Lanes {
		if k := s.marks.find(lane.ID); k != nil && lane.Region == s.local {
			into.Passed, into.Gaps = k.number >= lane.Number, k.missed > 0
		} else if k != nil && lane.Region == q.Origin {
			backfilled = true
		}
		for _, l := range s.links {
			if h := l.history; h != nil && h.id == lane.ID && h.settled() < lane.Number && lane.Number <= h.last {
				into.Deliveries[l.remote] = l.delivery(lane.Number - h.settled())
			} else if l.id == lane.ID && lane.Number > l.settled() {
				into.Deliveries[l.remote] = l.delivery(l.backlog() - (l.last - lane.Number))
			} else if l.id == lane.ID {
				into.Deliveries[l.remote] = l.delivery(0)
			}
		}
	}
	return backfilled || q.Lanes == nil && slices.ContainsFunc(s.marks, func(k mark) bool { return k.origin == q.Origin })
}

// delivery describes the entry that has a place in the link's backlog, from 1, or 0 for none.
func (l *link) delivery(place uint64) trace.Delivery {
	state, reason := l.status()
	return trace.Delivery{Owed: place > 0, Ahead: max(place, 1) - 1, State: string(state), Reason: reason}
}
