package broker

import (
	"context"
	"sync"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

const (
	// Of the owner of Bundle.
	opStrandings op = "strandings"
	// Of the owner of Topic, as one log.
	opListStranded    op = "list-stranded"
	opStrandedEntries op = "stranded-entries"
)

// Strandings returns what a namespace's topics in this region remember of its
// failovers, by the stored configuration. It fails unless every bundle's owner answers.
func (b *Broker) Strandings(ctx context.Context, ns names.Namespace) (all []federation.Stranding, _ error) {
	bundles, err := b.Bundles(ctx, ns)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	err = each(bundles, func(o BundleOwner) error {
		r, err := b.atOwner(ctx, call{Op: opStrandings, Bundle: o.Bundle})
		mu.Lock()
		defer mu.Unlock()
		all = append(all, r.Strandings...)
		return err
	})
	return all, err
}

// strandingsIn answers opStrandings. It loads what is not loaded, so that no topic has yet to hear of a move.
func (b *Broker) strandingsIn(ctx context.Context, bun *bundle, c call) (r result, _ error) {
	if bun.name != c.Bundle {
		return result{}, fault.New(fault.Unavailable, "bundle %s has just been split", c.Bundle)
	}
	if err := b.catchUp(ctx); err != nil {
		return result{}, err
	}
	var mu sync.Mutex
	err := each(bun.logs.Topics(), func(name names.Topic) error {
		var t *topic.Topic
		if err := bun.withSlot(ctx, name, func(s *slot) (err error) {
			t, err = b.load(s, never)
			return err
		}); err != nil {
			return unlessNotFound(err)
		}
		s, some, err := t.Stranding(ctx)
		if some {
			mu.Lock()
			defer mu.Unlock()
			r.Strandings = append(r.Strandings, s)
		}
		return err
	})
	return r, err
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
