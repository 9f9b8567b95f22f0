package replicator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/ledger/topiclog"
)

// membership is the model of one origin's dealings with one other region. It
// names messages by their place among all that the simulation has sent.
type membership struct {
	listed bool
	// While listed, the region must get all after owedAfter. It may have any in spans, which end at a removal.
	owedAfter int
	spans     [][2]int
	holed     bool // it was once added without the history
	fillings  int  // how often a backfill has had to go behind newer messages
}

// comings is the simulation with regions that are added and removed. Each origin
// changes its own list, as each hears of a change at a time of its own.
type comings struct {
	*simulation
	members     map[[2]string]*membership
	interrupted int // faults that met a backfill under way
}

func TestEachRegionGetsWhatItsMembershipsGiveItOnceAndInOrder(t *testing.T) {
	s := setup{regions: []string{"west", "east", "cent"}, logs: topiclog.Options{Rollover: topiclog.Rollover{MaxEntries: 20}}}
	interrupted := 0
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			inWorld(t, s, func(t *testing.T, w *world) {
				sim := &simulation{world: w, random: rand.New(rand.NewPCG(seed, 1)), epochs: map[string]*atomic.Int64{}, confirmed: map[string][]string{}}
				c := &comings{simulation: sim, members: map[[2]string]*membership{}}
				for _, a := range w.names {
					sim.epochs[a] = new(atomic.Int64)
					w.subscribe(a)
					w.setClusters(a, a)
					for _, b := range w.names {
						c.members[[2]string{a, b}] = new(membership)
					}
				}
				for range 170 {
					c.step()
				}
				c.check()
				interrupted += c.interrupted
			})
		})
	}
	require.Positive(t, interrupted)
}

func (c *comings) step() {
	order := c.random.Perm(len(c.names))
	a, b := c.names[order[0]], c.names[order[1]]
	if c.random.IntN(100) >= 18 {
		link, epoch := c.stats(a).Replication[b], c.epochs[a].Load()+c.epochs[b].Load()
		c.simulation.step()
		if link.Backfill != nil && link.Backfill.Remaining > 0 && c.epochs[a].Load()+c.epochs[b].Load() > epoch {
			c.interrupted++
		}
		return
	}
	m := c.members[[2]string{a, b}]
	m.listed = !m.listed
	list := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return name != a && !c.members[[2]string{a, name}].listed })
	switch {
	case !m.listed:
		c.setClusters(a, list...)
		m.spans = append(m.spans, [2]int{m.owedAfter, c.sent})
	case c.random.IntN(5) == 0:
		c.setClusters(a, list...)
		m.owedAfter, m.holed = c.sent, true
	default:
		rates := []int64{federation.MinBackfillRate, 4 * federation.MinBackfillRate, federation.UnlimitedBackfill}
		c.backfill(a, rates[c.random.IntN(len(rates))], list...)
		// A backfill that is cut short leaves the hole to the next.
		if m.owedAfter = 0; m.holed {
			m.fillings++
		}
	}
}

func (c *comings) check() {
	for _, a := range c.names {
		for _, b := range c.names {
			c.heal(a, b)
		}
	}
	time.Sleep(10 * time.Minute)

	for _, origin := range c.names {
		own := c.regions[origin].Read(orders)
		for _, remote := range c.names {
			if remote == origin {
				continue
			}
			m := c.members[[2]string{origin, remote}]
			var got []string
			for _, held := range c.regions[remote].Read(orders) {
				if held.From == origin {
					got = append(got, held.Text)
				}
			}
			var want []string
			for _, held := range own {
				var n int
				if _, err := fmt.Sscanf(held.Text, origin+" %d", &n); err != nil || held.To != nil && !slices.Contains(held.To, remote) {
					continue
				}
				possible := slices.ContainsFunc(m.spans, func(s [2]int) bool { return s[0] < n && n <= s[1] })
				if m.listed && n > m.owedAfter || possible && slices.Contains(got, held.Text) {
					want = append(want, held.Text)
				}
			}
			require.Equal(c.t, want, slices.Sorted(slices.Values(got)), "from %s to %s", origin, remote)
			descents := 0
			for i := 1; i < len(got); i++ {
				if got[i] < got[i-1] {
					descents++
				}
			}
			require.LessOrEqual(c.t, descents, m.fillings, "from %s to %s: %v", origin, remote, got)
			if m.listed {
				link := c.link(origin, remote)
				require.Zero(c.t, link.ReplicationBacklog+link.MissedEntries)
				require.True(c.t, link.Connected, link.Reason)
			}
		}
	}
}
