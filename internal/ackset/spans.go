package ackset

import (
	"iter"
	"maps"
)

// AddRange acknowledges the numbers from from up to end.
func (s *Set[N]) AddRange(from, end N) {
	switch {
	case from >= end:
	case from <= s.floor:
		s.AddBelow(end)
	case from+1 == end:
		s.Add(from)
	default:
		maps.DeleteFunc(s.parts, func(n N, _ Remainder) bool { return from <= n && n < end })
		s.above.AddRange(uint64(from), uint64(end))
	}
}

// Copy makes what is acknowledged of n what it is in other, which has no less. It allocates no remainder.
func (s *Set[N]) Copy(other *Set[N], n N) {
	switch rest := other.parts[n]; {
	case other.Contains(n):
		s.Add(n)
	case rest == nil || s.Contains(n):
	case s.parts == nil:
		s.parts = map[N]Remainder{n: rest}
	default:
		s.parts[n] = rest
	}
}

// Reopen takes back every ack of these numbers, whole or partial. It is the
// only way in which a Set shrinks.
func (s *Set[N]) Reopen(numbers Ranges[N]) {
	if len(numbers) == 0 {
		return
	}
	if first := numbers[0]; first.From < s.floor {
		if first.End < s.floor {
			s.above.AddRange(uint64(first.End), uint64(s.floor))
		}
		s.floor = first.From
	}
	for _, r := range numbers {
		s.above.RemoveRange(uint64(r.From), uint64(r.End))
	}
	maps.DeleteFunc(s.parts, func(n N, _ Remainder) bool { return numbers.Contains(n) })
}

// NextAcked returns the lowest number at or above from that is wholly
// acknowledged, or the highest number if there is none.
func (s *Set[N]) NextAcked(from N) N {
	switch {
	case from < s.floor:
		return from
	case s.above.IsEmpty() || s.above.Maximum() < uint64(from):
		return ^N(0)
	}
	it := s.above.Iterator()
	it.AdvanceIfNeeded(uint64(from))
	return N(it.Next())
}

// Whole returns the numbers at or above from that are wholly acknowledged.
func (s *Set[N]) Whole(from N) Ranges[N] {
	var all Ranges[N]
	all.Add(from, s.floor)
	for first, end := range s.Runs() {
		all.Add(max(first, from), end)
	}
	return all
}

// Parts yields the partly acknowledged batches, in no order.
func (s *Set[N]) Parts() iter.Seq2[N, Remainder] { return maps.All(s.parts) }

// Lowest returns the lowest number of which anything is acknowledged, or the
// highest number if the Set is empty.
func (s *Set[N]) Lowest() N {
	lowest := s.NextAcked(0)
	for n := range s.parts {
		lowest = min(lowest, n)
	}
	return lowest
}

// Intersect returns the messages that remain in both, in new memory. It is never nil.
func (r Remainder) Intersect(other Remainder) Remainder {
	both := make(Remainder, min(len(r), len(other)))
	for i := range both {
		both[i] = r[i] & other[i]
	}
	return both
}
