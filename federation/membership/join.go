package membership

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/federation/sync"
	"parallax/internal/auth"
)

// Join asks for this region to join a federation.
type Join struct {
	URL string `json:"url"` // of any of its regions
	// The addresses at which the others reach this region. An empty one is that of its own record.
	ServiceURL       string `json:"serviceUrl"`
	BrokerServiceURL string `json:"brokerServiceUrl"`
	DryRun           bool   `json:"dryRun"`

	// The rest concerns the region at URL alone. Authorities are in PEM, and credentials as
	// in a cluster record. What is empty is as it was, or as the brokers' own settings have it.
	PeerTrust string `json:"peerTrustCerts,omitzero"` // its authority
	OwnTrust  string `json:"ownTrustCerts,omitzero"`  // this region's, for it
	// A superuser there, who admits this region. These are not stored.
	AdminPlugin     string `json:"adminAuthenticationPlugin,omitzero"`
	AdminParameters string `json:"adminAuthenticationParameters,omitzero"`
	// What this region is to present there.
	OutboundPlugin     string `json:"outboundAuthenticationPlugin,omitzero"`
	OutboundParameters string `json:"outboundAuthenticationParameters,omitzero"`
	// What that region is to present here.
	InboundPlugin     string `json:"inboundAuthenticationPlugin,omitzero"`
	InboundParameters string `json:"inboundAuthenticationParameters,omitzero"`
}

// Outcome is what a join did with one region.
type Outcome string

// The outcomes.
const (
	Registered        Outcome = "registered"
	AlreadyRegistered Outcome = "already-registered"
	Absent            Outcome = "absent" // it did not answer, and hears from the others when it returns
	// Incomplete is a region that hears of this one from the others, while the two lack each other's authority or credentials.
	Incomplete Outcome = "incomplete"
)

// Joined is the report of a join. After a dry run it says what would happen.
type Joined struct {
	Cluster  string         `json:"cluster"`
	Rejoined bool           `json:"rejoined"` // it had been retired, and the federation's configuration replaced its own
	Regions  []JoinedRegion `json:"regions"`
	// OnPulsar says what is left to do on the federation's Apache Pulsar peers.
	OnPulsar []string `json:"onPulsar,omitempty"`
}

// JoinedRegion is a join's report on one of the federation's regions.
type JoinedRegion struct {
	Region     string     `json:"region"`
	Outcome    Outcome    `json:"outcome"`
	Sync       sync.State `json:"sync,omitzero"`
	Reason     string     `json:"reason,omitzero"` // why it is absent, or not in step
	Namespaces []string   `json:"namespaces,omitempty"`
	URL        string     `json:"url,omitzero"` // at which it was asked
	// With authentication on, the role that this region trusts as that one, and the other way round.
	Role    string `json:"role,omitzero"`
	KnowsAs string `json:"knowsThisRegionAs,omitzero"`

	at      control.Address       // for the application
	caller  auth.Caller           // for ever after
	change  federation.PeerChange // that makes caller
	me      application
	cluster federation.Cluster
	own     federation.Cluster // what it says of itself, if it has answered
}

// Join registers this region with every region of the federation at a URL, and
// those with this one. It asks first (join_ask.go), and changes nothing unless all
// that answer would take it (join_enter.go).
func (s *Service) Join(ctx context.Context, q Join) (Joined, error) {
	me := s.application(q)
	if err := cmp.Or(policy.CheckServiceURL(q.URL), me.check()); err != nil {
		return Joined{}, err
	}
	sponsor, first, err := s.askSponsor(ctx, q, me)
	if err != nil {
		return Joined{}, err
	}
	rest, err := s.sound(ctx, first.Others, me, policy.IsTLS(q.URL))
	report := Joined{Cluster: s.local, Regions: append([]JoinedRegion{sponsor}, rest...), OnPulsar: adviseOnJoining(first.Pulsar, me.cluster(s.local))}
	if err == nil {
		err = s.checkBroker(ctx, s.reach(sponsor.cluster), sponsor.caller, "register it here with `clusters create`, at an address that works, and join again")
	}
	if err != nil {
		return Joined{}, err
	}
	view := s.config.View()
	report.Rejoined = first.Retired && slices.ContainsFunc(report.Regions, func(r JoinedRegion) bool {
		return view.Trusts(r.Region) || view.CheckMember(r.Region) != nil
	})
	if q.DryRun {
		return report, s.preview(ctx, sponsor.at, &report)
	}
	if report.Rejoined {
		if err := s.takeConfiguration(ctx, sponsor.at, report.Regions); err != nil {
			return Joined{}, fmt.Errorf("taking the federation's configuration: %w", err)
		}
	}
	if err := s.enter(ctx, report.Regions); err != nil {
		return Joined{}, fmt.Errorf("the join is not complete, and can be run again: %w", err)
	}
	s.describeSync(ctx, report.Regions)
	return report, nil
}
