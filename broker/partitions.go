package broker

import (
	"cmp"
	"context"
	"slices"

	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// isPartition reports whether t is one of a partitioned topic's partitions.
func isPartition(v *federation.View, t names.Topic) bool {
	base, index := t.Base()
	return index >= 0 && index < v.Partitions(base)
}

func partitionRange(base names.Topic, from, to int) []names.Topic {
	var partitions []names.Topic
	for i := from; i < to; i++ {
		partitions = append(partitions, base.Partition(i))
	}
	return partitions
}

func (b *Broker) checkPartitioned(name names.Topic) error {
	if b.opts.Federation.View().Partitions(name) == 0 {
		return fault.New(fault.NotFound, "partitioned topic %s does not exist", name)
	}
	return nil
}

// CreatePartitioned creates a topic of n partitions and, unless localOnly, asks
// the topic's other regions to do the same.
func (b *Broker) CreatePartitioned(ctx context.Context, base names.Topic, n int, localOnly bool) error {
	if err := cmp.Or(base.CheckNotSystem(), b.checkCount(n)); err != nil {
		return err
	}
	return b.setCount(ctx, call{Op: opCreateCount, Topic: base, Partitions: n}, localOnly)
}

// GrowPartitioned raises a topic's partition count to n and, unless localOnly,
// asks the topic's other regions to do the same.
func (b *Broker) GrowPartitioned(ctx context.Context, base names.Topic, n int, localOnly bool) error {
	if err := b.requireServed(ctx, base); err != nil {
		return err
	}
	if err := b.checkCount(n); err != nil {
		return err
	}
	have, err := b.Partitions(ctx, base, false)
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return fault.New(fault.Conflict, "%s is not a partitioned topic: it does not exist", base)
	case err != nil:
		return err
	}
	// Only checked, since growing takes the turns of names whose holders may be waiting to count.
	if err := b.withinTopicLimit(ctx, base.Namespace, n-have, func() error { return nil }); err != nil {
		return err
	}
	if err := b.extendSubscriptions(ctx, base, n); err != nil {
		return err
	}
	return b.setCount(ctx, call{Op: opGrowCount, Topic: base, Partitions: n}, localOnly)
}

// CreateMissedPartitions gives each partition of a topic its log now, and not at its first use.
func (b *Broker) CreateMissedPartitions(ctx context.Context, name names.Topic) error {
	if err := b.checkPartitioned(name); err != nil {
		return err
	}
	_, err := b.onParts(ctx, name, call{Op: opSubscriptions}, noExcuse)
	return err
}

// checkCount applies this broker's limit to a count that the federation would take.
// A count that comes from another region is not subject to it.
func (b *Broker) checkCount(n int) error {
	if n > federation.MaxPartitions {
		return nil // refused as the record is written
	}
	return b.opts.Limits.CheckPartitions(n)
}

// setCount has the owner of a partitioned topic's name change its count, and tells those who route by it.
func (b *Broker) setCount(ctx context.Context, c call, localOnly bool) error {
	if _, err := b.atOwner(ctx, c); err != nil {
		return err
	}
	b.Spread(ctx)
	_ = b.refresh(ctx) // the watch brings the count otherwise
	if !localOnly {
		b.replicator.Announce(ctx, c.Topic)
	}
	return nil
}

// changeCount is the owner's part of setCount.
func (b *Broker) changeCount(ctx context.Context, s *slot, c call) error {
	config, base := b.opts.Federation, s.name
	if c.Op == opDeleteCount {
		if err := config.DeletePartitioned(ctx, base); err != nil {
			return err
		}
		return b.forgetDeleted(ctx, base, c.Inactive)
	}
	if err := b.requireServed(ctx, base); err != nil {
		return err
	}
	if s.bundle.logs.Has(base) {
		return fault.New(fault.Conflict, "%s already exists in cluster %s as a non-partitioned topic", base, b.opts.Region.Name)
	}
	if err := b.forgetEarlier(ctx, base); err != nil {
		return err
	}
	switch {
	case c.Op == opCreateCount && config.View().Partitions(base) == 0:
		return b.withinTopicLimit(ctx, base.Namespace, c.Partitions, func() error { return config.CreatePartitioned(ctx, base, c.Partitions) })
	case c.Op == opCreateCount: // which adds none
		return config.CreatePartitioned(ctx, base, c.Partitions)
	case c.Op == opGrowCount:
		return config.GrowPartitioned(ctx, base, c.Partitions)
	case !c.Force && config.View().Partitions(base) == 0: // deleted while this waited
		return nil
	}
	return config.AdoptPartitioned(ctx, base, c.Partitions, c.Origin)
}

// extendSubscriptions gives the partitions that a count of n would add the
// subscriptions of the first. It comes before the count is raised, so that they
// miss no message of those partitions, whenever the broker dies.
func (b *Broker) extendSubscriptions(ctx context.Context, base names.Topic, n int) error {
	have := b.opts.Federation.View().Partitions(base)
	if have == 0 || n <= have || n > federation.MaxPartitions {
		return nil
	}
	first, err := b.onTopic(ctx, base.Partition(0), call{Op: opSubscriptions})
	if err != nil {
		return unlessNotFound(err)
	}
	return each(partitionRange(base, have, n), func(partition names.Topic) error {
		return b.giveSubscriptions(ctx, partition, aheadOfCount, first)
	})
}

// giveSubscriptions creates, at the earliest message, those of the subscriptions in a result that a partition lacks.
func (b *Broker) giveSubscriptions(ctx context.Context, part names.Topic, create creation, model result) error {
	for name, properties := range model.Durable {
		_, err := b.onTopic(ctx, part, call{
			Op: opCreateSubscription, Create: create, Replicated: slices.Contains(model.Replicated, name),
			Subscription: name, Start: subscription.Start{Earliest: true}, Properties: properties,
		})
		if err != nil && fault.KindOf(err) != fault.Conflict {
			return err
		}
	}
	return nil
}
