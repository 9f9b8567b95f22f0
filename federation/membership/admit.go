package membership

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/url"
	"slices"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/topology"
)

const (
	pingMethod  = control.Method[struct{}, struct{}]("membership.Ping")
	applyMethod = control.Method[application, welcome]("membership.Apply")
	// recordsMethod gives a retired region the records whose keys follow one, a page at a time.
	recordsMethod = control.Method[string, []federation.Keyed]("membership.Records")

	pageBytes = control.MaxMessageSize / 4

	giveAddresses = "give addresses that the other regions can reach with --advertised-url and --advertised-broker-url"
)

// application is a region's request to be registered at these addresses.
type application struct {
	ServiceURL       string `json:"serviceUrl"`
	BrokerServiceURL string `json:"brokerServiceUrl"`
	Own              bool   `json:"own,omitzero"`   // they are those of its own record
	Admit            bool   `json:"admit,omitzero"` // otherwise it is only checked
}

func (a application) check() error {
	if a.ServiceURL == "" || a.BrokerServiceURL == "" {
		return fault.New(fault.Precondition, "the joining region's record lacks an address: %s", giveAddresses)
	}
	return cmp.Or(policy.CheckServiceURL(a.ServiceURL), policy.CheckBrokerURL(a.BrokerServiceURL))
}

// welcome answers an application that a region would take.
type welcome struct {
	Own     federation.Cluster   `json:"own"`
	Others  []federation.Cluster `json:"others"`           // without the applicant
	Known   bool                 `json:"known,omitzero"`   // it was registered already, at an address that works
	Retired bool                 `json:"retired,omitzero"` // a region of its name was
}

func (w welcome) outcome() Outcome {
	if w.Known {
		return AlreadyRegistered
	}
	return Registered
}

func (s *Service) serveJoins() {
	pingMethod.ServeStrangers(s.calls, func(context.Context, topology.Region, struct{}) (struct{}, error) { return struct{}{}, nil })
	applyMethod.ServeStrangers(s.calls, s.consider)
	recordsMethod.ServeStrangers(s.calls, s.recordsAfter)
}

func (s *Service) ping(ctx context.Context, region string) control.Outcome[struct{}] {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	return pingMethod.Ask(ctx, s.calls, region, struct{}{})
}

func (s *Service) consider(ctx context.Context, from topology.Region, a application) (w welcome, err error) {
	if err := cmp.Or(a.check(), s.config.Refresh(ctx)); err != nil {
		return w, err
	}
	view := s.config.View()
	if err := view.CheckMember(s.local); err != nil {
		return w, fault.New(fault.Precondition, "%s has left its federation: join through one of the regions that remain", s.local)
	}
	w.Own, _ = view.Cluster(s.local)
	w.Retired = view.Standing(from.Name).State.Gone()
	for _, region := range view.Trusted() {
		if other, _ := view.Cluster(region); region != from.Name && view.CheckMember(region) == nil {
			w.Others = append(w.Others, other)
		}
	}
	applicant := federation.Cluster{Name: from.Name, ServiceURL: a.ServiceURL, BrokerServiceURL: a.BrokerServiceURL}
	if view.Trusts(from.Name) && !w.Retired {
		w.Known, err = s.checkName(ctx, from, a.ServiceURL)
	}
	if err == nil && !w.Known {
		err = s.callBack(ctx, from, applicant)
	}
	if err != nil || !a.Admit {
		return w, err
	}
	return w, s.admit(ctx, from, applicant, w.Known, a.Own)
}

