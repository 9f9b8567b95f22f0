package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/names"
)

// Gate sets what is asked before a gateway's client of a namespace with a failover
// policy is served. It must not block. After a fault.Unavailable the gateway asks again.
func (b *Broker) Gate(ask func(names.Namespace) error) { b.gate.Store(&ask) }

// AdmitRouted implements server.Broker.
func (b *Broker) AdmitRouted(ctx context.Context, t names.Topic) error {
	// The move that brought the client may have been recorded by another broker just now.
	if err := b.check(ctx, func(v *federation.View) error { return v.Post(t, b.opts.Region.Name).Admit(t, true) }); err != nil {
		return err
	}
	if _, governed := b.opts.Federation.View().Active(t.Namespace); governed {
		if ask := b.gate.Load(); ask != nil && *ask != nil {
			return (*ask)(t.Namespace)
		}
	}
	return nil
}
