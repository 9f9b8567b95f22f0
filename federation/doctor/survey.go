package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/federation/upgrade"
	"parallax/internal/auth"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
	"parallax/topology"
)

const (
	// clockSamples is how many calls compare two clocks. The quickest counts: the first also connects.
	clockSamples = 3
	// callsEvery is a little longer than the pause between the calls of a region that syncs.
	callsEvery = 6 * time.Second
)

var dial = new(net.Dialer).DialContext

// greeting is what a region tells one that surveys it. A stranger gets only the time.
type greeting struct {
	Time       time.Time `json:"time"`
	Registered bool      `json:"registered"` // it has a record of the caller
	Brokers    []Broker  `json:"brokers,omitzero"`
}

// survey is what one region finds.
type survey struct {
	Version        string  `json:"version"`
	MaxMessageSize int     `json:"maxMessageSize"`
	Own            []Probe `json:"own,omitzero"` // of its brokers' advertised addresses
	Paths          []Path  `json:"paths"`

	Roles    map[string]string `json:"roles,omitzero"`    // trusted as each peer, with authentication on
	Presents []Lapse           `json:"presents,omitzero"` // of its brokers' own credentials

	Upgrade *upgrade.Report `json:"upgrade,omitempty"` // nil from a build without levels
}

// Path is the way from one region to another, as the first found it.
type Path struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Web is the call to the record's serviceUrl, which carries configuration and status.
	Web Probe `json:"web"`
	// Entries are the hosts of its brokerServiceUrl, where links begin.
	Entries []Probe `json:"entries"`
	// Lookups lead from those to each of the peer's brokers.
	Lookups []Probe `json:"lookups,omitzero"`

	// These are known if Web is OK. ClockAhead is exact to half of RoundTrip.
	Registered bool          `json:"registered"` // To has a record of From
	RoundTrip  time.Duration `json:"roundTripNanos"`
	ClockAhead time.Duration `json:"clockAheadNanos"` // To's, of From's

	// Calling says that Web failed, and that a call of To's reached From afterwards.
	Calling bool `json:"calling,omitzero"`

	Role     string  `json:"role,omitzero"`     // that From's credentials have in To
	Presents []Lapse `json:"presents,omitzero"` // of those credentials

	// Pulsar is set if To is Apache Pulsar. Its Lookups are a sample that names no broker, and there is no ClockAhead.
	Pulsar *Pulsar `json:"pulsar,omitzero"`
}

// Probe is one attempt to reach an address.
type Probe struct {
	Address  string `json:"address"`
	Broker   string `json:"broker,omitzero"` // the one that advertises it
	OK       bool   `json:"ok"`
	Error    string `json:"error,omitzero"`
	Answered string `json:"answered,omitzero"` // the region found there, if it is not the one meant
	Flaw     Flaw   `json:"flaw,omitzero"`     // set if Error is about trust
	Lapse    *Lapse `json:"lapse,omitzero"`    // among the certificates that verify it

	absent bool // a lookup was refused because its topic does not exist
}

func (s *Service) greet(ctx context.Context, from topology.Region, _ struct{}) (greeting, error) {
	g := greeting{Time: s.opts.Now()}
	if _, g.Registered = s.opts.Federation.View().Cluster(from.Name); g.Registered {
		g.Brokers = s.opts.Brokers()
		// A superuser is let in here, but not by the calls and links that this one stands for.
		return g, s.opts.Calls.CheckRegion(ctx, from.Name)
	}
	return g, nil
}

func (s *Service) survey(ctx context.Context) survey {
	local, view, peers := s.opts.Calls.Region().Name, s.opts.Federation.View(), s.opts.Calls.Peers()
	peers = slices.Compact(slices.Sorted(slices.Values(append(peers, view.PulsarPeers()...))))
	own := s.opts.Calls.Caller(local)
	finder := s.finder(own)
	defer finder.Close()

	found := survey{Version: s.opts.Version, MaxMessageSize: s.opts.MaxMessageSize, Paths: make([]Path, len(peers))}
	if s.opts.Builds != nil {
		found.Upgrade = s.opts.Builds()
	}
	found.Roles = s.trustedRoles(view)
	var probes sync.WaitGroup
	probes.Go(func() {
		found.Presents = s.presented(own)
		found.Own = atOnce(s.opts.Brokers(), func(b Broker) Probe {
			url := policy.PickURL(b.URL, b.URLTLS, own.PreferTLS)
			return s.probe(ctx, Probe{Address: url, Broker: b.Name}, local, func(ctx context.Context) (*client.Conn, error) {
				return finder.Reach(ctx, url)
			})
		})
	})
	for i, peer := range peers {
		cluster, _ := view.Cluster(peer)
		cluster.Name = peer
		probes.Go(func() { found.Paths[i] = s.walk(ctx, view, cluster) })
	}
	probes.Wait()
	return found
}

func (s *Service) finder(caller auth.Caller) *client.Finder {
	finder := client.NewFinder(s.opts.Version, dial)
	finder.As(func() auth.Caller { return caller })
	return finder
}

