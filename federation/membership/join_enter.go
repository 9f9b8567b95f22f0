package membership

import (
	"context"
	"slices"

	"parallax/federation/control"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// enter registers both ways. The first region answered, and its exchange brings
// the others' records, so that only what sync leaves undone is written by hand.
func (s *Service) enter(ctx context.Context, regions []JoinedRegion) error {
	if err := s.readmit(ctx, s.local, ""); err != nil {
		return err
	}
	// Before any of them takes this region's records, which would tell it that it is retired.
	if err := s.forgive(ctx, regions); err != nil {
		return err
	}
	for i := range regions {
		if err := s.enterOne(ctx, &regions[i]); err != nil {
			return err
		}
		if i == 0 {
			s.catchUp(ctx)
		}
	}
	return nil
}

func (s *Service) enterOne(ctx context.Context, r *JoinedRegion) error {
	r.me.Admit = true
	switch before := r.Outcome; {
	case before == Absent || r.at.URL == "":
	case before == Incomplete: // it has heard of this region by now, which is enough if they accept each other's credentials
		if err := s.approach(ctx, r).Err; err != nil {
			r.Reason = err.Error()
		} else {
			r.Outcome = Registered
		}
	default:
		if err := s.approach(ctx, r).Err; err != nil {
			return err
		}
		r.Outcome = before // and not what it has heard from the first region meanwhile
	}
	cluster := s.reach(r.cluster)
	cluster.Role = r.Role
	if s.config.View().Trusts(r.Region) {
		return s.amend(ctx, cluster, r.change)
	}
	own := sameAddresses(cluster, r.own)
	if err := s.register(ctx, cluster, own, r.change); fault.KindOf(err) != fault.Conflict {
		return err
	}
	return s.amend(ctx, cluster, r.change)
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
		if i := slices.IndexFunc(regions, func(r JoinedRegion) bool { return r.Region == peer.Region }); i >= 0 && regions[i].Outcome != Absent && regions[i].Outcome != Incomplete {
			regions[i].Sync, regions[i].Reason, regions[i].Namespaces = peer.State, peer.Reason, peer.Namespaces
		}
	}
}

// takeConfiguration replaces each record that both have by the federation's, so
// that nothing returns from before the retirement or from the time apart.
func (s *Service) takeConfiguration(ctx context.Context, at control.Address, regions []JoinedRegion) error {
	var members []string
	for _, r := range regions {
		members = append(members, r.Region)
	}
	// The orders that the federation knows of come back with its records.
	if err := s.config.WithdrawOrders(ctx, members); err != nil {
		return err
	}
	for after := ""; ; {
		page := recordsMethod.AskAt(ctx, s.calls, at, after)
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
