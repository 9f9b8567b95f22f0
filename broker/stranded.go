package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/names"
)

// Strandings returns what a namespace's topics in this region remember of its
// failovers, by the stored configuration. It fails unless every bundle's owner answers.
func (b *Broker) Strandings(ctx context.Context, ns names.Namespace) (all []federation.Stranding, _ error) {
	bundles, err := b.Bundles(ctx, ns)
	if err != nil {
		return nil, err
	}
	results, err := b.atBundles(ctx, bundles, call{Op: opStrandings})
	for _, r := range results {
		all = append(all, r.Strandings...)
	}
	return all, err
}

// strandingsIn answers opStrandings. It loads what is not loaded, so that no topic has yet to hear of a move.
func (b *Broker) strandingsIn(ctx context.Context, bun *bundle) (result, error) {
	if err := b.catchUp(ctx); err != nil {
		return result{}, err
	}
	all, err := gather(bun.logs.Topics(), func(name names.Topic) ([]federation.Stranding, error) {
		t, err := b.loadedIn(ctx, bun, name)
		if t == nil {
			return nil, err
		}
		s, some, err := t.Stranding(ctx)
		if !some {
			return nil, err
		}
		return []federation.Stranding{s}, err
	})
	return result{Strandings: all}, err
}

// ListStranded gives a topic, or a partition, a survivor's answer to its open lists.
func (b *Broker) ListStranded(ctx context.Context, name names.Topic, answer federation.Survival) error {
	_, err := b.onTopic(ctx, name, call{Op: opListStranded, Survival: answer})
	return err
}

// StrandedEntries returns a page of what a failover stranded in this region.
func (b *Broker) StrandedEntries(ctx context.Context, q federation.StrandedQuery) (federation.StrandedPage, error) {
	r, err := b.onTopic(ctx, q.Topic, call{Op: opStrandedEntries, Stranded: q})
	return r.Stranded, err
}
