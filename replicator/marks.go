package replicator

import (
	"slices"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

// marksPerOrigin is how many of an origin's lanes are remembered. It has one
// at a time, but a handshake for a lane that it has left can still be on its
// way, and must not push out the mark of the present one. A backfill needs the
// marks of earlier memberships, to pass over what they brought.
const marksPerOrigin = 64

// marks is the inbound filter: the last number taken from each lane into this
// region, oldest lane first. A lane without a mark stands at 0. It does no I/O.
type marks []mark

type mark struct {
	origin string
	lane   entry.LaneID
	number uint64
	missed uint64 // how many numbers were declared gaps; <= number
	time   int64  // when the origin stored the last entry taken; 0 in a backfill's lane
	// restored says that the topic was deleted for a while, in which another of its name may have taken more.
	restored bool
}

func decodeMarks(states []*MarkState) marks {
	m := make(marks, len(states))
	for i, s := range states {
		m[i] = mark{s.Origin, entry.LaneID(s.LaneId), s.Number, s.Missed, s.Time, s.Restored}
	}
	return m
}

func (m marks) encode() []*MarkState {
	states := make([]*MarkState, len(m))
	for i, k := range m {
		states[i] = &MarkState{Origin: k.origin, LaneId: uint64(k.lane), Number: k.number, Missed: k.missed, Time: k.time, Restored: k.restored}
	}
	return states
}

func (m marks) find(lane entry.LaneID) *mark {
	for i := len(m) - 1; i >= 0; i-- { // the lanes in use are the newest
		if m[i].lane == lane {
			return &m[i]
		}
	}
	return nil
}

func (m marks) number(lane entry.LaneID) uint64 {
	if k := m.find(lane); k != nil {
		return k.number
	}
	return 0
}

// checkOwner refuses an origin the lane of another, whose id it can read in any route.
func (m marks) checkOwner(origin string, lane entry.LaneID) error {
	if k := m.find(lane); k != nil && k.origin != origin {
		return fault.New(fault.Denied, "%s has named a lane that belongs to %s", origin, k.origin)
	}
	return nil
}

// others returns the marks of an origin's lanes but one.
func (m marks) others(origin string, lane entry.LaneID) (all []*pb.LaneMark) {
	for _, k := range m {
		if k.origin == origin && k.lane != lane {
			all = append(all, &pb.LaneMark{LaneId: new(uint64(k.lane)), Number: new(k.number)})
		}
	}
	return all
}

// raise moves a lane's mark up to number.
func (m *marks) raise(origin string, lane entry.LaneID, number uint64) {
	if k := m.find(lane); k != nil {
		k.number = max(k.number, number)
		return
	}
	if number == 0 {
		return
	}
	*m = append(*m, mark{origin: origin, lane: lane, number: number})
	for i, newer := len(*m)-1, 0; i >= 0; i-- {
		if (*m)[i].origin == origin {
			if newer++; newer > marksPerOrigin {
				*m = slices.Delete(*m, i, i+1)
			}
		}
	}
}

// date notes when the origin stored the entry that has just raised a lane's mark.
func (m marks) date(lane entry.LaneID, route entry.Route) {
	if k := m.find(lane); k != nil {
		k.time = route.OriginTime()
	}
}

// admit decides an entry's fate: store it, drop it as a duplicate, or refuse it.
func (m *marks) admit(origin string, lane entry.LaneID, number uint64) (store bool, err error) {
	return m.admitRange(origin, lane, number, number)
}

// admitRange is admit for an entry that also stands for the numbers from first up to its own.
func (m *marks) admitRange(origin string, lane entry.LaneID, first, number uint64) (store bool, err error) {
	if err := m.checkOwner(origin, lane); err != nil {
		return false, err
	}
	switch have := m.number(lane); {
	case number <= have:
		return false, nil
	case first > have+1:
		return false, fault.New(fault.Precondition, "entry %d from %s is out of turn: %d is next", number, origin, have+1)
	}
	m.raise(origin, lane, number)
	return true, nil
}

// greet applies a handshake. It returns the number that the sender resumes
// after, and how many numbers it has just declared lost.
func (m *marks) greet(hello *pb.LaneHello, identity string) (number, missed uint64) {
	origin, lane := hello.GetOrigin(), entry.LaneID(hello.GetLaneId())
	if m.checkOwner(origin, lane) != nil {
		return 0, 0
	}
	if k := m.find(lane); (k == nil || k.restored) && hello.GetDestinationIdentity() == identity {
		// This very region confirmed that much, and has since deleted the topic.
		if k != nil {
			k.restored = false
		}
		m.raise(origin, lane, hello.GetConfirmed())
	}
	// A sender that takes this region to have more than it does has yet to count the difference.
	if have := m.number(lane); hello.GetGapThrough() > have && have >= hello.GetConfirmed() {
		missed = hello.GetGapThrough() - have
		m.raise(origin, lane, hello.GetGapThrough())
		m.find(lane).missed += missed
	}
	return m.number(lane), missed
}

// Revive readies a deleted topic's state for its return. Whatever another topic
// of its name has taken meanwhile, which remains may tell of, is not taken again.
func Revive(state, remains *State) {
	m := decodeMarks(state.GetMarks())
	for _, k := range decodeMarks(remains.GetMarks()) {
		m.raise(k.origin, k.lane, k.number)
	}
	for i := range m {
		m[i].restored = true
	}
	state.Marks = m.encode()
}

// GreetAbsent answers a handshake for a topic that does not exist here, from
// the marks that its deletion left in remains. Once the sender's checkpointed
// cursor has reached a mark, it can never resend what the mark covers, and the
// mark is taken out of remains.
func (s *Service) GreetAbsent(remains *State, hello *pb.LaneHello) (number uint64) {
	m := decodeMarks(remains.Marks)
	kept := m.find(entry.LaneID(hello.GetLaneId())) != nil
	if number, _ = m.greet(hello, s.opts.Region.Identity); kept {
		remains.Marks = m.encode() // a gap may have moved the mark
	}
	remains.Marks = slices.DeleteFunc(remains.Marks, func(k *MarkState) bool {
		return k.LaneId == hello.GetLaneId() && k.Origin == hello.GetOrigin() && k.Number <= hello.GetCheckpointed() &&
			hello.GetDestinationIdentity() == s.opts.Region.Identity
	})
	return number
}
