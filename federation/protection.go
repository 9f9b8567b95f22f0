package federation

import (
	"maps"
	"time"

	"parallax/internal/names"
)

// Protection says whether a durable subscription's consumers could move to
// another region and miss nothing.
type Protection struct {
	Topic        names.Topic `json:"topic,omitzero"` // zero in Protections, which are part of a topic's stats
	Subscription string      `json:"subscription"`
	Region       string      `json:"region"`
	Protected    bool        `json:"protected"`
	Cause        Exposure    `json:"cause,omitempty"`  // empty if it is protected
	Reason       string      `json:"reason,omitempty"` // the cause in a sentence
	// Entries is how many unacknowledged entries the region would not deliver, as far as they were counted.
	Entries uint64 `json:"entries,omitempty"`
	// PendingAcks is how many acks the region has not confirmed. What they cover would be delivered again.
	PendingAcks uint64 `json:"pendingAcks"`
	// Checked is when all this was so. It is zero if the region has not been asked yet.
	Checked time.Time `json:"checked,omitzero"`
}

// Exposure is why a subscription is not protected in a region.
type Exposure string

// The exposures.
const (
	ExposedUnknown       Exposure = "unknown"             // the region has not answered, or has not been asked yet
	ExposedLocal         Exposure = "not-replicated"      // the subscription is not replicated
	ExposedTopicLocal    Exposure = "topic-not-there"     // the region is not among the topic's clusters
	ExposedNoPolicy      Exposure = "no-failover-policy"  // Exclusive or Failover, and message ids would not rise across a move
	ExposedMissing       Exposure = "subscription-absent" // the region lacks the subscription, or has deleted the topic
	ExposedElsewhere     Exposure = "addressed-elsewhere" // or published before the region was added, and not backfilled
	ExposedGone          Exposure = "gone-there"          // trimmed, wiped, given up on the way, or expired or skipped there
	ExposedBackfilling   Exposure = "backfilling"         // a backfill may yet bring the entries
	ExposedAwaitingThird Exposure = "awaiting-origin"     // a third region has not delivered its entries there
	ExposedPulsar        Exposure = "pulsar-peer"         // the cluster is Apache Pulsar, which cannot be checked and hears less
)

// Protections is one subscription's Protection, by region.
type Protections map[string]Protection

// With returns a copy that takes in p. Of several partitions, the first that is
// unprotected speaks for all, and the figures are their sums.
func (all Protections) With(p Protection) Protections {
	sum := Protections{}
	maps.Copy(sum, all)
	if have, ok := sum[p.Region]; ok {
		entries, acks := have.Entries+p.Entries, have.PendingAcks+p.PendingAcks
		if !have.Protected || p.Protected && have.Checked.Before(p.Checked) {
			p = have
		}
		p.Entries, p.PendingAcks = entries, acks
	}
	p.Topic = names.Topic{}
	sum[p.Region] = p
	return sum
}
