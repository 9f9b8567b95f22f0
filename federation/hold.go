package federation

import "time"

// HoldTerms say how a region is to keep a namespace still ahead of a planned move.
type HoldTerms struct {
	// ID names the hold. A hold under another is refused while this one lasts.
	ID string `json:"id"`
	// AckWait is how long chunked messages may take to finish, and consumers to
	// acknowledge what they have been sent. It counts from the hold's start.
	AckWait time.Duration `json:"ackWait,omitzero"`
	// Lease is how long the hold lasts after its wait, unless it is renewed.
	Lease time.Duration `json:"lease"`
}

// Held says what a hold found.
type Held struct {
	Topics    int `json:"topics"`
	Producers int `json:"producers"`
	Consumers int `json:"consumers"`
	// Unacked counts the messages that were delivered, and not acknowledged by the deadline.
	Unacked uint64 `json:"unacked"`
	// OpenChunks counts the chunked messages that were not finished by then.
	OpenChunks int `json:"openChunks"`
}

// Add adds what was found in other topics.
func (h *Held) Add(more Held) {
	h.Topics += more.Topics
	h.Producers += more.Producers
	h.Consumers += more.Consumers
	h.Unacked += more.Unacked
	h.OpenChunks += more.OpenChunks
}
