package broker

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"parallax/internal/clock"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// parallelHandovers is few, because a bundle's clients wait for its own
	// handover only, and that is quickest with the machine to itself.
	parallelHandovers = 2
	// heirTimeout is how long a handover waits to see the heir's claim.
	heirTimeout = 2 * time.Second
	// linger is how long a drained broker still answers lookups. The clients that
	// it has just closed come back to it first, after a tenth of a second.
	linger = 500 * time.Millisecond
)

// drain takes no more bundles, and hands those held to the other brokers.
func (b *Broker) drain(ctx context.Context) error {
	b.announce(func(r *report) { r.Draining = true })
	// A move that cannot finish is waiting for the metadata, and ends with the broker's life.
	settling, cancel := context.WithTimeout(ctx, heirTimeout)
	defer cancel()
	_ = b.await(settling, func() bool { return len(b.moving) == 0 })

	heirs := map[*bundle]topology.Heir{}
	var handovers errgroup.Group
	handovers.SetLimit(parallelTopics)
	b.mu.Lock()
	plan, handed := b.plan(), false
	for ns, bundles := range b.held {
		for _, bun := range bundles {
			heirs[bun] = topology.Heir{Broker: plan.Place(bun.name, b.othersEligible(ns))}
			handed = handed || heirs[bun].Broker != ""
		}
	}
	b.mu.Unlock()
	if handed {
		handovers.SetLimit(parallelHandovers)
	}

	for bun, heir := range heirs {
		handovers.Go(func() error {
			err := b.move(ctx, bun, func() error { return b.handOver(ctx, bun, heir, "a stop") })
			if heir.Broker != "" && err == nil {
				b.awaitHeir(ctx, bun.name)
			}
			return err
		})
	}
	err := handovers.Wait()
	if handed {
		if !clock.Sleep(ctx, linger) {
			err = errors.Join(err, ctx.Err())
		}
	}
	return err
}

// awaitHeir returns once another broker has claimed the bundle, or none has for too long.
func (b *Broker) awaitHeir(ctx context.Context, name names.Bundle) {
	ctx, cancel := context.WithTimeout(ctx, heirTimeout)
	defer cancel()
	_ = b.await(ctx, func() bool {
		claim, claimed := b.owners.Claims[name]
		return claimed && claim.Owner != b.opts.Name || len(b.othersEligible(name.Namespace)) == 0
	})
}
