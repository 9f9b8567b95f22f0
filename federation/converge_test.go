package federation_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// The names are few, so that edits collide.
var (
	regionNames   = []string{"cent", "east", "west"}
	anyNamespace  = rapid.SampledFrom([]names.Namespace{orders, orders, {Tenant: "acme", Name: "audit"}, {Tenant: "zeta", Name: "z"}})
	someClusters  = rapid.SliceOfNDistinct(rapid.SampledFrom(regionNames), 1, 3, rapid.ID)
	anyRegionName = rapid.SampledFrom(regionNames)
)

// trial is a federation whose regions edit, and hear of each other, at random.
type trial struct {
	*rapid.T
	regions []*region
	skew    []int                // of each region's clock, in seconds
	delayed [][]federation.Keyed // sent, and free to arrive anywhere, late and more than once
	stores  bool                 // whether the regions hold topics
}

func TestRegionsConvergeAfterAnyEditsAndPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := &trial{T: t, stores: rapid.Bool().Draw(t, "stores")}
		for _, name := range regionNames {
			x.regions = append(x.regions, newRegion(t, name))
			x.skew = append(x.skew, rapid.SampledFrom([]int{0, 3, 20, 3600}).Draw(t, "skew"))
		}
		x.furnish()
		for now := range 20 + rapid.IntRange(0, 40).Draw(t, "steps") {
			i := x.uniform(len(x.regions))
			if r := x.regions[i].at(now + x.skew[i]); x.uniform(4) == 0 {
				x.hear(r)
			} else if err := x.edit(r); err != nil {
				require.Contains(t, []fault.Kind{fault.NotFound, fault.Conflict, fault.Precondition, fault.Forbidden, fault.BadRequest}, fault.KindOf(err), err.Error())
			}
		}
		x.healAndCheck()

		// Clearing the conflicts anywhere clears them everywhere, and changes nothing that is in force.
		r := x.regions[x.uniform(len(x.regions))]
		before := readingOf(r)
		_, err := r.ClearConflicts(t.Context())
		require.NoError(t, err)
		x.healAndCheck()
		require.Empty(t, r.Conflicts())
		require.Equal(t, before, readingOf(r))
	})
}

// uniform draws a number below n, without rapid's liking for small ones.
func (x *trial) uniform(n int) (drawn int) {
	for range 7 {
		if drawn *= 2; rapid.Bool().Draw(x.T, "bit") {
			drawn++
		}
	}
	return drawn % n
}

func (x *trial) furnish() {
	first, ctx := x.regions[0], x.Context()
	first.must(first.Batch(ctx, func(c *federation.Config) error {
		for _, name := range regionNames {
			first.must(c.CreateCluster(ctx, federation.Cluster{Name: name}))
		}
		first.must(c.CreateTenant(ctx, acme(regionNames...)))
		return c.CreateNamespace(ctx, orders, regionNames)
	}))
	heal(x.regions...)
}

