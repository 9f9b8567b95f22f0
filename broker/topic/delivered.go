package topic

import "context"

// AwaitDelivered returns once a region has confirmed the entries addressed to it
// so far, and the replicated subscriptions as they are now. It returns at once if
// the topic does not go there. If ctx ends first, the error says what is missing.
func (t *Topic) AwaitDelivered(ctx context.Context, to string) error {
	t.Reconfigure()
	return t.replication.AwaitDelivered(ctx, to)
}
