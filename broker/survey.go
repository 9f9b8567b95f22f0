package broker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"parallax/broker/topic"
	"parallax/federation/policy"
	"parallax/federation/status/tally"
	"parallax/replicator"
)

// share is one broker's part of a survey.
type share struct {
	Broker  tally.Broker `json:"broker"`
	Bundles int          `json:"bundles"`
	Tally   tally.Tally  `json:"tally"`
}

// Survey adds up the links of the region's topics, and what a failover would cost, from the brokers' memories.
// It waits for the other brokers until ctx ends, and names those that were silent.
func (b *Broker) Survey(ctx context.Context, scope tally.Scope) (s tally.Survey) {
	members := b.Brokers()
	var results map[string]result
	var others sync.WaitGroup
	others.Go(func() { results = b.callOthers(ctx, call{Op: opSurvey, Scope: scope}) })
	shares := map[string]*share{b.opts.Name: b.surveyHere(ctx, scope)}
	others.Wait()

	for _, m := range members {
		if m.Name != b.opts.Name && results[m.Name].Share == nil {
			shares[m.Name] = &share{Broker: tally.Broker{Name: m.Name, Silent: true}}
		}
	}
	for name, r := range results {
		if r.Share != nil {
			shares[name] = r.Share
		}
	}
	unserved := b.bundlesIn(scope)
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		s.Merge(shares[name].Tally)
		s.Brokers, unserved = append(s.Brokers, shares[name].Broker), unserved-shares[name].Bundles
	}
	s.Unserved = max(unserved, 0)
	return s
}

func (b *Broker) bundlesIn(scope tally.Scope) (n int) {
	view := b.opts.Federation.View()
	drilled := view.Drilled(time.Now())
	b.mu.Lock()
	defer b.mu.Unlock()
	for ns, bundles := range b.divisions {
		if scope.Covers(ns) && view.HasNamespace(ns) && !drilled[ns].Own {
			n += len(bundles)
		}
	}
	return n
}

// surveyHere takes no topic's turn, so one that is slow to load or close does not hold it up.
// A broker that is too busy to finish before ctx ends gives what it has, as a silent one.
func (b *Broker) surveyHere(ctx context.Context, scope tally.Scope) *share {
	s := &share{Broker: tally.Broker{Name: b.opts.Name, Version: strings.TrimPrefix(b.opts.Version, "Parallax ")}}
	if err := b.Ready(); err != nil {
		s.Broker.NotReady = err.Error()
	}
	s.Broker.Offload = b.storeHealth()
	cannotOffload := b.CannotOffload()
	view, now := b.opts.Federation.View(), time.Now()
	costing, drills := b.newCosting(view), view.Drilled(now)
	for _, bun := range b.heldBundles() {
		ns := bun.name.Namespace
		if !scope.Covers(ns) || !view.HasNamespace(ns) {
			continue
		}
		loaded := bun.loaded()
		drill, drilled := drills[ns]
		if !drill.Own { // whose bundles and topics come and go within seconds
			s.Bundles++
			s.Tally.NotLoaded += max(bun.logs.Count()-len(loaded)-canariesInTransit(bun.name, loaded, drill), 0)
		}
		for _, t := range loaded {
			if s.Broker.Silent = ctx.Err() != nil; s.Broker.Silent {
				return s
			}
			s.Tally.Topics++
			flow := t.Outflow(now)
			if flow.Estimated {
				b.metrics.Follow(t)
			}
			if drilled {
				excuseLinks(flow.Links, drill.Owns(t.Name()), now.Sub(view.FaultEnd(ns)))
			}
			enterOutflow(&s.Tally, t.Name().String(), flow)
			enterOffload(&s.Broker.Offload, t, cannotOffload)
			costing.enterFresh(t)
		}
	}
	s.Broker.Silent = !costing.settle(ctx, now.Add(checkPatience))
	s.Tally.Costs = costing.costs
	return s
}

func enterOutflow(into *tally.Tally, name string, flow topic.Outflow) {
	var growth float64 // an entry is stored once, however many regions it is owed to
	for _, r := range flow.Links {
		t := tally.Topic{Name: name, State: tally.State(r.State), Reason: r.Reason, Figures: tally.Figures{
			Backlog: r.Backlog, BacklogBytes: r.OwedBytes, LagSeconds: r.Lag.Seconds(), LagEstimated: flow.Estimated && r.Backlog > 0,
			MessageRate: r.Out.Messages, ByteRate: r.Out.Bytes, Dropped: r.Dropped, DropRate: r.Drops.Messages,
			BackfillLeft: r.BackfillLeft, BackfillTotal: r.BackfillTotal,
		}}
		var limit policy.OwedLimit
		if r.Limit != nil {
			limit = *r.Limit
		}
		t.Project(flow.Published.Bytes, limit)
		into.Add(r.Remote, t)
		growth = max(growth, t.Growth)
	}
	into.DiskGrowth += growth * flow.Copies
	for remote, entries := range flow.Dropped {
		if !slices.ContainsFunc(flow.Links, func(r replicator.Reading) bool { return r.Remote == remote }) {
			into.AddDropped(remote, entries)
		}
	}
	for origin, entries := range flow.Missed {
		into.AddMissed(origin, entries)
	}
	for origin, reason := range flow.Refusals {
		into.AddRefusal(origin, tally.Refusal{Topics: 1, Topic: name, Reason: reason})
	}
}
