package broker

import (
	"context"
	"slices"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/replicator"
)

// SkipEntry has the link of a topic or a partition give up the oldest entry that it owes.
func (b *Broker) SkipEntry(ctx context.Context, name names.Topic, q replicator.Skip) (federation.Skipped, error) {
	partitions, err := b.Partitions(ctx, name, false)
	if err != nil {
		return federation.Skipped{}, err
	}
	if partitions > 0 {
		return federation.Skipped{}, b.askForPartition(ctx, name, q.Remote)
	}
	r, err := b.onTopic(ctx, name, call{Op: opSkipEntry, Skip: q})
	return r.Skipped, err
}

// askForPartition refuses a skip on a partitioned topic, and says which partitions may be meant.
func (b *Broker) askForPartition(ctx context.Context, base names.Topic, remote string) error {
	const mostNamed = 5
	_, partitions, err := b.stats(ctx, base, false)
	if err != nil {
		return err
	}
	var refused []string
	for name, stats := range partitions {
		if stats.Replication[remote].State == replicator.Refused {
			refused = append(refused, name)
		}
	}
	if slices.Sort(refused); len(refused) == 0 {
		return fault.New(fault.Precondition, "%s is partitioned: name one partition; %.300s refuses none of them", base, remote)
	}
	return fault.New(fault.Precondition, "%s is partitioned: name one partition; %s refuses %d, such as %v",
		base, remote, len(refused), refused[:min(len(refused), mostNamed)])
}
