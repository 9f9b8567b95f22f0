package progress

import (
	"errors"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"parallax/federation/policy"
	"parallax/internal/ackset"
	"parallax/internal/entry"
)

// laneOverhead is the most that an EncodedLane adds beside its steps and parts,
// and restOverhead an EncodedRest beside its words.
const (
	laneOverhead = 32
	restOverhead = 24
)

var errMalformed = errors.New("malformed state of a replicated subscription")

// Encode returns the State as its own region stores it.
func (s *State) Encode() *Encoded {
	e := s.split(math.MaxInt)[0]
	for i, g := range s.generations {
		e.Generations[i].Review = uint32(g.review)
	}
	return e
}

// outline encodes all but the acks.
func (s *State) outline() *Encoded {
	e := &Encoded{Used: s.Used}
	for _, g := range s.generations {
		encoded := &EncodedGeneration{Micros: g.stamp.Micros, Region: g.stamp.Region}
		for _, p := range g.places {
			position := &EncodedPosition{Region: p.region}
			for _, id := range slices.Sorted(maps.Keys(p.position)) {
				position.Lanes = append(position.Lanes, &EncodedBounds{Lane: uint64(id), Before: p.position[id].Before, Last: p.position[id].Last})
			}
			encoded.Positions = append(encoded.Positions, position)
		}
		e.Generations = append(e.Generations, encoded)
	}
	return e
}

// split encodes the State in pieces that each have the outline, and at most room
// bytes of acks. An ack that is larger than that by itself is left out.
func (s *State) split(room int) []*Encoded {
	pieces, left := []*Encoded{s.outline()}, room
	for i, g := range s.generations {
		for _, id := range slices.Sorted(maps.Keys(g.acks)) {
			var lane *EncodedLane
			var previous uint64
			// reserve makes lane one that has room for size more bytes.
			reserve := func(size int) bool {
				if size+laneOverhead > room {
					return false
				}
				if size+laneOverhead > left {
					pieces, left, lane = append(pieces, s.outline()), room, nil
				}
				if lane == nil {
					lane, previous, left = &EncodedLane{Lane: uint64(id)}, 0, left-laneOverhead
					in := pieces[len(pieces)-1].Generations[i]
					in.Acks = append(in.Acks, lane)
				}
				left -= size
				return true
			}
			a := g.acks[id]
			for _, r := range a.whole {
				if reserve(protowire.SizeVarint(r.From) + protowire.SizeVarint(r.End-r.From)) {
					lane.Steps, previous = append(lane.Steps, r.From-previous, r.End-r.From), r.End
				}
			}
			for _, number := range slices.Sorted(maps.Keys(a.parts)) {
				if rest := a.parts[number]; reserve(8*len(rest) + restOverhead) {
					lane.Parts = append(lane.Parts, &EncodedRest{Number: number, Remainder: rest})
				}
			}
		}
	}
	return pieces
}

// Decode is the inverse of Encode.
func Decode(e *Encoded) (*State, error) {
	s := &State{Used: e.GetUsed()}
	for i, encoded := range e.GetGenerations() {
		g := &generation{stamp: policy.Stamp{Micros: encoded.Micros, Region: encoded.Region}}
		for _, p := range encoded.Positions {
			position := make(Position, len(p.Lanes))
			for _, b := range p.Lanes {
				position[entry.LaneID(b.Lane)] = Bounds{b.Before, b.Last}
			}
			g.start(place{p.Region, position})
		}
		g.review = review(min(encoded.Review, uint32(reviewAll)))
		if i > 0 && (g.stamp.Compare(s.latest().stamp) <= 0 || len(g.places) != 1 || g.places[0].region != g.stamp.Region) {
			return nil, errMalformed
		}
		for _, lane := range encoded.Acks {
			if !g.lane(entry.LaneID(lane.Lane)).decode(lane) {
				return nil, errMalformed
			}
		}
		s.generations = append(s.generations, g)
	}
	if len(s.generations) == 0 {
		return nil, errMalformed
	}
	return s, nil
}

func (a *laneAcks) decode(lane *EncodedLane) (ok bool) {
	if len(lane.Steps)%2 != 0 {
		return false
	}
	var previous uint64
	for step := range slices.Chunk(lane.Steps, 2) {
		r := ackset.Range[uint64]{From: previous + step[0], End: previous + step[0] + step[1]}
		if r.From < previous || r.End <= r.From {
			return false
		}
		a.whole.Add(r.From, r.End)
		previous = r.End
	}
	for _, part := range lane.Parts {
		if ackset.Remainder(part.Remainder).Count() == 0 {
			return false
		}
		a.addPart(part.Number, part.Remainder)
	}
	return true
}
