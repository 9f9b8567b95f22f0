package broker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"parallax/broker/server"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Resolve reads a topic's name in any of its spellings. The cluster in a legacy
// name must be "global" or one of the namespace's.
func (b *Broker) Resolve(name string) (names.Topic, error) {
	t, cluster, err := names.ParseTopic(name)
	if err != nil {
		return names.Topic{}, err
	}
	if cluster != "" {
		err = b.opts.Federation.View().CheckLegacyCluster(t.Namespace, cluster)
	}
	return t, err
}

// Lookup returns the address of the broker that serves a topic, whether or not
// the topic exists yet. It waits while that broker is unreachable or changing.
func (b *Broker) Lookup(ctx context.Context, t names.Topic, listener string) (server.Address, error) {
	if err := server.CheckNotCoordinator(t); err != nil {
		return server.Address{}, err
	}
	found, err := b.locate(ctx, pointOf(t))
	// A client learns why a bundle will not open from its next command. It would
	// drop the text of a failed lookup.
	if _, ours := errors.AsType[unopened](err); err != nil && !ours {
		return server.Address{}, err
	}
	if found.here != nil {
		found.here.users.Done()
	}
	owner, local := b.opts.introduction(), found.elsewhere == nil
	if !local {
		owner = *found.elsewhere
	}
	address := server.Address{
		BrokerURL: owner.BrokerURL, BrokerURLTLS: owner.BrokerURLTLS, WebURL: owner.WebURL, WebURLTLS: owner.WebURLTLS,
		Local: local, ThroughServiceURL: local && b.opts.ThroughServiceURL,
	}
	if listener == "" {
		return address, nil
	}
	address.BrokerURL, address.BrokerURLTLS = owner.Listeners[listener], owner.ListenersTLS[listener]
	if address.BrokerURL == "" && address.BrokerURLTLS == "" {
		known := slices.AppendSeq(slices.Collect(maps.Keys(owner.Listeners)), maps.Keys(owner.ListenersTLS))
		slices.Sort(known)
		return server.Address{}, fault.New(fault.BadRequest, "unknown listener name %.300q: the topic's broker has advertisedListeners %v",
			listener, slices.Compact(known))
	}
	return address, nil
}

// Partitions returns a topic's partition count, which is 0 if it is not
// partitioned. With autoCreate, an absent topic gets the count that using it
// would give it, if the settings allow that.
func (b *Broker) Partitions(ctx context.Context, t names.Topic, autoCreate bool) (int, error) {
	if err := server.CheckNotCoordinator(t); err != nil {
		return 0, err
	}
	if err := b.checkNamespace(ctx, t.Namespace); err != nil {
		return 0, err
	}
	if view := b.opts.Federation.View(); view.Partitions(t) > 0 || isPartition(view, t) {
		return view.Partitions(t), nil
	}
	b.mu.Lock()
	bun := b.heldFor(pointOf(t))
	b.mu.Unlock()
	if bun != nil && bun.logs.Has(t) {
		return 0, b.requireLoggable(ctx, t)
	}

	_ = b.refresh(ctx) // without the metadata, clients of loaded topics must still get an answer
	view := b.opts.Federation.View()
	if n := view.Partitions(t); n > 0 || isPartition(view, t) {
		return n, nil
	}
	if err := b.checkLoggable(view, t); err != nil {
		return 0, err
	}
	_, index := t.Base()
	creation := b.Rules(federation.OfTopic(t)).TopicCreation
	autoCreate = autoCreate && creation.Allowed
	if autoCreate && (creation.Partitions == 0 || index >= 0) {
		return 0, nil
	}
	if owned, err := b.onTopic(ctx, t, call{Op: opExists}); err != nil || owned.Exists {
		return 0, err
	}
	if !autoCreate {
		return 0, notFound(t)
	}
	// A conflict means that somebody else has just created it.
	if err := b.CreatePartitioned(ctx, t, creation.Partitions, false); err != nil && fault.KindOf(err) != fault.Conflict {
		return 0, err
	}
	err := b.refresh(ctx)
	return b.opts.Federation.View().Partitions(t), err
}

// Topic returns a plain topic or a partition that this broker owns, loaded. With
// autoCreate an absent one is created, if the settings allow that.
func (b *Broker) Topic(ctx context.Context, name names.Topic, autoCreate bool) (t *topic.Topic, err error) {
	if err := b.requireLoggable(ctx, name); err != nil {
		return nil, err
	}
	err = b.withTopicSlot(ctx, name, func(s *slot) (err error) {
		t, err = b.load(s, b.creationFor(name, autoCreate))
		return err
	})
	return t, err
}

func (b *Broker) creationFor(name names.Topic, autoCreate bool) creation {
	if autoCreate && b.Rules(federation.OfTopic(name)).TopicCreation.Allowed {
		return always
	}
	return ifPartition
}

// Topics lists a namespace's topics of both domains, one for each partition, sorted.
func (b *Broker) Topics(ctx context.Context, ns names.Namespace) ([]names.Topic, error) {
	if err := b.checkNamespace(ctx, ns); err != nil {
		return nil, err
	}
	topics, err := b.opts.Logs.Topics(ctx, ns)
	if err != nil {
		return nil, err
	}
	view := b.opts.Federation.View()
	for _, base := range view.PartitionedTopics(ns) {
		topics = append(topics, partitionRange(base, 0, view.Partitions(base))...)
	}
	slices.SortFunc(topics, names.Topic.Compare)
	return slices.Compact(topics), nil
}
