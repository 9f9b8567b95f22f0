package replicator

import "parallax/federation/trace"

// Follow completes a sighting with what the marks and the links know of an entry's lanes.
func (s *Set) Follow(q trace.Question, into *trace.Sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	into.Deliveries = map[string]trace.Delivery{}
	for _, lane := range q.Lanes {
		if k := s.marks.find(lane.ID); k != nil && lane.Region == s.local {
			into.Passed, into.Gaps = k.number >= lane.Number, k.missed > 0
		}
		if l := s.link(lane.Region); l != nil && l.id == lane.ID {
			stats := l.stats()
			d := trace.Delivery{Owed: lane.Number > l.settled(), State: string(stats.State), Reason: stats.Reason}
			if d.Owed {
				d.Ahead = lane.Number - l.settled() - 1
			}
			into.Deliveries[lane.Region] = d
		}
	}
}