// edit makes a write of any kind, which may be refused.
func (x *trial) edit(r *region) error {
	t, ctx := x.T, x.Context()
	ns, clusters, n := anyNamespace.Draw(t, "namespace"), someClusters.Draw(t, "clusters"), 1+x.uniform(4)
	topic := names.Topic{Domain: names.Persistent, Namespace: ns, Local: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "topic")}
	tenant := federation.Tenant{Name: ns.Tenant, AllowedClusters: clusters, AdminRoles: []string{"ann", "bob", "cy"}[n/2 : n-1]}
	scope := []federation.Scope{federation.OfTenant(ns.Tenant), federation.OfNamespace(ns), federation.OfTopic(topic)}[x.uniform(3)]
	cluster := federation.Cluster{Name: anyRegionName.Draw(t, "cluster"), ServiceURL: fmt.Sprintf("http://host%d:8080", n)}
	edits := []struct {
		name string
		make func() error
	}{
		{"create cluster", func() error { return r.CreateCluster(ctx, cluster) }},
		{"update cluster", func() error { return r.UpdateCluster(ctx, cluster) }},
		{"delete cluster", func() error { return r.DeleteCluster(ctx, cluster.Name) }},
		{"create tenant", func() error { return r.CreateTenant(ctx, tenant) }},
		{"update tenant", func() error { return r.UpdateTenant(ctx, tenant) }},
		{"delete tenant", func() error { return r.dropTenant(ns.Tenant) }},
		{"create namespace", func() error { return r.CreateNamespace(ctx, ns, clusters) }},
		{"create local namespace", func() error { return r.CreateNamespace(ctx, ns, nil) }},
		{"delete namespace", func() error { return r.dropNamespace(ns) }},
		{"set clusters", func() error { return r.SetClusters(ctx, ns, clusters) }},
		{"set one cluster", func() error { return r.SetClusters(ctx, ns, []string{r.Local()}) }},
		{"backfill", func() error { return r.SetClustersAndBackfill(ctx, ns, clusters, 0) }},
		{"allow clusters", func() error { return r.SetAllowedClusters(ctx, ns, clusters) }},
		{"set topic's clusters", func() error { return r.SetTopicClusters(ctx, topic, clusters) }},
		{"set TTL", func() error { return r.Customize(ctx, scope, setTTL(time.Duration(n)*time.Hour)) }},
		{"set property", func() error {
			return r.Customize(ctx, scope, func(c *federation.Custom) error {
				c.Properties = map[string]string{fmt.Sprint("key", n%2): r.Local()}
				return nil
			})
		}},
		{"limit link", func() error {
			link := federation.LinkScope{From: "west", To: "east", Namespace: ns}
			return r.SetLinkControls(ctx, link, controlling(policy.LinkControls{Rate: &policy.Rate{Messages: int64(n)}}))
		}},
		{"create partitioned", func() error {
			if r.logs[topic] {
				return nil
			}
			return r.CreatePartitioned(ctx, topic, n)
		}},
		{"grow", func() error { return r.GrowPartitioned(ctx, topic, r.View().Partitions(topic)+n) }},
		{"delete topic", func() error { return r.dropTopic(topic) }},
		{"publish", func() error {
			if v := r.View(); x.stores && v.HasNamespace(ns) && v.Partitions(topic) > 0 {
				r.logs[topic.Partition(v.Partitions(topic)-1)] = true
			} else if x.stores && v.HasNamespace(ns) {
				r.logs[topic] = true
			}
			return nil
		}},
		{"clear conflicts", func() error { _, err := r.ClearConflicts(ctx); return err }},
	}
	e := edits[x.uniform(len(edits))]
	err := e.make()
	x.Logf("> %s: %s (%s, %v, %d, %s): %v", r.Local(), e.name, topic, clusters, n, cluster.Name, err)
	return err
}

// hear gives a region some of what another has, or once had.
func (x *trial) hear(r *region) {
	from := x.regions[x.uniform(len(x.regions))]
	records := from.records()
	x.delayed = append(x.delayed, records)
	switch x.uniform(4) {
	case 0:
		records = x.delayed[x.uniform(len(x.delayed))]
	case 1: // the line is cut midway
		records = records[:x.uniform(len(records))]
	}
	x.Logf("> %s hears %d records, with %s speaking", r.Local(), len(records), from.Local())
	before, counts := r.View(), byKey(records)
	own := byKey(r.records())
	r.take(records)
	x.checkHoldings(r)
	for _, topic := range before.RecordedTopics() {
		key := countKey(topic)
		if own[key].Deleted().Compare(counts[key].Deleted()) >= 0 && !r.logs[topic] && !x.stores {
			require.GreaterOrEqual(x, r.View().Partitions(topic), before.Partitions(topic), "%s shrank without a deletion", topic)
		}
	}
}

func countKey(t names.Topic) string {
	return fmt.Sprintf("federation/partitioned/%s/%s/%s", t.Namespace, t.Domain, t.Local)
}

