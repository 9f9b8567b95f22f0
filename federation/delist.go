package federation

import (
	"context"
	"maps"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Listing is a list that names a cluster.
type Listing struct {
	List string `json:"list"` // which kind it is, in words
	Of   string `json:"of"`   // the tenant, the namespace or the topic
	// Only says that it names no other cluster. It then keeps this one, since an empty list would not be a limit.
	Only bool `json:"only,omitzero"`

	key    string
	remove edit
}

func (l Listing) String() string { return "the " + l.List + " " + l.Of }

// Listings returns the lists that name a cluster: those of topics, then namespaces, then tenants.
func (v *View) Listings(cluster string) (all []Listing) {
	without := func(members []string) []string {
		return slices.DeleteFunc(slices.Clone(members), func(member string) bool { return member == cluster })
	}
	add := func(list, of, key string, members []string, remove edit) {
		if slices.Contains(members, cluster) {
			all = append(all, Listing{list, of, len(members) == 1, key, remove})
		}
	}
	inField := func(list, of, key, field string, members []string) {
		add(list, of, key, members, setField(field, joinClusters(without(members))))
	}
	inList := func(list, of, key, name string, members []string) {
		add(list, of, key, members, func(_ *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
			return r.SetMembers(name, without(members), at), nil
		})
	}
	for _, t := range v.RecordedTopics() {
		inField("clusters of topic", t.String(), topicKey(t), fieldOwnClusters, v.TopicClusters(t))
	}
	for _, ns := range v.AllNamespaces() {
		inList("clusters of namespace", ns.String(), namespaceKey(ns), listClusters, v.ListedClusters(ns))
		inField("allowed clusters of namespace", ns.String(), namespaceKey(ns), fieldAllowedClusters, v.AllowedClusters(ns))
	}
	for _, tenant := range v.Tenants() {
		inList("allowed clusters of tenant", tenant, tenantKey(tenant), listAllowedClusters, v.tenants[tenant].AllowedClusters)
	}
	return all
}

// Delist takes a cluster off every list that names another too.
func (c *Config) Delist(ctx context.Context, cluster string) error {
	return c.transact(ctx, func(d *draft) error {
		for _, l := range d.view().Listings(cluster) {
			if l.Only {
				continue
			}
			if err := d.edit(l.key, l.remove); err != nil {
				return err
			}
		}
		return nil
	})
}

// Allow adds a cluster to those of a tenant, if that exists.
func (c *Config) Allow(ctx context.Context, tenant, cluster string) error {
	return c.write(ctx, tenantKey(tenant), func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		t, exists := v.Tenant(tenant)
		if !exists {
			return r, nil
		}
		return r.SetMembers(listAllowedClusters, append(t.AllowedClusters, cluster), at), nil
	})
}

// RegionsOf lists the regions that may have a copy of a topic: this one, and the
// trusted ones that are on its list, or are or were on its namespace's. In any
// other, a topic of that name is another topic.
func (c *Config) RegionsOf(t names.Topic) ([]string, error) {
	d := c.newDraft()
	view := d.view()
	r, err := d.record(namespaceKey(t.Namespace))
	if err != nil {
		return nil, err
	}
	regions := slices.AppendSeq(view.TopicClusters(t), maps.Keys(r.Lists[listClusters]))
	regions = append(slices.DeleteFunc(regions, func(region string) bool { return !view.Trusts(region) }), c.local)
	slices.Sort(regions)
	return slices.Compact(regions), view.CheckNamespace(t.Namespace)
}

// IsIn reports whether a cluster, by its own reading of this configuration, is among a namespace's.
func (v *View) IsIn(ns names.Namespace, cluster string) bool {
	if v.ListedClusters(ns) == nil {
		allowed := v.AllowedClusters(ns)
		return slices.Contains(v.tenants[ns.Tenant].AllowedClusters, cluster) && (allowed == nil || slices.Contains(allowed, cluster))
	}
	return slices.Contains(v.Replicas(ns), cluster)
}

// Supersede puts a federation's live records in place of this region's copies,
// whatever their stamps, for a region that returns after it was retired. The
// rest is merged, which follows a deletion only where that hides no messages.
func (c *Config) Supersede(ctx context.Context, from string, records []Keyed) error {
	// The region goes on taking messages, since it is about to be a member again.
	records = slices.DeleteFunc(slices.Clone(records), func(k Keyed) bool { return k.Key == keyOf(kindStanding, c.local) })
	err := c.transact(ctx, func(d *draft) error {
		for _, k := range records {
			if !everywhere(k.Record) || d.stored(k.Key).Version == 0 {
				continue
			}
			if err := k.check(c.local); err != nil {
				return err
			}
			if err := d.put(k.Key, k.Record); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	merged, err := c.Merge(ctx, from, records)
	if len(merged.Refused) > 0 {
		return fault.New(fault.Unavailable, "record %s of %s cannot be taken: %s", merged.Refused[0].Key, from, merged.Refused[0].Reason)
	}
	return err
}
