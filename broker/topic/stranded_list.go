package topic

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"parallax/federation"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/ledger/topiclog"
)

const (
	// maxRanges bounds a list, which is part of every checkpoint. A range takes about 3 bytes.
	maxRanges = 16384

	strandedPageEntries = 1000
	strandedPageBytes   = 32 << 20
)

// ListStranded makes the open lists that a survivor's answer settles, and returns once they are durable.
func (t *Topic) ListStranded(ctx context.Context, answer federation.Survival) error {
	t.mu.Lock()
	open := slices.Clone(t.stranding.state.GetOpen())
	t.mu.Unlock()
	knows := func(o *OpenListState) bool {
		return slices.ContainsFunc(answer.Moves, func(m federation.Move) bool { return uint32(m.Number) >= o.Through })
	}
	for _, o := range open {
		if o.To != answer.Region || !knows(o) {
			continue
		}
		var lists []*ListState
		for _, c := range t.cutsFor(o, answer) {
			list, err := t.listAfter(ctx, o, c)
			if err != nil {
				return err
			}
			lists = append(lists, list)
		}
		t.settle(o, lists)
	}
	return t.log.Checkpoint(ctx)
}

// cutsFor returns the failovers that an open list is for. A survivor without a Cut had nothing.
func (t *Topic) cutsFor(o *OpenListState, answer federation.Survival) []federation.Cut {
	cuts := slices.Clone(answer.Cuts)
	for _, m := range answer.Moves {
		if !slices.ContainsFunc(cuts, func(c federation.Cut) bool { return c.Move.Number == m.Number }) {
			cuts = append(cuts, federation.Cut{Move: m})
		}
	}
	return slices.DeleteFunc(cuts, func(c federation.Cut) bool {
		m := c.Move
		return !m.Strands() || m.From != t.opts.Federation.Local() || m.Region != o.To || uint32(m.Number) <= o.After || uint32(m.Number) > o.Through
	})
}

func (t *Topic) settle(o *OpenListState, lists []*ListState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.stranding.state
	i := slices.Index(s.Open, o)
	if i < 0 { // another call came first
		return
	}
	s.Open, s.Lists = slices.Delete(s.Open, i, i+1), append(s.Lists, lists...)
	slices.SortFunc(s.Lists, func(a, b *ListState) int { return cmp.Compare(a.Move.Number, b.Move.Number) })
	s.Lists = latest(s.Lists)
	t.strandingChanged()
}

// listAfter reads the headers of the lane's entries that follow the survivor's mark.
func (t *Topic) listAfter(ctx context.Context, o *OpenListState, c federation.Cut) (*ListState, error) {
	lane, end, mark := entry.LaneID(o.Lane.Id), entry.Offset(o.End), federation.MarkOf(c.Marks, o.Lane.Id)
	mark.Lane = o.Lane.Id
	list := &ListState{Move: encodeMove(c.Move), Mark: encodeMark(mark)}
	if mark.Number >= o.Lane.Last {
		return list, nil
	}
	list.Entries = o.Lane.Last - mark.Number
	list.Messages = list.Entries
	if err := t.log.WaitStored(ctx, end); err != nil {
		return nil, err
	}
	first, err := t.log.Find(ctx, topiclog.Search{Ahead: func(e entry.Stored) uint64 {
		switch number := e.Route().Number(lane); {
		case number > mark.Number || e.Offset >= end:
			return 0
		case number == 0:
			return 1
		default:
			return mark.Number + 1 - number
		}
	}})
	if err != nil || first.Time == 0 {
		return list, err
	}

	var ranges []federation.IDRange
	var headers []entry.Stored
	for next := first.Offset; next < end; next += entry.Offset(len(headers)) {
		if headers, err = t.log.Read(ctx, next, replayLimit, headers[:0]); errors.Is(err, topiclog.ErrTrimmed) {
			next, _ = t.log.Bounds()
			headers = nil
		} else if err != nil {
			return nil, err
		}
		for _, e := range headers {
			if number := e.Route().Number(lane); number > mark.Number && number <= o.Lane.Last {
				list.Messages, list.Bytes = list.Messages+uint64(e.Messages()-1), list.Bytes+uint64(e.BodySize())
				list.FirstTime, list.LastTime = cmp.Or(list.FirstTime, e.Time()), e.Time()
				ranges = withID(ranges, e.ID)
			}
		}
	}
	list.Ranges = encodeRanges(ranges)
	return list, nil
}

func withID(ranges []federation.IDRange, id entry.ID) []federation.IDRange {
	if n := len(ranges); n > 0 && ranges[n-1].Ledger == id.Ledger && ranges[n-1].Last+1 == id.Entry {
		ranges[n-1].Last++
	} else if n < maxRanges {
		ranges = append(ranges, federation.IDRange{Ledger: id.Ledger, First: id.Entry, Last: id.Entry})
	}
	return ranges
}

// StrandedEntries returns a page of one of the topic's lists.
func (t *Topic) StrandedEntries(ctx context.Context, q federation.StrandedQuery) (federation.StrandedPage, error) {
	t.mu.Lock()
	lists := slices.Clone(t.stranding.state.GetLists())
	t.mu.Unlock()
	page := federation.StrandedPage{Entries: []federation.StrandedEntry{}}
	i := slices.IndexFunc(lists, func(l *ListState) bool { return l.Move.Number == uint32(q.Move) })
	if i < 0 {
		return page, fault.New(fault.NotFound, "topic %s has no list for move %d in region %s", t.name, q.Move, t.opts.Federation.Local())
	}
	skip, bytes := q.Skip, 0
	for r := range lists[i].ids() {
		passed := min(skip, uint64(r.Last-r.First+1))
		for r.First, skip = r.First+int64(passed), skip-passed; r.First <= r.Last; {
			if page.More = len(page.Entries) == strandedPageEntries || bytes >= strandedPageBytes; page.More {
				return page, nil
			}
			described, err := t.describeStranded(ctx, r, strandedPageEntries-len(page.Entries))
			if err != nil {
				return page, err
			}
			for _, e := range described {
				bytes += e.Bytes
			}
			page.Entries, r.First = append(page.Entries, described...), r.First+int64(len(described))
		}
	}
	return page, nil
}

// describeStranded describes from one to most of the entries that begin a range.
func (t *Topic) describeStranded(ctx context.Context, r federation.IDRange, most int) (all []federation.StrandedEntry, _ error) {
	trimmed := []federation.StrandedEntry{{Ledger: r.Ledger, Entry: r.First, Trimmed: true}}
	at, place := t.log.Locate(entry.ID{Ledger: r.Ledger, Entry: r.First})
	if place != topiclog.Exact {
		return trimmed, nil
	}
	read, err := t.log.Read(ctx, at, topiclog.Limit{Entries: min(most, int(r.Last-r.First+1)), Bytes: 1 << 20}, nil)
	if errors.Is(err, topiclog.ErrTrimmed) {
		return trimmed, nil
	} else if err != nil {
		return nil, err
	}
	for _, e := range read {
		var meta wire.Metadata
		if err := meta.Decode(e.Body()); err != nil {
			return nil, err
		}
		all = append(all, federation.StrandedEntry{
			Ledger: e.ID.Ledger, Entry: e.ID.Entry, Stored: time.UnixMilli(e.Time()).UTC(),
			Producer: string(meta.Producer), SequenceID: new(meta.SequenceID), Messages: e.Messages(), Bytes: e.BodySize(),
		})
	}
	return all, nil
}
