package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	gosync "sync"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/status/tally"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/prose"
	"parallax/topology"
)

const (
	// assessPatience is how long a region may take to look at every topic of a namespace.
	assessPatience = time.Minute
	// surveyPatience is how long it waits for its brokers' figures.
	surveyPatience = 3 * time.Second
	// maxNamed bounds each list of topics or subscriptions in an Assessment.
	maxNamed = 100
)

const (
	sourceCall = control.Method[subject, Source]("failover.Source")
	targetCall = control.Method[subject, Target]("failover.Target")
)

// subject is a namespace on its way to a region.
type subject struct {
	Namespace names.Namespace `json:"namespace"`
	To        string          `json:"to"`
}

// Assessment says what a move would do, and what stands in its way.
type Assessment struct {
	Route
	Source    Source     `json:"source,omitzero"`
	Target    Target     `json:"target,omitzero"`
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	// Survivors stand in for a Source that is unknown, in a failover.
	Survivors []Survivor `json:"survivors,omitempty"`
	// Possible says that the request would be carried out as it is.
	Possible bool `json:"possible"`
}

// Source is the active region's account.
type Source struct {
	// Unknown says why there is none. The rest is then empty.
	Unknown string `json:"unknown,omitzero"`
	// Unconfirmed is what a failover would strand, and a switchover would first deliver.
	Unconfirmed tally.Stranded `json:"unconfirmed"`
	// PendingAcks counts the acks that a failover would leave behind, so that what they cover is delivered again.
	PendingAcks uint64 `json:"pendingAcks"`
	Partial     bool   `json:"partial,omitzero"` // some topics are not in Unconfirmed
	Paused      int    `json:"topicsPaused,omitzero"`

	Subscriptions int `json:"subscriptions"`
	// Exposed counts the unprotected ones, and Lasting those among them that waiting will not help.
	Exposed     int                     `json:"unprotectedCount"`
	Lasting     int                     `json:"unprotectedLasting,omitzero"`
	Unprotected []federation.Protection `json:"unprotected,omitempty"` // the first of them

	MaxMessageSize int `json:"maxMessageSize,omitzero"`
}

// Target is the account of the region that would take over.
type Target struct {
	Healthy bool `json:"healthy"`
	// Refusals say which of the namespace's traffic it would turn away.
	Refusals       []string `json:"refusals,omitempty"`
	MaxMessageSize int      `json:"maxMessageSize,omitzero"`
}

// Obstacle is a reason not to move.
type Obstacle struct {
	Reason string `json:"reason"`
	// Forcible says that Request.Force goes past it.
	Forcible bool `json:"forcible"`

	passing bool // it may go with nobody doing anything
}

// Assess says what Move would do, and changes nothing.
func (s *Service) Assess(ctx context.Context, q Request) (Assessment, error) {
	p, err := s.plan(ctx, q)
	if err != nil {
		return Assessment{}, err
	}
	if p.Needless == "" && !q.planned() { // a failover itself does not wait for this
		_, p.silent = s.look(ctx, p.From, lookAt{Namespace: q.Namespace})
	}
	a := s.assess(ctx, q, p)
	if a.Source.Unknown != "" && !q.planned() {
		a.Survivors = s.survivors(ctx, loss{q.Namespace, p.From})
	}
	return a, nil
}

func (s *Service) assess(ctx context.Context, q Request, p plan) Assessment {
	a := Assessment{Route: p.Route, Possible: true}
	if p.Needless != "" {
		return a
	}
	ctx, cancel := context.WithTimeout(ctx, assessPatience)
	defer cancel()
	of := subject{q.Namespace, p.To}
	var asking gosync.WaitGroup
	if p.unhealthy == nil {
		asking.Go(func() {
			var err error
			if a.Target, err = ask(ctx, targetCall, s.about(of.Namespace), p.To, of); err != nil {
				a.Target.Refusals = []string{fmt.Sprintf("it could not look at its topics: %v", err)}
			}
			a.Target.Healthy = true
		})
	}
	err := p.silent
	if err == nil {
		a.Source, err = ask(ctx, sourceCall, s.about(of.Namespace), p.From, of)
	}
	if err != nil {
		a.Source = Source{Unknown: err.Error()}
	}
	asking.Wait()
	if most := a.Target.MaxMessageSize; 0 < most && most < a.Source.MaxMessageSize {
		a.Target.Refusals = append(a.Target.Refusals, fmt.Sprintf("its maxMessageSize is %d, and that of %s is %d", most, p.From, a.Source.MaxMessageSize))
	}
	if a.Obstacles = p.obstacles(); q.planned() {
		a.Obstacles = append(a.Obstacles, a.againstSwitchover(p)...)
	}
	a.Possible = len(q.heeded(a.Obstacles)) == 0
	return a
}

// obstacles are those to any kind of move.
func (p plan) obstacles() (all []Obstacle) {
	for _, region := range p.syncOff {
		all = append(all, Obstacle{Reason: fmt.Sprintf("federationSyncEnabled is false in %s, so the regions would disagree about the move", region)})
	}
	if p.unhealthy != nil {
		all = append(all, Obstacle{Reason: fmt.Sprintf("%s is not healthy: %v", p.To, p.unhealthy), Forcible: !p.absent})
	}
	return all
}

