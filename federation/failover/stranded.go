package failover

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// strandedEvery is how often the leading broker looks for moves whose lists are not made.
	strandedEvery = 2 * time.Second
	// strandedPatience is how long a region may take to answer for a namespace's topics.
	strandedPatience = 10 * time.Second
	// strandedAtOnce is how many topics make their lists at once.
	strandedAtOnce = 16
)

const (
	strandingsCall = control.Method[strandingsQuestion, strandings]("failover.Strandings")
	strandedCall   = control.Method[federation.StrandedQuery, federation.StrandedPage]("failover.StrandedEntries")
)

type strandingsQuestion struct {
	Namespace names.Namespace `json:"namespace"`
	List      bool            `json:"list,omitzero"` // first try to make the lists that are open
}

// strandings is what a region remembers of a namespace's failovers.
type strandings struct {
	Moves  []federation.Move      `json:"moves"` // every topic has heard of these
	Topics []federation.Stranding `json:"topics"`
}

func (s strandings) open() bool {
	return slices.ContainsFunc(s.Topics, func(t federation.Stranding) bool { return len(t.Open) > 0 })
}

// Stranded asks every region of a namespace what its latest failovers stranded.
func (s *Sentinel) Stranded(ctx context.Context, ns names.Namespace) (StrandedReport, error) {
	if err := s.Federation.Refresh(ctx); err != nil {
		return StrandedReport{}, err
	}
	v := s.Federation.View()
	if err := v.CheckNamespace(ns); err != nil {
		return StrandedReport{}, err
	}
	regions := v.WithoutPulsar(v.Replicas(ns))
	for _, m := range v.Moves(ns) {
		regions = append(regions, m.Region)
	}
	if len(v.Moves(ns)) == 0 {
		regions = nil
	}
	ctx, cancel := context.WithTimeout(ctx, strandedPatience)
	defer cancel()
	answers := askEach(ctx, strandingsCall, s.about(ns), slices.Compact(slices.Sorted(slices.Values(regions))), strandingsQuestion{ns, true})
	return strandedReport(ns, v.Moves(ns), answers), nil
}

// StrandedEntries returns a page of what a failover stranded in the region that it left.
func (s *Sentinel) StrandedEntries(ctx context.Context, region string, q federation.StrandedQuery) (federation.StrandedPage, error) {
	if err := names.CheckCluster(region); err != nil {
		return federation.StrandedPage{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, strandedPatience)
	defer cancel()
	return ask(ctx, strandedCall, s.about(q.Topic.Namespace), region, q)
}

func (s *Sentinel) serveStranded() {
	strandedCall.Serve(s.Calls, func(ctx context.Context, _ topology.Region, q federation.StrandedQuery) (federation.StrandedPage, error) {
		return s.Broker.StrandedEntries(ctx, q)
	})
	strandingsCall.Serve(s.Calls, func(ctx context.Context, _ topology.Region, q strandingsQuestion) (strandings, error) {
		here, err := s.strandings(ctx, q.Namespace)
		if err != nil || !q.List || !here.open() {
			return here, err
		}
		listing, cancel := context.WithTimeout(ctx, strandedPatience/2)
		defer cancel()
		_ = s.list(listing, q.Namespace, here) // what stays open is in the answer
		return s.strandings(ctx, q.Namespace)
	})
}

func (s *Sentinel) strandings(ctx context.Context, ns names.Namespace) (here strandings, err error) {
	if err := s.Federation.Refresh(ctx); err != nil {
		return here, err
	}
	here.Moves = s.Federation.View().Moves(ns)
	here.Topics, err = s.Broker.Strandings(ctx, ns)
	return here, err
}

// keepListing has this region's topics make their lists after each move, so that they need not hold their entries.
func (s *Sentinel) keepListing(ctx context.Context) {
	listed := map[names.Namespace]policy.MoveNumber{}
	for clock.Sleep(ctx, strandedEvery) {
		v := s.Federation.View()
		for _, ns := range v.MovedNamespaces() {
			if last := v.LastMove(ns).Number; listed[ns] < last && s.Broker.Leads() {
				if done, err := s.listOpen(ctx, ns); done {
					listed[ns] = last
				} else if err != nil && ctx.Err() == nil {
					s.Log.Debug("cannot list what a failover stranded yet", "namespace", ns, "error", err)
				}
			}
		}
	}
}

// listOpen reports whether it found no list open.
func (s *Sentinel) listOpen(ctx context.Context, ns names.Namespace) (done bool, _ error) {
	here, err := s.strandings(ctx, ns)
	if err != nil || !here.open() {
		return err == nil, err
	}
	return false, s.list(ctx, ns, here)
}

// list gives the survivors' answers to the topics that wait for them.
func (s *Sentinel) list(ctx context.Context, ns names.Namespace, here strandings) error {
	waiting := map[string][]names.Topic{}
	for _, t := range here.Topics {
		for _, o := range t.Open {
			waiting[o.To] = append(waiting[o.To], t.Topic)
		}
	}
	var survivors errgroup.Group
	for region, topics := range waiting {
		survivors.Go(func() error {
			asking, cancel := context.WithTimeout(ctx, strandedPatience)
			defer cancel()
			there, err := ask(asking, strandingsCall, s.about(ns), region, strandingsQuestion{Namespace: ns})
			if err != nil {
				return fmt.Errorf("ask %s: %w", region, err)
			}
			cuts := map[names.Topic][]federation.Cut{}
			for _, t := range there.Topics {
				cuts[t.Topic] = t.Cuts
			}
			var lists errgroup.Group
			lists.SetLimit(strandedAtOnce)
			for _, t := range slices.Compact(topics) {
				lists.Go(func() error {
					return s.Broker.ListStranded(ctx, t, federation.Survival{Region: region, Moves: there.Moves, Cuts: cuts[t]})
				})
			}
			return lists.Wait()
		})
	}
	return survivors.Wait()
}
