package topiclog

import (
	"time"

	"parallax/internal/entry"
)

// keptBatches is the largest array of unstored batches that an idle Log keeps.
const keptBatches = 256

// Append copies the drafts into the cache as consecutive entries of one ledger,
// and returns the first one's offset and id. It never waits for a disk or for
// metadata. After an error nothing was appended, and the Log is closed or failed.
func (l *Log) Append(drafts []entry.Draft) (first entry.Offset, id entry.ID, err error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	from, err := l.next, l.refusal()
	id = l.last().id(from.Offset)
	l.mu.Unlock()
	if err != nil || len(drafts) == 0 {
		return from.Offset, id, err
	}
	if l.InMemory() {
		return from.Offset, id, l.appendInMemory(drafts, id, from)
	}

	now := time.Now()
	batch := l.store.cache.Reserve(l.window, drafts)
	next, bytes := stamp(batch, drafts, id, from, max(now.UnixMilli(), from.Time))

	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return from.Offset, id, err
	}
	l.next = next
	l.landmarks.note(Landmark{from.Offset, next.Time, from.Bytes, from.Messages})
	l.writes.Add(len(drafts), 0)
	l.unstored = append(l.unstored, batch)
	l.unstoredBytes += bytes
	l.store.pending.take(bytes)
	if !l.draining() {
		l.writer.Append(batch)
	}
	l.scheduleCheckpoint()
	if open := l.last().extent(next, now); (l.store.options.Rollover.full(open) || l.coarse(open)) && !now.Before(l.retryAt) {
		l.rollWanted = true
		l.startTidying()
	}
	return from.Offset, id, nil
}

// stamp writes the drafts into batch, and returns the mark after them and their size.
func stamp(batch [][]byte, drafts []entry.Draft, id entry.ID, from mark, now int64) (mark, int64) {
	totals, bytes := from.totals(), 0
	for i := range drafts {
		d := &drafts[i]
		d.Stamp(batch[i], id, now, totals)
		id.Entry++
		totals.Messages += uint64(d.Messages)
		totals.Bytes += uint64(len(d.Body))
		bytes += len(batch[i])
	}
	return mark{from.Offset + entry.Offset(len(drafts)), totals.Messages, totals.Bytes, now}, int64(bytes)
}

// confirmed takes the writer's word that everything below end is durable.
func (l *Log) confirmed(end entry.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dead() != nil || end <= l.stored.Offset {
		return
	}
	l.advance(end)
	l.finishRollover()
	l.report()
}

// The methods below need mu held.

// advance moves stored up to end, and lets go of the entries passed.
func (l *Log) advance(end entry.Offset) {
	var last []byte
	done, bytes := 0, 0
	for left := int(end - l.stored.Offset); left > 0; {
		batch := l.unstored[done]
		n := min(left, len(batch))
		for _, e := range batch[:n] {
			bytes += len(e)
		}
		last, left = batch[n-1], left-n
		if n == len(batch) {
			done++
		} else {
			l.unstored[done] = batch[n:]
		}
	}
	l.stored = markAfter(last, end)
	clear(l.unstored[:done])
	switch {
	case done < len(l.unstored):
		l.unstored = l.unstored[done:]
	case cap(l.unstored) <= keptBatches:
		l.unstored = l.unstored[:0]
	default:
		l.unstored = nil
	}
	l.unstoredBytes -= int64(bytes)
	l.store.pending.release(int64(bytes))
}

func (l *Log) dropUnstored() {
	l.store.pending.release(l.unstoredBytes)
	l.unstored, l.unstoredBytes = nil, 0
}
