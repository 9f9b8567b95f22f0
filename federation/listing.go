package federation

import (
	"cmp"
	"maps"
	"slices"

	"parallax/internal/names"
)

// ListedClusters returns a namespace's list as it was set, before any limit, or nil if it never was.
func (v *View) ListedClusters(ns names.Namespace) []string {
	return slices.Clone(v.namespaces[ns].listed)
}

// RecordedTopics lists the topics that have partitions, clusters, rules or properties of their own.
func (v *View) RecordedTopics() []names.Topic {
	all := v.ownClusterTopics()
	for _, counts := range v.partitioned {
		all = slices.AppendSeq(all, maps.Keys(counts))
	}
	for s := range v.customs {
		if s.isTopic() {
			all = append(all, s.topic)
		}
	}
	all = slices.DeleteFunc(all, func(t names.Topic) bool { return !v.HasNamespace(t.Namespace) })
	slices.SortFunc(all, func(a, b names.Topic) int { return cmp.Or(compareNamespaces(a.Namespace, b.Namespace), a.Compare(b)) })
	return slices.Compact(all)
}

// TopicsWithClusters lists a namespace's topics that have a list of clusters of their own.
func (v *View) TopicsWithClusters(ns names.Namespace) []names.Topic {
	topics := slices.DeleteFunc(v.ownClusterTopics(), func(t names.Topic) bool { return t.Namespace != ns })
	slices.SortFunc(topics, names.Topic.Compare)
	return topics
}
