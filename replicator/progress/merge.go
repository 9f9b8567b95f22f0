package progress

import (
	"cmp"
	"maps"
	"slices"

	"parallax/federation/policy"
)

// Difference is what another State has beyond this one, apart from acks.
type Difference struct {
	Ended   bool // an unsubscribe
	Moved   bool // a seek
	Started bool // a start position
}

// Any reports whether there is a difference.
func (d Difference) Any() bool { return d != Difference{} }

// Lacks returns what merging other would bring.
func (s *State) Lacks(other *State) (d Difference) {
	life, theirs := s.generations[0], other.generations[0]
	d.Ended = theirs.stamp.Compare(life.stamp) > 0
	if theirs.stamp == life.stamp {
		d.Started = slices.ContainsFunc(theirs.places, func(p place) bool {
			i, found := life.find(p.region)
			return !found || !maps.Equal(life.places[i].position, earliest(life.places[i].position, p.position))
		})
	}
	d.Moved = slices.ContainsFunc(other.generations[1:], func(g *generation) bool { return s.isNews(g.stamp) })
	return d
}

// isNews reports whether a seek is later than the life, and than its region's seek.
func (s *State) isNews(seek policy.Stamp) bool {
	return seek.Compare(s.Life()) > 0 && !slices.ContainsFunc(s.generations[1:], func(g *generation) bool {
		return g.stamp.Region == seek.Region && g.stamp.Compare(seek) >= 0
	})
}

// Merge adds what other knows, and returns the numbers whose acks are news.
// Whatever Lacks would have reported is left Unreviewed.
func (s *State) Merge(other *State) (news Numbers) {
	s.Used = max(s.Used, other.Used)
	if ended := other.Life(); ended.Compare(s.Life()) > 0 {
		s.generations = slices.DeleteFunc(s.generations, func(g *generation) bool { return g.stamp.Compare(ended) <= 0 })
		s.generations = slices.Insert(s.generations, 0, &generation{stamp: ended, review: reviewAll})
	}
	if other.Life() == s.Life() {
		for _, p := range other.generations[0].places {
			s.generations[0].start(p)
		}
	}
	for _, g := range other.generations[1:] {
		if s.isNews(g.stamp) {
			s.generations = slices.Insert(s.generations, s.through(g.stamp), &generation{stamp: g.stamp, places: g.places, review: reviewAll})
		}
	}
	s.dropSuperseded()
	news = Numbers{}
	for _, g := range other.generations {
		// The acks of a generation that is superseded here count as those of the one before it.
		if n := s.through(g.stamp); n > 0 {
			s.generations[n-1].absorb(g, news)
		}
	}
	s.Forget()
	return news
}

// through returns how many generations are no later than a stamp.
func (s *State) through(stamp policy.Stamp) int {
	n := len(s.generations)
	for n > 0 && s.generations[n-1].stamp.Compare(stamp) > 0 {
		n--
	}
	return n
}

// dropSuperseded keeps only each region's latest seek. An earlier one's acks still
// count for the entries that were not addressed there, so the generation before it gets them.
func (s *State) dropSuperseded() {
	for i := len(s.generations) - 2; i > 0; i-- {
		g := s.generations[i]
		if slices.ContainsFunc(s.generations[i+1:], func(later *generation) bool { return later.stamp.Region == g.stamp.Region }) {
			s.generations[i-1].absorb(g, Numbers{})
			s.generations = slices.Delete(s.generations, i, i+1)
		}
	}
}

func (g *generation) find(region string) (int, bool) {
	return slices.BinarySearchFunc(g.places, region, func(p place, region string) int { return cmp.Compare(p.region, region) })
}

// start adds a start position to a life.
func (g *generation) start(p place) {
	i, found := g.find(p.region)
	if !found {
		if g.places = slices.Insert(g.places, i, p); len(g.places) > 1 {
			g.review = max(g.review, reviewContested)
		}
	} else if both := earliest(g.places[i].position, p.position); !maps.Equal(both, g.places[i].position) {
		g.places[i].position, g.review = both, reviewAll // no position is left to say what was passed over
	}
}

// absorb adds other's acks, and notes in news those that g lacked.
func (g *generation) absorb(other *generation, news Numbers) {
	for id, theirs := range other.acks {
		ours := g.lane(id)
		added := theirs.whole.Without(ours.whole)
		if len(added) > 0 {
			ours.whole = ours.whole.Union(added)
		}
		for _, number := range slices.Sorted(maps.Keys(theirs.parts)) {
			if ours.addPart(number, theirs.parts[number]) {
				added.Add(number, number+1)
			}
		}
		if len(added) > 0 {
			news[id] = news[id].Union(added)
		}
	}
}
