package subscription

import (
	"cmp"
	"context"
	"math"
	"time"

	"parallax/internal/ackset"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// prelude is the stretch of a compacted topic between where a subscription was
// asked to start and where the log then began. Only its survivors are left, and
// only a consumer that reads compacted is sent them. A cursor is never below the
// log's start, so the prelude has acks of its own. They hold nothing from
// trimming, count in no backlog, and stay in this region.
type prelude struct {
	acks *acks
	end  entry.Offset // 0 until settlePrelude
}

// target returns the seek that means the same as a start.
func (s Start) target() Target {
	switch {
	case s.Rollback > 0:
		return Target{Time: time.Now().Add(-s.Rollback)}
	case s.ID != nil:
		return Target{ID: s.ID, Foreign: s.Foreign}
	case s.Earliest || s.Foreign != nil:
		return Target{ID: &noMessage}
	}
	return Target{ID: &entry.ID{Ledger: math.MaxInt64}}
}

// findPrelude returns the prelude for a target that is at o as far as the log can tell.
func (s *Set) findPrelude(ctx context.Context, to Target, o entry.Offset) (_ *prelude, err error) {
	var rest ackset.Remainder
	switch first, _ := s.log.Bounds(); {
	case o > first || s.log.Compacted() == nil:
	case to.ID == nil:
		o, err = s.firstSurvivorSince(ctx, to.Time, o)
	case to.ID.Ledger == math.MaxInt64:
	case to.ID.Ledger <= 0 || to.Foreign != nil:
		o = 0
	default:
		if _, place := s.log.Locate(*to.ID); place == topiclog.Foreign {
			o, rest, err = s.locateSurvivor(ctx, to)
		}
	}
	p := &prelude{acks: ackset.New(o)}
	if len(trim(rest)) > 0 && len(rest) <= maxRemainderWords {
		p.acks.AddPart(o, rest)
	}
	return p, err
}

// locateSurvivor finds an id of a ledger that the log does not hold. Unless a
// survivor shows that the ledger was this topic's, the id skips nothing.
func (s *Set) locateSurvivor(ctx context.Context, to Target) (entry.Offset, ackset.Remainder, error) {
	id := *to.ID
	before, first, err := s.log.FindSurvivor(ctx, func(t topiclog.Trace) bool {
		return t.ID.Compare(id) >= 0
	})
	switch {
	case first != nil && first.ID == id && to.After:
		return first.Offset + 1, nil, nil
	case first != nil && first.ID == id:
		return first.Offset, to.Remainder, nil
	case first != nil && first.ID.Ledger == id.Ledger:
		return first.Offset, nil, nil
	case before != nil && before.ID.Ledger == id.Ledger:
		return before.Offset + 1, nil, nil
	}
	return 0, nil, err
}

// firstSurvivorSince is searchTime among the survivors below end, without its allowance for clocks far ahead.
func (s *Set) firstSurvivorSince(ctx context.Context, t time.Time, end entry.Offset) (entry.Offset, error) {
	at := max(t.UnixMilli(), 0)
	_, first, err := s.log.FindSurvivor(ctx, func(t topiclog.Trace) bool { return t.Time >= at-clockSlack })
	if err != nil || first == nil {
		return end, err
	}
	from, reader := first.Offset, s.log.Survivors()
	for scanned := 0; from < end && scanned < maxScanBytes; {
		survivors, next, err := reader.Read(ctx, from, end, topiclog.Limit{Entries: readEntries, Bytes: readBytes})
		if err != nil || next == from {
			return end, err
		}
		for _, e := range survivors {
			if metadata(e.Entry).PublishTime >= at {
				return e.Offset, nil
			}
			scanned += len(e.Entry)
		}
		from = next
	}
	return min(from, end), nil
}

// beginPrelude follows the placing of the cursor.
func (r *record) beginPrelude(p *prelude, cursor *acks) {
	r.prelude = p
	r.settlePrelude(cursor.Floor())
}

// settlePrelude ends a new prelude at the cursor's floor, and drops one that has nothing left.
func (r *record) settlePrelude(floor entry.Offset) {
	if p := r.prelude; p != nil {
		if p.end = cmp.Or(p.end, floor); p.acks.Floor() >= p.end {
			r.prelude = nil
		}
	}
}

func (p *prelude) encode() (*Prelude, error) {
	if p == nil {
		return nil, nil
	}
	encoded, err := p.acks.MarshalBinary()
	return &Prelude{Acks: encoded, End: uint64(p.end)}, err
}

func decodePrelude(stored *Prelude) (*prelude, error) {
	if stored == nil {
		return nil, nil
	}
	p := &prelude{new(acks), entry.Offset(stored.End)}
	return p, p.acks.UnmarshalBinary(stored.Acks)
}

// restOfPrelude returns the prelude from its first unacknowledged offset at or above from. It may be empty.
func (sub *subscription) restOfPrelude(from entry.Offset) (rest span) {
	sub.cursor.View(func(*acks) {
		if p := sub.record.prelude; p != nil {
			rest = span{min(p.acks.NextMissing(from), p.end), p.end}
		}
	})
	return rest
}

func (sub *subscription) inPrelude() bool { return sub.restOfPrelude(0).end > 0 }

func (sub *subscription) dropPrelude() {
	if sub.inPrelude() {
		sub.cursor.Update(func(*acks) { sub.record.prelude = nil })
	}
}

// trimmedLedger is what a subscription has sent of a ledger in its prelude.
type trimmedLedger struct {
	first entry.Offset // of its entry 0
	sent  int64        // the highest entry id
}

// noteTrimmed lets the acks of a survivor in the prelude be placed. The caller holds sub.mu.
func (sub *subscription) noteTrimmed(e entry.Stored) {
	if sub.trimmed == nil {
		sub.trimmed = map[int64]trimmedLedger{}
	}
	sub.trimmed[e.ID.Ledger] = trimmedLedger{e.Offset - entry.Offset(e.ID.Entry), max(e.ID.Entry, sub.trimmed[e.ID.Ledger].sent)}
}

// ackInPrelude records an ack whose id the log does not hold. The caller holds sub.mu and the cursor's lock.
func (c *Consumer) ackInPrelude(a *acks, ack Ack, cumulative bool) {
	p := c.sub.record.prelude
	ledger, known := c.sub.trimmed[ack.ID.Ledger]
	if p == nil || !known || ack.ID.Entry < 0 || ack.ID.Entry > ledger.sent {
		return
	}
	o := ledger.first + entry.Offset(ack.ID.Entry)
	if cumulative {
		p.acks.AddBelow(o)
	}
	if rest := trim(ack.Remainder); len(rest) == 0 {
		p.acks.Add(o)
	} else if err := c.sub.parts.admit(p.acks, o, rest); err != nil {
		c.ackError = err
	} else {
		p.acks.AddPart(o, rest)
	}
	if c.sub.record.settlePrelude(a.Floor()); c.sub.record.prelude == nil {
		c.sub.trimmed = nil
	}
}
