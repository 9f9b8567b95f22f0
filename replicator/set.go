package replicator

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/ledger/topiclog"
)

// Log is the topic as replication sees it. *topiclog.Log documents the methods.
type Log interface {
	Read(ctx context.Context, from entry.Offset, limit topiclog.Limit, into []entry.Stored) ([]entry.Stored, error)
	Find(ctx context.Context, s topiclog.Search) (topiclog.Landmark, error)
	FirstSince(ctx context.Context, from entry.Offset, t time.Time) (entry.Offset, error)
	FirstWithin(ctx context.Context, from entry.Offset, bytes uint64) (entry.Offset, error)
	Usage() topiclog.Usage
	Bounds() (start, end entry.Offset)
	Next() entry.Offset
	Born() time.Time
	Changed()
	Checkpoint(ctx context.Context) error
}

// Set is one topic's replication: its lanes out, with a link for each, and its marks.
type Set struct {
	service *Service
	local   string
	topic   names.Topic
	log     Log
	load    load
	workers sync.WaitGroup

	mu      sync.Mutex
	own     lane
	links   []*link
	marks   marks
	sources map[string]*source
	dropped map[string]uint64 // by remote; outlives the link
	obeyed  map[string]int64  // by remote, the last order to backfill that was acted on
	ttl     time.Duration
	rate    policy.Rate // of a link that nothing else gives one
}

// lane numbers the entries addressed to one region.
type lane struct {
	id   entry.LaneID
	last uint64
}

func newLane() lane { return lane{id: entry.LaneID(rand.Uint64() | 1)} }

func decodeLane(s *LaneState) lane { return lane{entry.LaneID(s.GetId()), s.GetLast()} }

func (l lane) encode() *LaneState { return &LaneState{Id: uint64(l.id), Last: l.last} }

// NewSet restores a topic's replication from the checkpoint that covers the
// entries before an offset. A new topic has a nil state. Nothing is sent before Configure.
func (s *Service) NewSet(topic names.Topic, log Log, state *State, covers entry.Offset) *Set {
	set := &Set{
		service: s,
		local:   s.opts.Region.Name,
		topic:   topic,
		log:     log,
		load:    newLoad(log),
		own:     decodeLane(state.GetOwn()),
		marks:   decodeMarks(state.GetMarks()),
		dropped: maps.Clone(state.GetDropped()),
		obeyed:  maps.Clone(state.GetObeyed()),
	}
	if set.own.id == 0 {
		set.own = newLane()
	}
	for _, stored := range state.GetLinks() {
		l := set.addLink(stored.Remote, decodeLane(stored.Lane))
		l.restore(stored, covers)
	}
	return set
}

func (l *link) restore(stored *LinkState, end entry.Offset) {
	l.confirmed, l.checkpointed, l.peerIdentity = stored.Confirmed, stored.Confirmed, stored.PeerIdentity
	l.cursor, l.end = entry.Offset(stored.Cursor), end
	l.maybeSent, l.diverged, l.expired = l.last, stored.Diverged, stored.Expired
	l.restoreBackfill(stored.Backfill)
}

func (l *link) snapshot(cursor entry.Offset) *LinkState {
	return &LinkState{
		Remote: l.remote, Lane: l.encode(), Cursor: uint64(cursor), Backfill: l.snapshotBackfill(),
		Confirmed: l.confirmed, PeerIdentity: l.peerIdentity, Diverged: l.diverged, Expired: l.expired,
	}
}

// Replay applies an entry, or its header, that was stored after the checkpoint.
func (s *Set) Replay(e entry.Stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	route := e.Route()
	if origin := route.Origin(); string(origin) != s.local {
		here := s.laneHere(route)
		s.marks.raise(string(origin), here.ID, here.Number)
		return
	}
	for in := range route.Lanes() {
		if string(in.Destination) == s.local {
			s.own = lane{in.ID, in.Number}
			continue
		}
		l := s.link(string(in.Destination))
		if l != nil && l.id != in.ID { // removed and added again since the checkpoint
			s.removeLink(l)
			l = nil
		}
		if l == nil {
			l = s.addLink(string(in.Destination), lane{id: in.ID})
		}
		l.number(e.Offset)
		l.maybeSent = l.last
	}
}

