package subscription

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/internal/wire"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
)

// site is a topic in one of several regions. The test plays the links and the
// couriers: nothing crosses until it says so.
type site struct {
	*topic
	name  string
	peers []*site // all of them, this one too
	added bool    // entries published from now on can be addressed here

	published []*letter
	sent      map[*site]int // how many of those each peer has had its turn at
	numbers   map[*site]uint64
	letters   []*letter // by offset

	mu      sync.Mutex
	marks   map[entry.LaneID]uint64
	changes int
}

// letter is an entry, wherever it is.
type letter struct {
	draft entry.Draft
	to    []*site // its replication list, or nil
}

func (l *letter) hasLaneInto(s *site) bool { return l.draft.Route.Into(s.name).ID != 0 }

// runRegions runs a test in virtual time, on the regions a, b and c.
func runRegions(t *testing.T, test func(t *testing.T, a, b, c *site)) {
	t.Helper()
	runRegionsWith(t, topiclog.Rollover{}, test)
}

// tinyLedgers has what nothing holds trimmed soon.
var tinyLedgers = topiclog.Rollover{MaxEntries: 3}

func runRegionsWith(t *testing.T, rollover topiclog.Rollover, test func(t *testing.T, a, b, c *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		all := make([]*site, 3)
		for i, name := range []string{"a", "b", "c"} {
			s := &site{name: name, peers: all, added: true, sent: map[*site]int{}, numbers: map[*site]uint64{}, marks: map[entry.LaneID]uint64{}}
			s.topic = newTopic(t, setup{
				storage: topiclog.Options{Rollover: rollover},
				config:  func(c *Config) { c.Region, c.Lanes, c.Changed = name, s.lanes, s.changed },
			}, synctest.Wait)
			all[i] = s
		}
		test(t, all[0], all[1], all[2])
	})
}

func (s *site) lanes() (entry.Offset, map[entry.LaneID]uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Next(), maps.Clone(s.marks), nil
}

func (s *site) changed(bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes++
}

func (s *site) takeChanges() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.changes
	s.changes = 0
	return n
}

func (s *site) laneTo(to *site) entry.LaneID {
	return entry.LaneID(s.name[0])<<8 | entry.LaneID(to.name[0])
}

// write publishes messages, to the listed regions or else to all.
func (s *site) write(to []*site, messages ...message) {
	var letters []*letter
	for _, m := range messages {
		l := &letter{draft: m.draft(s.t), to: to}
		route := entry.AppendOrigin(nil, s.name)
		for _, peer := range s.peers {
			if peer == s || peer.added && s.added && (to == nil || slices.Contains(to, peer)) {
				s.numbers[peer]++
				route = entry.AppendLane(route, s.laneTo(peer), s.numbers[peer], peer.name)
			}
		}
		l.draft.Route = route
		letters = append(letters, l)
	}
	s.published = append(s.published, letters...)
	s.store(letters)
}

func (s *site) writePlain(n int, to ...*site) { s.write(to, make([]message, n)...) }

// store appends copies. One that has no lane into this region comes as a backfill's does.
func (s *site) store(letters []*letter) {
	if len(letters) == 0 {
		return
	}
	drafts, marks := make([]entry.Draft, len(letters)), map[entry.LaneID]uint64{}
	for i, l := range letters {
		drafts[i] = l.draft
		if route := l.draft.Route; !l.hasLaneInto(s) {
			own := route.Into(string(route.Origin()))
			drafts[i].Route = route.Rerouted(own.ID, own.Number, s.name)
		}
		lane := drafts[i].Route.Into(s.name)
		marks[lane.ID] = lane.Number
	}
	_, id := logtest.Append(s.t, s.log, drafts...)
	s.mu.Lock()
	maps.Copy(s.marks, marks)
	s.mu.Unlock()
	for range letters {
		s.ids = append(s.ids, id)
		id.Entry++
	}
	s.letters = append(s.letters, letters...)
	s.settle()
}

// shipSome takes the next n published entries to a peer, as far as their lists allow: history too.
func (s *site) shipSome(to *site, n int) {
	end := min(s.sent[to]+n, len(s.published))
	letters := slices.DeleteFunc(slices.Clone(s.published[s.sent[to]:end]), func(l *letter) bool {
		return l.to != nil && !slices.Contains(l.to, to)
	})
	s.sent[to] = end
	to.store(letters)
}

func (s *site) ship(to ...*site) {
	for _, peer := range to {
		s.shipSome(peer, len(s.published))
	}
}

func (s *site) export(limit int) [][]byte {
	updates, err := s.set.Export("", limit)
	require.NoError(s.t, err)
	return updates
}

func (s *site) hear(updates ...[]byte) {
	for _, u := range updates {
		require.NoError(s.t, s.set.Merge(s.t.Context(), "peer", u))
	}
	s.settle()
}

// tell takes the subscriptions' state to some peers.
func (s *site) tell(to ...*site) {
	for _, peer := range to {
		peer.hear(s.export(wire.MaxStateUpdate)...)
	}
}

// restart is reload with what the topic would checkpoint for the Set.
func (s *site) restart() {
	var err error
	s.config.Restored, err = s.set.Snapshot()
	require.NoError(s.t, err)
	s.reload()
}

// consume joins the replicated subscription "s", which starts at the earliest entry.
func (s *site) consume(t Type, name string) *client {
	o := durable(t, name)
	o.Replicated = true
	return s.join(o, 1<<20)
}

func (s *site) create(start Start) {
	require.NoError(s.t, s.set.CreateReplicated(s.t.Context(), "s", start, nil))
}

func (s *site) seekTo(offset int) {
	require.NoError(s.t, s.set.Seek(s.t.Context(), "s", Target{ID: &s.ids[offset]}))
}

func (s *site) giveUp(cut Cut) { require.NoError(s.t, s.set.GiveUp(s.t.Context(), "s", cut)) }

// backlog returns the offsets that the cursor of "s" lacks.
func (s *site) backlog() (offsets []int) {
	sub, err := s.set.lookup("s")
	require.NoError(s.t, err)
	require.NotNil(s.t, sub)
	for o := sub.firstUnacked(0); int(o) < len(s.ids); o = sub.firstUnacked(o + 1) {
		offsets = append(offsets, int(o))
	}
	return offsets
}

func (s *site) expectBacklog(offsets ...int) {
	s.t.Helper()
	require.Equal(s.t, offsets, s.backlog())
}

// retain keeps every entry from trimming.
func (s *site) retain() {
	_, err := s.log.CreateCursor(s.t.Context(), "pulsar.repl.retention", 0, nil)
	require.NoError(s.t, err)
}
