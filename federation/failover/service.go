// Package failover moves a namespace's clients from one region to another.
//
// A move is one write, made in the region that takes over, and refused there
// unless the move in force is the one that it was planned after. All else leads
// up to that write or spreads it. A failover makes it at once. A switchover first
// has the active region hold the namespace and deliver all that it has; the hold
// is a lease, so a switchover that is cut short leaves the region as it was.
//
// No broker remembers a move. Each call looks at how things are, so it can be
// made in any region, and repeated: a request that has been met changes nothing.
package failover

import (
	"cmp"
	"context"
	"log/slog"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/status/tally"
	"parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Broker is what a Service needs of the region that it runs in. *broker.Broker documents the methods.
type Broker interface {
	HealthCheck(ctx context.Context) error
	Spread(ctx context.Context)
	Survey(ctx context.Context, scope tally.Scope) tally.Survey
	Holdings(ctx context.Context, namespaces []names.Namespace, wanted func(names.Topic) bool) ([]federation.Holding, error)
	Protection(ctx context.Context, ns names.Namespace, to string) ([]federation.Protection, error)
	Hold(ctx context.Context, ns names.Namespace, terms federation.HoldTerms) (federation.Held, error)
	Deliver(ctx context.Context, ns names.Namespace, id, to string) error
	Release(ctx context.Context, ns names.Namespace, id string) error
}

// Options configure a Service.
type Options struct {
	Calls      *control.Endpoint
	Federation *federation.Config
	Sync       *sync.Service
	SyncOff    bool // so no move would reach another region
	Broker     Broker
	// Bookies counts those in service, for a namespace's persistence. With nil that is not checked.
	Bookies        func() int
	MaxMessageSize int
	Log            *slog.Logger // nil discards
}

// Service is one broker's part. It is safe for concurrent use.
type Service struct {
	opts   Options
	calls  *control.Endpoint
	config *federation.Config
	broker Broker
	log    *slog.Logger
	local  string
	turns  turns

	life context.Context // ends with Close
	end  context.CancelFunc
}

// Start serves the other regions' calls.
func Start(ctx context.Context, o Options) *Service {
	s := &Service{
		opts: o, calls: o.Calls, config: o.Federation, broker: o.Broker,
		log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), local: o.Federation.Local(),
	}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	lookCall.Serve(s.calls, s.lookHere)
	learnCall.Serve(s.calls, s.learnHere)
	sourceCall.Serve(s.calls, s.sourceHere)
	targetCall.Serve(s.calls, s.targetHere)
	survivorCall.Serve(s.calls, s.survivorHere)
	backlogCall.Serve(s.calls, s.backlogHere)
	handOverCall.Serve(s.calls, s.handOverHere)
	activateCall.Serve(s.calls, s.activateHere)
	return s
}

// CheckSynced refuses a failover policy in a region whose moves would reach no other.
func (s *Service) CheckSynced() error {
	if s.opts.SyncOff {
		return fault.New(fault.Precondition, "a failover policy needs sync, and federationSyncEnabled is false in %s", s.local)
	}
	return nil
}

// Close cuts short the hand-overs under way, which outlast their callers.
func (s *Service) Close() { s.end() }
