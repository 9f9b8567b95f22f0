package topiclog

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"parallax/internal/entry"
)

// Place says how a message id relates to a log.
type Place uint8

// The places, each with the offset that Locate gives for it.
const (
	Exact   Place = iota // a stored, retained entry: its offset
	Before               // entry -1 of one of the log's ledgers: that ledger's first offset
	Beyond               // past what is stored of one of its ledgers: the offset after that
	Foreign              // in no ledger that the log holds: the log's start
)

// Locate turns a message id into an offset within the bounds.
func (l *Log) Locate(id entry.ID) (entry.Offset, Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := len(l.spans) - 1
	if l.spans[i].Ledger.ID != id.Ledger { // most ids are in the last ledger
		var ours bool
		i, ours = slices.BinarySearchFunc(l.spans, id.Ledger, func(s span, id int64) int { return cmp.Compare(s.Ledger.ID, id) })
		if !ours {
			return l.start(), Foreign
		}
	}
	from, end := l.clamp(l.spans[i].from.Offset), l.storedEnd(i)
	switch id.Entry = max(id.Entry, -1) - l.spans[i].firstEntry; {
	case id.Entry < 0:
		return from, Before
	case id.Entry >= int64(end-from):
		return end, Beyond
	}
	return from + entry.Offset(id.Entry), Exact
}

// IDBefore returns the id of the entry before o if that is retained, and
// otherwise entry -1 of the first ledger. Past Next, o counts as Next.
func (l *Log) IDBefore(o entry.Offset) entry.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o = min(o, l.next.Offset); o <= l.start() {
		return entry.ID{Ledger: l.spans[0].Ledger.ID, Entry: -1}
	}
	return l.spans[l.spanAt(o-1)].id(o - 1)
}

// IDAt returns the id of the entry at o, which is clamped to the bounds. At the
// end, that is the next id of the last ledger.
func (l *Log) IDAt(o entry.Offset) entry.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	o = l.clamp(o)
	return l.spans[l.spanAt(o)].id(o)
}

// TotalsBefore returns the topic's sums over all entries below o, trimmed ones
// included. o is clamped to the bounds. It may read one header from a bookie.
func (l *Log) TotalsBefore(ctx context.Context, o entry.Offset) (entry.Totals, error) {
	for {
		at, known := l.markAt(o)
		if known {
			return at.totals(), nil
		}
		read, err := l.Read(ctx, at.Offset, Limit{Entries: 1, Bytes: headerReadBytes, HeadersOnly: true}, nil)
		if err == nil {
			return read[0].TotalsBefore(), nil
		}
		if !errors.Is(err, ErrTrimmed) {
			return entry.Totals{}, err
		}
	}
}

// markAt returns the mark before o, clamped to the bounds. Unless it is known,
// only its offset is set.
func (l *Log) markAt(o entry.Offset) (m mark, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o = l.clamp(o); o == l.stored.Offset {
		return l.stored, true
	}
	if from := l.spans[l.spanAt(o)].from; from.Offset == o {
		return from, true
	}
	return mark{Offset: o}, false
}
