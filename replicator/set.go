package replicator

import (
	"context"
	"log/slog"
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
	MessagesFrom(topiclog.Landmark) uint64
	Bounds() (start, end entry.Offset)
	Next() entry.Offset
	WaitStored(ctx context.Context, end entry.Offset) error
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
	post    post

	mu      sync.Mutex
	own     lane
	links   []*link
	marks   marks
	sources map[string]*source
	dropped map[string]uint64 // by remote; outlives the link
	obeyed  map[string]int64  // by remote, the last order to backfill that was acted on
	ttl     time.Duration
	rate    policy.Rate // of a link that nothing else gives one

	earlierLinks map[string]*PulsarLinkState // by remote; the values never change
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
		l.courier.start()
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

// AddressHere is Address for an entry that goes to no other region.
func (s *Set) AddressHere() entry.Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.own.last++
	return entry.AppendLane(entry.AppendOrigin(nil, s.local), s.own.id, s.own.last, s.local)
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

// linkNow is link for a caller that does not hold mu. The link may be removed at any moment.
func (s *Set) linkNow(remote string) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link(remote)
}

// linksNow likewise returns a copy of the links.
func (s *Set) linksNow() []*link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.links)
}

func (s *Set) newLink(remote string, numbers lane) *link {
	l := &link{set: s, remote: remote, lane: numbers, state: Connecting, reason: "no handshake yet", totals: s.totals(remote)}
	l.life, l.cancel = context.WithCancel(context.Background())
	return l
}

func (s *Set) addLink(remote string, numbers lane) *link {
	l := s.newLink(remote, numbers)
	l.courier = s.post.add(l)
	s.links = append(s.links, l)
	return l
}

func (s *Set) unlink(l *link) {
	s.rememberEnded(l)
	s.rememberEnded(l.sending())
	l.stop()
	s.links = slices.DeleteFunc(s.links, func(other *link) bool { return other == l })
}

func (s *Set) removeLink(l *link) {
	s.unlink(l)
	s.drop(l.remote, l.backlog(), "the region was taken off the topic's clusters")
}

func (s *Set) logger() *slog.Logger { return s.service.opts.Log.With("topic", s.topic) }
