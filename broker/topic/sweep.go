package topic

import (
	"context"
	"errors"
	"time"

	"parallax/broker/subscription"
	"parallax/ledger/topiclog"
)

// Sweep applies the rules that go by the clock. Each step returns at once if its rule is not set.
func (t *Topic) Sweep(ctx context.Context, now time.Time) error {
	t.forgetIdleProducers(now)
	t.sweepStranded()
	t.expireChunks(now)
	t.compactIfDue()
	t.subscriptions.ExpireCleared(now)
	return errors.Join(
		t.subscriptions.ExpireAbandoned(ctx, now),
		t.expire(ctx, now),
		t.checkQuotas(ctx, now),
	)
}

// expire gives up what has outlived the TTL, for subscriptions and for links.
func (t *Topic) expire(ctx context.Context, now time.Time) error {
	t.mu.Lock()
	t.reconfigure()
	ttl := t.quotas.ttl
	t.mu.Unlock()
	if ttl == 0 {
		return nil
	}
	ctx = topiclog.Impatient(ctx) // other topics wait their turn
	expired := func(b subscription.Backlog) bool { return b.Age > ttl }
	backlog, err := t.subscriptions.Backlog(ctx, now, expired)
	if err == nil && expired(backlog) {
		backlog.From, err = t.log.FirstSince(ctx, backlog.From, now.Add(-ttl))
		t.subscriptions.DiscardBefore(backlog.From, subscription.Expired)
	}
	return errors.Join(err, t.replication.Expire(ctx, now))
}
