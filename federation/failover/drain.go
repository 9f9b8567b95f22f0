package failover

import (
	"context"
	"math"
	"time"

	"parallax/federation/control"
	"parallax/federation/status/tally"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/prose"
	"parallax/topology"
)

const (
	// nearLag, in seconds, is a lag that is not worth waiting out before the hold.
	nearLag = 0.5
	// bearableLag is one that a hold may begin with, if the link gets no nearer.
	bearableLag = 3.0
	// A backlog that has reached no new low for so long is not shrinking.
	bearablePatience = 2 * time.Second
	drainPatience    = 15 * time.Second
	// tellEvery is the pause between two reports of a drain.
	tellEvery = time.Second
)

const backlogCall = control.Method[subject, tally.Link]("failover.Backlog")

func (s *Service) backlogHere(ctx context.Context, _ topology.Region, of subject) (tally.Link, error) {
	return s.survey(ctx, of.Namespace).Links[of.To], nil
}

// drain waits, while clients go on, until the target is so near that a hold will be short.
// It takes as long as the backlog shrinks.
func (s *Service) drain(ctx context.Context, ns names.Namespace, r Route, tell teller) error {
	least, shrank, told := uint64(math.MaxUint64), time.Now(), time.Time{}
	for {
		asking, cancel := context.WithTimeout(ctx, lookPatience+surveyPatience)
		link, err := ask(asking, backlogCall, s.about(ns), r.From, subject{ns, r.To})
		cancel()
		if err != nil {
			return fault.New(fault.Unavailable, "namespace %s stays in %s, which does not say what it owes %s: %w", ns, r.From, r.To, err)
		}
		if err := s.config.View().CheckAnswers(ns, r.To); err != nil {
			return fault.New(fault.Unavailable, "namespace %s stays in %s, whose clients were not held: %w", ns, r.From, err)
		}
		left := max(link.Backlog, link.BackfillLeft)
		if left < least {
			least, shrank = left, time.Now()
		}
		near := link.LagSeconds <= nearLag || link.LagSeconds <= bearableLag && time.Since(shrank) >= bearablePatience
		switch {
		case left == 0, near && link.BackfillLeft == 0 && link.State() == tally.Replicating:
			return nil
		case time.Since(shrank) >= drainPatience:
			return fault.New(fault.Unavailable, "namespace %s stays in %s, whose clients were not held: %s lacks %s, and has come no nearer for %v%s",
				ns, r.From, r.To, prose.Count(left, "entry", "entries"), drainPatience, trouble(link))
		case time.Since(told) >= tellEvery:
			told = time.Now()
			tell(Draining, "%s has yet to confirm %s, the oldest from %.1f s ago%s", r.To, prose.Count(left, "entry", "entries"), link.LagSeconds, trouble(link))
		}
		if err := pause(ctx, lookAgain); err != nil {
			return err
		}
	}
}

func trouble(link tally.Link) string {
	if len(link.Worst) == 0 || link.Worst[0].Reason == "" {
		return ""
	}
	worst := link.Worst[0]
	return " (the link of " + worst.Name + " is " + string(worst.State) + ": " + worst.Reason + ")"
}
