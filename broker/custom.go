package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// CheckCustomizable refuses a name that cannot have rules and properties: a
// partition's, or that of a topic that does not exist.
func (b *Broker) CheckCustomizable(ctx context.Context, name names.Topic) error {
	if err := CheckWhole(name); err != nil {
		return err
	}
	_, err := b.Partitions(ctx, name, false)
	return err
}

// CheckWhole refuses a partition's name as the holder of rules or properties.
func CheckWhole(name names.Topic) error {
	if base, index := name.Base(); index >= 0 {
		return fault.New(fault.Precondition, "%s names a partition, which has no policies or properties of its own: use %s", name, base)
	}
	return nil
}

// Customize changes the rules and properties of a topic that this broker owns.
// It takes a turn with the topic's deletion, so that it leaves nothing behind.
func (b *Broker) Customize(ctx context.Context, name names.Topic, change func(*federation.Custom) error) error {
	if err := b.CheckCustomizable(ctx, name); err != nil {
		return err
	}
	return b.withTopicSlot(ctx, name, func(s *slot) error {
		if !s.bundle.logs.Has(name) && b.opts.Federation.View().Partitions(name) == 0 {
			return notFound(name)
		}
		return b.opts.Federation.Customize(ctx, federation.OfTopic(name), change)
	})
}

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

// forgetEarlier runs in a name's turn before a topic is made under it, and clears
// what an earlier topic left if its broker died in the middle of deleting it.
func (b *Broker) forgetEarlier(ctx context.Context, name names.Topic) error {
	if b.isCounted(name) {
		return nil
	}
	return b.opts.Federation.ForgetLeftovers(ctx, name)
}

// forgetDeleted runs in a name's turn after its topic is deleted, and clears what
// was set on it. One that was only inactive keeps its grants.
func (b *Broker) forgetDeleted(ctx context.Context, name names.Topic, inactive bool) error {
	if b.isCounted(name) {
		return nil
	}
	if inactive {
		return b.opts.Federation.ForgetInactive(ctx, name)
	}
	return b.opts.Federation.ForgetTopic(ctx, name)
}

// isCounted reports whether a name is a partition's or a partitioned topic's, whose settings last as long as its count.
func (b *Broker) isCounted(name names.Topic) bool {
	_, index := name.Base()
	return index >= 0 || b.opts.Federation.View().Partitions(name) > 0
}
