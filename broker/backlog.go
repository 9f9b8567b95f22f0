package broker

import (
	"context"

	"parallax/broker/subscription"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// GiveUp discards backlog of a subscription, or of all if sub is "", on a topic
// or on each partition that has it.
func (b *Broker) GiveUp(ctx context.Context, name names.Topic, sub string, cut subscription.Cut) (err error) {
	cut.Asked = b.asked()
	c := call{Op: opGiveUp, Subscription: sub, Cut: cut}
	if sub == "" {
		c.Op = opGiveUpAll
	}
	if cut.Through != nil {
		_, err = b.onOne(ctx, name, c, "expiring messages by position", fault.NotAllowed)
	} else {
		_, err = b.onParts(ctx, name, c, fault.SubscriptionNotFound)
	}
	return err
}

// Skip discards the first n entries of a subscription's backlog on a topic, or on one partition.
func (b *Broker) Skip(ctx context.Context, name names.Topic, sub string, n uint64) error {
	_, err := b.onOne(ctx, name, call{Op: opGiveUp, Subscription: sub, Cut: subscription.Cut{Entries: n, Asked: b.asked()}}, "skipping messages", fault.NotAllowed)
	return err
}

// ClearBacklogs discards the backlog of a subscription, or of all if sub is "", on
// every topic of a namespace, or of one of its bundles if that is not nil.
func (b *Broker) ClearBacklogs(ctx context.Context, ns names.Namespace, only *names.Bundle, sub string) error {
	c := call{Op: opGiveUp, Subscription: sub, Cut: subscription.Cut{All: true, Asked: b.asked()}}
	if sub == "" {
		c.Op = opGiveUpAll
	}
	return b.onAllTopics(ctx, ns, only, c)
}
