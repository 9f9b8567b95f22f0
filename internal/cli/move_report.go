package cli

import (
	"fmt"

	"parallax/federation"
	"parallax/federation/failover"
	"parallax/federation/status"
	"parallax/internal/prose"
)

// moveReport is what switchover and failover print.
type moveReport struct {
	DryRun      bool                  `json:"dryRun"`
	Moves       []failover.Result     `json:"moves,omitempty"`
	Assessments []failover.Assessment `json:"assessments,omitempty"`
	Failed      []failedMove          `json:"failed,omitempty"`
	NoPolicy    []string              `json:"noPolicy,omitempty"`
}

type failedMove struct {
	Namespace string `json:"namespace"`
	Reason    string `json:"reason"`
}

func (r moveReport) describe() (lines []string) {
	for _, m := range r.Moves {
		lines = append(lines, describeMove(m)...)
	}
	for _, a := range r.Assessments {
		lines = append(lines, describeAssessment(a)...)
	}
	for _, f := range r.Failed {
		lines = append(lines, fmt.Sprintf("%s: %s", f.Namespace, f.Reason))
	}
	for _, ns := range r.NoPolicy {
		lines = append(lines, ns+" has no failover policy, so nothing moves its consumers.")
	}
	if r.DryRun {
		lines = append(lines, "Nothing was changed.")
	}
	return lines
}

// block is a line about a namespace, with details below it.
type block []string

func (b *block) add(format string, args ...any) { *b = append(*b, "  "+fmt.Sprintf(format, args...)) }

func describeMove(r failover.Result) []string {
	b := block{fmt.Sprintf("%s moved from %s to %s.", r.Namespace, r.From, r.To)}
	switch {
	case !r.Moved:
		b = block{fmt.Sprintf("%s needs no move: %s.", r.Namespace, r.Needless)}
	case r.Cause == federation.ByFailover:
		b.add("What %s had not delivered is stranded there, and arrives once %[1]s reaches %s again.", r.From, r.To)
	case r.HeldSeconds > 0:
		b.add("%s and %s were held for %s.", prose.Count(r.Held.Producers, "producer", "producers"), prose.Count(r.Held.Consumers, "consumer", "consumers"), status.Span(r.HeldSeconds))
	}
	if r.Held.Unacked > 0 {
		b.add("Not acknowledged within --ack-wait, and so delivered again: %s.", prose.Count(r.Held.Unacked, "message", "messages"))
	}
	if r.Held.OpenChunks > 0 {
		b.add("Left to finish in %s: %s.", r.To, prose.Count(r.Held.OpenChunks, "chunked message", "chunked messages"))
	}
	for _, o := range r.Forced {
		b.add("Forced: %s", o.Reason)
	}
	if len(r.Unaware) > 0 {
		b.add("Not heard from, and told once reached: %s.", prose.List(r.Unaware))
	}
	return b
}

func describeAssessment(a failover.Assessment) []string {
	if a.Needless != "" {
		return []string{fmt.Sprintf("%s needs no move: %s.", a.Namespace, a.Needless)}
	}
	verb := "would move"
	if !a.Possible {
		verb = "would NOT move"
	}
	b := block{fmt.Sprintf("%s %s from %s to %s.", a.Namespace, verb, a.From, a.To)}
	b.addSource(a)
	switch {
	case !a.Target.Healthy:
		b.add("Target:      %s is not healthy", a.To)
	case len(a.Target.Refusals) == 0:
		b.add("Target:      %s is healthy, and would accept the traffic", a.To)
	default:
		b.add("Target:      %s is healthy, but would turn traffic away", a.To)
	}
	for _, why := range a.Target.Refusals {
		b.add("  %s", why)
	}
	for _, o := range a.Obstacles {
		if o.Forcible {
			b.add("Needs --force: %s", o.Reason)
		} else {
			b.add("Refused:     %s", o.Reason)
		}
	}
	return b
}

func (b *block) addSource(a failover.Assessment) {
	s := a.Source
	if s.Unknown != "" {
		b.add("Only %s has exact figures, and it gives none: %s", a.From, s.Unknown)
		b.addSurvivors(a)
		return
	}
	owed := "nothing"
	switch u := s.Unconfirmed; {
	case u.Entries > 0 && u.Messages == 0: // they were being stored or confirmed while they were measured
		owed = prose.Count(u.Entries, "entry", "entries") + " on the way"
	case u.Entries > 0:
		owed = fmt.Sprintf("%s (at most %s and %s), the oldest from %s ago", prose.Count(u.Entries, "entry", "entries"),
			prose.Count(u.Messages, "message", "messages"), status.Size(float64(u.Bytes)), status.Span(u.Seconds))
	}
	if s.Partial {
		owed += ", in the topics that are loaded"
	}
	switch {
	case a.Cause == federation.BySwitchover:
		b.add("Stranded:    nothing; to be delivered first: %s", owed)
		b.add("Repeated:    only what consumers do not acknowledge within --ack-wait")
	case s.PendingAcks == 0:
		b.add("Stranded:    %s", owed)
		b.add("Repeated:    nothing that was acknowledged")
	default:
		b.add("Stranded:    %s", owed)
		b.add("Repeated:    what is covered by %s that %s has not confirmed", prose.Count(s.PendingAcks, "ack", "acks"), a.To)
	}
	b.add("Unprotected: %d of %s", s.Exposed, prose.Count(s.Subscriptions, "subscription", "subscriptions"))
	for _, p := range s.Unprotected {
		b.add("  %q of %s: %s", p.Subscription, p.Topic, p.Reason)
	}
	if more := s.Exposed - len(s.Unprotected); more > 0 {
		b.add("  and %d more", more)
	}
}

// addSurvivors says what can be known of a failover's cost without the active region.
func (b *block) addSurvivors(a failover.Assessment) {
	if len(a.Survivors) == 0 {
		return
	}
	b.add("Stranded:    what %s stored after the time through which %s is complete", a.From, a.To)
	for _, s := range a.Survivors {
		b.add("  %s", completeness(s, a.From))
	}
	b.add("Repeated:    what was acknowledged in %s too late to cross", a.From)
	b.add("Unprotected: at least each subscription that %s does not hold", a.To)
	for _, s := range a.Survivors {
		if s.Unknown != "" {
			continue
		}
		b.add("  %s holds %s", s.Region, prose.Count(s.Subscriptions, "subscription", "subscriptions"))
		if s.Region != a.To {
			continue
		}
		for _, held := range s.Held {
			b.add("    %q of %s", held.Subscription, held.Topic)
		}
		if more := s.Subscriptions - len(s.Held); more > 0 {
			b.add("    and %d more", more)
		}
	}
}

func completeness(s failover.Survivor, lost string) string {
	switch {
	case s.Unknown != "":
		return fmt.Sprintf("%s does not say: %s", s.Region, s.Unknown)
	case s.CompleteThrough.IsZero():
		return fmt.Sprintf("%s has had nothing from %s", s.Region, lost)
	}
	line := fmt.Sprintf("%s is complete through %s", s.Region, s.CompleteThrough.Format(strandedTime))
	if s.Latest.After(s.CompleteThrough) {
		line += " in its quietest topic, and " + s.Latest.Format(strandedTime) + " in its busiest"
	}
	if s.Unheard > 0 {
		line += fmt.Sprintf("; %d of its %d topics have had nothing from %s", s.Unheard, s.Topics, lost)
	}
	return line
}
