package bookie

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"

	"parallax/internal/entry"
)

const (
	readWorkers = 4
	// Records are fetched by one read of at most maxSpan bytes if no more than
	// maxGap lies between them, which is cheaper to copy than a system call.
	maxSpan = 1 << 20
	maxGap  = 8 << 10
	// A read of bulkSpan is taken for part of a backlog, and the kernel is asked to
	// fetch what follows while the caller is busy with that part.
	bulkSpan  = 128 << 10
	readAhead = 4 << 20
	// How many bytes of records one look at the index finds at most.
	maxSearch = 4 << 20
)

var spanBuffers = sync.Pool{New: func() any { return new([]byte) }}

// reader fetches entries from segments. It opens a file for each fetch, so it
// needs no agreement with the janitor: a file removed after that can still be
// read, and one removed before sends the reader back to the index.
type reader struct {
	dir   *directory
	index *index
	log   *slog.Logger
}

// result collects the answer to a read.
type result struct {
	Read
	entries [][]byte
	bytes   int
	full    bool // the next entry does not fit
}

func (r *result) next() int64 { return r.First + int64(len(r.entries)) }

func (r *result) complete() bool {
	return r.full || r.next() > r.Last || (len(r.entries) > 0 && r.bytes >= r.MaxBytes)
}

// take borrows the wanted entries of a verified record.
func (r *result) take(h header, body []byte) {
	for id := h.first; len(body) > 0 && !r.complete(); id++ {
		var e []byte
		if e, body = cutEntry(body); id < r.next() {
			continue
		}
		if r.HeadersOnly {
			e = entry.Head(e)
		}
		if r.full = len(r.entries) > 0 && len(e) > r.MaxBytes-r.bytes; !r.full {
			r.entries = append(r.entries, e)
			r.bytes += len(e)
		}
	}
}

func (rd *reader) read(r Read) ([][]byte, error) {
	out := &result{Read: r}
	var unreadable []position
	var cause error
	for !out.complete() {
		s := search{next: out.next(), last: r.Last, budget: maxSearch, avoid: unreadable}
		if !r.HeadersOnly {
			s.budget = int64(min(r.MaxBytes-out.bytes, maxSearch))
		}
		err := rd.index.locate(r.Ledger, &s)
		switch {
		case err == nil && len(s.found) > 0:
			if bad, err := rd.fetch(s.found, out); err != nil {
				unreadable, cause = append(unreadable, bad), err
			}
			continue
		case err == nil && s.avoided:
			err = cause
		case err == nil:
			return out.orElse(ErrAbsent)
		}
		err = fmt.Errorf("read entry %d:%d from %s: %w", r.Ledger, out.next(), rd.dir.path, err)
		rd.log.Error("bookie cannot read an entry", "error", err)
		return out.orElse(err)
	}
	return out.entries, nil
}

func (r *result) orElse(err error) ([][]byte, error) {
	if len(r.entries) > 0 {
		return r.entries, nil
	}
	return nil, err
}

// fetch adds the records' entries to out. If it fails, it says at which record.
func (rd *reader) fetch(extents []extent, out *result) (position, error) {
	buffer := spanBuffers.Get().(*[]byte)
	defer func() {
		if cap(*buffer) <= maxKeptBuffer {
			spanBuffers.Put(buffer)
		}
	}()
	for len(extents) > 0 && !out.complete() {
		n := 1
		for n < len(extents) && extents[n].at.segment == extents[0].at.segment {
			n++
		}
		if good, err := rd.fetchFromSegment(extents[:n], buffer, out); err != nil {
			return extents[good].at, err
		}
		extents = extents[n:]
	}
	return position{}, nil
}

func (rd *reader) fetchFromSegment(extents []extent, buffer *[]byte, out *result) (good int, err error) {
	f, err := rd.dir.fs.Open(rd.dir.segmentPath(extents[0].at.segment))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for good < len(extents) && !out.complete() {
		span := extents[good : good+spanLength(extents[good:])]
		size := int(span[len(span)-1].end() - span[0].at.offset)
		*buffer = slices.Grow((*buffer)[:0], size)
		got, readErr := f.ReadAt((*buffer)[:size], span[0].at.offset)
		if size >= bulkSpan {
			_ = f.Prefetch(span[0].at.offset+int64(size), readAhead) // only advice
		}
		n := rd.unpack(span, (*buffer)[:got], out)
		if good += n; n < len(span) {
			at := span[n].at
			err = fmt.Errorf("%w in %s at byte %d", errDamaged, segmentName(at.segment), at.offset)
			if readErr != nil {
				err = fmt.Errorf("%w: %w", err, readErr)
			}
			return good, err
		}
	}
	return good, nil
}

// spanLength returns how many of one segment's records the next read fetches.
func spanLength(extents []extent) int {
	for n := 1; n < len(extents); n++ {
		gap := extents[n].at.offset - extents[n-1].end()
		if gap < 0 || gap > maxGap || extents[n].end()-extents[0].at.offset > maxSpan {
			return n
		}
	}
	return len(extents)
}

// unpack verifies a span's records and copies out their entries. It returns the
// number of records before the first bad one.
func (rd *reader) unpack(span []extent, b []byte, out *result) int {
	before := len(out.entries)
	defer func() { Own(out.entries[before:]) }()
	for i, e := range span {
		start := int(e.at.offset - span[0].at.offset)
		if out.complete() {
			break
		}
		if start+int(e.size) > len(b) {
			return i
		}
		record := b[start : start+int(e.size)]
		h, ok := parseHeader(record, rd.dir.salt, e.at)
		if !ok || h.kind != kindEntries || h.ledger != out.Ledger || h.first != e.first || h.count != int(e.count) ||
			!h.matches(record[headerSize:]) {
			return i
		}
		out.take(h, record[headerSize:])
	}
	return len(span)
}
