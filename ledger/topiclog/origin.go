package topiclog

import (
	"context"
	"errors"

	"parallax/internal/entry"
)

// FindOrigin returns the offset of the retained entry that has an id at the region
// that published it, if there is one among those with the routes chosen. These must
// lie in the order of those ids: it bisects, reading past the headers of all others.
func (l *Log) FindOrigin(ctx context.Context, among func(entry.Route) bool, id entry.ID) (at entry.Offset, found bool, err error) {
	low, high := l.Bounds()
	for low < high {
		middle := low + (high-low)/2
		next, there, err := l.nextAmong(ctx, among, middle, high)
		switch order := there.Compare(id); {
		case errors.Is(err, ErrTrimmed):
			low = middle + 1
		case err != nil:
			return 0, false, err
		case next == high || order > 0:
			high = middle
		case order < 0:
			low = next + 1
		default:
			return next, true, nil
		}
	}
	return 0, false, nil
}

// nextAmong returns the first chosen entry in [from, end) with its id at its origin, or else end.
func (l *Log) nextAmong(ctx context.Context, among func(entry.Route) bool, from, end entry.Offset) (entry.Offset, entry.ID, error) {
	var headers []entry.Stored
	for entries := 1; from < end; entries = min(entries*8, 4096) {
		var err error
		limit := Limit{Entries: min(entries, int(end-from)), Bytes: searchBytes, HeadersOnly: true}
		if headers, err = l.Read(ctx, from, limit, headers[:0]); err != nil {
			return 0, entry.ID{}, err
		}
		for _, e := range headers {
			if among(e.Route()) {
				return e.Offset, e.Route().OriginID(), nil
			}
		}
		from += entry.Offset(len(headers))
	}
	return end, entry.ID{}, nil
}
