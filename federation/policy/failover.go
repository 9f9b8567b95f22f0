package policy

import (
	"hash/crc32"
	"math"
	"slices"

	"parallax/internal/fault"
)

// Slots is how many regions can ever be active for one namespace.
const Slots = 16

// Failover is a namespace's failover policy. Which region is active is not part of it.
type Failover struct {
	Regions   []string `json:"regions"` // in order of preference
	Automatic bool     `json:"automatic,omitzero"`
}

// Check refuses a policy that is not one for a namespace that is in the replicas.
func (f Failover) Check(replicas []string) error {
	if len(f.Regions) < 2 || len(f.Regions) > Slots {
		return fault.New(fault.BadRequest, "a failover policy names from 2 to %d regions, not %d", Slots, len(f.Regions))
	}
	for i, region := range f.Regions {
		if slices.Contains(f.Regions[:i], region) {
			return fault.New(fault.BadRequest, "region %.300q is named twice", region)
		}
		if !slices.Contains(replicas, region) {
			return fault.New(fault.Precondition, "region %.300q is not among the namespace's clusters, %v: add it with `namespaces set-clusters`", region, replicas)
		}
	}
	return nil
}

// MoveNumber orders a namespace's moves between regions: the highest is in force,
// whatever the clocks say. Its low four bits are the slot of the region moved to,
// so two regions that each move the namespace never take the same. 0 is no move.
type MoveNumber uint16

// Slot returns the slot of the region that n was a move to.
func (n MoveNumber) Slot() int { return int(n % Slots) }

// Next returns the lowest number above n that has the slot, unless there is none.
func (n MoveNumber) Next(slot int) (MoveNumber, bool) {
	next := int(n) - n.Slot() + slot
	if next <= int(n) {
		next += Slots
	}
	return MoveNumber(next), next <= math.MaxUint16
}

// FreeSlot picks a region's slot from those that are not taken. It starts from
// the name, so that regions that choose without hearing of each other seldom collide.
func FreeSlot(region string, taken []int) (slot int, ok bool) {
	first := int(crc32.ChecksumIEEE([]byte(region)) % Slots)
	for i := range Slots {
		if slot = (first + i) % Slots; !slices.Contains(taken, slot) {
			return slot, true
		}
	}
	return 0, false
}
