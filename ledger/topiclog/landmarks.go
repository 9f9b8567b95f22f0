package topiclog

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"parallax/internal/entry"
)

const (
	// A Log notes a landmark every landmarkMillis while it is appended to, and keeps maxLandmarks.
	landmarkMillis = 1000
	maxLandmarks   = 32

	// A search reads one header, which is usually the one, and then searchStep at
	// a time. From the cache alone it gives up after maxCachedSteps.
	searchStep     = 64
	searchBytes    = 512 << 10
	maxCachedSteps = 8
)

// ErrUncached is the answer to a read that may not wait for a bookie, and would have to.
var ErrUncached = errors.New("the entry is not cached")

// Landmark is an entry's place in time and in bytes. The zero value is no entry's.
type Landmark struct {
	Offset entry.Offset
	Time   int64  // of its append, in Unix milliseconds
	Bytes  uint64 // of all the bodies before it, trimmed ones included
	// Messages is how many those bodies hold.
	Messages uint64
}

// Age returns how long ago the entry was appended, or 0 if there is none.
func (m Landmark) Age(now time.Time) time.Duration {
	if m.Time == 0 {
		return 0
	}
	return time.Duration(max(now.UnixMilli()-m.Time, 0)) * time.Millisecond
}

// Search describes the entry that Find looks for.
type Search struct {
	From entry.Offset // it lies here or later
	// Ahead returns 0 for the entry, and for an earlier one how many places further
	// on it lies at least. If Ahead is nil, it is the first from From on.
	Ahead      func(entry.Stored) uint64
	Known      Landmark // what an earlier search found, if any
	CachedOnly bool     // it waits for no bookie
}

// Find returns an entry's landmark, or the zero value if no such entry is stored.
// With an error it returns the closest that memory has of those no later than it.
func (l *Log) Find(ctx context.Context, s Search) (Landmark, error) {
	limit := Limit{Entries: 1, Bytes: headerReadBytes, HeadersOnly: true, CachedOnly: s.CachedOnly}
	var headers []entry.Stored
	for step := 0; !s.CachedOnly || step < maxCachedSteps; step++ {
		start, _ := l.Bounds()
		s.From = max(s.From, start)
		var err error
		switch headers, err = l.Read(ctx, s.From, limit, headers[:0]); {
		case errors.Is(err, ErrTrimmed):
			continue
		case err != nil:
			return l.closest(s.From, s.Known), err
		case len(headers) == 0:
			return Landmark{}, nil
		}
		for _, e := range headers {
			s.Known = Landmark{e.Offset, e.Time(), e.TotalsBefore().Bytes, e.TotalsBefore().Messages}
			var ahead uint64
			if s.Ahead != nil {
				ahead = s.Ahead(e)
			}
			if ahead == 0 {
				return s.Known, nil
			}
			s.From = max(s.From, e.Offset+entry.Offset(ahead))
		}
		limit.Entries, limit.Bytes = searchStep, searchBytes
	}
	return l.closest(s.From, s.Known), ErrUncached
}

// closest returns the latest landmark at or before o, of known and the Log's own.
func (l *Log) closest(o entry.Offset, known Landmark) Landmark {
	l.mu.Lock()
	defer l.mu.Unlock()
	o = l.clamp(o)
	span := &l.spans[l.spanAt(o)]
	best := Landmark{span.from.Offset, max(span.from.Time, span.Created), span.from.Bytes, span.from.Messages}
	consider := func(m Landmark) {
		if m.Time != 0 && best.Offset <= m.Offset && m.Offset <= o {
			best = m
		}
	}
	for _, m := range l.landmarks {
		consider(m)
	}
	consider(known)
	return best
}

// landmarks are a few of the entries appended since a Log was opened, oldest
// first. They date an entry that has left the cache: to a second if it is
// recent, and otherwise to a fraction of its age.
type landmarks []Landmark

func (all *landmarks) note(m Landmark) {
	list := *all
	if len(list) > 0 && m.Time-list[len(list)-1].Time < landmarkMillis {
		return
	}
	if list = append(list, m); len(list) == maxLandmarks {
		// The one to go leaves the gap that is smallest for its age.
		spare, least := 0, math.Inf(1)
		for i := 1; i < len(list)-2; i++ {
			if gap := float64(list[i+1].Time-list[i-1].Time) / float64(m.Time-list[i+1].Time); gap < least {
				spare, least = i, gap
			}
		}
		list = slices.Delete(list, spare, spare+1)
	}
	*all = list
}
