package federation

import (
	"fmt"
	"math"

	"parallax/federation/policy"
	"parallax/internal/names"
)

// countFloor is, in the record of a namespace's moves, the least number that a
// region other than the last active one puts in its ids. It is raised as a policy
// ends, because gateways then take clients to their own regions, and ids must rise.
// The last active region stays below it: a client may reconnect there first.
const countFloor = "floor"

func readFloor(r policy.Record) (policy.MoveNumber, error) {
	n := r.Count(countFloor)
	if n < 0 || n > math.MaxUint16 {
		return 0, fmt.Errorf("%d is not a move number", n)
	}
	return policy.MoveNumber(n), nil
}

// raiseFloor goes with the end of a namespace's policy, if it has one, and is staged before that.
func (d *draft) raiseFloor(ns names.Namespace) error {
	active, governed := d.view().Active(ns)
	if !governed {
		return nil
	}
	floor, ok := active.Number.Next(0)
	if !ok {
		floor = math.MaxUint16
	}
	return d.edit(movesKey(ns), func(_ *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		return r.Grow(countFloor, int(floor), at), nil
	})
}

// numberIn returns the number in the ids that a region gives a namespace's clients.
func (v *View) numberIn(ns names.Namespace, region string) policy.MoveNumber {
	if last := v.LastMove(ns); last.Region == region {
		return last.Number
	}
	return max(v.LastMoveTo(ns, region).Number, v.floors[ns])
}

// IsFloor reports whether ids under a number may be any region's: it is 0, or the end of a policy gave it out.
func (v *View) IsFloor(ns names.Namespace, n policy.MoveNumber) bool {
	floor := v.floors[ns]
	if n == 0 || n == floor {
		return true
	}
	// Earlier floors are not kept, so one cannot be told from an earlier move to the region with their slot.
	for _, m := range v.moves[ns] {
		if m.Number == n {
			return false
		}
	}
	return n < floor && n.Slot() == 0
}
