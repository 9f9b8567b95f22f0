package federation

import (
	"context"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

const (
	listAdminRoles      = "adminRoles"
	listAllowedClusters = "allowedClusters"
)

// Tenant is an owner of namespaces. Its lists are sets, and are read back sorted.
type Tenant struct {
	Name            string
	AdminRoles      []string
	AllowedClusters []string // where its namespaces may be

	readmitted map[string]policy.Stamp // of those that were once disallowed, when; or nil
}

// CreateTenant creates a tenant, whose allowed clusters must be registered.
func (c *Config) CreateTenant(ctx context.Context, t Tenant) error {
	if err := names.CheckTenant(t.Name); err != nil {
		return err
	}
	return c.create(ctx, tenantObject(t.Name), t.fill)
}

// UpdateTenant replaces a tenant's lists. Its namespaces leave a cluster that
// it stops allowing, but keep their lists, and so return if it is allowed again.
// It refuses to disallow a region in which one of them is active.
func (c *Config) UpdateTenant(ctx context.Context, t Tenant) error {
	return c.relocate(ctx, tenantObject(t.Name), t.fill)
}

// DeleteTenant deletes a tenant that has no namespaces.
func (c *Config) DeleteTenant(ctx context.Context, name string) error {
	o := tenantObject(name)
	return c.remove(ctx, o, func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		if left := v.Namespaces(name); len(left) > 0 {
			return r, fault.New(fault.Conflict, "%s still has namespaces, such as %s: delete them first", o, left[0])
		}
		return r.Delete(at), nil
	})
}

// FindTenant returns a tenant's record, or a fault.NotFound.
func (v *View) FindTenant(name string) (Tenant, error) {
	t, ok := v.Tenant(name)
	if !ok {
		return Tenant{}, tenantObject(name).missing()
	}
	return t, nil
}

func tenantObject(name string) object { return object{tenantKey(name), "tenant", name} }

func (t Tenant) fill(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
	if err := policy.CheckAllowed(t.AllowedClusters, v.hasCluster); err != nil {
		return r, err
	}
	return r.SetMembers(listAdminRoles, t.AdminRoles, at).SetMembers(listAllowedClusters, t.AllowedClusters, at), nil
}

func readTenant(name string, r policy.Record) Tenant {
	allowed, _ := r.MembersOrLast(listAllowedClusters)
	return Tenant{name, r.Members(listAdminRoles), allowed, readmissions(r)}
}
