package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"parallax/broker/subscription"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// maxResumeScan is how many headers are read after a waypoint, while a reader waits. It repeats the rest.
const maxResumeScan = 1 << 16

// readers implements subscription.Readers. See trail.
type readers struct{ topic *Topic }

func (r readers) Joined(name string, asked subscription.Start, at entry.Offset) {
	t := r.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && !t.log.InMemory() {
		if asked.NamesLatest() {
			t.addTail(name, at, asked.Foreign)
		}
		if t.trail.read = true; t.move > 0 {
			t.bookmark()
		}
	}
}

func (r readers) Resume(ctx context.Context, f subscription.Foreign) (entry.Offset, error) {
	t := r.topic
	first, end := t.log.Bounds()
	view := t.opts.Federation.View()
	region := view.MovedTo(t.name.Namespace, f.Move)
	t.mu.Lock()
	waypoints, bookmarks := append(slices.Clone(t.trail.Waypoints), t.waypoint()), t.trail.Bookmarks[region]
	t.mu.Unlock()

	var had progress
	switch at, place := t.log.Locate(f.ID); {
	case (view.IsFloor(t.name.Namespace, f.Move) || region == t.opts.Federation.Local()) && place != topiclog.Foreign:
		had = progressHere(at)
	case bookmarks != nil:
		had = newProgressThere(region, f.ID, bookmarks, waypoints, first)
	default:
		return first, nil
	}
	from := first
	for _, w := range slices.Backward(waypoints) {
		if entry.Offset(w.Offset) <= end && had.allBefore(w) {
			if from = max(entry.Offset(w.Resume), first); w.Resume < w.Offset {
				return from, nil
			}
			break
		}
	}
	return t.firstUnread(ctx, from, min(end, from+maxResumeScan), had)
}

// firstUnread also stops at a chunk, whose header does not say where its message ends.
func (t *Topic) firstUnread(ctx context.Context, from, end entry.Offset, had progress) (entry.Offset, error) {
	var headers []entry.Stored
	for from < end {
		var err error
		if headers, err = t.log.Read(ctx, from, replayLimit, headers[:0]); errors.Is(err, topiclog.ErrTrimmed) {
			break // the cursor clamps it
		} else if err != nil {
			return 0, fmt.Errorf("find a reader's place in %s: %w", t.name, err)
		}
		for _, e := range headers {
			if !e.IsMarker() && (e.Has(entry.Chunk) || !had.has(e)) {
				return e.Offset, nil
			}
			from++
		}
	}
	return from, nil
}

// progress is what a reader is known to have had.
type progress interface {
	has(entry.Stored) bool
	allBefore(*Waypoint) bool // that are retained
}

// progressHere is that of a reader whose id is this region's, from before a move.
type progressHere entry.Offset

func (p progressHere) has(e entry.Stored) bool    { return e.Offset < entry.Offset(p) }
func (p progressHere) allBefore(w *Waypoint) bool { return w.Offset <= uint64(p) }

// progressThere is that of a reader whose id is another region's.
type progressThere struct {
	region  string
	id      entry.ID
	ownLane uint64    // that region's
	mark    *Bookmark // the last that it has reached, or nil

	first   entry.Offset // retained here
	trimmed *Waypoint    // at or before first, or nil
}

func newProgressThere(region string, id entry.ID, b *Bookmarks, waypoints []*Waypoint, first entry.Offset) *progressThere {
	p := &progressThere{region: region, id: id, ownLane: b.OwnLane, first: first}
	for _, mark := range b.Marks {
		if id.Compare(entry.ID{Ledger: mark.Ledger, Entry: mark.Entry}) >= 0 {
			p.mark = mark
		}
	}
	for _, w := range waypoints {
		if entry.Offset(w.Offset) <= first {
			p.trimmed = w
		}
	}
	return p
}

// covers is about the numbers from first to last of a lane into the region, the last of which has an id at its origin.
func (p *progressThere) covers(lane, first, last uint64, id entry.ID) bool {
	if lane == p.ownLane {
		return id.Compare(p.id) < 0
	}
	if m := p.mark; lane == m.GetLastLane() && p.id == (entry.ID{Ledger: m.GetLedger(), Entry: m.GetEntry()}) {
		last++ // the reader may have had only part of that batch
	}
	return slices.ContainsFunc(p.mark.GetLanes(), func(s *Stretch) bool { return s.Lane == lane && s.First <= first && last <= s.Last })
}

func (p *progressThere) has(e entry.Stored) bool {
	lane := e.Route().Into(p.region)
	return lane.ID != 0 && p.covers(uint64(lane.ID), lane.Number, lane.Number, e.Route().OriginID())
}

func (p *progressThere) allBefore(w *Waypoint) bool {
	for _, s := range w.Lanes {
		if s.To != p.region || entry.Offset(s.Offset) < p.first {
			continue
		}
		first := max(s.First, p.trimmed.stretch(entry.LaneID(s.Lane), s.To).GetLast()+1)
		if !p.covers(s.Lane, first, s.Last, entry.ID{Ledger: s.Ledger, Entry: s.Entry}) {
			return false
		}
	}
	return slices.ContainsFunc(w.Reaches, func(r *Reach) bool { return r.Region == p.region && entry.Offset(r.Since) <= p.first })
}
