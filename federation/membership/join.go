package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	gosync "sync"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Join asks for this region to join a federation.
type Join struct {
	URL string `json:"url"` // of any of its regions
	// The addresses at which the others reach this region. An empty one is that of its own record.
	ServiceURL       string `json:"serviceUrl"`
	BrokerServiceURL string `json:"brokerServiceUrl"`
	DryRun           bool   `json:"dryRun"`
}

// Outcome is what a join did with one region.
type Outcome string

// The outcomes.
const (
	Registered        Outcome = "registered"
	AlreadyRegistered Outcome = "already-registered"
	Absent            Outcome = "absent" // it did not answer, and hears from the others when it returns
)

// Joined is the report of a join. After a dry run it says what would happen.
type Joined struct {
	Cluster  string         `json:"cluster"`
	Rejoined bool           `json:"rejoined"` // it had been retired, and the federation's configuration replaced its own
	Regions  []JoinedRegion `json:"regions"`
}

// JoinedRegion is a join's report on one of the federation's regions.
type JoinedRegion struct {
	Region     string     `json:"region"`
	Outcome    Outcome    `json:"outcome"`
	Sync       sync.State `json:"sync,omitzero"`
	Reason     string     `json:"reason,omitzero"` // why it is absent, or not in step
	Namespaces []string   `json:"namespaces,omitempty"`

	cluster federation.Cluster
	own     federation.Cluster // what it says of itself, if it has answered
}

// Join registers this region with every region of the federation at a URL, and
// those with this one. It changes nothing unless all that answer would take it.
func (s *Service) Join(ctx context.Context, q Join) (Joined, error) {
	own, _ := s.config.View().Cluster(s.local)
	me := application{ServiceURL: cmp.Or(q.ServiceURL, own.ServiceURL), BrokerServiceURL: cmp.Or(q.BrokerServiceURL, own.BrokerServiceURL)}
	me.Own = me.ServiceURL == own.ServiceURL && me.BrokerServiceURL == own.BrokerServiceURL
	if err := cmp.Or(policy.CheckServiceURL(q.URL), me.check()); err != nil {
		return Joined{}, err
	}
	first := s.apply(ctx, q.URL, me)
	if errors.Is(first.Err, control.ErrUnreachable) {
		return Joined{}, fault.New(fault.Precondition, "no Parallax region answers at %s, which should be the web port of one (%w)", q.URL, first.Err)
	} else if first.Err != nil {
		return Joined{}, fmt.Errorf("cannot join %s: %w", q.URL, first.Err)
	}
	sponsor := JoinedRegion{Region: first.From.Name, Outcome: first.Answer.outcome(), cluster: first.Answer.Own, own: first.Answer.Own}
	sponsor.cluster.Name, sponsor.cluster.ServiceURL = sponsor.Region, widen(q.URL, first.Answer.Own.ServiceURL)
	rest, err := s.sound(ctx, first.Answer.Others, me)
	report := Joined{Cluster: s.local, Regions: append([]JoinedRegion{sponsor}, rest...)}
	if err == nil {
		err = s.checkBroker(ctx, s.reach(sponsor.cluster), "register it here with `clusters create`, at an address that works, and join again")
	}
	if err != nil {
		return Joined{}, err
	}
	view := s.config.View()
	report.Rejoined = first.Answer.Retired && slices.ContainsFunc(report.Regions, func(r JoinedRegion) bool {
		return view.Trusts(r.Region) || view.CheckMember(r.Region) != nil
	})
	if q.DryRun {
		return report, s.preview(ctx, q.URL, &report)
	}
	if report.Rejoined {
		if err := s.takeConfiguration(ctx, q.URL, report.Regions); err != nil {
			return Joined{}, fmt.Errorf("taking the federation's configuration: %w", err)
		}
	}
	me.Admit = true
	if err := s.enter(ctx, me, report.Regions); err != nil {
		return Joined{}, fmt.Errorf("the join is not complete, and can be run again: %w", err)
	}
	s.describeSync(ctx, report.Regions)
	return report, nil
}

// widen returns a region's own URL if that has all the hosts at which it was reached,
// so that a join through one broker does not depend on that broker ever after.
func widen(reached, own string) string {
	_, hosts, path := policy.SplitURL(reached)
	_, all, ownPath := policy.SplitURL(own)
	if path != ownPath || slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(all, host) }) {
		return reached
	}
	return own
}

func (s *Service) apply(ctx context.Context, url string, me application) control.Outcome[welcome] {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	return applyMethod.AskAt(ctx, s.calls, url, me)
}

