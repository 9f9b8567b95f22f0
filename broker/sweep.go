package broker

import (
	"context"
	"time"

	"parallax/broker/topic"
)

const (
	defaultSweepInterval = 30 * time.Second
	// parallelVisits is how many topics a sweep visits at once. Few visits wait for anything.
	parallelVisits = 16
)

// sweepRegularly is the one loop that applies the rules which go by the clock,
// so that no topic needs a timer for them.
func (b *Broker) sweepRegularly() {
	ticker := time.NewTicker(b.opts.SweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			b.Sweep(b.life)
		case <-b.life.Done():
			return
		}
	}
}

// Sweep visits every loaded topic, as the broker does by itself every
// SweepInterval. What fails is logged, and left to the next sweep.
func (b *Broker) Sweep(ctx context.Context) {
	b.collectionPaused.Store(false)
	for _, bun := range b.heldBundles() {
		b.within(ctx, bun, func(ctx context.Context) {
			visit(ctx, bun.loaded(), func(t *topic.Topic) { b.sweepTopic(ctx, bun, t, time.Now()) })
		})
	}
	b.collectPartitioned(ctx)
}

// sweepTopic is a topic's share of a sweep. The caller is among the bundle's
// users. A step may wait for storage, but only if it has something to do.
func (b *Broker) sweepTopic(ctx context.Context, bun *bundle, t *topic.Topic, now time.Time) {
	if err := t.Sweep(ctx, now); err != nil && ctx.Err() == nil && !t.Closed() {
		b.opts.Log.Warn("cannot apply a topic's policies; will try again", "bundle", bun.name, "topic", t.Name(), "error", err)
	}
	b.collectIfInactive(ctx, bun, t)
}

// within calls f as one of a bundle's users, if the bundle is still held. Its
// context ends with the bundle, or after stepTimeout.
func (b *Broker) within(ctx context.Context, bun *bundle, f func(context.Context)) {
	b.mu.Lock()
	held := bun.life.Err() == nil
	if held {
		bun.users.Add(1)
	}
	b.mu.Unlock()
	if !held {
		return
	}
	defer bun.users.Done()
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	defer context.AfterFunc(bun.life, cancel)()
	f(ctx)
}
