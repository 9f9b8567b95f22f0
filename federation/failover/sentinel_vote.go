package failover

import (
	"context"
	"errors"
	"slices"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// voteWindow is how long a region must pass no check before a voter gives it up.
	voteWindow = 4 * time.Second
	// voteRetry is the pause between a voter's checks.
	voteRetry = 250 * time.Millisecond
	// votePatience is how much longer than the window a ballot may take.
	votePatience = 1500 * time.Millisecond
	// voteTurns is how many carried votes a region leaves to each one that the policy prefers.
	// That one may agree and still be unable to reach a majority itself.
	voteTurns = 2
)

var voteMethod = control.Method[voteMotion, ballot]("failover.Vote")

// suspicion is what a watch and its votes are about.
type suspicion struct {
	Suspect string `json:"suspect"`
	// Drilled is the one namespace for which a drill's fault hides the suspect. It has a vote of its own, which moves no other.
	Drilled names.Namespace `json:"drilled,omitzero"`
}

// voteMotion asks whether a region is lost.
type voteMotion struct {
	suspicion
	Namespaces []names.Namespace `json:"namespaces"`
}

// ballot is one region's answer.
type ballot struct {
	Lost   bool   `json:"lost"`
	Reason string `json:"reason,omitzero"` // why the suspect's last check failed
	Fit    bool   `json:"fit"`             // the voter passed its own check
	// Moves has the voter's last move of each of the motion's namespaces.
	Moves []policy.MoveNumber `json:"moves"`
}

// voteHistory is what a watch remembers since its region last passed a check.
type voteHistory struct {
	carried int  // votes in a row
	logged  bool // that there is no majority
}

// Electorate lists the regions of which a majority must agree to an automatic
// failover: the whole federation, whether or not they have the namespace.
// A cluster that has never synced, such as an Apache Pulsar peer, is no part of it.
func Electorate(v *federation.View, local string) []string {
	regions := slices.DeleteFunc(v.Trusted(), func(region string) bool { return !v.HasSynced(region) || v.Standing(region).State.Gone() })
	return slices.Sorted(slices.Values(append(regions, local)))
}

func (s *Sentinel) vote(ctx context.Context, _ topology.Region, m voteMotion) (ballot, error) {
	window, cancel := context.WithTimeout(ctx, voteWindow)
	defer cancel()
	fit := make(chan bool, 1)
	go func() { fit <- m.Suspect != s.local && s.awaitHealth(window, s.local, m.Drilled) == nil }()
	var b ballot
	if err := s.awaitHealth(window, m.Suspect, m.Drilled); err != nil {
		b.Lost, b.Reason = true, err.Error()
	}
	b.Fit = <-fit
	v := s.Federation.View()
	for _, ns := range m.Namespaces {
		b.Moves = append(b.Moves, v.LastMove(ns).Number)
	}
	return b, ctx.Err() // a window that was cut short proves nothing
}

// awaitHealth returns nil as soon as a region passes a check, or else its last failure when ctx ends.
func (s *Sentinel) awaitHealth(ctx context.Context, region string, ns names.Namespace) error {
	for {
		if err := s.check(ctx, region, ns); err == nil || !clock.Sleep(ctx, voteRetry) {
			return err
		}
	}
}

// callVote asks the federation about a region, and takes over what falls to this one.
func (s *Sentinel) callVote(ctx context.Context, on suspicion, history *voteHistory) {
	v, suspect := s.Federation.View(), on.Suspect
	motion, voters := voteMotion{on, s.wards(v)[on]}, Electorate(v, s.local)
	if len(motion.Namespaces) == 0 {
		return
	}
	if !slices.Contains(voters, suspect) && !v.HasSynced(suspect) { // or a region that has met no other would be its own majority
		voters = append(voters, suspect)
	}
	ayes := s.poll(ctx, voters, motion)
	own, agrees := ayes[s.local]
	if !agrees || len(ayes) <= len(voters)/2 {
		if history.carried = 0; agrees && !history.logged {
			history.logged = true
			s.Log.Warn("an active region fails its checks, but no majority agrees to a failover",
				"region", suspect, "agree", len(ayes), "regions", len(voters), "reason", own.Reason)
		}
		return
	}
	moved := false
	for i, ns := range motion.Namespaces {
		last := v.LastMove(ns).Number
		if !own.Fit || ballotsKnowOfLater(ayes, i, last) || history.carried < voteTurns*s.preferred(v, ns, ayes) {
			continue
		}
		if f, _ := s.Federation.View().Failover(ns); !f.Automatic {
			continue
		}
		switch err := s.Federation.Activate(ctx, ns, last, s.local, federation.ByMajority); {
		case err == nil:
			moved = true
			s.Log.Warn("a namespace has failed over to this region", "namespace", ns, "from", suspect,
				"agree", len(ayes), "regions", len(voters), "reason", own.Reason)
		case !errors.Is(err, federation.ErrMovedSince):
			s.Log.Error("an automatic failover failed", "namespace", ns, "from", suspect, "error", err)
		}
	}
	if history.carried++; moved {
		// The move ends this watch, and must be told all the same.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), votePatience)
		defer cancel()
		s.Broker.Spread(ctx)
		s.Sync.Flush(ctx)
	}
}

// poll returns the ballots that give the suspect up. It waits for the suspect's own only if that could decide.
func (s *Sentinel) poll(ctx context.Context, voters []string, m voteMotion) map[string]ballot {
	ctx, cancel := context.WithTimeout(ctx, voteWindow+votePatience)
	defer cancel()
	type cast struct {
		voter string
		ballot
	}
	box, awaited := make(chan cast, len(voters)), map[string]bool{}
	for _, voter := range voters {
		awaited[voter] = true
		s.running.Go(func() {
			b, err := ask(ctx, voteMethod, s.about(m.Drilled), voter, m)
			b.Lost = b.Lost && err == nil && len(b.Moves) == len(m.Namespaces)
			box <- cast{voter, b}
		})
	}
	ayes := map[string]ballot{}
	for len(awaited) > 1 || len(awaited) == 1 && (!awaited[m.Suspect] || len(ayes) == len(voters)/2) {
		c := <-box
		if delete(awaited, c.voter); c.Lost {
			ayes[c.voter] = c.ballot
		} else if c.voter == s.local {
			return nil
		}
	}
	return ayes
}

// ballotsKnowOfLater reports whether a voter has heard of a move that this region has not.
func ballotsKnowOfLater(ballots map[string]ballot, namespace int, last policy.MoveNumber) bool {
	for _, b := range ballots {
		if b.Moves[namespace] > last {
			return true
		}
	}
	return false
}

// preferred counts the regions that the policy puts before this one, and that are able and willing.
func (s *Sentinel) preferred(v *federation.View, ns names.Namespace, ayes map[string]ballot) (n int) {
	for _, heir := range sentinelHeirs(v, ns) {
		if heir == s.local {
			break
		}
		if ayes[heir].Fit {
			n++
		}
	}
	return n
}
