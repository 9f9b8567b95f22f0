package subscription

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/internal/wire"
)

var failoverSeeds = flag.Uint64("failover-seeds", 12, "how many histories TestNoUnacknowledgedMessageIsSkippedInAnyRegion tries")

// landmark is a creation or a seek, as the model sees it: by entries, not by lanes.
type landmark struct {
	step   int
	at     *site
	before map[*letter]bool // has a key for each entry that was there
}

// governs reports whether the landmark has a say over an entry in a region.
func (m *landmark) governs(l *letter, in *site) bool {
	before, held := m.before[l]
	return l.hasLaneInto(m.at) || in == m.at || held && !before
}

// lore is what a region has heard of the subscription, apart from acks.
type lore struct {
	ended  int // the step of the latest unsubscribe
	starts []*landmark
	seeks  map[*site]*landmark
}

func (k lore) exists() bool { return len(k.starts)+len(k.seeks) > 0 }

// with returns what is known after hearing other, and changes neither.
func (k lore) with(other lore) lore {
	both := lore{ended: max(k.ended, other.ended), seeks: map[*site]*landmark{}}
	for _, one := range []lore{k, other} {
		for _, m := range one.starts {
			if one.ended == both.ended && !slices.Contains(both.starts, m) {
				both.starts = append(both.starts, m)
			}
		}
		for at, m := range one.seeks {
			if m.step > both.ended && (both.seeks[at] == nil || m.step > both.seeks[at].step) {
				both.seeks[at] = m
			}
		}
	}
	return both
}

// unit is one message of an entry.
type unit struct {
	*letter
	index int
}

type rumour struct {
	to     *site
	update []byte
	lore   lore
}

// history drives three regions at random, and knows what each may pass over.
type history struct {
	t      *testing.T
	random *rand.Rand
	sites  []*site
	active *site
	step   int

	lore    map[*site]lore
	used    map[*site]int
	expired map[*site]map[*letter]bool
	acked   map[unit]int    // the latest step at which any consumer did
	certain map[unit][]lore // what the region knew, for each ack that it recorded
	rumours []rumour        // on their way, and may arrive late, twice or never
}

func TestNoUnacknowledgedMessageIsSkippedInAnyRegion(t *testing.T) {
	for seed := range *failoverSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			runRegionsWith(t, tinyLedgers, func(t *testing.T, a, b, c *site) {
				h := &history{
					t: t, random: rand.New(rand.NewPCG(seed, 8)), sites: a.peers, active: a,
					lore: map[*site]lore{}, used: map[*site]int{}, expired: map[*site]map[*letter]bool{a: {}, b: {}, c: {}},
					acked: map[unit]int{}, certain: map[unit][]lore{},
				}
				c.added = seed%3 > 0 // or else it comes later, with a backfill
				for _, s := range h.sites {
					if seed%4 > 1 {
						s.retain()
					}
				}
				for h.step = 1; h.step <= 200; h.step++ {
					c.added = c.added || h.step > 40
					a.sleep(time.Millisecond)
					h.act(seed%2 == 0 || h.step < 100)
					for _, s := range h.sites {
						h.checkCursor(s)
					}
				}
				h.heal()
			})
		})
	}
}

func (h *history) pick() *site { return h.sites[h.random.IntN(len(h.sites))] }