// Configure makes the links match the regions that the topic replicates to. A
// new link carries what is published from here on, after the history if a backfill
// is ordered. A removed one gives up what it still owes, counted. Links that were waiting to retry do so at once.
// It also applies the links' controls: once it returns, a paused link queues nothing more.
func (s *Set) Configure(replicas []string) {
	s.mu.Lock()
	changed := s.obey(replicas)
	for _, l := range slices.Clone(s.links) {
		if !slices.Contains(replicas, l.remote) {
			s.removeLink(l)
			changed = true
		}
	}
	for _, remote := range replicas {
		if remote != s.local && s.link(remote) == nil {
			s.addLink(remote, newLane())
			changed = true
		}
	}
	var paused []*link
	for _, l := range s.links {
		for ; l != nil; l = l.history {
			if l.control() {
				paused = append(paused, l)
			}
			l.connectNow()
		}
	}
	s.mu.Unlock()
	awaitWrites(paused)
	if changed {
		s.log.Changed()
	}
}

// Address appends to dst the route of a message that is being published here
// and will get the offset at. It takes the next number in this region's own
// lane and in that of each link which the message's replication list allows.
func (s *Set) Address(dst []byte, meta *wire.Metadata, at entry.Offset) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own.last++
	dst = entry.AppendLane(entry.AppendOrigin(dst, s.local), s.own.id, s.own.last, s.local)
	for _, l := range s.links {
		if !meta.ReplicatesTo(l.remote) {
			continue
		}
		if l.number(at); l.owed() == 1 {
			l.connectNow() // an idle link retries at leisure; this one has work
		}
		dst = entry.AppendLane(dst, l.id, l.last, l.remote)
	}
	return dst
}

// Stored wakes the links that have something to send. It never blocks.
func (s *Set) Stored() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		if ss := l.session; ss != nil && ss.sent < l.last && !ss.awaitsReceipt && !ss.awaitsSocket && !l.paused && l.pace.timer == nil {
			l.wake()
		}
	}
}

// Snapshot returns the state to checkpoint, and the links' cursors as holds on
// trimming. next is the offset of the next entry to be appended.
func (s *Set) Snapshot(next entry.Offset) (*State, []topiclog.Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &State{Own: s.own.encode(), Marks: s.marks.encode(), Dropped: maps.Clone(s.dropped), Obeyed: maps.Clone(s.obeyed)}
	var holds []topiclog.Hold
	for _, l := range s.links {
		cursor := l.cursor
		if l.owed() == 0 {
			cursor = next
		}
		if state.Links = append(state.Links, l.snapshot(cursor)); l.history != nil {
			cursor = min(cursor, l.history.cursor)
		}
		holds = append(holds, topiclog.Hold{Name: CursorName(l.remote), From: cursor})
	}
	return state, holds
}

// Close stops the links and waits for them. Snapshot still works afterwards.
func (s *Set) Close() {
	s.mu.Lock()
	for _, l := range s.links {
		if l.stop(); s.inMemory() {
			l.dropBacklog("the topic is non-persistent, and was closed")
		}
	}
	s.mu.Unlock()
	s.workers.Wait()
}

// Abandon gives up what a closed Set still owes, because its topic is being
// deleted. It returns what must outlive the topic: the marks, without which a
// sender's resend would be stored a second time.
func (s *Set) Abandon() *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		s.drop(l.remote, l.backlog(), "the topic was deleted")
	}
	return &State{Marks: s.marks.encode()}
}

func (s *Set) link(remote string) *link {
	for _, l := range s.links {
		if l.remote == remote {
			return l
		}
	}
	return nil
}

func (s *Set) newLink(remote string, numbers lane) *link {
	l := &link{set: s, remote: remote, lane: numbers, state: Connecting, reason: "no handshake yet", totals: s.totals(remote)}
	l.life, l.cancel = context.WithCancel(context.Background())
	return l
}

func (s *Set) addLink(remote string, numbers lane) *link {
	l := s.newLink(remote, numbers)
	s.links = append(s.links, l)
	return l
}

func (s *Set) unlink(l *link) {
	l.stop()
	s.links = slices.DeleteFunc(s.links, func(other *link) bool { return other == l })
}

func (s *Set) removeLink(l *link) {
	s.unlink(l)
	s.drop(l.remote, l.backlog(), "the region was taken off the topic's clusters")
}

func (s *Set) drop(remote string, entries uint64, why string) {
	if entries == 0 {
		return
	}
	if s.dropped == nil {
		s.dropped = map[string]uint64{}
	}
	s.dropped[remote] += entries
	if l := s.link(remote); l != nil {
		l.drops.Add(int(entries), 0)
	}
	s.totals(remote).DroppedEntries.Add(entries)
	s.logger().Warn("entries were given up unconfirmed", "remote", remote, "entries", entries, "why", why)
}

func (s *Set) logger() *slog.Logger { return s.service.opts.Log.With("topic", s.topic) }
