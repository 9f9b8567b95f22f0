package replicator

import (
	"math/rand/v2"
	"time"

	"parallax/federation"
	"parallax/internal/entry"
)

// lane numbers the entries addressed to one region.
type lane struct {
	id   entry.LaneID
	last uint64
}

func newLane() lane { return lane{id: entry.LaneID(rand.Uint64() | 1)} }

func decodeLane(s *LaneState) lane { return lane{entry.LaneID(s.GetId()), s.GetLast()} }

func (l lane) encode() *LaneState { return &LaneState{Id: uint64(l.id), Last: l.last} }

// OwnLane returns the id of this region's lane to itself.
func (s *Set) OwnLane() entry.LaneID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.id
}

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

// Missed returns, by origin, how many entries for this region were declared
// lost there. It includes origins that this region has no link to.
func (s *Set) Missed() map[string]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed := map[string]uint64{}
	for _, k := range s.marks {
		if k.missed > 0 {
			missed[k.origin] += k.missed
		}
	}
	return missed
}
