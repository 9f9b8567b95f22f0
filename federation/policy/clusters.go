package policy

import (
	"slices"

	"parallax/internal/fault"
)

// MaxReplicas is the most clusters that a namespace's list may name.
const MaxReplicas = 32

// Replicas returns the clusters that a namespace is in, as seen from the local
// one: those that it lists and its tenant allows. The limit applies here, on
// reading, because the two lists can change in different regions at once.
//
// A nil list was never set, and means the local cluster. The result keeps the
// list's order and is never nil.
func Replicas(listed, allowed []string, local string) []string {
	if listed == nil {
		listed = []string{local}
	}
	replicas := make([]string, 0, len(listed))
	for _, cluster := range listed {
		if slices.Contains(allowed, cluster) {
			replicas = append(replicas, cluster)
		}
	}
	return slices.Clip(replicas)
}

// OnlyLocal reports whether a new namespace that names these clusters gets a
// list that was never set. Two regions that each create it so do not begin to
// replicate it when they meet.
func OnlyLocal(named []string, local string) bool {
	return !slices.ContainsFunc(named, func(cluster string) bool { return cluster != local })
}

// CheckAllowed checks the clusters that a tenant is to be allowed.
func CheckAllowed(named []string, known func(cluster string) bool) error {
	if len(named) == 0 {
		return fault.New(fault.Precondition, "a tenant needs at least one allowed cluster")
	}
	for _, cluster := range named {
		if !known(cluster) {
			return unknownCluster(fault.Precondition, cluster)
		}
	}
	return nil
}

// CheckReplicas checks the clusters that a namespace of the tenant is to list.
func CheckReplicas(named []string, known func(cluster string) bool, tenant string, allowed []string) error {
	switch n := len(slices.Compact(slices.Sorted(slices.Values(named)))); {
	case n == 0:
		return fault.New(fault.Precondition, "a namespace needs at least one cluster")
	case n > MaxReplicas:
		return fault.New(fault.TooLarge, "a namespace can list at most %d clusters, not %d", MaxReplicas, n)
	}
	for _, cluster := range named {
		if !known(cluster) {
			return unknownCluster(fault.Forbidden, cluster)
		}
		if !slices.Contains(allowed, cluster) {
			return fault.New(fault.Forbidden, "cluster %q is not among the allowed clusters of tenant %q, which are %v: add it with `tenants update`",
				cluster, tenant, allowed)
		}
	}
	return nil
}

// CheckWithin checks clusters against a namespace's allowed ones, which are nil if it has none.
func CheckWithin(named, allowed []string, refusal fault.Kind) error {
	for _, cluster := range named {
		if allowed != nil && !slices.Contains(allowed, cluster) {
			return fault.New(refusal, "cluster %q is not among the namespace's allowed clusters, which are %v: add it with `namespaces set-allowed-clusters`",
				cluster, allowed)
		}
	}
	return nil
}

func unknownCluster(kind fault.Kind, name string) error {
	return fault.New(kind, "cluster %.300q does not exist: register it first with \"clusters create\"", name)
}
