package federation

import (
	"context"

	"parallax/federation/policy"
	"parallax/internal/names"
)

// CreateLocalNamespace creates a namespace that is local in each region that its
// tenant allows. Unlike with CreateNamespace, this region need not be one of them.
func (c *Config) CreateLocalNamespace(ctx context.Context, ns names.Namespace) error {
	if _, err := names.NewNamespace(ns.Tenant, ns.Name); err != nil {
		return err
	}
	return c.transact(ctx, func(d *draft) error {
		o := namespaceObject(ns)
		err := d.edit(o.key, o.creation(func(v *View, r policy.Record, _ policy.Stamp) (policy.Record, error) {
			_, err := v.FindTenant(ns.Tenant)
			return r, err
		}))
		if err != nil {
			return err
		}
		return d.edit(tenantKey(ns.Tenant), spread)
	})
}
