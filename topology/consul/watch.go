package consul

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"
	"golang.org/x/time/rate"

	"parallax/internal/clock"
	"parallax/topology"
)

const (
	// watchWait is how long Consul holds a query for a change. Some versions cut
	// every request at 30 s.
	watchWait = 20 * time.Second
	// A watch asks at this rate at most, after a burst. One whose prefix has no
	// keys is woken by every write in the datacenter.
	watchInterval = 50 * time.Millisecond
	watchBurst    = 5
)

// Watch implements topology.Store. It delivers nothing while Consul is away.
func (s *Store) Watch(ctx context.Context, prefix string) <-chan []topology.Record {
	return stream(ctx, s, func(ctx context.Context, out chan<- []topology.Record) {
		var last []stamp // nil before the first delivery
		s.agent.poll(ctx, watchWait, func(q *api.QueryOptions) (uint64, error) {
			records, index, err := s.awaitChange(q, prefix)
			if err != nil {
				return 0, err
			}
			if now := stamps(records); last == nil || !slices.Equal(now, last) {
				last = now
				select {
				case out <- records:
				case <-ctx.Done():
				}
			}
			return index, nil
		})
	})
}

func (s *Store) awaitChange(q *api.QueryOptions, prefix string) ([]topology.Record, uint64, error) {
	// A server that has restarted or lost its lead would otherwise answer from the past.
	q.RequireConsistent = true
	pairs, meta, err := s.agent.watches.KV().List(s.root+prefix, q)
	if err != nil {
		return nil, 0, err
	}
	// Nothing is also the answer to a token that has lost its rights, and after a break
	// the keys may be another region's. List can tell both.
	if broken := q.WaitIndex == 0 || meta.LastIndex < q.WaitIndex || s.bereft.Load(); len(pairs) == 0 || broken && s.anchor.Load() != nil {
		records, err := s.List(q.Context(), prefix)
		return records, meta.LastIndex, err
	}
	return s.records(pairs), meta.LastIndex, nil
}

// stamp is what a watch remembers of a record, which its receiver may change.
type stamp struct {
	key     string
	version topology.Version
}

func stamps(records []topology.Record) []stamp {
	all := make([]stamp, len(records))
	for i, r := range records {
		all[i] = stamp{r.Key, r.Version}
	}
	return all
}

// stream returns the channel that run feeds until ctx ends or the store closes.
func stream[T any](ctx context.Context, s *Store, run func(context.Context, chan<- T)) <-chan T {
	out := make(chan T)
	started := s.spawn(func() {
		defer close(out)
		ctx, cancel := s.whileOpen(ctx)
		defer cancel()
		run(ctx, out)
	})
	if !started {
		close(out)
	}
	return out
}

// poll repeats a blocking query until ctx ends. ask makes it with the options
// given, and returns the index of the answer.
func (a *agent) poll(ctx context.Context, wait time.Duration, ask func(*api.QueryOptions) (uint64, error)) {
	pace := rate.NewLimiter(rate.Every(watchInterval), watchBurst)
	var seen uint64 // 0 asks for an answer at once
	for clock.Sleep(ctx, pace.Reserve().Delay()) && ctx.Err() == nil {
		spell, release := a.untilReturn(ctx)
		attempt, cancel := context.WithTimeout(spell, wait+wait/4) // Consul adds up to a sixteenth
		index, err := ask((&api.QueryOptions{WaitIndex: seen, WaitTime: wait}).WithContext(attempt))
		returned := spell.Err() != nil
		cancel()
		release()
		// Waiting on an index that Consul has fallen below, after a restore or a
		// wipe, would sleep through changes.
		if err != nil || index < seen {
			seen = 0
		} else {
			seen = max(index, 1)
		}
		if err != nil && !returned {
			clock.Sleep(ctx, retryDelay)
		}
	}
}
