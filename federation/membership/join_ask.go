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
)

// application returns this region's addresses. One that the operator gives stands for both of its twins.
func (s *Service) application(q Join) application {
	own, _ := s.config.View().Cluster(s.local)
	me := application{
		ServiceURL: own.ServiceURL, BrokerServiceURL: own.BrokerServiceURL,
		ServiceURLTLS: own.ServiceURLTLS, BrokerServiceURLTLS: own.BrokerServiceURLTLS,
	}
	advertise := func(url string, plain, secure *string) {
		switch {
		case url == "" || url == *plain || url == *secure:
		case policy.IsTLS(url):
			*plain, *secure = "", url
		default:
			*plain, *secure = url, ""
		}
	}
	advertise(q.ServiceURL, &me.ServiceURL, &me.ServiceURLTLS)
	advertise(q.BrokerServiceURL, &me.BrokerServiceURL, &me.BrokerServiceURLTLS)
	me.Own = sameAddresses(own, me.cluster(own.Name))
	return me
}

// askSponsor asks the region at the URL whether it would take this one.
func (s *Service) askSponsor(ctx context.Context, q Join, me application) (JoinedRegion, welcome, error) {
	r, err := s.sponsorOf(q, me)
	if err != nil {
		return r, welcome{}, err
	}
	switch first := s.approach(ctx, &r); {
	case errors.Is(first.Err, control.ErrUnreachable) && s.isPulsarAt(ctx, r.at):
		err = errJoinsPulsar(q.URL, me.cluster(s.local))
	case errors.Is(first.Err, control.ErrUntrusted):
		err = fault.New(fault.Precondition, "cannot join %s (%w): give its authority with --peer-trust-cert, and a host that its certificate names", q.URL, first.Err)
	case errors.Is(first.Err, control.ErrUnreachable):
		err = fault.New(fault.Precondition, "no Parallax region answers at %s, which should be the web port of one (%w)", q.URL, first.Err)
	case turnedAway(first.Err): // but not the operator, by this region
		err = fault.New(fault.Precondition, "cannot join %s: %w", q.URL, first.Err)
	case first.Err != nil:
		err = fmt.Errorf("cannot join %s: %w", q.URL, first.Err)
	default:
		r.Region, r.cluster = first.From.Name, r.own
		r.cluster.Name = r.Region
		if policy.IsTLS(q.URL) && !policy.IsTLS(r.own.ServiceURL) {
			r.cluster.ServiceURLTLS = widen(q.URL, r.own.ServiceURLTLS)
		} else {
			r.cluster.ServiceURL = widen(q.URL, r.own.ServiceURL)
		}
		return r, first.Answer, nil
	}
	return r, welcome{}, err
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

// approach learns this region's role at another, and applies there. It enters in r what came of it.
func (s *Service) approach(ctx context.Context, r *JoinedRegion) (o control.Outcome[welcome]) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	there := s.calls.WhoAmI(ctx, control.Address{URL: r.at.URL, Caller: r.caller})
	if o.From = there.From; turnedAway(there.Err) && !errors.Is(there.Err, control.ErrUntrusted) {
		o.Err = fmt.Errorf("%w: %s", there.Err, giveCredentials)
		return o
	}
	if r.me.Role, o.Err = roleOf(s.local, there, giveCredentials); o.Err != nil {
		return o
	}
	switch o = applyMethod.AskAt(ctx, s.calls, r.at, r.me); {
	case o.Err == nil:
		r.Outcome, r.Reason, r.own, r.Role, r.KnowsAs = o.Answer.outcome(), "", o.Answer.Own, o.Answer.Role, r.me.Role
	case fault.KindOf(o.Err) == fault.Denied || turnedAway(o.Err) && o.From.Name == "":
		o.Err = fmt.Errorf("%w: %s", o.Err, giveAdmin)
	}
	return o
}

// reach returns the addresses that this region has for another, or else those that it was told.
func (s *Service) reach(told federation.Cluster) federation.Cluster {
	if known, ok := s.config.View().Cluster(told.Name); ok && known.WebURL(false) != "" {
		return known
	}
	return told
}

// sound asks the regions whether they would take this one. What the operator gave
// for the first region is not shown to them.
func (s *Service) sound(ctx context.Context, clusters []federation.Cluster, me application, overTLS bool) ([]JoinedRegion, error) {
	regions, refusals := make([]JoinedRegion, len(clusters)), make([]error, len(clusters))
	var asking gosync.WaitGroup
	for i, told := range clusters {
		asking.Go(func() {
			r := JoinedRegion{Region: told.Name, Outcome: Absent, cluster: s.reach(told), me: me}
			err := s.locate(&r, told, overTLS)
			if err != nil {
				r.Outcome, r.Reason = Incomplete, err.Error()
				regions[i] = r
				return
			}
			switch answer := s.approach(ctx, &r); {
			case answer.From.Name != "" && answer.From.Name != told.Name:
				refusals[i] = fault.New(fault.Precondition, "the federation has cluster %s at %s, but from here that is %s: register %[1]s here "+
					"with `clusters create`, at an address that works, and join again", told.Name, r.at.URL, answer.From.Name)
			case turnedAway(answer.Err):
				r.Outcome, r.Reason = Incomplete, answer.Err.Error()
			case answer.From.Name == "":
				r.Reason = answer.Err.Error()
			default:
				refusals[i] = answer.Err
			}
			regions[i] = r
		})
	}
	asking.Wait()
	return regions, cmp.Or(refusals...)
}

func (s *Service) preview(ctx context.Context, at control.Address, report *Joined) error {
	if report.Rejoined {
		return nil
	}
	_, err := s.sync.Preview(ctx, at)
	if fault.KindOf(err) != fault.Precondition {
		return err
	}
	report.Regions[0].Sync, report.Regions[0].Reason = sync.Waiting, err.Error()
	return nil
}
