// Package ackset records which numbers of a sequence are acknowledged: all
// below a floor, any above it, and parts of batches.
//
// The numbers are a topic's offsets, or a lane's numbers. A Set only grows, short
// of Reopen, and every hole is kept, however many there are. It is not safe for
// concurrent use.
package ackset

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// Remainder lists a batch's unacknowledged messages as Pulsar's ack_set does:
// message i is bit i%64 of word i/64, and missing words are zero. One that a
// Set returns is never changed afterwards.
type Remainder []uint64

// Count returns how many messages remain.
func (r Remainder) Count() int {
	n := 0
	for _, word := range r {
		n += bits.OnesCount64(word)
	}
	return n
}

// Set is a set of acknowledged numbers. The zero value is empty.
type Set[N ~uint64] struct {
	floor N                // the lowest number not acknowledged
	above roaring64.Bitmap // every member > floor
	parts map[N]Remainder  // every key >= floor and not in above; every Count() > 0
}

// New returns the set of all numbers below floor.
func New[N ~uint64](floor N) *Set[N] { return &Set[N]{floor: floor} }

// Floor returns the lowest number that is not wholly acknowledged.
func (s *Set[N]) Floor() N { return s.floor }

// Contains reports whether n is wholly acknowledged.
func (s *Set[N]) Contains(n N) bool { return n < s.floor || s.above.Contains(uint64(n)) }

// Add acknowledges n, and reports whether that is news.
func (s *Set[N]) Add(n N) bool {
	if n == s.floor {
		return s.AddBelow(n + 1)
	}
	if n < s.floor {
		return false
	}
	delete(s.parts, n)
	return s.above.CheckedAdd(uint64(n))
}

// AddBelow acknowledges every number below end, and reports whether that is news.
func (s *Set[N]) AddBelow(end N) bool {
	if end <= s.floor {
		return false
	}
	if end == s.floor+1 {
		delete(s.parts, s.floor)
	} else {
		maps.DeleteFunc(s.parts, func(n N, _ Remainder) bool { return n < end })
	}
	s.floor = s.NextMissing(end)
	if !s.above.IsEmpty() && s.above.Minimum() < uint64(s.floor) {
		s.above.RemoveRange(0, uint64(s.floor))
	}
	return true
}

// AddPart acknowledges the messages of batch n that are not in unacked, which
// it does not keep. It reports whether that completed n.
func (s *Set[N]) AddPart(n N, unacked Remainder) bool {
	if s.Contains(n) {
		return false
	}
	rest := slices.Clone(unacked)
	if before, ok := s.parts[n]; ok {
		rest = rest[:min(len(rest), len(before))]
		for i := range rest {
			rest[i] &= before[i]
		}
	}
	if rest.Count() == 0 {
		return s.Add(n)
	}
	if s.parts == nil {
		s.parts = map[N]Remainder{}
	}
	s.parts[n] = rest
	return false
}

// Remainder returns what is left of a partly acknowledged batch, or nil.
func (s *Set[N]) Remainder(n N) Remainder { return s.parts[n] }

// shortRun is how many numbers NextMissing tries one by one before it bisects.
const shortRun = 256

// NextMissing returns the lowest number at or above from that is not wholly acknowledged.
func (s *Set[N]) NextMissing(from N) N {
	n := uint64(max(from, s.floor))
	// A rank costs a walk over the bitmap, so a short run is cheaper to step through.
	for range shortRun {
		if !s.above.Contains(n) {
			return N(n)
		}
		n++
	}
	// The run goes on through n+i as long as the rank rises with each number.
	before := s.above.Rank(n - 1)
	longest := int(s.above.GetCardinality() - before)
	return N(n) + N(sort.Search(longest, func(i int) bool { return s.above.Rank(n+uint64(i))-before <= uint64(i) }))
}

// Missing counts the numbers below end that are not wholly acknowledged.
func (s *Set[N]) Missing(end N) uint64 {
	if end <= s.floor {
		return 0
	}
	return uint64(end-s.floor) - s.above.Rank(uint64(end-1))
}

// Above yields the acknowledged numbers above the floor, in order.
func (s *Set[N]) Above() iter.Seq[N] {
	return func(yield func(N) bool) {
		for it := s.above.Iterator(); it.HasNext(); {
			if !yield(N(it.Next())) {
				return
			}
		}
	}
}
