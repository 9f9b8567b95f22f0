package broker

import (
	"context"
	"maps"
	"slices"

	"parallax/broker/subscription"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Subscriptions lists the subscriptions of a topic, or of any of its partitions, sorted.
func (b *Broker) Subscriptions(ctx context.Context, name names.Topic) ([]string, error) {
	results, err := b.onParts(ctx, name, call{Op: opSubscriptions}, noExcuse)
	all := []string{}
	for _, r := range results {
		all = append(all, r.Subscriptions...)
	}
	slices.Sort(all)
	return slices.Compact(all), err
}

// CreateSubscription creates a durable subscription on a topic, or on each
// partition that lacks it. It creates the topic too, if the settings allow that.
func (b *Broker) CreateSubscription(ctx context.Context, name names.Topic, sub string, start subscription.Start, properties map[string]string) error {
	return b.createSubscription(ctx, name, call{Subscription: sub, Start: start, Properties: properties})
}

// CreateReplicatedSubscription is CreateSubscription for one that is replicated from the start.
func (b *Broker) CreateReplicatedSubscription(ctx context.Context, name names.Topic, sub string, start subscription.Start, properties map[string]string) error {
	return b.createSubscription(ctx, name, call{Subscription: sub, Start: start, Properties: properties, Replicated: true})
}

func (b *Broker) createSubscription(ctx context.Context, name names.Topic, c call) error {
	if err := names.CheckSubscription(c.Subscription); err != nil {
		return err
	}
	c.Op, c.Create = opCreateSubscription, b.creationFor(name, true)
	_, err := b.onParts(ctx, name, c, fault.Conflict)
	return err
}

// DeleteSubscription deletes a subscription from a topic, or from each partition that has it.
func (b *Broker) DeleteSubscription(ctx context.Context, name names.Topic, sub string, force bool) error {
	_, err := b.onParts(ctx, name, call{Op: opDeleteSubscription, Subscription: sub, Force: force}, fault.SubscriptionNotFound)
	return err
}

// UnsubscribeAll deletes a subscription from every topic of a namespace, or of one
// of its bundles if that is not nil. Where it has consumers it stays, which is a fault.Precondition.
func (b *Broker) UnsubscribeAll(ctx context.Context, ns names.Namespace, only *names.Bundle, sub string) error {
	return b.onAllTopics(ctx, ns, only, call{Op: opDeleteSubscription, Subscription: sub})
}

// Seek moves a subscription on a topic, or on each partition that has it.
func (b *Broker) Seek(ctx context.Context, name names.Topic, sub string, to subscription.Target) error {
	to.Asked = b.asked()
	_, err := b.onParts(ctx, name, call{Op: opSeek, Subscription: sub, Target: to}, fault.SubscriptionNotFound)
	return err
}

// SubscriptionProperties returns those of a subscription on a topic, or on all the partitions that have it.
func (b *Broker) SubscriptionProperties(ctx context.Context, name names.Topic, sub string) (map[string]string, error) {
	results, err := b.onParts(ctx, name, call{Op: opSubscriptionProperties, Subscription: sub}, fault.SubscriptionNotFound)
	all := map[string]string{}
	for _, part := range slices.Backward(b.partsOf(name)) { // the first partition has the last word
		maps.Copy(all, results[part].Properties)
	}
	return all, err
}

// SetSubscriptionProperties replaces those of a subscription on a topic, or on each partition that has it.
func (b *Broker) SetSubscriptionProperties(ctx context.Context, name names.Topic, sub string, properties map[string]string) error {
	c := call{Op: opSetSubscriptionProperties, Subscription: sub, Properties: properties}
	_, err := b.onParts(ctx, name, c, fault.SubscriptionNotFound)
	return err
}
