package failover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/policy"
	"parallax/internal/names"
)

// StrandedReport says what a namespace's latest failovers stranded.
type StrandedReport struct {
	Namespace string             `json:"namespace"`
	Failovers []StrandedFailover `json:"failovers"` // the latest first
}

// StrandedFailover is what the lost region had stored for the target, and the target lacked at the move.
type StrandedFailover struct {
	Move federation.Move `json:"move"`
	// Exact says that every stranded entry is counted, and has its id listed. If not, Reason says why.
	Exact  bool   `json:"exact"`
	Reason string `json:"reason,omitzero"`
	federation.StrandedTotals
	Arrivals  *StrandedArrivals  `json:"arrivals,omitzero"` // nil if the target has not answered
	Topics    []StrandedTopic    `json:"topics"`            // those with stranded entries
	Survivors []StrandedSurvivor `json:"survivors"`         // those that answered, and had anything of the lost region
}

// StrandedTopic is a topic's or a partition's share.
type StrandedTopic struct {
	Topic string `json:"topic"`
	federation.Stranded
	Arrivals *StrandedArrivals `json:"arrivals,omitzero"`
}

// StrandedArrivals says what has become of stranded entries. They arrive in order. A mark
// only counts its gaps, so what the lost region gives up later is taken for them too.
type StrandedArrivals struct {
	Arrived uint64 `json:"arrived"`
	GivenUp uint64 `json:"givenUp"` // by a TTL, a limit or an operator: they never will
	Awaited uint64 `json:"awaited"`
}

// StrandedSurvivor says how complete a region was at a failover. In each topic it
// had all that the lost region had stored for it before a time, by that region's clock.
type StrandedSurvivor struct {
	Region string `json:"region"`
	// CompleteThrough is the earliest of its topics' times, so a topic that was idle makes it early.
	CompleteThrough time.Time            `json:"completeThrough"`
	Latest          time.Time            `json:"latest"`
	Topics          map[string]time.Time `json:"topics"`
}

type strandedAnswers = map[string]control.Outcome[strandings]

func strandedReport(ns names.Namespace, known []federation.Move, answers strandedAnswers) StrandedReport {
	moves := map[policy.MoveNumber]federation.Move{}
	note := func(all ...federation.Move) {
		for _, m := range all {
			if m.Strands() {
				moves[m.Number] = m
			}
		}
	}
	note(known...)
	for _, a := range answers {
		note(a.Answer.Moves...)
		for _, t := range a.Answer.Topics {
			for _, c := range t.Cuts {
				note(c.Move)
			}
			for _, l := range t.Lists {
				note(l.Move)
			}
		}
	}
	report := StrandedReport{Namespace: ns.String(), Failovers: []StrandedFailover{}}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(moves))) {
		if len(report.Failovers) < federation.FailoversKept {
			report.Failovers = append(report.Failovers, strandedBy(moves[number], answers))
		}
	}
	return report
}

func strandedBy(m federation.Move, answers strandedAnswers) StrandedFailover {
	f := StrandedFailover{Move: m, Topics: []StrandedTopic{}, Survivors: strandedSurvivors(m, answers)}
	lost, asked := answers[m.From]
	switch {
	case !asked:
		f.Reason = m.From + " is not known here as one of the namespace's regions"
		return f
	case lost.Err != nil:
		f.Reason = fmt.Sprintf("only %s knows what it had stored, and it has not answered: %v", m.From, lost.Err)
		return f
	case !slices.ContainsFunc(lost.Answer.Moves, func(heard federation.Move) bool { return heard.Number >= m.Number }):
		f.Reason = m.From + " has not heard of the failover yet"
		return f
	}

	target, asked := answers[m.Region]
	marks, unaccounted := map[names.Topic][]federation.LaneMark{}, map[names.Topic]bool{}
	for _, t := range target.Answer.Topics {
		marks[t.Topic] = t.Marks
		if slices.ContainsFunc(t.Cuts, func(c federation.Cut) bool { return c.Move.Number == m.Number }) {
			unaccounted[t.Topic] = true
		}
	}
	if asked && target.Err == nil {
		f.Arrivals = new(StrandedArrivals)
	}
	open, lists := 0, 0
	for _, t := range lost.Answer.Topics {
		if slices.ContainsFunc(t.Open, func(o federation.OpenList) bool {
			return o.To == m.Region && o.After < m.Number && m.Number <= o.Through
		}) {
			open++
		}
		for _, l := range t.Lists {
			if l.Move.Number == m.Number {
				lists++
				delete(unaccounted, t.Topic)
				f.add(t.Topic, l, marks[t.Topic])
			}
		}
	}
	slices.SortFunc(f.Topics, func(a, b StrandedTopic) int { return cmp.Compare(a.Topic, b.Topic) })

	switch {
	case open > 0:
		f.Reason = fmt.Sprintf("%s has yet to hear from %s what that had at the move, for %d of its topics", m.From, m.Region, open)
	case len(unaccounted) > 0:
		example := slices.MinFunc(slices.Collect(maps.Keys(unaccounted)), func(a, b names.Topic) int { return cmp.Compare(a.String(), b.String()) })
		f.Reason = fmt.Sprintf("%s has no record of %d of the topics, such as %s: it was wiped, or they were deleted or stopped replicating", m.From, len(unaccounted), example)
	case lists == 0 && f.Arrivals == nil:
		f.Reason = fmt.Sprintf("%s has no list, and %s has not answered whether it should have", m.From, m.Region)
	case f.Unlisted > 0:
		f.Reason = fmt.Sprintf("%d of the entries are counted without their ids: they had been trimmed, or are too scattered to list", f.Unlisted)
	}
	f.Exact = f.Reason == ""
	return f
}

// add takes in a topic's list, given the target's marks as they are now.
func (f *StrandedFailover) add(topic names.Topic, l federation.StrandedList, marks []federation.LaneMark) {
	if l.Entries == 0 {
		return
	}
	t := StrandedTopic{Topic: topic.String(), Stranded: l.Stranded}
	if sum := f.Arrivals; sum != nil {
		then, now := l.Mark, federation.MarkOf(marks, l.Mark.Lane)
		passed := min(max(now.Number, then.Number)-then.Number, l.Entries)
		givenUp := min(max(now.Missed, then.Missed)-then.Missed, passed)
		a := StrandedArrivals{Arrived: passed - givenUp, GivenUp: givenUp, Awaited: l.Entries - passed}
		t.Arrivals, *sum = &a, StrandedArrivals{sum.Arrived + a.Arrived, sum.GivenUp + a.GivenUp, sum.Awaited + a.Awaited}
	}
	f.Add(l.StrandedTotals)
	f.Topics = append(f.Topics, t)
}

func strandedSurvivors(m federation.Move, answers strandedAnswers) []StrandedSurvivor {
	survivors := []StrandedSurvivor{}
	for _, region := range slices.Sorted(maps.Keys(answers)) {
		through := map[string]time.Time{}
		for _, t := range answers[region].Answer.Topics {
			for _, c := range t.Cuts {
				for _, k := range c.Marks {
					if c.Move.Number == m.Number && k.Time.After(through[t.Topic.String()]) {
						through[t.Topic.String()] = k.Time
					}
				}
			}
		}
		if times := slices.SortedFunc(maps.Values(through), time.Time.Compare); len(times) > 0 {
			survivors = append(survivors, StrandedSurvivor{Region: region, CompleteThrough: times[0], Latest: times[len(times)-1], Topics: through})
		}
	}
	return survivors
}