func byKey(records []federation.Keyed) map[string]policy.Record {
	keyed := map[string]policy.Record{}
	for _, k := range records {
		keyed[k.Key] = k.Record
	}
	return keyed
}

// checkHoldings requires that clients can still reach each log that a region stores.
func (x *trial) checkHoldings(r *region) {
	v := r.View()
	for log := range r.logs {
		require.True(x, v.HasNamespace(log.Namespace), "%s lost the namespace of %s", r.Local(), log)
		if base, index := log.Base(); index >= 0 {
			require.Greater(x, v.Partitions(base), index, "%s lost %s", r.Local(), log)
		} else {
			require.Zero(x, v.Partitions(base), "a count hides %s in %s", log, r.Local())
		}
	}
}

func (x *trial) healAndCheck() {
	heal(rapid.Permutation(x.regions).Draw(x.T, "ring")...)
	for _, r := range x.regions {
		x.checkHoldings(r)
		v := r.View()
		for _, ns := range v.AllNamespaces() {
			tenant, exists := v.Tenant(ns.Tenant)
			require.True(x, exists, "%s has no tenant in %s", ns, r.Local())
			require.NotEmpty(x, tenant.AllowedClusters)
			if listed := v.ListedClusters(ns); listed != nil {
				require.NotEmpty(x, listed, "%s lists no cluster", ns)
			}
		}
		// Only stored topics make a region keep what the others have deleted.
		if !x.stores {
			require.Equal(x, readingOf(x.regions[0]), readingOf(r))
		}
		for _, records := range x.delayed {
			require.False(x, r.take(records), "old news changed %s", r.Local())
		}
	}
	x.delayed = x.delayed[:0]
}

// readingOf spells out all that a region's View has from the federation.
func readingOf(r *region) (lines []string) {
	v := r.View()
	add := func(parts ...any) { lines = append(lines, fmt.Sprintln(parts...)) }
	custom := func(s federation.Scope) string {
		return fmt.Sprint(v.Rules(s, policy.Rules{}).MessageTTL, v.Custom(s).Properties)
	}
	for _, name := range v.Tenants() {
		tenant, _ := v.Tenant(name)
		add(name, tenant.AdminRoles, tenant.AllowedClusters, custom(federation.OfTenant(name)))
	}
	for _, ns := range v.AllNamespaces() {
		add(ns, v.ListedClusters(ns), v.AllowedClusters(ns), custom(federation.OfNamespace(ns)))
		if v.ListedClusters(ns) != nil {
			add(v.Replicas(ns), v.Backfills(ns))
		}
		add(v.LinkControls(names.Topic{Namespace: ns}, "west", "east").Rate)
	}
	for _, topic := range v.RecordedTopics() {
		add(topic, v.Partitions(topic), v.TopicClusters(topic), custom(federation.OfTopic(topic)))
	}
	return lines
}

// dropTopic, like the two below, deletes in the order in which a broker does.
func (r *region) dropTopic(base names.Topic) error {
	maps.DeleteFunc(r.logs, func(log names.Topic, _ bool) bool { b, _ := log.Base(); return b == base })
	if r.View().Partitions(base) > 0 {
		r.must(r.DeletePartitioned(r.t.Context(), base))
	}
	return r.ForgetTopic(r.t.Context(), base)
}

func (r *region) dropNamespace(ns names.Namespace) error {
	for _, log := range slices.SortedFunc(maps.Keys(r.logs), names.Topic.Compare) {
		if base, _ := log.Base(); base.Namespace == ns {
			r.must(r.dropTopic(base))
		}
	}
	// Only now, since a log hides another region's count of the same name.
	for _, base := range r.View().PartitionedTopics(ns) {
		r.must(r.dropTopic(base))
	}
	return r.DeleteNamespace(r.t.Context(), ns)
}

func (r *region) dropTenant(name string) error {
	for _, ns := range r.View().Namespaces(name) {
		r.must(r.dropNamespace(ns))
	}
	return r.DeleteTenant(r.t.Context(), name)
}
