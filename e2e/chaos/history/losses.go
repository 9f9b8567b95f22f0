package history

import (
	"fmt"
	"maps"
	"slices"
)

// excuse takes out of want the whole entries that the place may lack and does,
// and counts them. It matches from the end, since it is the oldest that go.
func (c *checker) excuse(place Place, want, got []Record) (rest []Record, lacking int) {
	absent, present := map[Position]bool{}, map[Position]bool{}
	for _, r := range slices.Backward(want) {
		last := len(got) - 1
		_, send, _ := c.sent(place.Topic, r.Message)
		switch {
		case last >= 0 && got[last].Message == r.Message:
			got, present[r.Position] = got[:last], true
		case slices.Contains(send.MayLack, place.Region):
			absent[r.Position] = true
		default:
			present[r.Position] = true
		}
	}
	maps.DeleteFunc(absent, func(p Position, _ bool) bool { return present[p] })
	return slices.DeleteFunc(want, func(r Record) bool { return absent[r.Position] }), len(absent)
}

// checkCount requires that both ends have counted exactly the entries that a
// wiped region lacks. Nothing else is given up: a deleted copy had arrived.
func (c *checker) checkCount(report reporter, lane Lane, lacking int) {
	if lane.Region != c.Wiped {
		lacking = 0
	}
	if count := c.Counts[lane]; count != (Count{lacking, lacking}) {
		report(Miscounted, "%d entries were given up; the origin counts %d, and the receiver %d", lacking, count.Dropped, count.Missed)
	}
}

// checkSurvivors judges the copies of a producer whose own log is gone. Nobody
// knows where that ended, but each other region must have a beginning of it, and
// none sends it back.
func (c *checker) checkSurvivors(p Producer) {
	for topic, sends := range p.Sends {
		for _, region := range c.Regions {
			place := Place{region, topic}
			report := c.about(Lane{p.Region, place})
			next, stepsBack := 0, 0
			for _, r := range c.Logs[place] {
				if _, _, ok := c.sent(topic, r.Message); !ok || r.Producer != p.Name {
					continue
				}
				due := func(s Send) bool { return slices.Contains(s.To, region) && !slices.Contains(s.MayLack, region) }
				switch {
				case region == p.Region:
					report(Invented, "%v was published before the wipe", r)
				case r.Number < next:
					if stepsBack++; stepsBack > p.Reconnects {
						report(Repeated, "%v begins resend %d, after %d reconnects", r, stepsBack, p.Reconnects)
					}
				case slices.ContainsFunc(sends[next:r.Number], due):
					report(Lost, "%v is stored in the turn of message %d", r, next)
				}
				next = r.Number + 1
			}
		}
	}
}

// Converged returns nil if all regions have the same Properties, with one of its Edits for each.
func (h History) Converged() error {
	for _, region := range h.Regions {
		has := h.Properties[region]
		for _, key := range slices.Sorted(maps.Keys(h.Edits)) {
			if !slices.Contains(h.Edits[key], has[key]) {
				return fmt.Errorf("property %s is %q in %s, and was set to %q", key, has[key], region, h.Edits[key])
			}
		}
		if first := h.Regions[0]; !maps.Equal(has, h.Properties[first]) {
			return fmt.Errorf("the properties are %v in %s and %v in %s", h.Properties[first], first, has, region)
		}
	}
	return nil
}
