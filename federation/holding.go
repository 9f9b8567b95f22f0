package federation

import (
	"time"

	"parallax/internal/names"
)

// Holding is what a region has of one topic, or of one partition.
type Holding struct {
	Topic   names.Topic `json:"topic"`
	Entries uint64      `json:"entries,omitzero"` // that it retains
	Bytes   uint64      `json:"bytes,omitzero"`
	Clients int         `json:"clients,omitzero"` // producers and consumers, without other regions' links
	Debts   []Debt      `json:"debts,omitempty"`  // of the links that owe anything
	Refusal string      `json:"refusal,omitzero"` // why a quota turns clients' producers away, as of its last check

	Replicated []string `json:"replicated,omitempty"` // the names of its replicated subscriptions
	// Through has, by origin, when that region stored the last entry that has come from it.
	Through map[string]time.Time `json:"through,omitempty"`
}

// Debt is what one link has yet to deliver.
type Debt struct {
	To      string `json:"to"`
	Lane    uint64 `json:"lane"`
	Last    uint64 `json:"last"`    // the lane's last number
	Entries uint64 `json:"entries"` // are owed, and are delivered before any that is numbered later
	Reason  string `json:"reason,omitzero"`
}

// LeftOf returns how many of the entries of an earlier debt of the same link are still owed.
func (d Debt) LeftOf(earlier Debt) uint64 {
	if d.Lane != earlier.Lane || d.Last < earlier.Last {
		return 0
	}
	return d.Entries - min(d.Entries, d.Last-earlier.Last)
}
