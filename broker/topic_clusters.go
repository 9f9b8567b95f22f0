package broker

import (
	"context"

	"parallax/internal/names"
)

// CheckPlaceable refuses a name that cannot have clusters of its own. It is
// CheckCustomizable, except that a topic with a list need not be stored in this region.
func (b *Broker) CheckPlaceable(ctx context.Context, name names.Topic) error {
	if b.opts.Federation.View().TopicClusters(name) != nil {
		return CheckWhole(name)
	}
	return b.CheckCustomizable(ctx, name)
}

// SetTopicClusters gives a topic that this broker owns its own clusters, or with
// nil its namespace's. Like Customize, it takes a turn with the topic's deletion.
func (b *Broker) SetTopicClusters(ctx context.Context, name names.Topic, clusters []string) error {
	if err := b.CheckPlaceable(ctx, name); err != nil {
		return err
	}
	return b.withTopicSlot(ctx, name, func(s *slot) error {
		if view := b.opts.Federation.View(); !s.bundle.logs.Has(name) && view.Partitions(name) == 0 && view.TopicClusters(name) == nil {
			return notFound(name)
		}
		return b.opts.Federation.SetTopicClusters(ctx, name, clusters)
	})
}
