package ledger

import (
	"cmp"
	"slices"

	"parallax/bookie"
)

// A bookie whose disks are fuller than this takes its turn after the others.
const crowdedPercent = 80

// candidate is an Active bookie as placement sees it.
type candidate struct {
	bookie.Member
	access  access
	trusted bool // past its probation
	slow    bool
}

// candidates describes the Active bookies. To an essential ledger a read-only
// one is as good as a slow one.
func (c *Client) candidates(essential bool) []candidate {
	members := c.bookies.Members()
	all := make([]candidate, 0, len(members))
	for _, m := range members {
		if m.Standing != bookie.Active {
			continue
		}
		h, a := c.health(m.ID), accessOf(c.bookie(m.ID))
		if a == noAccess || h.backlogged() {
			h.failed()
		}
		b := candidate{m, a, h.trusted(), h.slow()}
		if essential && a == readOnly {
			b.access, b.slow = readWrite, true
		}
		all = append(all, b)
	}
	return all
}

// fitness is lowest for the bookie that is likeliest to take adds promptly. Live
// counts least: the metadata store can lose sight of every bookie at once, while
// the connections to them say whether they work.
func (b *candidate) fitness() int {
	switch {
	case b.access == noAccess:
		return 4
	case b.access == readOnly:
		return 3
	case !b.trusted:
		return 2
	case b.slow || !b.Live:
		return 1
	}
	return 0
}

func (b *candidate) load() int {
	if b.TotalBytes > 0 && b.UsedBytes > b.TotalBytes/100*crowdedPercent {
		return 1
	}
	return 0
}

// inTurn returns a copy of the candidates that begins at a place which moves with turn.
func inTurn(all []candidate, turn int64) []candidate {
	if len(all) == 0 {
		return nil
	}
	start := int(turn % int64(len(all)))
	return slices.Concat(all[start:], all[:start])
}

// choose takes an ensemble out of the candidates.
func choose(from []candidate, size int) []candidate {
	chosen, places := make([]candidate, size), make([]*bookie.Member, size)
	for position := range size {
		i := best(from, places, position)
		chosen[position] = from[i]
		places[position] = &chosen[position].Member
		from = slices.Delete(from, i, i+1)
	}
	return chosen
}

// best returns the index of the first candidate that no other beats for a
// position. A place that is nil is empty, or its member is unknown.
func best(from []candidate, places []*bookie.Member, position int) int {
	winner := 0
	for i := 1; i < len(from); i++ {
		a, b := &from[i], &from[winner]
		zoneA, rackA := overlap(a, places, position)
		zoneB, rackB := overlap(b, places, position)
		if cmp.Or(a.fitness()-b.fitness(), zoneA-zoneB, rackA-rackB, a.load()-b.load()) < 0 {
			winner = i
		}
	}
	return winner
}

// overlap weighs the other members that share the candidate's zone, and its
// rack. The nearer two positions are, the more write sets hold both.
func overlap(b *candidate, places []*bookie.Member, position int) (zone, rack int) {
	for i, other := range places {
		if i == position || other == nil || other.Zone != b.Zone {
			continue
		}
		apart := max(i-position, position-i)
		apart = min(apart, len(places)-apart)
		weight := 1 << 20 / (apart * apart)
		zone += weight
		if other.Rack == b.Rack {
			rack += weight
		}
	}
	return zone, rack
}

// replacement returns a bookie outside the ensemble that takes messages, and is
// the best for the position by the rules that Plan follows.
func (c *Client) replacement(ensemble []string, position int, essential bool, excluded func(id string) bool) (string, bool) {
	spares := slices.DeleteFunc(c.candidates(essential), func(b candidate) bool {
		return b.access != readWrite || slices.Contains(ensemble, b.ID) || excluded(b.ID)
	})
	if len(spares) == 0 {
		return "", false
	}
	members, places := c.bookies.Members(), make([]*bookie.Member, len(ensemble))
	for i := range members {
		if at := slices.Index(ensemble, members[i].ID); at >= 0 {
			places[at] = &members[i]
		}
	}
	spares = inTurn(spares, c.turns.Add(1))
	return spares[best(spares, places, position)].ID, true
}
