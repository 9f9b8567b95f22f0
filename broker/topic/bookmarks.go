package topic

import (
	"context"

	"google.golang.org/protobuf/proto"

	"parallax/broker/subscription"
	"parallax/internal/entry"
	"parallax/internal/fault"
)

const (
	// bookmarksVersion is the newest Bookmarks that this build reads, and the one it writes.
	bookmarksVersion = 1
	// bookmarksTag starts the part of an update that holds them. No protobuf message starts with it.
	bookmarksTag = 0
)

// bookmark leaves a waypoint, and has the other regions told once it is stored. It needs Topic.mu held.
func (t *Topic) bookmark() {
	r := &t.trail
	t.leaveWaypoint()
	r.told, r.announcing, r.announce = true, true, entry.Offset(r.Here.Offset)
	t.announceBookmark()
}

// announceBookmark needs Topic.mu held.
func (t *Topic) announceBookmark() {
	if r := &t.trail; r.announcing && r.announce <= t.stored {
		r.announcing = false
		t.replication.SubscriptionsChanged(false)
	}
}

// carried is what a topic's links carry beside its entries: the replicated subscriptions, and bookmarks.
type carried struct {
	*subscription.Set
	topic *Topic
}

// Export implements replicator.Subscriptions.
func (c carried) Export(peer string, limit int) ([][]byte, error) {
	parts, err := c.Set.Export(peer, limit)
	b := c.topic.bookmarks()
	if err != nil || b == nil {
		return parts, err
	}
	for proto.Size(b) >= limit && len(b.Marks)+len(b.Tails) > 0 {
		b.Marks, b.Tails = b.Marks[(len(b.Marks)+1)/2:], b.Tails[(len(b.Tails)+1)/2:]
	}
	part, err := proto.MarshalOptions{}.MarshalAppend([]byte{bookmarksTag}, b)
	return append(parts, part), err
}

// bookmarks returns nil if no reader has been here since the topic was loaded.
func (t *Topic) bookmarks() *Bookmarks {
	t.mu.Lock()
	told, waypoints, stored, tails := t.trail.told, t.trail.Waypoints, t.stored, t.liveTails()
	t.mu.Unlock()
	if !told {
		return nil
	}
	b := &Bookmarks{Version: bookmarksVersion, OwnLane: uint64(t.replication.OwnLane()), Tails: tails}
	for _, w := range waypoints {
		if entry.Offset(w.Offset) > stored { // after a crash, other entries could take those places
			break
		}
		id := t.log.IDBefore(entry.Offset(w.Offset))
		if w.LastRejoined {
			id.Entry++
		}
		mark := &Bookmark{Ledger: id.Ledger, Entry: id.Entry, LastLane: w.LastLane}
		for _, s := range w.Lanes {
			if s.To == t.opts.Federation.Local() {
				mark.Lanes = append(mark.Lanes, &Stretch{Lane: s.Lane, First: s.First, Last: s.Last})
			}
		}
		b.Marks = append(b.Marks, mark)
	}
	return b
}

// Merge applies a part of what another region's topic exports. It returns once
// subscriptions are checkpointed. Bookmarks are shortly after: losing them only repeats.
func (t *Topic) Merge(ctx context.Context, from string, update []byte) error {
	if len(update) == 0 || update[0] != bookmarksTag {
		return t.subscriptions.Merge(ctx, from, update)
	}
	b := new(Bookmarks)
	if err := proto.Unmarshal(update[1:], b); err != nil {
		return fault.New(fault.BadRequest, "malformed bookmarks from %s: %w", from, err)
	}
	if b.Version > bookmarksVersion {
		return fault.New(fault.Unsupported, "bookmark format %d is from a newer Parallax; this one reads up to %d", b.Version, bookmarksVersion)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := &t.trail; !proto.Equal(b, r.Bookmarks[from]) {
		if r.Bookmarks == nil {
			r.Bookmarks = map[string]*Bookmarks{}
		}
		r.Bookmarks[from] = b
		t.log.Changed()
	}
	return nil
}
