package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/names"
)

// Backfills sums up, by destination, the backfills of all of a namespace's
// topics in this region. It fails unless every bundle's owner answers.
func (b *Broker) Backfills(ctx context.Context, ns names.Namespace) (map[string]federation.BackfillReport, error) {
	bundles, err := b.Bundles(ctx, ns)
	if err != nil {
		return nil, err
	}
	results, err := b.atBundles(ctx, bundles, call{Op: opBackfills})
	all := map[string]federation.BackfillReport{}
	for _, r := range results {
		addBackfills(all, r.Backfills)
	}
	return all, err
}

// backfillsIn answers opBackfills. It loads what is not loaded, so that no topic has yet to hear of an order.
func (b *Broker) backfillsIn(ctx context.Context, bun *bundle) (result, error) {
	if err := b.catchUp(ctx); err != nil {
		return result{}, err
	}
	r := result{Backfills: map[string]federation.BackfillReport{}}
	for _, name := range bun.logs.Topics() {
		err := bun.withSlot(ctx, name, func(s *slot) error {
			t, err := b.load(s, never)
			if err == nil {
				addBackfills(r.Backfills, t.Backfills())
			}
			return unlessNotFound(err)
		})
		if err != nil {
			return result{}, err
		}
	}
	return r, nil
}

func addBackfills(sums, more map[string]federation.BackfillReport) {
	for destination, report := range more {
		sum := sums[destination]
		sum.Add(report)
		sums[destination] = sum
	}
}
