package bookie

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/internal/telemetry"
)

const (
	// The buffer is written out whenever it reaches a multiple of this in the file,
	// while the CPU's cache still has it. For a write that starts and ends at such
	// multiples, Linux takes one large page instead of a dozen of mixed sizes.
	writeSize = 256 << 10
	flushSize = 1 << 20
	// A buffer that one huge entry grew past this is not kept.
	maxKeptBuffer = 8 << 20
	// The kernel's cache keeps this many segments, for readers that lag a little.
	// Older bytes leave it in pieces as new ones come, which so take the same pages:
	// finding new pages for a log would be a third of a standalone's CPU.
	cachedSegments = 4
	uncacheSize    = 2 << 20
)

// appender is the end of the log. It takes a group of records, then commit makes
// them durable or abandon gives them up.
//
// A segment's file is made by its first group, so an idle bookie has none open.
type appender struct {
	dir *directory
	// head is the end of what is synced, and so where the open group starts.
	head position
	// previous is the synced length of the segment before head's.
	previous int64

	file     vfs.File // head's segment; nil if nothing was written to it
	buffer   []byte   // the group's last bytes, not yet written
	grouped  int64    // the size of the group
	written  int64    // how much of it reached the file
	flushing int64    // how much of that is on its way to the disk
	err      error    // why the group cannot be written

	// Anybody may read these.
	syncs  telemetry.Latencies
	synced atomic.Int64 // bytes
}

// syncError is a failed fsync, after which no file can be trusted.
type syncError struct{ error }

// append adds a record to the group, with a body of either raw bytes or entries.
func (a *appender) append(h header, raw []byte, entries [][]byte) (at position, size int) {
	if a.head.offset+a.grouped == 0 && h.kind != kindStart {
		a.append(header{kind: kindStart, first: a.previous}, nil, nil)
	}
	at = position{a.head.segment, a.head.offset + a.grouped}
	h.back, h.count = a.grouped, len(entries)
	start := len(a.buffer)
	a.buffer = slices.Grow(a.buffer, headerSize)[:start+headerSize]
	a.buffer = appendEntries(append(a.buffer, raw...), entries)
	h.stamp(a.buffer[start:], a.dir.salt, at)
	size = len(a.buffer) - start
	a.grouped += int64(size)
	if past := int((a.head.offset + a.grouped) % writeSize); len(a.buffer) > past {
		a.write(len(a.buffer) - past)
		a.flushAhead()
	}
	return at, size
}

// flushAhead lets the disk take the start of a large group while the rest is written.
func (a *appender) flushAhead() {
	if a.err == nil && a.written-a.flushing >= flushSize {
		startFlush(a.file, a.head.offset+a.flushing, a.written-a.flushing)
		a.flushing = a.written
	}
}

// write moves the first size bytes of the buffer to the file.
func (a *appender) write(size int) {
	if a.err == nil && a.file == nil {
		var f vfs.File
		if f, a.err = a.dir.create(a.dir.segmentPath(a.head.segment)); a.err == nil {
			a.file = f
		}
	}
	if a.err == nil && size > 0 {
		var n int
		n, a.err = a.file.Write(a.buffer[:size])
		a.written += int64(n)
	}
	a.buffer = a.buffer[:copy(a.buffer, a.buffer[size:])]
	if len(a.buffer) == 0 && cap(a.buffer) > maxKeptBuffer {
		a.buffer = nil
	}
}

// commit makes the group durable. After an error the caller must abandon it.
func (a *appender) commit() error {
	if a.write(len(a.buffer)); a.err != nil {
		return a.err
	}
	began := time.Now()
	err := a.file.SyncData()
	a.syncs.Observe(time.Since(began), 1)
	if err != nil {
		return syncError{fmt.Errorf("fsync of %s failed: %w", segmentName(a.head.segment), err)}
	}
	if a.head.offset == 0 {
		dir, err := a.dir.fs.OpenDir(a.dir.path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return syncError{fmt.Errorf("fsync of the directory failed: %w", err)}
		}
	}
	a.synced.Add(a.grouped)
	a.uncacheOlder()
	a.head.offset += a.grouped
	a.grouped, a.written, a.flushing = 0, 0, 0
	return nil
}

// uncacheOlder frees as much of an older segment as the open group has written.
func (a *appender) uncacheOlder() {
	from, to := a.head.offset/uncacheSize, (a.head.offset+a.grouped)/uncacheSize
	if from == to || a.head.segment <= cachedSegments {
		return
	}
	// It may have been deleted, which freed it.
	if f, err := a.dir.fs.Open(a.dir.segmentPath(a.head.segment - cachedSegments)); err == nil {
		uncache(f, from*uncacheSize, (to-from)*uncacheSize)
		_ = f.Close()
	}
}

// abandon gives up the group and, with it, the segment. Writing over the group
// instead could leave whole records of it behind a shorter one, for replay to
// find; the next segment's first record says where this one really ends.
func (a *appender) abandon() segmentEnd {
	end := a.seal()
	end.size += a.written
	a.grouped, a.written, a.flushing, a.err = 0, 0, 0, nil
	if end.segment == a.head.segment {
		// Nothing in the file was synced, and its id will be used again. If it
		// cannot be removed, creating the next one replaces it.
		_ = a.dir.remove(a.dir.segmentPath(end.segment))
		end.size = 0
	}
	return end
}

// seal closes the head's segment and, unless that is empty, moves to the next.
func (a *appender) seal() segmentEnd {
	if a.file != nil {
		_ = a.file.Close() // all that counts in it is synced
		a.file = nil
	}
	end := a.end()
	if a.head.offset > 0 {
		a.previous, a.head = a.head.offset, position{a.head.segment + 1, 0}
	}
	return end
}

func (a *appender) end() segmentEnd { return segmentEnd{a.head.segment, a.head.offset} }

// segmentEnd reports the size that a segment's file has reached.
type segmentEnd struct {
	segment, size int64
}
