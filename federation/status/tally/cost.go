package tally

import (
	"cmp"
	"slices"

	"parallax/federation"
	"parallax/internal/names"
)

// ExposedKept is how many unprotected subscriptions a Cost names.
const ExposedKept = 3

// Cost is what it would mean for a namespace's clients if this region were lost
// now, and they went on in another. Each partition's subscription counts as one.
type Cost struct {
	Stranded Stranded `json:"stranded"`
	// PendingAcks is how many acks the other region has not confirmed. What they cover would be delivered again.
	PendingAcks uint64 `json:"pendingAcks"`

	Topics  int `json:"topics"`
	Stopped int `json:"topicsStopped,omitzero"`  // whose link is paused, or does not work
	Absent  int `json:"topicsNotThere,omitzero"` // whose own clusters leave the other region out

	Subscriptions int                         `json:"subscriptions"`
	Unprotected   map[federation.Exposure]int `json:"unprotectedByCause,omitempty"`
	// Exposed has the first of the unprotected, those with a lasting cause ahead.
	Exposed []Exposed `json:"unprotected,omitempty"`
}

// Exposed is a subscription that is not protected.
type Exposed struct {
	Topic        string              `json:"topic"`
	Subscription string              `json:"subscription"`
	Cause        federation.Exposure `json:"cause"`
	Reason       string              `json:"reason"`
}

// Stranded is what the other region has not confirmed.
type Stranded struct {
	Entries uint64 `json:"entries"`
	// Messages and Bytes are all that the topics store from the oldest of those
	// entries on, so they include what came from or goes to other regions.
	Messages uint64  `json:"messages"`
	Bytes    uint64  `json:"bytes"`
	Seconds  float64 `json:"seconds"` // the age of the oldest
	// Estimated says that all but Entries are upper bounds, until that entry has been read from a bookie.
	Estimated bool `json:"estimated,omitzero"`
}

// Passing reports whether a cause may go away with nobody doing anything.
func Passing(cause federation.Exposure) bool {
	return cause == federation.ExposedUnknown || cause == federation.ExposedBackfilling || cause == federation.ExposedAwaitingThird
}

// Exposures counts the unprotected subscriptions, and those of them whose cause is not Passing.
func (c Cost) Exposures() (all, lasting int) {
	for cause, n := range c.Unprotected {
		if all += n; !Passing(cause) {
			lasting += n
		}
	}
	return all, lasting
}

// AddSubscription enters a subscription's verdict.
func (c *Cost) AddSubscription(p federation.Protection) {
	c.Subscriptions++
	c.PendingAcks += p.PendingAcks
	if !p.Protected {
		c.count(p.Cause, 1)
		c.nominate(Exposed{p.Topic.String(), p.Subscription, p.Cause, p.Reason})
	}
}

func (c *Cost) count(cause federation.Exposure, n int) {
	if c.Unprotected == nil {
		c.Unprotected = map[federation.Exposure]int{}
	}
	c.Unprotected[cause] += n
}

func (c *Cost) nominate(p Exposed) {
	if at, _ := slices.BinarySearchFunc(c.Exposed, p, lastingFirst); at < ExposedKept {
		c.Exposed = slices.Insert(c.Exposed[:min(len(c.Exposed), ExposedKept-1)], at, p)
	}
}

func lastingFirst(a, b Exposed) int {
	switch x, y := Passing(a.Cause), Passing(b.Cause); {
	case x && !y:
		return 1
	case y && !x:
		return -1
	}
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Subscription, b.Subscription))
}

// Merge adds the cost of other topics.
func (c *Cost) Merge(o Cost) {
	s := &c.Stranded
	s.Entries, s.Messages, s.Bytes = s.Entries+o.Stranded.Entries, s.Messages+o.Stranded.Messages, s.Bytes+o.Stranded.Bytes
	s.Seconds, s.Estimated = max(s.Seconds, o.Stranded.Seconds), s.Estimated || o.Stranded.Estimated
	c.PendingAcks += o.PendingAcks
	c.Topics, c.Stopped, c.Absent = c.Topics+o.Topics, c.Stopped+o.Stopped, c.Absent+o.Absent
	c.Subscriptions += o.Subscriptions
	for cause, n := range o.Unprotected {
		c.count(cause, n)
	}
	for _, p := range o.Exposed {
		c.nominate(p)
	}
}

// Costs are by namespace, and then by the region that would take over. A region
// gives them for the namespaces that are active in it, and for the topics with a
// replicated subscription in those that have no failover policy.
type Costs map[string]map[string]Cost

// Of returns the zero Cost if no topic was counted.
func (all Costs) Of(ns names.Namespace, to string) Cost { return all[ns.String()][to] }

// Add enters the cost of some of a namespace's topics.
func (all *Costs) Add(namespace, to string, c Cost) {
	if *all == nil {
		*all = Costs{}
	}
	byTarget := (*all)[namespace]
	if byTarget == nil {
		byTarget = map[string]Cost{}
		(*all)[namespace] = byTarget
	}
	sum := byTarget[to]
	sum.Merge(c)
	byTarget[to] = sum
}
