package progress

import (
	"maps"

	"parallax/internal/entry"
)

// Name identifies an entry: it has Route's lanes, with each number raised by Shift.
// So one route serves a whole run of entries that were addressed alike.
type Name struct {
	Route entry.Route
	Shift uint64
}

// CommonLane is no real lane, whose ids are odd. It names what each region appends
// for itself, such as a rejoined message, by a number that all of them work out alike.
const CommonLane entry.LaneID = 2

// Bounds divides the numbers that a region had received of one lane.
type Bounds struct {
	Before uint64 // the numbers through this one lie before the position
	Last   uint64 // the last that had arrived
}

// Position is a place in one region's log, by the lanes into that region. All
// of a lane that it lacks lies ahead.
type Position map[entry.LaneID]Bounds

// side says where an entry lies from one or more positions.
type side uint8

const (
	unaddressed side = 0
	before      side = 1
	ahead       side = 2
	contested        = before | ahead
)

// place is a Position with its region.
type place struct {
	region   string
	position Position
}

func (p *place) side(n Name) side {
	found := unaddressed
	for lane := range n.Route.Lanes() {
		number := lane.Number + n.Shift
		if string(lane.Destination) == p.region {
			if number <= p.position[lane.ID].Before {
				return before
			}
			return ahead
		}
		// A backfill goes by the origin's own lane, and passes over some numbers.
		// The region may or may not have this one, so it can lie ahead but never before.
		// The same goes for its copy of what is in the common lane.
		if b := p.position[lane.ID]; b.Before < number && number <= b.Last || lane.ID == CommonLane {
			found = ahead
		}
	}
	return found
}

// earliest returns the position that has ahead of it whatever either has.
func earliest(a, b Position) Position {
	both := maps.Clone(a)
	if both == nil {
		both = Position{}
	}
	maps.Copy(both, b)
	for id := range both {
		both[id] = Bounds{Before: min(a[id].Before, b[id].Before), Last: max(a[id].Last, b[id].Last)}
	}
	return both
}
