package broker

import (
	"context"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

var errNoHolds = fault.New(fault.Unsupported, "holds are not built yet")

// Hold keeps a namespace still in the whole region.
func (b *Broker) Hold(context.Context, names.Namespace, federation.HoldTerms) (federation.Held, error) {
	return federation.Held{}, errNoHolds
}

// Deliver returns once a region has all of a held namespace.
func (b *Broker) Deliver(_ context.Context, _ names.Namespace, _, _ string) error { return errNoHolds }

// Release ends a hold.
func (b *Broker) Release(context.Context, names.Namespace, string) error { return errNoHolds }

// Gate sets what is asked before a gateway's client of a namespace with a failover policy is served.
func (b *Broker) Gate(func(names.Namespace) error) {}
