package federation

import (
	"context"
	"fmt"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// ClustersChange is what giving a namespace a list of clusters does.
type ClustersChange struct {
	Namespace string   `json:"namespace"`
	Added     []string `json:"added,omitempty"`
	Removed   []string `json:"removed,omitempty"`
	// Backfilled are the clusters on the list that have a Backfill, new or not, if one was asked for.
	Backfilled []string `json:"backfilled,omitempty"`
}

// SetClustersAndBackfill is SetClusters that also orders a Backfill for each
// cluster that it adds, and gives standing ones the rate. A rate of 0 leaves
// those as they are, and is the default for the others. It refuses a list on
// which no cluster would have a Backfill.
func (c *Config) SetClustersAndBackfill(ctx context.Context, ns names.Namespace, clusters []string, rate int64) error {
	return c.update(ctx, namespaceObject(ns), func(v *View, old policy.Record, at policy.Stamp) (policy.Record, error) {
		r, change, err := v.changeClusters(ns, old, ClustersEdit{Clusters: clusters, Backfill: true, Rate: rate}, at)
		if err == nil && len(change.Backfilled) == 0 {
			err = nobodyToBackfill(namespaceObject(ns))
		}
		return r, err
	})
}

// ClustersEdit is a list of clusters for each of a tenant's namespaces.
type ClustersEdit struct {
	Clusters []string `json:"clusters"`
	Backfill bool     `json:"backfill"`
	Rate     int64    `json:"backfillRate"` // as for SetClustersAndBackfill
	DryRun   bool     `json:"dryRun"`
}

// SetTenantClusters gives each of a tenant's namespaces a list of clusters, as one Batch.
func (c *Config) SetTenantClusters(ctx context.Context, tenant string, e ClustersEdit) (changes []ClustersChange, err error) {
	run := c.Batch
	if e.DryRun {
		run = c.DryRun
	}
	err = run(ctx, func(draft *Config) error {
		if _, err := draft.View().FindTenant(tenant); err != nil {
			return err
		}
		all := draft.View().Namespaces(tenant)
		changes = make([]ClustersChange, len(all))
		for i, ns := range all {
			err := draft.update(ctx, namespaceObject(ns), func(v *View, old policy.Record, at policy.Stamp) (r policy.Record, err error) {
				r, changes[i], err = v.changeClusters(ns, old, e, at)
				return r, err
			})
			if err != nil {
				return fmt.Errorf("nothing was changed, because of namespace %s: %w", ns, err)
			}
		}
		switch {
		case len(all) == 0:
			return fault.New(fault.Precondition, "%s has no namespaces", tenantObject(tenant))
		case e.Backfill && !slices.ContainsFunc(changes, func(c ClustersChange) bool { return len(c.Backfilled) > 0 }):
			return nobodyToBackfill(tenantObject(tenant))
		}
		return nil
	})
	return changes, err
}

func nobodyToBackfill(o object) error {
	return fault.New(fault.Precondition, "the list adds no cluster to %s, and only an added one can be backfilled: "+
		"take the cluster off the list, then add it again with --backfill, which sends it nothing twice", o)
}

// changeClusters applies an edit to a namespace's record.
func (v *View) changeClusters(ns names.Namespace, old policy.Record, e ClustersEdit, at policy.Stamp) (policy.Record, ClustersChange, error) {
	change := ClustersChange{Namespace: ns.String()}
	if e.Rate != 0 && e.Rate != UnlimitedBackfill && e.Rate < MinBackfillRate {
		return old, change, fault.New(fault.BadRequest, "a backfill rate is at least %d bytes a second, or -1 for no limit, not %d", MinBackfillRate, e.Rate)
	}
	tenant, err := v.FindTenant(ns.Tenant)
	if err != nil {
		return old, change, err
	}
	r, err := setClusters(v, tenant, old, e.Clusters, at)
	if err == nil {
		err = v.checkKeepsActive(ns, e.Clusters)
	}
	if err != nil {
		return old, change, err
	}
	before, _ := old.MembersOrLast(listClusters)
	after := r.Members(listClusters)
	wasLocal := before == nil
	if wasLocal {
		before = []string{v.local}
	}
	change.Added, change.Removed = absentFrom(after, before), absentFrom(before, after)
	newcomers := change.Added
	if wasLocal && len(after) > 1 { // each region had a namespace to itself, so this one lacks the others' history too
		newcomers = after
	}
	if !e.Backfill {
		return r, change, nil
	}

	orders := slices.DeleteFunc(readBackfills(r), func(order Backfill) bool { return v.lapsed(ns, order) })
	for _, cluster := range newcomers {
		orders = append(orders, Backfill{cluster, at.Micros, DefaultBackfillRate})
	}
	for _, order := range orders {
		if e.Rate != 0 {
			order.Rate = e.Rate
		}
		r = r.SetField(fieldBackfillPrefix+order.Cluster, fmt.Sprintf(backfillLayout, order.ID, order.Rate), at)
		change.Backfilled = append(change.Backfilled, order.Cluster)
	}
	slices.Sort(change.Backfilled)
	return r, change, nil
}

func absentFrom(list, others []string) (absent []string) {
	for _, name := range list {
		if !slices.Contains(others, name) {
			absent = append(absent, name)
		}
	}
	return absent
}
