// Package consul is the metadata store of a region of many processes, and the
// registry in which regions find each other.
//
// Open registers the process as a service of one Consul agent and returns a
// topology.Store whose keys are under parallax/CLUSTER/. The token, TLS and the
// default address come from Consul's own CONSUL_* variables.
//
// Every call ends within callTimeout, and at once if the agent refuses
// connections. Watches and the session outlast any absence of Consul. The
// session can end at any moment, taking the live keys with it; the store then
// makes another, and it is for the keys' owners to watch them and put them back.
package consul

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// callTimeout bounds a Get, List or Commit, with its wait in line.
	callTimeout = 10 * time.Second
	// requestTimeout bounds one request. Consul holds a request for 7 s while it
	// has no leader, and what it then says is more use than a timeout.
	requestTimeout = 8 * time.Second
	// closeTimeout bounds Close. Whatever it leaves undone, Consul does by itself.
	closeTimeout = time.Second
	// retryDelay is the pause of a background loop after a failure.
	retryDelay = 250 * time.Millisecond

	defaultLiveness = 2 * time.Second
	minLiveness     = 200 * time.Millisecond
	maxLiveness     = 24 * time.Hour // Consul's longest session TTL
)

// Options says where Consul is and who this process is.
type Options struct {
	// Address is one agent: host:port, bare or after consul://, http:// or
	// https://, or unix://path. Empty leaves it to CONSUL_HTTP_ADDR and Consul's default.
	Address string
	Cluster string
	Service Service
	// Liveness is how long the process may be silent before its live keys go. The default is 2 s.
	Liveness time.Duration
	Log      *slog.Logger
}

// Store is a topology.Store in Consul.
type Store struct {
	root       string // of the region's keys, ending in a slash
	cluster    string
	datacenter string
	agent      *agent
	session    *session
	writer     *writer
	gets       chan *get
	log        *slog.Logger

	anchor atomic.Pointer[anchor] // nil before Anchor
	bereft atomic.Bool            // the anchor's region was found gone, and not since found back

	life    context.Context // ends when Close begins
	end     context.CancelFunc
	mu      sync.Mutex // orders additions to running before the end of life
	running sync.WaitGroup
	closed  sync.Once
}

var _ topology.Store = (*Store)(nil)

// Open connects, registers the service and checks that the token has every right
// that the store needs. Only a fault.Unavailable can pass by waiting.
func Open(ctx context.Context, o Options) (*Store, error) {
	o.Liveness = cmp.Or(o.Liveness, defaultLiveness)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if err := o.check(); err != nil {
		return nil, err
	}
	a, err := newAgent(o.Address, o.Log)
	if err != nil {
		return nil, err
	}
	root := "parallax/" + names.KeySegment(o.Cluster) + "/"
	s := &Store{
		root: root, cluster: o.Cluster, agent: a, log: o.Log,
		session: newSession(a, o),
		writer:  newWriter(a, root+witnessPrefix+o.Service.Role+"/"+names.KeySegment(o.Service.ID)),
		gets:    make(chan *get),
	}
	s.writer.reattach, s.session.renewed = s.reattach, s.checkAnchor
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.start(ctx); err != nil {
		_ = s.Close()
		return nil, s.advise(err, o.Service)
	}
	return s, nil
}

func (o Options) check() error {
	if o.Liveness < minLiveness || o.Liveness > maxLiveness {
		return fault.New(fault.BadRequest, "a metadata session timeout of %v is outside %v to %v", o.Liveness, minLiveness, maxLiveness)
	}
	return cmp.Or(names.CheckCluster(o.Cluster), o.Service.check())
}

// start uses each right once, so that a missing one shows here.
func (s *Store) start(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.writer.resetWitness(ctx); err != nil {
		return err
	}
	if _, err := s.session.current(ctx); err != nil {
		return err
	}
	s.spawn(func() { s.session.runHeartbeats(s.life) })
	if s.datacenter, err = s.findSelf(ctx); err != nil {
		return err
	}
	s.spawn(func() { s.session.runRenewals(s.life) })
	s.spawn(func() { s.writer.run(s.life) })
	for range getters {
		s.spawn(s.runGets)
	}
	return nil
}

// spawn runs f in a goroutine that Close waits for, unless the store is closing.
func (s *Store) spawn(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.running.Go(f)
	return true
}

// Close implements topology.Store. It takes a second at most, and is no error
// when Consul is away: the session then ends as a dead process's does.
func (s *Store) Close() error {
	s.closed.Do(func() {
		s.mu.Lock()
		s.end()
		s.mu.Unlock()
		s.running.Wait()

		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if err := errors.Join(s.session.close(ctx), s.writer.removeWitness(ctx)); err != nil {
			s.log.Debug("leaving it to Consul to notice that this process has gone", "error", err)
		}
		s.agent.closeIdleConnections()
	})
	return nil
}

// whileOpen returns a context that also ends with the store.
func (s *Store) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	return endingWith(ctx, s.life, topology.ErrClosed)
}

// call returns the context of one Get, List or Commit. Its cause is the call's error.
func (s *Store) call(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, release := s.whileOpen(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, s.agent.silent)
	return ctx, func() { cancel(); release() }
}

// endingWith returns a child of ctx that ends, with the cause, when other does.
func endingWith(ctx, other context.Context, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(cause) // AfterFunc would do it a moment too late
	}
	stop := context.AfterFunc(other, func() { cancel(cause) })
	return ctx, func() { stop(); cancel(nil) }
}

// ended returns why ctx has ended, or nil. Running out of time is a fault.Unavailable.
func ended(ctx context.Context) error {
	err := context.Cause(ctx)
	if errors.Is(err, context.DeadlineExceeded) && fault.KindOf(err) == fault.Internal {
		return fault.New(fault.Unavailable, "waiting for Consul: %w", err)
	}
	return err
}