func (a Assessment) againstSwitchover(p plan) (all []Obstacle) {
	switch source := a.Source; {
	case p.silent != nil:
		all = append(all, Obstacle{Reason: fmt.Sprintf("%s does not answer, so it cannot hand over; if it is gone, use `parallax failover %s --to %s`: %v",
			a.From, a.Namespace, a.To, p.silent)})
	case source.Unknown != "":
		all = append(all, Obstacle{fmt.Sprintf("%s cannot say whether its subscriptions are protected: %s", a.From, source.Unknown), true, true})
	case source.Exposed > 0:
		first := source.Unprotected[0]
		all = append(all, Obstacle{fmt.Sprintf("%d of %s would miss messages in %s, such as %q of %s: %s",
			source.Exposed, prose.Count(source.Subscriptions, "subscription", "subscriptions"), a.To, first.Subscription, first.Topic, first.Reason), true, source.Lasting == 0})
	}
	if a.Source.Paused > 0 {
		all = append(all, Obstacle{Reason: fmt.Sprintf("replication from %s to %s is paused: resume it with "+
			"`parallax admin replication resume --from %[1]s --to %[2]s %[3]s`", a.From, a.To, a.Namespace)})
	}
	for _, why := range a.Target.Refusals {
		all = append(all, Obstacle{Reason: fmt.Sprintf("%s would turn traffic away: %s", a.To, why), Forcible: true})
	}
	return all
}

// heeded returns the obstacles that stop the request.
func (q Request) heeded(all []Obstacle) []Obstacle {
	return slices.DeleteFunc(slices.Clone(all), func(o Obstacle) bool { return o.Forcible && q.Force })
}

// refusal is the error for some obstacles, or nil for none.
func refusal(r Route, obstacles []Obstacle) error {
	if len(obstacles) == 0 {
		return nil
	}
	const told = 3
	var reasons []string
	for _, o := range obstacles[:min(len(obstacles), told)] {
		reasons = append(reasons, o.Reason)
	}
	remedy := "--dry-run says more"
	if !slices.ContainsFunc(obstacles, func(o Obstacle) bool { return !o.Forcible }) {
		remedy += ", and --force moves it even so"
	}
	return fault.New(fault.Precondition, "namespace %s stays in %s (%s): %s", r.Namespace, r.From, remedy, strings.Join(reasons, "; "))
}

func (s *Service) sourceHere(ctx context.Context, _ topology.Region, of subject) (Source, error) {
	if err := s.config.Refresh(ctx); err != nil {
		return Source{}, err
	}
	verdicts, err := s.broker.Protection(ctx, of.Namespace, of.To) // first, since it loads the topics
	if err != nil {
		return Source{}, err
	}
	survey := s.survey(ctx, of.Namespace)
	source := Source{
		Unconfirmed: survey.Costs.Of(of.Namespace, of.To).Stranded, Partial: survey.NotLoaded+survey.Unserved > 0,
		Paused: survey.Links[of.To].States[tally.Paused], Subscriptions: len(verdicts), MaxMessageSize: s.opts.MaxMessageSize,
	}
	var passing []federation.Protection
	for _, p := range verdicts {
		switch source.PendingAcks += p.PendingAcks; {
		case p.Protected:
		// Under a policy, a subscription that is not there yet is on its way.
		case tally.Passing(p.Cause), p.Cause == federation.ExposedMissing:
			passing = append(passing, p)
		default:
			source.Unprotected = append(source.Unprotected, p)
		}
	}
	source.Lasting, source.Exposed = len(source.Unprotected), len(source.Unprotected)+len(passing)
	source.Unprotected = append(source.Unprotected, passing...)[:min(source.Exposed, maxNamed)]
	return source, nil
}

func (s *Service) survey(ctx context.Context, ns names.Namespace) tally.Survey {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	return s.broker.Survey(ctx, tally.Scope{Tenant: ns.Tenant, Namespace: ns.Name})
}

// targetHere also loads the namespace's topics, so that clients will not wait for that.
func (s *Service) targetHere(ctx context.Context, _ topology.Region, of subject) (Target, error) {
	if err := s.config.Refresh(ctx); err != nil {
		return Target{}, err
	}
	target := Target{MaxMessageSize: s.opts.MaxMessageSize}
	if s.opts.Bookies != nil {
		for _, p := range s.config.View().PersistencesIn(of.Namespace) {
			if err := p.CheckMet(s.opts.Bookies()); err != nil && len(target.Refusals) < maxNamed {
				target.Refusals = append(target.Refusals, err.Error())
			}
		}
	}
	holdings, err := s.broker.Holdings(ctx, []names.Namespace{of.Namespace}, nil)
	for _, h := range holdings {
		if h.Refusal != "" && len(target.Refusals) < maxNamed && !slices.Contains(target.Refusals, h.Refusal) {
			target.Refusals = append(target.Refusals, h.Refusal)
		}
	}
	return target, err
}
