package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"parallax/federation"
	"parallax/internal/names"
)

// partitionedIdleness is what one sweep leaves the next about partitioned topics.
type partitionedIdleness struct {
	mu      sync.Mutex                // held throughout collectPartitioned
	empty   map[names.Topic]time.Time // since when no partition has been seen to have a log
	deleted map[names.Topic]int       // the counts that the last sweep deleted
}

// collectPartitioned is a sweep's step for the partitioned topics whose names
// this broker owns. Their partitions go together or not at all: a subscription
// that lost one would miss what is published there before its consumer returns.
//
// It calls other bundles' owners, so it is not among the users of any bundle.
func (b *Broker) collectPartitioned(ctx context.Context) {
	state := &b.partitionedIdleness
	state.mu.Lock()
	defer state.mu.Unlock()
	empty, deleted := state.empty, state.deleted
	state.empty, state.deleted = map[names.Topic]time.Time{}, map[names.Topic]int{}
	step := func(base names.Topic, f func(context.Context) error) {
		bounded, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		if err := f(bounded); err != nil && ctx.Err() == nil {
			b.opts.Log.Warn("cannot finish with an inactive partitioned topic", "topic", base, "error", err)
		}
	}

	for base, n := range deleted {
		step(base, func(ctx context.Context) error { return b.restoreCount(ctx, base, n) })
	}
	// One broker that does not answer must not hold up the next sweep for long.
	began, view := time.Now(), b.opts.Federation.View()
	for _, base := range b.ownedPartitioned(view) {
		rule, n := b.Rules(federation.OfTopic(base)).Inactivity, view.Partitions(base)
		if !rule.Delete || ctx.Err() != nil || time.Since(began) > stepTimeout {
			continue
		}
		step(base, func(ctx context.Context) error {
			collected, gone, err := b.collectPartitions(ctx, partitionRange(base, 0, n))
			if err != nil || !gone || !b.opts.DeleteInactivePartitioned {
				return err
			}
			if since, seen := empty[base]; !collected && (!seen || began.Sub(since) < rule.After) {
				if !seen {
					since = time.Now()
				}
				state.empty[base] = since
				return nil
			}
			if !b.mayCollect(ctx) || b.opts.Federation.View().Partitions(base) != n {
				return nil
			}
			state.deleted[base] = n
			return b.collectCount(ctx, base, n)
		})
	}
}

func (b *Broker) ownedPartitioned(view *federation.View) (owned []names.Topic) {
	b.mu.Lock()
	held := maps.Clone(b.held)
	b.mu.Unlock()
	for ns, bundles := range held {
		for _, base := range view.PartitionedTopics(ns) {
			if slices.ContainsFunc(bundles, func(bun *bundle) bool { return bun.name.Spans(pointOf(base).hash) }) {
				owned = append(owned, base)
			}
		}
	}
	return owned
}

// collectPartitions deletes the partitions' logs if all are inactive. It reports
// whether it deleted any, and whether none is left.
func (b *Broker) collectPartitions(ctx context.Context, parts []names.Topic) (collected, gone bool, err error) {
	subscriptions := map[names.Topic]result{}
	var due []names.Topic
	for _, part := range parts {
		r, err := b.onTopic(ctx, part, call{Op: opInactive})
		if err != nil || r.Exists && !r.Inactive {
			return false, false, err
		}
		if r.Exists {
			due, subscriptions[part] = append(due, part), r
		}
	}
	if len(due) > 0 && !b.mayCollect(ctx) {
		return false, false, nil
	}
	for i, part := range due {
		if r, err := b.onTopic(ctx, part, call{Op: opCollect}); err != nil || r.Exists {
			// Somebody has just come, and the topic stays after all.
			return false, false, errors.Join(err, b.restoreSubscriptions(ctx, due[:i+1], subscriptions))
		}
	}
	return len(due) > 0, true, nil
}

// restoreSubscriptions gives deleted partitions their subscriptions back. These
// had caught up, so all that a new log holds is theirs.
func (b *Broker) restoreSubscriptions(ctx context.Context, parts []names.Topic, had map[names.Topic]result) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	return each(parts, func(part names.Topic) error {
		return b.giveSubscriptions(ctx, part, ifPartition, had[part])
	})
}

// collectCount deletes what is left of a partitioned topic whose partitions have no logs.
func (b *Broker) collectCount(ctx context.Context, base names.Topic, n int) error {
	if err := b.setCount(ctx, call{Op: opDeleteCount, Topic: base, Inactive: true}, true); err != nil {
		return err
	}
	b.opts.Log.Info("deleted an inactive partitioned topic", "topic", base, "partitions", n)
	if err := b.restoreCount(ctx, base, n); err != nil {
		return err
	}
	return b.deleteSchemas(ctx, base, false)
}

// restoreCount makes a topic partitioned again if a client that had read its
// count just before it was deleted has since created a partition. Consumers of
// the topic would never find those messages.
func (b *Broker) restoreCount(ctx context.Context, base names.Topic, n int) error {
	for _, part := range partitionRange(base, 0, n) {
		if v := b.opts.Federation.View(); v.Partitions(base) > 0 || !v.HasNamespace(base.Namespace) {
			return nil
		}
		r, err := b.onTopic(ctx, part, call{Op: opExists})
		if err != nil {
			return err
		}
		if !r.Exists {
			continue
		}
		if err := b.setCount(ctx, call{Op: opCreateCount, Topic: base, Partitions: n}, true); err != nil && b.opts.Federation.View().Partitions(base) == 0 {
			return fmt.Errorf("%s was created just as its topic was deleted, and stays a topic of its own: %w", part, err)
		}
	}
	return nil
}