func (h *history) act(upheaval bool) {
	s, peer := h.pick(), h.pick()
	linked, exists := s != peer && s.added && peer.added, h.lore[s].exists()
	switch n := h.random.IntN(100); {
	case n < 18 && s.added:
		var to []*site
		if h.random.IntN(3) == 0 {
			to = []*site{peer}
		}
		s.write(to, slices.Repeat([]message{{batch: 3 * h.random.IntN(2)}}, 1+h.random.IntN(3))...)
	case n < 38 && linked:
		s.shipSome(peer, 1+h.random.IntN(8))
	case n < 38:
	case n < 56 && linked:
		for _, u := range s.export([]int{700, wire.MaxStateUpdate}[h.random.IntN(2)]) {
			r := rumour{peer, u, h.lore[s]}
			if h.rumours = append(h.rumours, r); h.random.IntN(3) > 0 {
				h.arrive(r)
			}
		}
	case n < 60 && len(h.rumours) > 0:
		h.arrive(h.rumours[h.random.IntN(len(h.rumours))])
	case n < 60:
	case n < 64:
		h.active = s
	case n < 80 && h.lore[h.active].exists():
		h.consume(h.active, true)
	case n < 83:
		s.restart()
	case n < 86:
		s.sleep(2 * time.Second)
	case !exists && s.added:
		s.create(Start{Earliest: h.random.IntN(2) == 0})
		h.used[s] = h.step
		h.lore[s] = h.lore[s].with(lore{ended: h.lore[s].ended, starts: []*landmark{h.landmark(s, h.floor(s))}})
	case exists && upheaval && len(s.ids) > 0:
		h.upset(s)
	}
}

func (h *history) view(s *site, f func(*acks)) {
	sub, err := s.set.lookup("s")
	require.NoError(h.t, err)
	require.Equal(h.t, h.lore[s].exists(), sub != nil, "step %d: whether %s has the subscription", h.step, s.name)
	if sub != nil {
		sub.cursor.View(f)
	}
}

func (h *history) floor(s *site) int {
	sub, _ := s.set.lookup("s")
	return int(sub.firstUnacked(0))
}

func (h *history) landmark(s *site, at int) *landmark {
	m := &landmark{step: h.step, at: s, before: map[*letter]bool{}}
	for o, l := range s.letters {
		m.before[l] = o < at
	}
	return m
}

func (h *history) upset(s *site) {
	moved := func(at int) {
		h.lore[s] = h.lore[s].with(lore{seeks: map[*site]*landmark{s: h.landmark(s, at)}})
	}
	switch n, o := h.random.IntN(10), h.random.IntN(len(s.ids)); {
	case n < 4:
		s.seekTo(o)
		moved(h.floor(s))
	case n < 5:
		s.giveUp(Cut{All: true})
		moved(len(s.ids))
	case n < 6:
		backlog := append(s.backlog(), len(s.ids)-1)
		s.giveUp(Cut{Entries: 1})
		moved(backlog[0] + 1)
		h.eachDone(s, func(u unit, o int) { // the new generation keeps the later acks
			if o > backlog[0] {
				h.acked[u] = h.step
			}
		})
	case n < 8:
		s.set.DiscardBefore(entry.Offset(o), Expired)
		for _, l := range s.letters[:o] {
			h.expired[s][l] = true
		}
	default:
		require.NoError(h.t, s.set.Delete(h.t.Context(), "s", false))
		h.lore[s], h.used[s] = lore{ended: h.step}, 0
	}
}

func (h *history) arrive(r rumour) {
	s := r.to
	known := h.lore[s].with(r.lore)
	if known.ended > h.lore[s].ended && h.lore[s].exists() && h.used[s] > known.ended {
		known.starts = append(known.starts, h.landmark(s, h.floor(s)))
	}
	if h.lore[s] = known; !known.exists() {
		h.used[s] = 0
	}
	s.hear(r.update)
}

