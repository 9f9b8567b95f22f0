package federation

import (
	"context"
	"slices"
	"strings"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// These lists may be unset, which widens them. So each is stored whole in a field:
// removals in two regions then cannot merge into a list that neither chose.
const (
	fieldOwnClusters     = "replicationClusters" // of a topic
	fieldAllowedClusters = "allowedClusters"     // of a namespace
)

func joinClusters(clusters []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(clusters))), ",")
}

func splitClusters(field string) []string {
	if field == "" {
		return nil
	}
	return strings.Split(field, ",")
}

// SetTopicClusters gives a topic and its partitions a list of clusters in place
// of its namespace's, or with nil takes that away. They must be registered, and
// allowed by the tenant and the namespace. The caller checks that the topic exists.
func (c *Config) SetTopicClusters(ctx context.Context, t names.Topic, clusters []string) error {
	set := func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		if err := v.CheckNamespace(t.Namespace); err != nil || clusters == nil && !r.Live() {
			return r, err
		}
		if clusters != nil {
			if err := v.checkTopicClusters(t.Namespace, clusters); err != nil {
				return r, err
			}
		}
		return r.Create(at).SetField(fieldOwnClusters, joinClusters(clusters), at), nil
	}
	return c.transact(ctx, func(d *draft) error {
		return d.keepingHomes(func(*View) []names.Topic { return []names.Topic{t} }, func() error { return d.edit(OfTopic(t).object().key, set) })
	})
}

func (v *View) checkTopicClusters(ns names.Namespace, clusters []string) error {
	if len(clusters) == 0 {
		return fault.New(fault.Precondition, "a topic needs at least one cluster: use remove-replication-clusters to give it its namespace's")
	}
	if err := policy.CheckReplicas(clusters, v.hasCluster, ns.Tenant, v.tenants[ns.Tenant].AllowedClusters); err != nil {
		return err
	}
	return policy.CheckWithin(clusters, v.namespaces[ns].allowed, fault.Forbidden)
}

// SetAllowedClusters limits the clusters that a namespace and its topics may
// list, or with nil leaves that to the tenant. They must be registered, allowed by
// the tenant, and include those that the namespace is in.
func (c *Config) SetAllowedClusters(ctx context.Context, ns names.Namespace, clusters []string) error {
	return c.relocate(ctx, namespaceObject(ns), func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		return setAllowedClusters(v, ns, r, clusters, at)
	})
}

func setAllowedClusters(v *View, ns names.Namespace, r policy.Record, clusters []string, at policy.Stamp) (policy.Record, error) {
	if clusters != nil {
		allowed := v.tenants[ns.Tenant].AllowedClusters
		if err := policy.CheckReplicas(clusters, v.hasCluster, ns.Tenant, allowed); err != nil {
			return r, err
		}
		listed, _ := r.MembersOrLast(listClusters)
		for _, cluster := range policy.Replicas(listed, allowed, v.local) {
			if !slices.Contains(clusters, cluster) {
				return r, fault.New(fault.BadRequest, "the allowed clusters must include %q, which namespace %s is in: remove it with set-clusters first", cluster, ns)
			}
		}
	}
	return r.SetField(fieldAllowedClusters, joinClusters(clusters), at), nil
}

// TopicClusters returns a topic's own list of clusters as it was set, or nil if it has none.
func (v *View) TopicClusters(t names.Topic) []string {
	base, _ := t.Base()
	return slices.Clone(v.ownClusters[base].listed)
}

// AllowedClusters returns a namespace's allowed clusters, or nil if only its tenant limits it.
func (v *View) AllowedClusters(ns names.Namespace) []string {
	return slices.Clone(v.namespaces[ns].allowed)
}

// TopicReplicas is Replicas for one topic, or a partition of it: its own list,
// if it has one, limited by its namespace's allowed clusters and its tenant's.
func (v *View) TopicReplicas(t names.Topic) []string {
	if len(v.ownClusters) > 0 && v.HasNamespace(t.Namespace) {
		base, _ := t.Base()
		if own, has := v.ownClusters[base]; has {
			return own.replicas
		}
	}
	return v.Replicas(t.Namespace)
}

// ownClusterTopics lists, in no order, the topics that have clusters of their own.
func (v *View) ownClusterTopics() (topics []names.Topic) {
	for t := range v.ownClusters {
		topics = append(topics, t)
	}
	return topics
}

// Reaches reports whether a namespace, or any topic in it, is in a cluster.
func (v *View) Reaches(ns names.Namespace, cluster string) bool {
	if slices.Contains(v.Replicas(ns), cluster) {
		return true
	}
	for t, own := range v.ownClusters {
		if t.Namespace == ns && slices.Contains(own.replicas, cluster) {
			return v.HasNamespace(ns)
		}
	}
	return false
}

func (b *builder) setOwnClusters(t names.Topic, listed []string) {
	if _, had := b.view.ownClusters[t]; had || listed != nil {
		b.own(ownsClusters)
		put(b.view.ownClusters, t, b.placeTopic(t, placement{listed: listed}), listed != nil)
	}
}

func (b *builder) placeTopic(t names.Topic, p placement) placement {
	p.allowed = b.view.namespaces[t.Namespace].allowed
	return b.place(t.Namespace, p)
}
