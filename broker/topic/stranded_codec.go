package topic

import (
	"iter"
	"time"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/replicator"
)

// rangesShown is how many of a list's ranges its description has.
const rangesShown = 16

func encodeMove(m federation.Move) *MoveState {
	return &MoveState{Number: uint32(m.Number), From: m.From, To: m.Region, Cause: string(m.Cause), Time: encodeMillis(m.Time)}
}

func decodeMove(m *MoveState) federation.Move {
	return federation.Move{Number: policy.MoveNumber(m.Number), From: m.From, Region: m.To, Cause: federation.Cause(m.Cause), Time: decodeMillis(m.Time)}
}

func encodeMark(k federation.LaneMark) *replicator.MarkState {
	return &replicator.MarkState{LaneId: k.Lane, Number: k.Number, Missed: k.Missed, Time: encodeMillis(k.Time)}
}

func decodeMark(k *replicator.MarkState) federation.LaneMark {
	return federation.LaneMark{Lane: k.LaneId, Number: k.Number, Missed: k.Missed, Time: decodeMillis(k.Time)}
}

func encodeMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func decodeMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

func encodeRanges(ranges []federation.IDRange) (numbers []int64) {
	var last federation.IDRange
	for _, r := range ranges {
		if r.Ledger != last.Ledger {
			last.Last = 0
		}
		numbers, last = append(numbers, r.Ledger-last.Ledger, r.First-last.Last, r.Last-r.First+1), r
	}
	return numbers
}

func (l *ListState) ids() iter.Seq[federation.IDRange] {
	return func(yield func(federation.IDRange) bool) {
		var r federation.IDRange
		for n := l.Ranges; len(n) >= 3; n = n[3:] {
			if n[0] != 0 {
				r.Last = 0
			}
			r.Ledger, r.First = r.Ledger+n[0], r.Last+n[1]
			if r.Last = r.First + n[2] - 1; !yield(r) {
				return
			}
		}
	}
}

func (l *ListState) describe() federation.StrandedList {
	d := federation.StrandedList{Move: decodeMove(l.Move), Mark: decodeMark(l.Mark)}
	d.StrandedTotals = federation.StrandedTotals{Entries: l.Entries, Messages: l.Messages, Bytes: l.Bytes, Unlisted: l.Entries}
	d.First, d.Last = decodeMillis(l.FirstTime), decodeMillis(l.LastTime)
	for r := range l.ids() {
		if d.Unlisted -= uint64(r.Last - r.First + 1); len(d.Ranges) < rangesShown {
			d.Ranges = append(d.Ranges, r)
		} else {
			d.MoreRanges++
		}
	}
	return d
}