// consume has a consumer take the backlog, and perhaps acknowledge some of it.
func (h *history) consume(s *site, acking bool) (got map[unit]bool) {
	cumulative := h.random.IntN(3) == 0
	c := s.consume(map[bool]Type{true: Exclusive, false: Shared}[cumulative], "app")
	h.used[s], got = h.step, map[unit]bool{}
	deliveries := c.takeDeliveries()
	for _, d := range deliveries {
		for i := range d.Messages() {
			if d.Remainder == nil || d.Remainder[0]>>i&1 == 1 {
				got[unit{s.letters[d.Offset], i}] = true
			}
		}
	}
	first, _ := s.log.Bounds()
	for o := int(first); o < len(s.letters); o++ {
		for i := range int(s.letters[o].draft.Messages) {
			if u := (unit{s.letters[o], i}); !got[u] {
				h.requireExcuse(s, u, o)
			}
		}
	}
	sent := map[unit]bool{}
	note := func(d Delivery, rest uint64) {
		for i := range d.Messages() {
			if u := (unit{s.letters[d.Offset], i}); rest>>i&1 == 0 && got[u] {
				h.acked[u], sent[u] = h.step, true
			}
		}
	}
	last := h.random.IntN(len(deliveries) + 1)
	for i, d := range deliveries {
		rest := uint64(h.random.IntN(2) * h.random.IntN(1<<d.Messages()))
		if d.Remainder != nil { // a client goes on from the remainder that it was sent
			rest &= d.Remainder[0]
		}
		switch {
		case !acking:
		case cumulative && i < last:
			note(d, 0)
		case cumulative && i == last:
			note(d, rest)
			c.ackThrough(int(d.Offset), rest)
		case !cumulative && h.random.IntN(2) == 0:
			note(d, rest)
			c.ackPart(int(d.Offset), rest)
		}
	}
	if cumulative && last == len(deliveries) && last > 0 && acking {
		c.ackThrough(int(deliveries[last-1].Offset))
	}
	c.leave()
	// A whole ack vouches for all of its batch. An exempt entry is not recorded at all.
	h.eachDone(s, func(u unit, _ int) {
		if sent[u] {
			h.certain[u] = append(h.certain[u], h.lore[s])
		}
		for i := range int(u.draft.Messages) {
			if sent[unit{u.letter, i}] {
				h.acked[u] = h.step
			}
		}
	})
	return got
}

// eachDone calls f for the retained messages that a region's cursor has.
func (h *history) eachDone(s *site, f func(u unit, offset int)) {
	first, _ := s.log.Bounds()
	done := map[unit]int{}
	h.view(s, func(a *acks) {
		for o := first; int(o) < len(s.letters); o++ {
			for i, rest := 0, a.Remainder(o); i < int(s.letters[o].draft.Messages); i++ {
				if a.Contains(o) || rest != nil && rest[0]>>i&1 == 0 {
					done[unit{s.letters[o], i}] = int(o)
				}
			}
		}
	})
	for u, o := range done {
		f(u, o)
	}
}

func (h *history) checkCursor(s *site) {
	h.eachDone(s, func(u unit, o int) { h.requireExcuse(s, u, o) })
}

// requireExcuse is the promise: a region passes over only what a consumer has
// acknowledged since the latest seek that it knows of, what lies before that seek
// or before every start, and what it has expired itself.
func (h *history) requireExcuse(s *site, u unit, offset int) {
	known := h.lore[s]
	marks, since := known.starts, known.ended
	for _, m := range known.seeks {
		if m.step > since && m.governs(u.letter, s) {
			marks, since = []*landmark{m}, m.step
		}
	}
	var before, ahead bool
	for _, m := range marks {
		if m.governs(u.letter, s) {
			before, ahead = before || m.before[u.letter], ahead || !m.before[u.letter]
		}
	}
	if (!before || ahead) && h.acked[u] < max(since, 1) && !h.expired[s][u.letter] {
		h.t.Fatalf("step %d: %s skips message %d of entry %d, acknowledged at step %d; it is due since step %d",
			h.step, s.name, u.index, offset, h.acked[u], since)
	}
}

// heal lets everything cross. No region may then repeat what was acknowledged in knowledge of the last seeks.
func (h *history) heal() {
	for range 3 {
		for _, s := range h.sites {
			for _, peer := range h.sites {
				if peer == s {
					continue
				}
				s.ship(peer)
				for _, u := range s.export(wire.MaxStateUpdate) {
					h.arrive(rumour{peer, u, h.lore[s]})
				}
			}
		}
	}
	for _, s := range h.sites {
		final := h.lore[s]
		if h.checkCursor(s); !final.exists() {
			continue
		}
		for u := range h.consume(s, false) {
			for _, then := range h.certain[u] {
				require.False(h.t, then.ended == final.ended && maps.Equal(then.seeks, final.seeks),
					"%s repeats message %d of entry %d", s.name, u.index, slices.Index(s.letters, u.letter))
			}
		}
	}
}
