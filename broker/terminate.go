package broker

import (
	"context"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Terminate has a topic, or one partition, take no more messages, and names its last entry.
func (b *Broker) Terminate(ctx context.Context, name names.Topic) (entry.ID, error) {
	r, err := b.onOne(ctx, name, call{Op: opTerminate}, "terminate, unlike partitioned-terminate,", fault.NotAllowed)
	return r.ID, err
}

// TerminatePartitions terminates each partition of a partitioned topic, also those that
// were never used, and names their last entries by partition. After an error, some may be terminated.
func (b *Broker) TerminatePartitions(ctx context.Context, name names.Topic) (map[int]entry.ID, error) {
	n, err := b.Partitions(ctx, name, false)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, fault.New(fault.NotAllowed, "%s is not a partitioned topic: use terminate", name)
	}
	if err := b.checkServed(b.opts.Federation.View(), name); err != nil {
		return nil, err
	}
	results, err := b.onParts(ctx, name, call{Op: opTerminate}, noExcuse)
	last := map[int]entry.ID{}
	for part, r := range results {
		_, index := part.Base()
		last[index] = r.ID
	}
	return last, err
}
