package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"parallax/federation"
	"parallax/internal/clock"
	"parallax/internal/fault"
)

const (
	// settlePatience is how long a switchover waits for obstacles that may pass, once the backlog has crossed.
	settlePatience = 10 * time.Second
	// lookAgain is the pause between two looks at something that is awaited.
	lookAgain = 200 * time.Millisecond
)

// Stage is a part of a move.
type Stage string

// The stages, in order. A failover has only the last two.
const (
	Checking Stage = "checking"
	Draining Stage = "draining" // while clients go on
	Holding  Stage = "holding"  // clients pause
	Moving   Stage = "moving"
	Telling  Stage = "telling" // the move is in force
)

// Step is news of a move under way.
type Step struct {
	Stage Stage  `json:"stage"`
	Text  string `json:"text"`
}

// Result is a move that is in force.
type Result struct {
	Route
	Moved bool `json:"moved"`
	// Held and HeldSeconds are those of a switchover's hold.
	Held        federation.Held `json:"held,omitzero"`
	HeldSeconds float64         `json:"heldSeconds,omitzero"`
	// Forced has the obstacles that were gone past.
	Forced []Obstacle `json:"forced,omitempty"`
	// Unaware are the namespace's regions that have not confirmed the move. Sync brings it to them.
	Unaware []string `json:"unaware,omitempty"`
}

// Move carries a request out. It calls progress, which may be nil, on the caller's goroutine.
// If ctx ends while clients are held, the active region finishes by itself.
func (s *Service) Move(ctx context.Context, q Request, progress func(Step)) (Result, error) {
	tell := func(stage Stage, format string, args ...any) {
		if progress != nil {
			progress(Step{stage, fmt.Sprintf(format, args...)})
		}
	}
	p, err := s.plan(ctx, q)
	r := Result{Route: p.Route}
	switch {
	case err != nil, p.Needless != "":
	case q.planned():
		r, err = s.switchOver(ctx, q, p, tell)
	default:
		r, err = s.failOver(ctx, q, p, tell)
	}
	if isMovedSince(err) {
		err = fault.New(fault.Conflict, "%w: see where %s is with `parallax admin namespaces get-failover`", federation.ErrMovedSince, q.Namespace)
	}
	if err != nil {
		return Result{}, err
	}
	if r.Moved = r.Needless == ""; r.Moved {
		tell(Telling, "%s is active; telling the other regions", r.To)
	}
	r.Unaware = s.announce(ctx, q.Namespace, r.Active)
	return r, nil
}

// teller reports a Step.
type teller func(stage Stage, format string, args ...any)

func (p plan) order(q Request) order {
	return order{q.Namespace, p.Active.Number, federation.Move{Region: p.To, Cause: q.Cause, Defaulted: q.defaulted()}}
}

func (s *Service) failOver(ctx context.Context, q Request, p plan, tell teller) (r Result, err error) {
	r = Result{Route: p.Route, Forced: p.obstacles()}
	if err := refusal(p.Route, q.heeded(r.Forced)); err != nil {
		return r, err
	}
	tell(Moving, "making %s active in place of %s", p.To, p.From)
	r.Active, err = s.activate(ctx, p.order(q))
	return r, err
}

func (s *Service) switchOver(ctx context.Context, q Request, p plan, tell teller) (Result, error) {
	a, err := s.prepare(ctx, q, p, tell)
	if err != nil {
		return Result{}, err
	}
	tell(Holding, "holding the clients in %s until %s has every message and ack", p.From, p.To)
	wait := cmp.Or(q.AckWait, DefaultAckWait)
	ctx, cancel := context.WithTimeout(ctx, 2*(wait+holdLease+learnPatience)) // it may wait its turn behind another
	defer cancel()
	done, err := ask(ctx, handOverCall, s.about(q.Namespace), p.From, handover{p.order(q), wait})
	r := Result{Route: p.Route, Held: done.Held, HeldSeconds: done.Seconds, Forced: a.Obstacles}
	r.Active = done.Move
	return r, inDoubt(q.Namespace, err)
}

// prepare does all that need not be done while clients are held.
func (s *Service) prepare(ctx context.Context, q Request, p plan, tell teller) (Assessment, error) {
	tell(Checking, "checking that %s can take over from %s", p.To, p.From)
	for giveUp := (time.Time{}); ; {
		a := s.assess(ctx, q, p)
		obstacles := q.heeded(a.Obstacles)
		if slices.ContainsFunc(obstacles, func(o Obstacle) bool { return !o.passing }) || !giveUp.IsZero() && time.Now().After(giveUp) {
			if err := refusal(p.Route, obstacles); err != nil {
				return a, err
			}
		}
		if err := s.drain(ctx, q.Namespace, p.Route, tell); err != nil || len(obstacles) == 0 {
			return a, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(settlePatience)
			tell(Checking, "waiting, since %s", obstacles[0].Reason)
		}
		if err := pause(ctx, lookAgain); err != nil {
			return a, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	if !clock.Sleep(ctx, d) {
		return fault.New(fault.Unavailable, "the move was given up: %w", ctx.Err())
	}
	return nil
}
