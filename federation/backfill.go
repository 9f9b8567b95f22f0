package federation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"parallax/federation/policy"
	"parallax/internal/names"
)

// The rates of a backfill, in bytes a second.
const (
	DefaultBackfillRate = 16 << 20
	MinBackfillRate     = 1 << 10
	UnlimitedBackfill   = -1
)

// A namespace's field of this prefix and a cluster's name holds a Backfill's ID and Rate.
const (
	fieldBackfillPrefix = "backfill."
	backfillLayout      = "%d %d"
)

// Backfill is the order to give a cluster the history of a namespace that it
// was added to. It is stored by the write that adds the cluster, and stands
// until the cluster is taken off, or disallowed. Each topic of each origin obeys it once.
type Backfill struct {
	Cluster string `json:"cluster"`
	// ID tells the order from others for the same cluster. It is its time, in microseconds since the Unix epoch.
	ID int64 `json:"id"`
	// Rate is in bytes a second, or UnlimitedBackfill. All that one broker sends
	// to one cluster at one rate shares it.
	Rate int64 `json:"rate"`
}

// BackfillProgress is how far one origin has come with a Backfill, in one topic or several.
type BackfillProgress struct {
	// Entries is the history that the origin held when it began. Some may prove not to be for the cluster.
	Entries uint64 `json:"entries"`
	// Remaining are those of them that are neither confirmed nor passed over. The backfill is done at 0.
	Remaining uint64 `json:"remaining"`
	// Trimmed entries were published at the origin and were gone when it began.
	Trimmed uint64 `json:"trimmed"`
	// Expired entries were passed over because they had outlived the message TTL.
	Expired uint64 `json:"expired"`
}

// Add adds the progress of other topics.
func (p *BackfillProgress) Add(o BackfillProgress) {
	p.Entries += o.Entries
	p.Remaining += o.Remaining
	p.Trimmed += o.Trimmed
	p.Expired += o.Expired
}

// BackfillReport is an origin's account of one Backfill, over some of the namespace's topics.
type BackfillReport struct {
	BackfillProgress
	Topics     int `json:"topics"`     // that have history
	TopicsLeft int `json:"topicsLeft"` // that have some remaining
	// Trouble says why one of those is not moving, if any is not.
	Trouble string `json:"trouble,omitempty"`
}

// Add adds the account of other topics.
func (r *BackfillReport) Add(o BackfillReport) {
	r.BackfillProgress.Add(o.BackfillProgress)
	r.Topics, r.TopicsLeft = r.Topics+o.Topics, r.TopicsLeft+o.TopicsLeft
	r.Trouble = max(r.Trouble, o.Trouble) // the same one each time
}

// Backfills returns the standing orders for the clusters that a namespace is in, sorted by cluster.
func (v *View) Backfills(ns names.Namespace) (orders []Backfill) {
	for _, order := range v.namespaces[ns].backfills {
		if slices.Contains(v.Replicas(ns), order.Cluster) && !v.lapsed(ns, order) {
			orders = append(orders, order)
		}
	}
	return orders
}

// lapsed reports whether the tenant has disallowed an order's cluster since the order.
func (v *View) lapsed(ns names.Namespace, order Backfill) bool {
	return v.tenants[ns.Tenant].readmitted[order.Cluster].Micros >= order.ID
}

// readmissions returns, of the clusters that a tenant's record allows again, when each was disallowed.
func readmissions(r policy.Record) (when map[string]policy.Stamp) {
	for cluster, cell := range r.Lists[listAllowedClusters] {
		if cell.Value && cell.Replaced != (policy.Stamp{}) {
			if when == nil {
				when = map[string]policy.Stamp{}
			}
			when[cluster] = cell.Replaced
		}
	}
	return when
}

// readBackfills returns the orders in a namespace's record that still stand. A
// member that replaced something later than its order has been off the list
// since; one that another region added at the same time has not.
func readBackfills(r policy.Record) (orders []Backfill) {
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		cluster, isOrder := strings.CutPrefix(name, fieldBackfillPrefix)
		member := r.Lists[listClusters][cluster]
		if !isOrder || !member.Value {
			continue
		}
		order := Backfill{Cluster: cluster}
		if _, err := fmt.Sscanf(r.Field(name), backfillLayout, &order.ID, &order.Rate); err == nil && member.Replaced.Micros < order.ID {
			orders = append(orders, order)
		}
	}
	return orders
}
