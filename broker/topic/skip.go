package topic

import (
	"context"

	"parallax/federation"
	"parallax/replicator"
)

// SkipEntry has one of the topic's links give up the oldest entry that it owes.
func (t *Topic) SkipEntry(ctx context.Context, q replicator.Skip) (federation.Skipped, error) {
	t.Reconfigure()
	return t.replication.Skip(ctx, q)
}
