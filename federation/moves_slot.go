package federation

import (
	"parallax/federation/policy"
	"parallax/internal/names"
)

// MovedTo returns the region that gave out a namespace's ids under a move number.
// That is "" if it is not known, as for a number that IsFloor.
func (v *View) MovedTo(ns names.Namespace, n policy.MoveNumber) (region string) {
	if v.IsFloor(ns, n) {
		return ""
	}
	for _, m := range v.moves[ns] {
		if m.Number.Slot() != n.Slot() {
			continue
		}
		if region != "" { // two regions that were cut off from each other chose one slot
			return ""
		}
		region = m.Region
	}
	return region
}
