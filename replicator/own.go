package replicator

import "parallax/internal/entry"

// OwnLane returns the id of this region's lane to itself.
func (s *Set) OwnLane() entry.LaneID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.id
}

// AddressHere is Address for an entry that goes to no other region.
func (s *Set) AddressHere() entry.Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own.last++
	return entry.AppendLane(entry.AppendOrigin(nil, s.local), s.own.id, s.own.last, s.local)
}
