package federation

import (
	"time"

	"parallax/federation/policy"
	"parallax/internal/entry"
)

// The types in this file are link controls as the REST API gives them.

// ShownControl is what is set, or in force, on the links from one region to another.
type ShownControl struct {
	From   string            `json:"from"`
	To     string            `json:"to"`
	Scope  string            `json:"scope,omitempty"` // a namespace or a topic; "" is the whole region
	Paused *bool             `json:"paused,omitempty"`
	Rate   *ShownRate        `json:"rate,omitempty"`
	Limit  *policy.OwedLimit `json:"limit,omitempty"`
}

// ShownRate is a link's rate. Zero is no limit, and a period of one second.
type ShownRate struct {
	Messages      int64 `json:"messages"`
	Bytes         int64 `json:"bytes"`
	PeriodSeconds int32 `json:"periodSeconds"`
}

// Rate returns the rate that r spells.
func (r ShownRate) Rate() policy.Rate {
	return policy.Rate{Messages: r.Messages, Bytes: r.Bytes, Period: time.Duration(r.PeriodSeconds) * time.Second}
}

// Show spells the control for the API.
func (c LinkControl) Show() ShownControl {
	shown := ShownControl{From: c.From, To: c.To, Scope: c.Target(), Paused: c.Paused, Limit: c.Limit}
	if r := c.Rate; r != nil {
		shown.Rate = &ShownRate{r.Messages, r.Bytes, int32(max(r.Period/time.Second, 1))}
	}
	return shown
}

// ControlChange is the answer to a change of controls.
type ControlChange struct {
	// ShownControl is what is now in force on the scope, wherever it is set.
	ShownControl
	// Narrower are the controls set within the scope, which beat these.
	Narrower []ShownControl `json:"narrower"`
	// Applied is false, with a Reason, while the sending region has yet to put the change in force.
	Applied bool   `json:"applied"`
	Reason  string `json:"reason,omitempty"`
}

// Skipped says which entry a skip was about.
type Skipped struct {
	Topic    string `json:"topic"`
	Remote   string `json:"remote"`
	LedgerID int64  `json:"ledgerId"` // with EntryID, its id in the sending region
	EntryID  int64  `json:"entryId"`
	// Skipped is false after a dry run, and if the entry asked for is owed no longer.
	Skipped bool `json:"skipped"`
	// Gone says that the entry asked for is owed no longer. The fields below are then unknown.
	Gone     bool      `json:"gone,omitempty"`
	Messages int       `json:"messages,omitempty"` // more than one in a batch
	Bytes    int       `json:"bytes,omitempty"`
	Stored   time.Time `json:"stored,omitzero"`
	Refusal  string    `json:"refusal,omitempty"` // why the peer would not take it
}

// ID returns the entry's id in the sending region.
func (s Skipped) ID() entry.ID { return entry.ID{Ledger: s.LedgerID, Entry: s.EntryID} }
