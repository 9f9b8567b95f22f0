package broker

import (
	"context"

	"parallax/internal/names"
)

// Leads reports whether this broker does the work that one of a region's brokers does for all.
func (b *Broker) Leads() bool {
	brokers := b.Brokers()
	return len(brokers) == 0 || brokers[0].Name == b.opts.Name
}

// ClearNamespaces removes what is left here of namespaces that another region has deleted.
func (b *Broker) ClearNamespaces(ctx context.Context, deleted []names.Namespace) {
	_ = each(deleted, func(ns names.Namespace) error { b.clearNamespace(ctx, ns); return nil })
}

// regionStorage is the region's topics, as a merge of configuration sees them.
type regionStorage struct{ broker *Broker }

func (s regionStorage) Logs(ctx context.Context, ns names.Namespace) ([]names.Topic, error) {
	return s.broker.opts.Logs.Topics(ctx, ns)
}

func (s regionStorage) Extend(ctx context.Context, base names.Topic, n int) error {
	return s.broker.extendSubscriptions(ctx, base, n)
}
