package broker

import (
	"context"
	"slices"
	"time"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// refreshTimeout is how long a request waits to learn of other brokers' changes
// before it goes on with the configuration that it has.
const refreshTimeout = 500 * time.Millisecond

// spreadTimeout is how long a change waits for a broker to take it up. One that
// is merely busy must make it, and one that is frozen must not fail a client's request.
const spreadTimeout = 5 * time.Second

// followConfiguration starts and stops the links of topics that no message
// passes through, closes the clients that have lost a right, and wakes the keeper.
func (b *Broker) followConfiguration() {
	changed := make(chan struct{}, 1)
	defer b.opts.Federation.OnChange(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for {
		view := b.opts.Federation.View()
		b.update(func() {})
		b.server.Review()
		b.replicator.Reconfigure()
		for _, t := range b.loadedTopics() {
			t.Reconfigure()
		}
		b.endMovedHolds()
		b.update(func() { b.configured = view })
		select {
		case <-changed:
		case <-b.life.Done():
			return
		}
	}
}

// Rules returns the policies in force in a scope.
func (b *Broker) Rules(s federation.Scope) policy.Rules {
	return b.opts.Federation.View().Rules(s, b.opts.Defaults)
}

// catchUp brings the configuration up to what other brokers have written.
func (b *Broker) catchUp(ctx context.Context) error {
	if b.opts.Alone {
		return nil
	}
	return b.opts.Federation.Refresh(ctx)
}

// refresh is catchUp for a caller that can do without.
func (b *Broker) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	return b.catchUp(ctx)
}

// check applies a rule to the configuration. A refusal stands only if the
// latest configuration gives it too: clients give up for good on some.
func (b *Broker) check(ctx context.Context, rule func(*federation.View) error) error {
	err := rule(b.opts.Federation.View())
	if err != nil && b.refresh(ctx) == nil {
		err = rule(b.opts.Federation.View())
	}
	return err
}

func (b *Broker) checkNamespace(ctx context.Context, ns names.Namespace) error {
	return b.check(ctx, func(v *federation.View) error { return v.CheckNamespace(ns) })
}

// Spread has the region's brokers read a change of configuration now, and put it
// in force on their loaded topics. One that does not answer in time gets it from its watch.
func (b *Broker) Spread(ctx context.Context) {
	b.callOthersWithin(ctx, spreadTimeout, call{Op: opRefresh})
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	_ = b.awaitConfigured(ctx) // the change is stored, and takes effect in any case
}

// takeUp is another broker's part of Spread.
func (b *Broker) takeUp(ctx context.Context) error {
	if err := b.catchUp(ctx); err != nil {
		return err
	}
	return b.awaitConfigured(ctx)
}

// awaitConfigured returns once the loaded topics have the present View, or a later one.
func (b *Broker) awaitConfigured(ctx context.Context) error {
	view := b.opts.Federation.View()
	return b.await(ctx, func() bool { return b.configured != nil && !b.configured.Before(view) })
}

// checkLoggable refuses a name that cannot have a log: a partitioned topic's,
// or one past its last partition.
func (b *Broker) checkLoggable(v *federation.View, t names.Topic) error {
	base, index := t.Base()
	switch n := v.Partitions(base); {
	case n > 0 && index < 0:
		return fault.New(fault.Conflict, "%s is a partitioned topic in cluster %s, with %d partitions", t, b.opts.Region.Name, n)
	case n > 0 && index >= n:
		return fault.New(fault.NotFound, "topic %s does not exist: %s has %d partitions", t, base.Local, n)
	}
	return nil
}

// requireLoggable is checkLoggable by way of check.
func (b *Broker) requireLoggable(ctx context.Context, t names.Topic) error {
	return b.check(ctx, func(v *federation.View) error { return b.checkLoggable(v, t) })
}

// checkServed refuses to create anything for a topic whose clusters leave this region out.
func (b *Broker) checkServed(v *federation.View, t names.Topic) error {
	if err := v.CheckNamespace(t.Namespace); err != nil {
		return err
	}
	if !slices.Contains(v.TopicReplicas(t), b.opts.Region.Name) {
		return topic.NotServed(t, b.opts.Federation)
	}
	return nil
}

// requireServed is checkServed by way of check.
func (b *Broker) requireServed(ctx context.Context, t names.Topic) error {
	return b.check(ctx, func(v *federation.View) error { return b.checkServed(v, t) })
}

// regionStorage is the region's topics, as a merge of configuration sees them.
type regionStorage struct{ broker *Broker }

func (s regionStorage) Logs(ctx context.Context, ns names.Namespace) ([]names.Topic, error) {
	return s.broker.opts.Logs.Topics(ctx, ns)
}

func (s regionStorage) Extend(ctx context.Context, base names.Topic, n int) error {
	return s.broker.extendSubscriptions(ctx, base, n)
}
