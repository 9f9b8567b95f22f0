package broker

import (
	"context"
	"sync"
	"time"

	"parallax/broker/topic"
	"parallax/internal/clock"
)

// checkPause is the rest between rounds of checks, and so about how long
// producers can go on past a limit.
const checkPause = 250 * time.Millisecond

// watchlist has the topics that have asked for a Check: they have a limit, and
// have stored a message or had their rules changed. Idle ones are left to the sweep.
type watchlist struct {
	filled chan struct{} // holds one value

	mu     sync.Mutex
	topics []*topic.Topic // each is here once at most
}

func (w *watchlist) add(t *topic.Topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.topics = append(w.topics, t)
	select {
	case w.filled <- struct{}{}:
	default:
	}
}

func (w *watchlist) take() (topics []*topic.Topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	topics, w.topics = w.topics, nil
	return topics
}

// serveWatchlist checks the topics that ask for it, until the broker stops.
func (b *Broker) serveWatchlist() {
	for {
		select {
		case <-b.watchlist.filled:
		case <-b.life.Done():
			return
		}
		b.checkTopics(b.life, b.watchlist.take())
		clock.Sleep(b.life, checkPause)
	}
}

func (b *Broker) checkTopics(ctx context.Context, topics []*topic.Topic) {
	visit(ctx, topics, func(t *topic.Topic) {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		if err := t.Check(ctx, time.Now()); err != nil { // the sweep meets it too, and warns
			b.opts.Log.Debug("cannot check a topic's quotas", "topic", t.Name(), "error", err)
		}
	})
}

// CheckQuotas applies backlog quotas and tenants' caps to every topic of the
// region now, but for those of a broker that does not answer in time.
func (b *Broker) CheckQuotas(ctx context.Context) error {
	b.callOthersWithin(ctx, spreadTimeout, call{Op: opCheckQuotas})
	return b.checkQuotasHere(ctx)
}

func (b *Broker) checkQuotasHere(ctx context.Context) error {
	b.footprints.outdate()
	for _, bun := range b.heldBundles() {
		b.checkTopics(ctx, bun.loaded())
	}
	return ctx.Err()
}
