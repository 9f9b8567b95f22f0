package replicator

import (
	"time"

	"parallax/federation"
	"parallax/internal/entry"
)

// date notes when the origin stored the entry that has just raised a lane's mark.
func (m marks) date(lane entry.LaneID, route entry.Route) {
	if k := m.find(lane); k != nil {
		k.time = route.OriginTime()
	}
}

// MarksFrom returns the marks of an origin's lanes, which may be ahead of the disk.
func (s *Set) MarksFrom(origin string) (all []federation.LaneMark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.marks {
		if k.origin != origin {
			continue
		}
		m := federation.LaneMark{Lane: uint64(k.lane), Number: k.number, Missed: k.missed}
		if k.time != 0 {
			m.Time = time.UnixMilli(k.time).UTC()
		}
		all = append(all, m)
	}
	return all
}

// Through returns, by origin, when that region stored the last entry that has come from it.
func (s *Set) Through() (times map[string]time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.marks {
		if at := time.UnixMilli(k.time).UTC(); k.time != 0 && at.After(times[k.origin]) {
			if times == nil {
				times = map[string]time.Time{}
			}
			times[k.origin] = at
		}
	}
	return times
}

// LaneEnds returns the last number of each lane to another region that has any.
func (s *Set) LaneEnds() (ends []entry.Lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		if l.last > 0 {
			ends = append(ends, entry.Lane{ID: l.id, Number: l.last, Destination: []byte(l.remote)})
		}
	}
	return ends
}
