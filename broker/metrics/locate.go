package metrics

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"parallax/broker/topic"
	"parallax/internal/clock"
)

const (
	parallelReads = 8
	readTimeout   = 5 * time.Second
	// followPause is the rest between rounds that read from bookies.
	followPause = time.Second
)

// Locator reads, in the background, the entries whose ages a scrape could only
// estimate. It stays with a topic while its backlog is being worked off from
// bookies, so the ages are never far behind, and otherwise it rests.
type Locator struct {
	wake chan struct{}

	mu      sync.Mutex
	pending map[*topic.Topic]struct{}
}

func newLocator() *Locator {
	return &Locator{wake: make(chan struct{}, 1), pending: map[*topic.Topic]struct{}{}}
}

// Follow has a topic's ages made exact. It never blocks.
func (l *Locator) Follow(t *topic.Topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending[t] = struct{}{}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (l *Locator) Run(ctx context.Context) {
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		if l.round(ctx) {
			clock.Sleep(ctx, followPause)
		}
	}
}

// round serves the pending topics, and reports whether any needed a bookie.
func (l *Locator) round(ctx context.Context) (read bool) {
	l.mu.Lock()
	topics := l.pending
	l.pending = map[*topic.Topic]struct{}{}
	l.mu.Unlock()

	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for t := range topics {
		if ctx.Err() != nil || !t.Reading(time.Now()).Estimated {
			continue
		}
		read = true
		reads.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			// After a failure the estimate stands, and the next scrape asks again.
			if t.Locate(ctx) == nil {
				l.Follow(t)
			}
			return nil
		})
	}
	_ = reads.Wait()
	return read
}
