package broker

import (
	"context"
	"slices"
	"time"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/status/tally"
	"parallax/internal/names"
	"parallax/replicator"
)

const (
	// A survey waits for the check that replaces a verdict older than freshVerdict,
	// until checkPatience from its own start.
	freshVerdict  = 10 * time.Second
	checkPatience = 200 * time.Millisecond
)

// costing adds up, from memory, what the loss of this region would cost its namespaces.
type costing struct {
	view  *federation.View
	local string
	costs tally.Costs
	// unchecked has the topics that enterFresh has left out, because a verdict is on its way.
	unchecked []*topic.Topic
}

func (b *Broker) newCosting(view *federation.View) *costing {
	return &costing{view: view, local: b.opts.Region.Name}
}

// standbys lists the regions that would take a namespace over, if it is active here.
func (c *costing) standbys(ns names.Namespace) []string {
	if active, governed := c.view.Active(ns); !governed || active.Region != c.local {
		return nil
	}
	f, _ := c.view.Failover(ns)
	return c.others(f.Regions)
}

func (c *costing) others(regions []string) []string {
	return slices.DeleteFunc(slices.Clone(regions), func(r string) bool { return r == c.local })
}

// targets lists the regions in which a topic's clients are meant to be able to go on.
func (c *costing) targets(t *topic.Topic) (regions []string, governed bool) {
	ns := t.Name().Namespace
	switch _, governed = c.view.Active(ns); {
	case storesNothing(t):
	case governed:
		regions = c.standbys(ns)
	case slices.ContainsFunc(t.Subscriptions().Durable(), func(s subscription.DurableSub) bool { return s.Replicated }):
		regions = c.others(c.view.TopicReplicas(t.Name()))
	}
	return regions, governed
}

// enter adds a topic with the verdicts that are known.
func (c *costing) enter(t *topic.Topic) {
	costs, _ := c.of(t, t.KnownProtection)
	c.add(t, costs)
}

// enterFresh is enter, except that it leaves a topic with an old verdict, or none, to settle.
func (c *costing) enterFresh(t *topic.Topic) {
	if costs, fresh := c.of(t, t.KnownProtection); fresh {
		c.add(t, costs)
	} else {
		c.unchecked = append(c.unchecked, t)
	}
}

// settle enters the topics that were left, as their checks end or the deadline comes.
// It reports whether it entered them all before ctx ended.
func (c *costing) settle(ctx context.Context, deadline time.Time) bool {
	patience, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, t := range c.unchecked {
		if ctx.Err() != nil {
			return false
		}
		costs, _ := c.of(t, func(to string) []federation.Protection { return t.RecentProtection(patience, to) })
		c.add(t, costs)
	}
	return true
}

// of returns a topic's cost by target, and whether all its verdicts are fresh.
func (c *costing) of(t *topic.Topic, protection func(to string) []federation.Protection) (costs map[string]tally.Cost, fresh bool) {
	targets, governed := c.targets(t)
	if len(targets) == 0 {
		return nil, true
	}
	now := time.Now()
	flow, costs, fresh := t.Outflow(now), make(map[string]tally.Cost, len(targets)), true
	for _, to := range targets {
		cost := linkCost(flow, to)
		for _, p := range protection(to) {
			if governed || p.Cause != federation.ExposedLocal {
				cost.AddSubscription(p)
				fresh = fresh && now.Sub(p.Checked) < freshVerdict
			}
		}
		costs[to] = cost
	}
	return costs, fresh
}

func (c *costing) add(t *topic.Topic, costs map[string]tally.Cost) {
	for to, cost := range costs {
		c.costs.Add(t.Name().Namespace.String(), to, cost)
	}
}

func linkCost(flow topic.Outflow, to string) tally.Cost {
	cost := tally.Cost{Topics: 1}
	i := slices.IndexFunc(flow.Links, func(r replicator.Reading) bool { return r.Remote == to })
	if i < 0 {
		cost.Absent = 1
		return cost
	}
	r := &flow.Links[i]
	cost.Stranded = tally.Stranded{
		Entries: r.Backlog, Messages: r.OwedMessages + r.BackfillLeft, Bytes: r.OwedBytes, Seconds: r.Lag.Seconds(), Estimated: flow.Estimated && r.Backlog > 0,
	}
	if r.State != replicator.Replicating && r.State != replicator.Connecting {
		cost.Stopped = 1
	}
	return cost
}
