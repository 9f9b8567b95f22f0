package replicator

import "parallax/internal/entry"

// Reached returns the last number of each lane into this region, its own
// included. It runs inside the topic's append order.
func (s *Set) Reached() map[entry.LaneID]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := map[entry.LaneID]uint64{s.own.id: s.own.last}
	for _, k := range s.marks {
		last[k.lane] = k.number
	}
	return last
}