// reach returns the addresses that this region has for another, or else those that it was told.
func (s *Service) reach(told federation.Cluster) federation.Cluster {
	if known, ok := s.config.View().Cluster(told.Name); ok && known.ServiceURL != "" {
		return known
	}
	return told
}

// sound asks the regions whether they would take this one.
func (s *Service) sound(ctx context.Context, clusters []federation.Cluster, me application) ([]JoinedRegion, error) {
	regions, refusals := make([]JoinedRegion, len(clusters)), make([]error, len(clusters))
	var asking gosync.WaitGroup
	for i, told := range clusters {
		asking.Go(func() {
			r := JoinedRegion{Region: told.Name, Outcome: Absent, cluster: s.reach(told)}
			switch answer := s.apply(ctx, r.cluster.ServiceURL, me); {
			case answer.From.Name == "":
				r.Reason = answer.Err.Error()
			case answer.From.Name != told.Name:
				refusals[i] = fault.New(fault.Precondition, "the federation has cluster %s at %s, but from here that is %s: register %[1]s here "+
					"with `clusters create`, at an address that works, and join again", told.Name, r.cluster.ServiceURL, answer.From.Name)
			default:
				r.Outcome, r.own, refusals[i] = answer.Answer.outcome(), answer.Answer.Own, answer.Err
			}
			regions[i] = r
		})
	}
	asking.Wait()
	return regions, cmp.Or(refusals...)
}

func (s *Service) preview(ctx context.Context, url string, report *Joined) error {
	if report.Rejoined {
		return nil
	}
	_, err := s.sync.Preview(ctx, url)
	if fault.KindOf(err) != fault.Precondition {
		return err
	}
	report.Regions[0].Sync, report.Regions[0].Reason = sync.Waiting, err.Error()
	return nil
}

// enter registers both ways. The first region answered, and its exchange brings
// the others' records, so that only what sync leaves undone is written by hand.
func (s *Service) enter(ctx context.Context, me application, regions []JoinedRegion) error {
	if err := s.readmit(ctx, s.local, ""); err != nil {
		return err
	}
	// Before any of them takes this region's records, which would tell it that it is retired.
	if err := s.forgive(ctx, regions); err != nil {
		return err
	}
	for i, r := range regions {
		if r.Outcome != Absent {
			if err := s.apply(ctx, r.cluster.ServiceURL, me).Err; err != nil {
				return err
			}
		}
		if !s.config.View().Trusts(r.Region) {
			cluster := s.reach(r.cluster)
			if err := s.register(ctx, cluster, cluster == r.own); err != nil && fault.KindOf(err) != fault.Conflict {
				return err
			}
		}
		if i == 0 {
			s.catchUp(ctx)
		}
	}
	return nil
}

// forgive undoes this region's own retirement of regions that are the federation's members.
func (s *Service) forgive(ctx context.Context, regions []JoinedRegion) error {
	for _, r := range regions {
		if s.config.View().CheckMember(r.Region) != nil {
			if err := s.readmit(ctx, r.Region, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) catchUp(ctx context.Context) {
	s.broker.Spread(ctx)
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	s.sync.CatchUp(ctx)
}

func (s *Service) describeSync(ctx context.Context, regions []JoinedRegion) {
	s.catchUp(ctx)
	for _, peer := range s.sync.Peers(ctx) {
		if i := slices.IndexFunc(regions, func(r JoinedRegion) bool { return r.Region == peer.Region }); i >= 0 && regions[i].Outcome != Absent {
			regions[i].Sync, regions[i].Reason, regions[i].Namespaces = peer.State, peer.Reason, peer.Namespaces
		}
	}
}

// takeConfiguration replaces each record that both have by the federation's, so
// that nothing returns from before the retirement or from the time apart.
func (s *Service) takeConfiguration(ctx context.Context, url string, regions []JoinedRegion) error {
	var members []string
	for _, r := range regions {
		members = append(members, r.Region)
	}
	// The orders that the federation knows of come back with its records.
	if err := s.config.WithdrawOrders(ctx, members); err != nil {
		return err
	}
	for after := ""; ; {
		page := recordsMethod.AskAt(ctx, s.calls, url, after)
		if page.Err != nil {
			return page.Err
		}
		if len(page.Answer) == 0 {
			return s.keepDefault(ctx)
		}
		if err := s.config.Supersede(ctx, page.From.Name, page.Answer); err != nil {
			return err
		}
		after = page.Answer[len(page.Answer)-1].Key
	}
}

// keepDefault gives the region the use of public/default, which every new one has.
func (s *Service) keepDefault(ctx context.Context) error {
	return s.config.Allow(ctx, names.Default.Tenant, s.local)
}
