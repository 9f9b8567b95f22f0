package topiclog

import "parallax/ledger"

// Description is a Log's chain at one moment.
type Description struct {
	Ledgers  []LedgerUsage // oldest first; there is at least one
	Added    uint64        // entries, since the Log was opened
	Pending  uint64        // entries that are appended and not yet stored
	LastTime int64         // when the last stored entry was appended, in Unix milliseconds, or 0
}

// LedgerUsage is a retained ledger, and what is stored in it.
type LedgerUsage struct {
	Ledger  ledger.Metadata
	Created int64 // Unix milliseconds
	Entries uint64
	Bytes   uint64 // of their bodies
	// Offloaded has a verified object. Unless it is OnBookies too, its Ledger has no Fragments.
	Offloaded, OnBookies bool
}

// Describe answers from memory.
func (l *Log) Describe() Description {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := Description{
		Ledgers: make([]LedgerUsage, len(l.spans)), Added: l.writes.Total().Messages,
		Pending: uint64(l.next.Offset - l.stored.Offset), LastTime: l.stored.Time,
	}
	end := l.stored
	for i := len(l.spans) - 1; i >= 0; i-- {
		s := &l.spans[i]
		d.Ledgers[i] = LedgerUsage{Ledger: s.Ledger, Created: s.Created, Offloaded: s.hasObject(), OnBookies: s.onBookies()}
		if s.from.Offset < end.Offset {
			d.Ledgers[i].Entries, d.Ledgers[i].Bytes = uint64(end.Offset-s.from.Offset), end.Bytes-s.from.Bytes
			end = s.from
		}
	}
	return d
}
