package ackset

import (
	"iter"
	"slices"
	"sort"
)

// Range is the numbers from From up to, but not including, End.
type Range[N ~uint64] struct{ From, End N }

// Ranges is a set of numbers as ascending ranges, none empty and no two
// adjacent. Unlike a Set, it is as small wherever its numbers begin.
type Ranges[N ~uint64] []Range[N]

// after returns the index of the first range that ends above n.
func (r Ranges[N]) after(n N) int {
	if len(r) == 0 || r[len(r)-1].End <= n {
		return len(r)
	}
	return sort.Search(len(r)-1, func(i int) bool { return r[i].End > n })
}

// Contains reports whether n is a member.
func (r Ranges[N]) Contains(n N) bool { return r.Overlaps(n, n+1) }

// Overlaps reports whether any number from from up to end is a member.
func (r Ranges[N]) Overlaps(from, end N) bool {
	i := r.after(from)
	return i < len(r) && r[i].From < end && from < end
}

// Next returns the lowest member at or above n, or the highest number if there is none.
func (r Ranges[N]) Next(n N) N {
	if i := r.after(n); i < len(r) {
		return max(n, r[i].From)
	}
	return ^N(0)
}

// Within yields the runs of members from from up to end.
func (r Ranges[N]) Within(from, end N) iter.Seq2[N, N] {
	return func(yield func(from, end N) bool) {
		for i := r.after(from); from < end && i < len(r) && r[i].From < end; i++ {
			if !yield(max(from, r[i].From), min(end, r[i].End)) {
				return
			}
		}
	}
}

// Add makes members of the numbers from from up to end. It is cheapest near the top.
func (r *Ranges[N]) Add(from, end N) {
	if from >= end {
		return
	}
	all := *r
	i := all.after(max(from, 1) - 1)
	j := i
	for ; j < len(all) && all[j].From <= end; j++ {
		from, end = min(from, all[j].From), max(end, all[j].End)
	}
	if j == i+1 {
		all[i] = Range[N]{from, end}
	} else {
		*r = slices.Replace(all, i, j, Range[N]{from, end})
	}
}

// Union returns the members of either, in new memory.
func (r Ranges[N]) Union(other Ranges[N]) Ranges[N] {
	var all Ranges[N]
	for len(r)+len(other) > 0 {
		if len(r) == 0 || len(other) > 0 && other[0].From < r[0].From {
			r, other = other, r
		}
		all.Add(r[0].From, r[0].End)
		r = r[1:]
	}
	return all
}

// Without returns the members that other lacks, in new memory.
func (r Ranges[N]) Without(other Ranges[N]) Ranges[N] {
	var rest Ranges[N]
	for _, run := range r {
		for from, end := range other.Within(run.From, run.End) {
			rest.Add(run.From, from)
			run.From = end
		}
		rest.Add(run.From, run.End)
	}
	return rest
}
