package federation

import (
	"parallax/federation/policy"
	"parallax/internal/names"
)

// MovedTo returns the region that gave out a namespace's ids under a move number.
// That is "" if it is not known, as for the number 0, which every region starts with.
func (v *View) MovedTo(ns names.Namespace, n policy.MoveNumber) (region string) {
	for _, m := range v.moves[ns] {
		if n == 0 || m.Number.Slot() != n.Slot() {
			continue
		}
		if region != "" { // two regions that were cut off from each other chose one slot
			return ""
		}
		region = m.Region
	}
	return region
}