func (s *Service) walk(ctx context.Context, view *federation.View, to federation.Cluster) Path {
	caller := s.opts.Calls.Caller(to.Name)
	finder := s.finder(caller)
	defer finder.Close()
	p := Path{From: s.opts.Calls.Region().Name, To: to.Name, Presents: s.presented(caller)}
	start, withheld := view.LinkRoute(to.Name, caller)
	var entries sync.WaitGroup
	entries.Go(func() {
		scheme, hosts, _ := policy.SplitURL(start)
		if withheld != nil {
			p.Entries = []Probe{{Address: to.BrokerURL(false), Error: withheld.Error(), Flaw: Withheld}}
			return
		} else if to.BrokerURL(caller.PreferTLS) == "" {
			hosts = nil
		}
		p.Entries = atOnce(hosts, func(host string) Probe {
			url := scheme + "://" + host
			return s.probe(ctx, Probe{Address: url}, to.Name, func(ctx context.Context) (*client.Conn, error) { return finder.Reach(ctx, url) })
		})
	})
	var brokers []Broker
	if view.IsPulsar(to.Name) {
		s.askPulsar(ctx, &p, view, to)
	} else {
		brokers = s.call(ctx, &p, to)
	}
	entries.Wait()
	p.Calling = p.Pulsar == nil && !p.Web.OK && p.Web.Answered == "" && p.Web.Flaw == "" && s.stillCalls(ctx, to.Name)

	if at := slices.IndexFunc(p.Entries, func(e Probe) bool { return e.OK }); at >= 0 {
		start = p.Entries[at].Address
	} else if len(p.Entries) > 0 {
		return p
	}
	if pool, err := client.NewPool(start, to.ListenerName, s.opts.Version, dial); err == nil {
		defer pool.Close()
		pool.As(func() auth.Caller { return caller })
		if p.Pulsar != nil {
			p.Lookups = p.lookUpInPulsar(func(sample names.Topic) Probe {
				return s.probe(ctx, Probe{Address: start}, to.Name, func(ctx context.Context) (*client.Conn, error) { return pool.Owner(ctx, sample) })
			})
			return p
		}
		p.Lookups = atOnce(slices.DeleteFunc(brokers, func(b Broker) bool { return b.Sample.Local == "" }), func(b Broker) Probe {
			return s.probe(ctx, Probe{Address: policy.PickURL(b.URL, b.URLTLS, policy.IsTLS(start)), Broker: b.Name}, to.Name, func(ctx context.Context) (*client.Conn, error) {
				return pool.Owner(ctx, b.Sample)
			})
		})
	}
	return p
}

// stillCalls waits for a region's next call, if one is due.
func (s *Service) stillCalls(ctx context.Context, region string) bool {
	last := s.opts.Calls.LastHeard(region)
	ctx, cancel := context.WithDeadline(ctx, last.Add(callsEvery))
	defer cancel()
	for s.opts.Calls.LastHeard(region).Equal(last) {
		if !clock.Sleep(ctx, callsEvery/100) {
			return false
		}
	}
	return true
}

// call fills in what the peer's web port tells, and returns its brokers.
func (s *Service) call(ctx context.Context, p *Path, to federation.Cluster) (brokers []Broker) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	at, err := s.opts.Calls.Locate(to.Name)
	if p.Web.Address = cmp.Or(at.URL, to.WebURL(false)); fault.KindOf(err) == fault.Precondition {
		p.Web.Error, p.Web.Flaw = err.Error(), Withheld
		return nil
	}
	for range clockSamples {
		sent := s.opts.Now()
		o := methodGreet.Ask(ctx, s.opts.Calls, to.Name, struct{}{})
		trip := s.opts.Now().Sub(sent)
		if o.Err != nil {
			if !p.Web.OK {
				p.Web.Error, p.Web.Flaw = o.Err.Error(), flawOf(o.Err)
			}
			if !p.Web.OK && errors.Is(o.Err, control.ErrMisaddressed) {
				p.Web.Answered = o.From.Name
			}
			break
		}
		if !p.Web.OK || trip < p.RoundTrip {
			p.RoundTrip, p.ClockAhead = trip, o.Answer.Time.Sub(sent.Add(trip/2))
		}
		p.Web.OK, p.Registered, brokers = true, o.Answer.Registered, o.Answer.Brokers
	}
	if p.Web.OK || p.Web.Flaw == WrongRole {
		p.Role, p.Web.Lapse = s.opts.Calls.WhoAmI(ctx, at).Answer.Role, s.webLapse(ctx, at)
	}
	return brokers
}

// probe completes p with whether connect leads to a broker or gateway of the region. Apache Pulsar's do not say whose they are.
func (s *Service) probe(ctx context.Context, p Probe, region string, connect func(context.Context) (*client.Conn, error)) Probe {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer in %v", patience))
	defer cancel()
	switch conn, err := connect(ctx); {
	case err != nil:
		p.Error = cmp.Or(context.Cause(ctx), err).Error()
		p.Flaw = flawOf(err)
		refusal, refused := errors.AsType[*client.RefusedError](err)
		p.absent = refused && refusal.Code == pb.ServerError_TopicNotFound
	case !conn.SupportsLanes() && s.opts.Federation.View().IsPulsar(region):
		p.OK, p.Lapse = true, s.chainLapse(conn.Certificates())
	case !conn.SupportsLanes():
		p.Error = "what answers there is not Parallax"
	case conn.Greeting().GetCluster() != region:
		p.Answered = conn.Greeting().GetCluster()
		p.Error = fmt.Sprintf("it leads to cluster %.255q", p.Answered)
	default:
		p.OK, p.Lapse = true, s.chainLapse(conn.Certificates())
	}
	return p
}

func atOnce[T any](subjects []T, probe func(T) Probe) []Probe {
	results := make([]Probe, len(subjects))
	var probes sync.WaitGroup
	for i, subject := range subjects {
		probes.Go(func() { results[i] = probe(subject) })
	}
	probes.Wait()
	return results
}
