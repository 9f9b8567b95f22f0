package failover

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	gosync "sync"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/sync"
	"parallax/internal/clock"
	"parallax/internal/names"
)

// sentinelEvery is the pause between two looks at an active region, and how long one may take.
// A look that fails only starts a vote.
const sentinelEvery = time.Second

// SentinelBroker is what a Sentinel needs of the region that it runs in. *broker.Broker documents the methods.
type SentinelBroker interface {
	Leads() bool
	Spread(ctx context.Context)
	Strandings(ctx context.Context, ns names.Namespace) ([]federation.Stranding, error)
	ListStranded(ctx context.Context, t names.Topic, answer federation.Survival) error
	StrandedEntries(ctx context.Context, q federation.StrandedQuery) (federation.StrandedPage, error)
}

// SentinelOptions configure a Sentinel.
type SentinelOptions struct {
	Calls      *control.Endpoint
	Federation *federation.Config
	Sync       *sync.Service
	Broker     SentinelBroker
	Healthy    func(ctx context.Context, region string) error // as Service.Healthy
	Gate       *Gate                                          // the Sentinel opens it
	Log        *slog.Logger                                   // nil discards
}

// Sentinel is one broker's part in what happens around the loss of a region
// without an operator: the vote, the return, and the list of what was stranded.
// It is safe for concurrent use.
//
// A standby's leading broker watches the regions that are active under an
// automatic policy. When one fails a check, it calls a vote, and if that is
// carried it moves the namespaces to its own region. So the target is the first
// to know, and no move goes to a region that is not running. A voter keeps
// nothing: it looks for itself when it is asked, so any of its brokers may answer.
type Sentinel struct {
	SentinelOptions
	local string

	end     context.CancelFunc
	running gosync.WaitGroup
}

// StartSentinel answers the other regions' calls, and keeps watch until Close.
func StartSentinel(ctx context.Context, o SentinelOptions) *Sentinel {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	s := &Sentinel{SentinelOptions: o, local: o.Federation.Local()}
	voteMethod.Serve(s.Calls, s.vote)
	s.serveStranded()
	ctx, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.askWhoIsActive(ctx) })
	s.running.Go(func() { s.keepWatch(ctx) })
	s.running.Go(func() { s.keepListing(ctx) })
	return s
}

// Close returns once the Sentinel does nothing more.
func (s *Sentinel) Close() {
	s.end()
	s.running.Wait()
}

// keepWatch runs a watch on each region that this one might have to replace.
func (s *Sentinel) keepWatch(ctx context.Context) {
	watches := map[suspicion]context.CancelFunc{}
	for ok := true; ok; ok = clock.Sleep(ctx, sentinelEvery) {
		var wards map[suspicion][]names.Namespace
		if s.Broker.Leads() {
			wards = s.wards(s.Federation.View())
		}
		for on, end := range watches {
			if wards[on] == nil {
				end()
				delete(watches, on)
			}
		}
		for on := range wards {
			if watches[on] == nil {
				life, end := context.WithCancel(ctx)
				watches[on] = end
				s.running.Go(func() { s.watch(life, on) })
			}
		}
	}
}

// wards lists, by active region, the namespaces that this region may take over by itself.
func (s *Sentinel) wards(v *federation.View) map[suspicion][]names.Namespace {
	wards := map[suspicion][]names.Namespace{}
	for _, ns := range v.FailoverNamespaces() {
		f, _ := v.Failover(ns)
		if active, governed := v.Active(ns); governed && f.Automatic && slices.Contains(sentinelHeirs(v, ns), s.local) {
			on := suspicion{Suspect: active.Region}
			if v.CheckAnswers(ns, active.Region) != nil {
				on.Drilled = ns
			}
			wards[on] = append(wards[on], ns)
		}
	}
	return wards
}

// sentinelHeirs lists the regions that could take a namespace over, from the one after the active one, going round.
// The region of a drill's fault is none of them.
func sentinelHeirs(v *federation.View, ns names.Namespace) []string {
	f, _ := v.Failover(ns)
	active, replicas := v.LastMove(ns).Region, v.Replicas(ns)
	drill, _ := v.DrillFault(ns)
	next := slices.Index(f.Regions, active) + 1
	return slices.DeleteFunc(v.WithoutPulsar(slices.Concat(f.Regions[next:], f.Regions[:next])), func(region string) bool {
		return region == active || region == drill.Region || !slices.Contains(replicas, region) || v.Standing(region).State != federation.Member
	})
}

func (s *Sentinel) watch(ctx context.Context, on suspicion) {
	var trouble voteHistory
	for ok := true; ok; ok = clock.Sleep(ctx, sentinelEvery) {
		look, cancel := context.WithTimeout(ctx, sentinelEvery)
		err := s.check(look, on.Suspect, on.Drilled)
		cancel()
		if err == nil {
			trouble = voteHistory{}
		} else if ctx.Err() == nil {
			s.callVote(ctx, on, &trouble)
		}
	}
}

// check is Healthy, as far as a namespace goes if one is given.
func (s *Sentinel) check(ctx context.Context, region string, ns names.Namespace) error {
	if err := s.Federation.View().CheckAnswers(ns, region); err != nil {
		return err
	}
	return s.Healthy(ctx, region)
}
