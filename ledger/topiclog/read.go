package topiclog

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"parallax/internal/entry"
	"parallax/ledger"
)

const (
	// readBudget limits the bytes that a broker has asked of bookies at one time,
	// and maxReadBytes one read's share. An entry larger than that is read alone.
	readBudget   = 16 << 20
	maxReadBytes = 2 << 20
	// headerReadBytes is enough for any one header.
	headerReadBytes = 64 << 10
)

// Limit bounds a Read, which gives its first entry whatever its size.
type Limit struct {
	Entries     int  // 0 for any number
	Bytes       int  // of headers and bodies; 0 for any amount
	HeadersOnly bool // bodies may be left out
	CachedOnly  bool // ErrUncached instead of a read from bookies
}

// Read appends consecutive stored entries of one ledger to into, beginning at
// from: at least one if from is below the stored end, and otherwise none. Below
// the start it returns ErrTrimmed. Cached entries cost no wait and no allocation;
// others come from bookies or tiered storage. The entries are immutable, and the caller may keep them.
func (l *Log) Read(ctx context.Context, from entry.Offset, limit Limit, into []entry.Stored) ([]entry.Stored, error) {
	l.mu.Lock()
	if err := l.readable(from); err != nil || from >= l.stored.Offset {
		l.mu.Unlock()
		return into, err
	}
	i := l.spanAt(from)
	m, id, to := l.spans[i].Ledger, l.spans[i].id(from), l.storedEnd(i)
	l.mu.Unlock()

	if limit.Entries > 0 {
		to = min(to, from+entry.Offset(limit.Entries))
	}
	maxBytes := cmp.Or(limit.Bytes, math.MaxInt)
	if cached := l.window.Read(from, to, id, maxBytes, into); len(cached) > len(into) {
		l.countRead(limit, len(cached)-len(into))
		return cached, nil
	}
	if l.InMemory() {
		return into, ErrTrimmed
	}
	if limit.CachedOnly {
		return into, ErrUncached
	}
	r := ledger.Range{First: id.Entry, Last: id.Entry + int64(to-from) - 1, MaxBytes: maxBytes, HeadersOnly: limit.HeadersOnly}
	read, err := l.read(ctx, m, r, from, into)
	if err == nil {
		l.countRead(limit, len(read)-len(into))
		return read, nil
	}
	// The ledger may have been trimmed and collected during the read.
	l.mu.Lock()
	defer l.mu.Unlock()
	return into, cmp.Or(l.readable(from), fmt.Errorf("read entry %s of topic %s: %w", id, l.name, err))
}

// read appends a range from bookies or an object, whose first entry is at from, to into.
func (l *Log) read(ctx context.Context, m ledger.Metadata, r ledger.Range, from entry.Offset, into []entry.Stored) ([]entry.Stored, error) {
	entries, err := l.readLedger(ctx, m, r)
	if err != nil {
		return nil, err
	}
	for i, b := range entries {
		e, err := entry.Parse(b)
		if err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			break // the read that starts at this entry reports it
		}
		into = append(into, entry.Stored{Offset: from + entry.Offset(i), ID: entry.ID{Ledger: m.ID, Entry: r.First + int64(i)}, Entry: e})
	}
	return into, nil
}

// readRange reads from bookies, within the broker's budget.
func (s *Store) readRange(ctx context.Context, m ledger.Metadata, r ledger.Range) ([][]byte, error) {
	r.MaxBytes = min(max(r.MaxBytes, 1), maxReadBytes)
	if err := s.reading.Acquire(ctx, int64(r.MaxBytes)); err != nil {
		return nil, err
	}
	defer s.reading.Release(int64(r.MaxBytes))
	return s.ledgers.Read(ctx, m, r)
}

// The methods below need mu held.

func (l *Log) readable(from entry.Offset) error {
	if err := l.dead(); err != nil || from >= l.start() {
		return err
	}
	return ErrTrimmed
}

// spanAt returns the index of the span that holds o, which is at least the start.
func (l *Log) spanAt(o entry.Offset) int {
	if o >= l.last().from.Offset {
		return len(l.spans) - 1
	}
	i, first := slices.BinarySearchFunc(l.spans, o, func(s span, o entry.Offset) int { return cmp.Compare(s.from.Offset, o) })
	if first {
		return i
	}
	return i - 1
}

// storedEnd returns where the stored entries of span i end.
func (l *Log) storedEnd(i int) entry.Offset {
	if i == len(l.spans)-1 {
		return l.stored.Offset
	}
	return min(l.spans[i+1].from.Offset, l.stored.Offset)
}
