package replicator

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"golang.org/x/sync/singleflight"

	"parallax/federation"
	"parallax/internal/auth"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/internal/wire/client"
	"parallax/topology"
)

// Options configure a Service.
type Options struct {
	Region     topology.Region
	Federation *federation.Config
	Schemas    Schemas
	Version    string        // told to peers
	QueueSize  int           // caps a link's unconfirmed entries; 0 leaves that to the window
	Dial       client.Dialer // nil dials TCP
	Callers    auth.Callers  // how each peer is called
	Log        *slog.Logger  // nil discards

	Tracer *telemetry.Tracer // nil traces nothing
}

// Service is what a broker's links share: the connections to each peer, and
// the budget for unconfirmed bytes.
type Service struct {
	opts   Options
	budget budget
	purses purses
	traces traceMemory
	flows  flows

	turns    turns
	sluices  sluices
	scans    chan struct{} // a place for each read of a whole backlog
	rechecks chan struct{} // and for each check of protection in the background

	mu     sync.Mutex
	peers  map[string]*peer
	closed bool
}

// peer is the way to one remote region.
type peer struct {
	address   address
	pool      *client.Pool
	statePool *client.Pool // for couriers, and for reading from Apache Pulsar

	changes singleflight.Group // of topics on Apache Pulsar, by name
}

// NewService returns a Service, which connects to a peer when a link first needs it.
func NewService(o Options) *Service {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	return &Service{opts: o, peers: map[string]*peer{}, scans: make(chan struct{}, maxScans), rechecks: make(chan struct{}, maxRechecks)}
}

// Reconfigure drops the connections to peers whose cluster record has gone or
// has another address, authority or credential. Their links then dial again.
func (s *Service) Reconfigure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropOutdated()
}

// Close drops every connection. The Sets are closed first.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.dropOutdated()
}

func (s *Service) dropOutdated() {
	for remote, p := range s.peers {
		if now, _ := s.address(remote); s.closed || p.address != now {
			p.pool.Close()
			p.statePool.Close()
			delete(s.peers, remote)
		}
	}
}

// address is what a cluster's record says about reaching it.
type address struct {
	url, listener string
	access        federation.PeerAccess
}

func (s *Service) address(remote string) (address, error) {
	view := s.opts.Federation.View()
	cluster, _ := view.Cluster(remote)
	url, err := view.LinkRoute(remote, s.opts.Callers.For(remote))
	return address{url, cluster.ListenerName, view.PeerAccess(remote)}, err
}

func (s *Service) peer(remote string) (*peer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropOutdated()
	if p := s.peers[remote]; p != nil {
		return p, nil
	}
	to, err := s.address(remote)
	switch {
	case s.closed:
		return nil, fault.New(fault.Unavailable, "the broker is shutting down")
	case err != nil:
		return nil, err
	case to.url == "":
		return nil, fmt.Errorf("cluster %s has no address here: give it one with `clusters create` or `clusters update`", remote)
	}
	p := &peer{address: to}
	for _, pool := range []**client.Pool{&p.pool, &p.statePool} {
		if *pool, err = client.NewPool(to.url, to.listener, s.opts.Version, s.opts.Dial); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", remote, err)
		}
		(*pool).ForLinks()
		(*pool).As(func() auth.Caller { return s.opts.Callers.For(remote) })
	}
	s.peers[remote] = p
	return p, nil
}

// CursorName returns the name under which the link to a region holds entries back from trimming.
func CursorName(remote string) string { return names.ReplicatorPrefix + remote }

// ProducerName returns the name that one region's replication producer has in another.
func ProducerName(origin, destination string) string {
	return names.ReplicatorPrefix + origin + "-->" + destination
}
