package topiclog

import "parallax/internal/entry"

// Usage is what a Log holds, and how busy it is. Bytes are those of entries' bodies.
type Usage struct {
	End       entry.Offset // of what is stored
	EndBytes  uint64       // before End, trimmed ones included
	Bytes     uint64       // retained
	CopyBytes uint64       // retained on bookies, counted once for each of the write quorum
	// OffloadedBytes have a verified object.
	OffloadedBytes uint64
	// WriteRate and ReadRate are entries per second. Reads of headers alone do not count.
	WriteRate, ReadRate float64
}

// MessagesFrom returns how many messages are stored from an entry on, or 0 if it is no entry.
func (l *Log) MessagesFrom(m Landmark) uint64 {
	if m.Time == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored.Messages - min(m.Messages, l.stored.Messages)
}

// Usage answers from memory.
func (l *Log) Usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := Usage{
		End: l.stored.Offset, EndBytes: l.stored.Bytes, Bytes: l.stored.Bytes - l.spans[0].from.Bytes,
		WriteRate: l.writes.Rate().Messages, ReadRate: l.reads.Rate().Messages,
	}
	if l.InMemory() {
		return Usage{End: u.End, EndBytes: u.EndBytes}
	}
	end := l.stored.Bytes
	for i := len(l.spans) - 1; i >= 0; i-- {
		from := min(l.spans[i].from.Bytes, end)
		if l.spans[i].onBookies() {
			u.CopyBytes += (end - from) * uint64(l.spans[i].Ledger.Quorum.Write)
		}
		if l.spans[i].hasObject() {
			u.OffloadedBytes += end - from
		}
		end = from
	}
	if c := l.compaction.Compacted; c != nil {
		u.Bytes, u.CopyBytes = u.Bytes+c.Bytes, u.CopyBytes+c.Bytes*uint64(c.Ledger.Quorum.Write)
	}
	return u
}

func (l *Log) countRead(limit Limit, entries int) {
	if limit.HeadersOnly {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reads.Add(entries, 0)
}
