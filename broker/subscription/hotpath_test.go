package subscription

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/ledger/topiclog/logtest"
)

// pipe is a sink that passes on ids without allocating, and never fills.
type pipe chan entry.ID

func (p pipe) Deliver(batch []Delivery) int {
	for i := range batch {
		p <- batch[i].ID
	}
	return len(batch)
}

func (pipe) Active(bool)                {}
func (pipe) Closed()                    {}
func (pipe) Alive(context.Context) bool { return true }

const roundEntries = 500

// consumption is the ways to acknowledge on the hot path.
var consumption = []struct {
	kind       Type
	cumulative bool
	replicated bool
}{
	{Exclusive, true, false}, {Exclusive, false, false}, {Shared, false, false}, {KeyShared, false, false},
	{Exclusive, true, true}, {Shared, false, true},
}

// consumeRounds stores that many rounds of entries, in real time, and returns a
// function that consumes one round with an ack command for each entry.
func consumeRounds(t testing.TB, kind Type, cumulative, replicated bool, rounds int) func() {
	lanes := func() (entry.Offset, map[entry.LaneID]uint64, error) { return 0, nil, nil } // asked before the first entry
	p := newTopic(t, setup{config: func(c *Config) { c.Region, c.Lanes = "here", lanes }}, func() {})
	ids, o := make(pipe, roundEntries), durable(kind, "a")
	o.Replicated = replicated
	c, err := p.set.Subscribe(t.Context(), o, ids)
	require.NoError(t, err)
	c.Start()
	drafts := slices.Repeat([]entry.Draft{message{}.draft(t)}, roundEntries)
	for round := range rounds {
		for i := range drafts {
			number := uint64(round*roundEntries + i + 1)
			drafts[i].Route = entry.AppendLane(entry.AppendLane(entry.AppendOrigin(nil, "here"), 1, number, "here"), 2, number, "there")
		}
		logtest.Append(t, p.log, drafts...)
	}
	return func() {
		c.Flow(roundEntries)
		for range roundEntries {
			if ack := (Ack{ID: <-ids}); cumulative {
				c.AckCumulative(ack)
			} else {
				c.Ack([]Ack{ack})
			}
		}
	}
}

func TestNoAllocationPerMessage(t *testing.T) {
	for _, c := range consumption {
		t.Run(fmt.Sprintf("%v/cumulative=%v/replicated=%v", c.kind, c.cumulative, c.replicated), func(t *testing.T) {
			const rounds = 40
			perRound := testing.AllocsPerRun(rounds, consumeRounds(t, c.kind, c.cumulative, c.replicated, rounds+1))
			limit := 5.0
			if c.replicated { // naming and checkpoints go by the clock, and allocate for each run
				limit = roundEntries / 5
			}
			require.LessOrEqual(t, perRound, limit, "for %d messages", roundEntries)
		})
	}
}

func BenchmarkDeliverAndAck(b *testing.B) {
	for _, c := range consumption {
		b.Run(fmt.Sprintf("%v/cumulative=%v/replicated=%v", c.kind, c.cumulative, c.replicated), func(b *testing.B) {
			rounds := b.N/roundEntries + 1
			round := consumeRounds(b, c.kind, c.cumulative, c.replicated, rounds)
			b.ReportAllocs()
			b.ResetTimer()
			for range rounds {
				round()
			}
		})
	}
}

// Each entry's Wake races with its permit. Virtual time moves only if both have been missed.
func TestNoWakeUpIsLost(t *testing.T) {
	forEachType(t, setup{}, func(t *testing.T, p *topic, o Options) {
		const entries = 2000
		ids := make(pipe, entries)
		c, err := p.set.Subscribe(t.Context(), o, ids)
		require.NoError(t, err)
		c.Start()
		drafts := []entry.Draft{message{}.draft(t)}
		for range entries {
			var both sync.WaitGroup
			both.Go(func() { c.Flow(1) })
			_, id, err := p.log.Append(drafts)
			require.NoError(t, err)
			select {
			case delivered := <-ids:
				require.Equal(t, id, delivered)
			case <-time.After(time.Minute):
				t.Fatalf("entry %v was stored, had a permit, and was not delivered", id)
			}
			both.Wait()
			c.Ack([]Ack{{ID: id}})
		}
	})
}
