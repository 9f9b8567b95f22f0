package subscription

import (
	"context"

	"parallax/internal/fault"
	"parallax/ledger/topiclog"
)

var errNotBuilt = fault.New(fault.Unsupported, "replicated subscriptions are not supported")

// DurableSub is a durable subscription, as a check of its protection needs it.
type DurableSub struct {
	Cursor     *topiclog.Cursor
	Replicated bool
	Ordered    bool // its latest consumer was Exclusive or Failover
}

// Durable returns the durable subscriptions, by name.
func (s *Set) Durable() []DurableSub { return nil }

// Export implements replicator.Subscriptions.
func (s *Set) Export(peer string, limit int) ([][]byte, error) { return nil, nil }

// AckCounts implements replicator.Subscriptions.
func (s *Set) AckCounts() map[string]uint64 { return nil }

// Merge applies a part of another region's Export, and returns once that is checkpointed.
func (s *Set) Merge(ctx context.Context, from string, update []byte) error { return errNotBuilt }

// SetReplicated starts or stops the replication of a durable subscription.
func (s *Set) SetReplicated(ctx context.Context, name string, on bool) error { return errNotBuilt }

// Replicated reports whether a subscription is replicated.
func (s *Set) Replicated(name string) (bool, error) { return false, errNotBuilt }

// ReplicateAll says whether every durable subscription is to be replicated. It never blocks.
func (s *Set) ReplicateAll(on bool) {}

// CreateReplicated is Create for a subscription that is replicated from the start.
func (s *Set) CreateReplicated(ctx context.Context, name string, start Start, properties map[string]string) error {
	return errNotBuilt
}
