package broker

import (
	"context"
	"fmt"
	"slices"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
)

// DeleteTopic deletes a non-partitioned topic in this region, with its rules,
// properties, grants and schemas, or empties one partition. Without force it refuses one
// that is replicated or has clients. During the grace period, RestoreTopic undoes it.
func (b *Broker) DeleteTopic(ctx context.Context, name names.Topic, force bool) error {
	if err := b.DeleteTopicKeepingSchemas(ctx, name, force); err != nil {
		return err
	}
	return b.deleteSchemas(ctx, name, force)
}

// DeleteTopicKeepingSchemas leaves the schemas to the next topic of that name.
func (b *Broker) DeleteTopicKeepingSchemas(ctx context.Context, name names.Topic, force bool) error {
	owned, err := b.onTopic(ctx, name, call{Op: opExists})
	switch view := b.opts.Federation.View(); {
	case err != nil:
		return err
	case view.Partitions(name) > 0:
		return fault.New(fault.Conflict, "%w: use delete-partitioned-topic", b.checkLoggable(view, name))
	case !owned.Exists && !isPartition(view, name):
		return notFound(name)
	}
	if err := b.checkDeletable(ctx, name, []names.Topic{name}, force); err != nil {
		return err
	}
	keep, err := b.beginDeletion(ctx, name, 0)
	if err != nil {
		return err
	}
	return b.onLogs(context.WithoutCancel(ctx), []names.Topic{name}, call{Op: opDelete, Keep: keep})
}

// DeletePartitioned deletes a partitioned topic in this region, on DeleteTopic's terms.
func (b *Broker) DeletePartitioned(ctx context.Context, base names.Topic, force bool) error {
	if err := b.DeletePartitionedKeepingSchemas(ctx, base, force); err != nil || !b.opts.Federation.View().HasNamespace(base.Namespace) {
		return err
	}
	return b.deleteSchemas(ctx, base, force)
}

// DeletePartitionedKeepingSchemas leaves the schemas to the next topic of that name.
func (b *Broker) DeletePartitionedKeepingSchemas(ctx context.Context, base names.Topic, force bool) error {
	gone := b.opts.Federation.DeletedElsewhere(federation.OfTopic(base))
	if err := b.checkNamespace(ctx, base.Namespace); err != nil {
		if gone {
			return nil
		}
		return err
	}
	parts := partitionRange(base, 0, b.opts.Federation.View().Partitions(base))
	if len(parts) == 0 {
		if n, err := b.Partitions(ctx, base, false); err == nil && n == 0 {
			return fault.New(fault.Conflict, "%s is a non-partitioned topic: delete it as one", base)
		}
		if gone {
			return nil
		}
		return fault.New(fault.NotFound, "partitioned topic %s does not exist", base)
	}
	if err := b.checkDeletable(ctx, base, parts, force); err != nil {
		return err
	}
	keep, err := b.beginDeletion(ctx, base, len(parts))
	if err != nil {
		return err
	}
	// The count goes first. A peer that brings a partition back meanwhile then
	// brings the count back too, and its entries are not hidden in a stray topic.
	if err := b.setCount(ctx, call{Op: opDeleteCount, Topic: base}, true); err != nil {
		return err
	}
	if err := b.onLogs(context.WithoutCancel(ctx), parts, call{Op: opDelete, Keep: keep}); err != nil {
		return fmt.Errorf("some partitions of %s remain, as topics to delete one by one: %w", base, err)
	}
	return nil
}

// checkDeletable checks all the logs of one topic, so that if one is in use, none is deleted.
func (b *Broker) checkDeletable(ctx context.Context, whole names.Topic, parts []names.Topic, force bool) error {
	if force {
		return nil
	}
	local := b.opts.Region.Name
	replicas := b.opts.Federation.View().TopicReplicas(whole)
	if slices.ContainsFunc(replicas, func(cluster string) bool { return cluster != local }) {
		return fault.New(fault.Precondition, "topic %s is replicated to clusters %v: delete it in all with --everywhere, or limit it to %s first with set-replication-clusters or its namespace's set-clusters, "+
			"or delete its subscriptions in each and leave it to the inactive-topic policy, or use --force, which gives up what the others have not received", whole, replicas, local)
	}
	return b.onLogs(ctx, parts, call{Op: opCheckDeletable})
}

func (b *Broker) delete(ctx context.Context, s *slot, inactive bool, keep topiclog.Keeping) error {
	if err := b.deleteLog(ctx, s, keep); err != nil {
		return err
	}
	return b.forgetDeleted(ctx, s.name, inactive)
}

func (b *Broker) deleteLog(ctx context.Context, s *slot, keep topiclog.Keeping) error {
	t, err := b.load(s, never)
	if err != nil {
		return err
	}
	s.topic.Store(nil)
	if keep.Deletion == "" {
		err = t.Delete(ctx)
	} else {
		err = t.Keep(ctx, keep, b.guardOf(s.bundle))
		b.custody.stale.Store(true)
	}
	if err != nil {
		b.keepLoaded(s.bundle, s.name)
	}
	return err
}
