package broker

import (
	"context"
	"time"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Stats describes a topic, or the sum of its partitions.
func (b *Broker) Stats(ctx context.Context, name names.Topic) (topic.Stats, error) {
	sum, _, err := b.stats(ctx, name, false)
	return sum, err
}

// DatedStats is Stats with the publish time of each backlog's first entry, which costs a read each.
func (b *Broker) DatedStats(ctx context.Context, name names.Topic) (topic.Stats, error) {
	sum, _, err := b.stats(ctx, name, true)
	return sum, err
}

// PartitionedStats describes a partitioned topic: the sum, and each partition by its full name.
func (b *Broker) PartitionedStats(ctx context.Context, name names.Topic, dated bool) (topic.Stats, map[string]topic.Stats, error) {
	if err := b.checkPartitioned(name); err != nil {
		return topic.Stats{}, nil, err
	}
	return b.stats(ctx, name, dated)
}

func (b *Broker) stats(ctx context.Context, name names.Topic, dated bool) (sum topic.Stats, byName map[string]topic.Stats, err error) {
	results, err := b.onParts(ctx, name, call{Op: opStats, Detailed: dated}, noExcuse)
	if err != nil {
		return sum, nil, err
	}
	sum.Add(topic.Stats{})
	byName = map[string]topic.Stats{}
	for _, part := range b.partsOf(name) {
		if r, ok := results[part]; ok {
			byName[part.String()] = *r.Stats
			sum.Add(*r.Stats)
		}
	}
	sum.OwnerBroker = byName[name.String()].OwnerBroker
	return sum, byName, nil
}

// InternalStats describes the ledgers and cursors of a topic, or of one partition.
func (b *Broker) InternalStats(ctx context.Context, name names.Topic, withMetadata bool) (*topic.InternalStats, error) {
	r, err := b.onOne(ctx, name, call{Op: opInternalStats, Detailed: withMetadata}, "stats-internal, unlike partitioned-stats-internal,", fault.NotFound)
	return r.Internal, err
}

// PartitionedInternalStats gives InternalStats for each partition of a partitioned topic, by its full name.
func (b *Broker) PartitionedInternalStats(ctx context.Context, name names.Topic) (map[string]*topic.InternalStats, error) {
	if err := b.checkPartitioned(name); err != nil {
		return nil, err
	}
	results, err := b.onParts(ctx, name, call{Op: opInternalStats}, noExcuse)
	byName := map[string]*topic.InternalStats{}
	for part, r := range results {
		byName[part.String()] = r.Internal
	}
	return byName, err
}

// Peek reads one entry of a topic, or of one partition.
func (b *Broker) Peek(ctx context.Context, name names.Topic, pick subscription.Pick) (subscription.Peeked, error) {
	r, err := b.onOne(ctx, name, call{Op: opPeek, Pick: pick}, "reading a message", fault.NotAllowed)
	return r.Peeked, err
}

// LastMessage names the last message of a topic, or of one partition.
func (b *Broker) LastMessage(ctx context.Context, name names.Topic) (subscription.Last, error) {
	r, err := b.onOne(ctx, name, call{Op: opLastMessage}, "asking for the last message id", fault.NotFound)
	return r.Last, err
}

// IDByTime names the first entry of a topic, or of one partition, that was published at or after t.
func (b *Broker) IDByTime(ctx context.Context, name names.Topic, t time.Time) (entry.ID, error) {
	r, err := b.onOne(ctx, name, call{Op: opIDByTime, Target: subscription.Target{Time: t}}, "asking for a message id by time", fault.NotAllowed)
	return r.ID, err
}
