package progress

import (
	"cmp"
	"maps"
	"slices"

	"parallax/internal/ackset"
	"parallax/internal/entry"
)

// What a State keeps. Each region's cursor has every ack that was applied
// there, so what goes is repeated only by a region that had not heard of it.
const (
	maxLanes     = 256
	maxRanges    = 1 << 17
	maxPartBytes = 512 << 10
	// partOverhead is about what a part costs in the encoding, beside its words.
	partOverhead = 16
)

// Forget brings the State within its bounds, by dropping old acks.
func (s *State) Forget() {
	// The generations share one allowance, of which the latest has first call.
	ranges, partBytes := maxRanges, maxPartBytes
	for _, g := range slices.Backward(s.generations) {
		g.forgetLanes()
		ranges -= g.forgetRanges(ranges)
		partBytes -= g.forgetParts(partBytes)
	}
}

// forgetLanes drops the lanes that got least far.
func (g *generation) forgetLanes() {
	if len(g.acks) <= maxLanes {
		return
	}
	reach := func(a *laneAcks) uint64 {
		if len(a.whole) == 0 {
			return 0
		}
		return a.whole[len(a.whole)-1].End
	}
	ids := slices.SortedFunc(maps.Keys(g.acks), func(a, b entry.LaneID) int {
		return cmp.Or(cmp.Compare(reach(g.acks[b]), reach(g.acks[a])), cmp.Compare(a, b))
	})
	for _, id := range ids[maxLanes:] {
		delete(g.acks, id)
	}
}

// forgetRanges returns how many are left, beyond each lane's first. That one
// stays, since it usually stands for most of the acks.
func (g *generation) forgetRanges(allowed int) (left int) {
	total := 0
	for _, a := range g.acks {
		total += max(len(a.whole)-1, 0)
	}
	if total <= allowed {
		return total
	}
	for _, a := range g.acks {
		if len(a.whole) > 1 {
			keep := (len(a.whole) - 1) * allowed / total
			a.whole = slices.Delete(a.whole, 1, len(a.whole)-keep)
			left += keep
		}
	}
	return left
}

func partSize(rest ackset.Remainder) int { return 8*len(rest) + partOverhead }

// forgetParts returns how many bytes are left.
func (g *generation) forgetParts(allowed int) (left int) {
	for _, a := range g.acks {
		for number, rest := range a.parts {
			if a.whole.Contains(number) {
				delete(a.parts, number)
			} else {
				left += partSize(rest)
			}
		}
	}
	if left <= allowed {
		return left
	}
	share := allowed / len(g.acks)
	left = 0
	for _, a := range g.acks {
		room := share
		for _, number := range slices.Backward(slices.Sorted(maps.Keys(a.parts))) {
			if size := partSize(a.parts[number]); size <= room {
				room, left = room-size, left+size
			} else {
				delete(a.parts, number)
			}
		}
	}
	return left
}
