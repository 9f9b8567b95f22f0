package ackset

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const universe = 40

// drawRanges returns the same numbers twice.
func drawRanges(t *rapid.T) (r Ranges[uint64], plain [universe]bool) {
	for range rapid.IntRange(0, 8).Draw(t, "adds") {
		from := rapid.Uint64Range(0, universe-7).Draw(t, "from")
		end := from + rapid.Uint64Range(0, 6).Draw(t, "length")
		for r.Add(from, end); from < end; from++ {
			plain[from] = true
		}
	}
	return r, plain
}

func TestRangesAgreeWithAPlainSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawRanges(t)
		b, inB := drawRanges(t)
		union, without := a.Union(b), a.Without(b)
		next := ^uint64(0)
		for i := range uint64(universe) {
			n := universe - 1 - i
			if inA[n] {
				next = n
			}
			require.Equal(t, next, a.Next(n))
			require.Equal(t, inA[n] || inB[n], union.Contains(n))
			require.Equal(t, inA[n] && !inB[n], without.Contains(n))
		}
		for _, r := range []Ranges[uint64]{a, union, without} {
			for i := range r {
				require.True(t, r[i].From < r[i].End && (i == 0 || r[i-1].End < r[i].From), "%v", r)
			}
		}
	})
}

func TestReopenTakesBackOnlyItsNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		acked, isAcked := drawRanges(t)
		back, isBack := drawRanges(t)
		var s Set[uint64]
		part := rapid.Uint64Range(0, universe-1).Draw(t, "part")
		s.AddPart(part, Remainder{1})
		for _, r := range acked {
			s.AddRange(r.From, r.End)
		}
		s.Reopen(back)
		left := acked.Without(back)
		require.Equal(t, left, s.Whole(0))
		require.Equal(t, !isAcked[part] && !isBack[part], s.Remainder(part) != nil)
		require.False(t, left.Contains(s.Floor()))
		for n := range uint64(universe) {
			require.Equal(t, left.Next(n), s.NextAcked(n))
		}
	})
}