// checkName refuses an applicant whose name is another region's, and reports whether its record leads to it.
func (s *Service) checkName(ctx context.Context, from topology.Region, serviceURL string) (known bool, err error) {
	view := s.config.View()
	registered, _ := view.Cluster(from.Name)
	switch there := s.ping(ctx, from.Name).From; {
	case there == from:
		return true, nil
	case there.Name == from.Name:
		return false, fault.New(fault.Conflict, "the federation already has a live region named %s, at %s: start this one under another name",
			from.Name, registered.ServiceURL)
	case registered.ServiceURL == serviceURL || view.Standing(from.Name).Identity == from.Identity:
		return false, nil
	}
	return false, fault.New(fault.Conflict, "the federation already has a region named %s, at %s, where it does not answer %s. If it is gone for good, "+
		"use `clusters retire %[1]s --lost` there first; if this is that region, `clusters update`", from.Name, registered.ServiceURL, s.local)
}

// callBack checks that an applicant's addresses work from here.
func (s *Service) callBack(ctx context.Context, from topology.Region, applicant federation.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	switch there := pingMethod.AskAt(ctx, s.calls, applicant.ServiceURL, struct{}{}); {
	case there.From.Name == "":
		return fault.New(fault.Precondition, "%s cannot reach %s (%s): %s", s.local, from.Name, there.Err.Error(), giveAddresses)
	case there.From != from:
		return fault.New(fault.Precondition, "from %s, the address %s leads to another region, named %s: %s",
			s.local, applicant.ServiceURL, there.From.Name, giveAddresses)
	}
	return s.checkBroker(ctx, applicant, giveAddresses)
}

// checkBroker checks that a host of a cluster's broker URL takes a connection.
func (s *Service) checkBroker(ctx context.Context, cluster federation.Cluster, advice string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	if cluster.BrokerServiceURL == "" { // links then look its brokers up on the web port
		return nil
	}
	_, hosts, _ := policy.SplitURL(cluster.BrokerServiceURL)
	for _, host := range hosts {
		u := url.URL{Host: host}
		var conn net.Conn
		if conn, err = s.dial(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6650"))); err == nil {
			return conn.Close()
		}
	}
	return fault.New(fault.Precondition, "%s cannot reach %s at %s (%v): %s", s.local, cluster.Name, cluster.BrokerServiceURL, err, advice)
}

func (s *Service) admit(ctx context.Context, from topology.Region, applicant federation.Cluster, known, own bool) error {
	err := s.readmit(ctx, from.Name, from.Identity)
	switch {
	case err != nil || known:
	case s.config.View().Trusts(from.Name):
		err = s.config.UpdateCluster(ctx, applicant)
	default:
		err = s.register(ctx, applicant, own)
	}
	if err == nil && !known {
		s.log.Info("a region has joined", "cluster", from.Name, "url", applicant.ServiceURL)
		s.broker.Spread(ctx)
	}
	return err
}

// register keeps addresses as this region's choice, unless they are the cluster's own.
func (s *Service) register(ctx context.Context, cluster federation.Cluster, own bool) error {
	if own {
		return s.config.LearnCluster(ctx, cluster)
	}
	return s.config.CreateCluster(ctx, cluster)
}

// readmit ends a name's retirement. One that is under way goes on. An empty identity keeps the last.
func (s *Service) readmit(ctx context.Context, region, identity string) error {
	return s.config.ChangeStanding(ctx, region, func(standing *federation.Standing) error {
		if standing.Identity = cmp.Or(identity, standing.Identity); standing.State.Gone() {
			standing.State = federation.Member
		}
		return nil
	})
}

func (s *Service) recordsAfter(_ context.Context, from topology.Region, after string) (page []federation.Keyed, err error) {
	if !s.config.View().Standing(from.Name).State.Gone() {
		return nil, fault.New(fault.Precondition, "cluster %s is not retired in %s", from.Name, s.local)
	}
	all, _, err := s.config.Shared(0)
	all = slices.DeleteFunc(slices.Clone(all), func(k federation.Keyed) bool { return k.Key <= after })
	slices.SortFunc(all, func(a, b federation.Keyed) int { return cmp.Compare(a.Key, b.Key) })
	for size := 0; err == nil && size < pageBytes && len(page) < len(all); {
		var text []byte
		text, err = json.Marshal(all[len(page)])
		page, size = all[:len(page)+1], size+len(text)
	}
	return page, err
}
