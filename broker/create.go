package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// CreateTopic creates a non-partitioned topic.
func (b *Broker) CreateTopic(ctx context.Context, name names.Topic) error {
	_, err := b.onTopic(ctx, name, call{Op: opCreate})
	return err
}

func (b *Broker) create(s *slot) error {
	if s.bundle.logs.Has(s.name) || isPartition(b.opts.Federation.View(), s.name) {
		return fault.New(fault.Conflict, "topic %s already exists", s.name)
	}
	base, index := s.name.Base()
	if n := b.opts.Federation.View().Partitions(base); n > 0 && index >= n {
		return fault.New(fault.Precondition, "cannot create %s: %s has %d partitions, and gets more by an update", s.name, base.Local, n)
	}
	_, err := b.load(s, always)
	return err
}

// withinTopicLimit calls create, unless that many more topics or partitions
// would take a namespace past its limit. Creations under a limit take turns at
// one broker, so only those that race at several can pass it.
func (b *Broker) withinTopicLimit(ctx context.Context, ns names.Namespace, more int, create func() error) error {
	limit := b.Rules(federation.OfNamespace(ns)).MaxTopics
	if limit == 0 || more <= 0 {
		return create()
	}
	b.counting.Lock()
	defer b.counting.Unlock()
	topics, err := b.Topics(ctx, ns)
	if err != nil {
		return err
	}
	if len(topics)+more > limit {
		return fault.New(fault.OverLimit, "Exceed maximum number of topics in namespace: %s has %d topics and partitions, and allows %d",
			ns, len(topics), limit)
	}
	return create()
}
