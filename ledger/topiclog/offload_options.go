package topiclog

import (
	"cmp"
	"time"

	"parallax/internal/names"
	"parallax/ledger/offload"
)

// OffloadOptions give a Store tiered storage. A zero field takes its default.
type OffloadOptions struct {
	// Tier is closed by the caller, after the Store. Without one nothing is
	// offloaded, no ledger leaves the bookies, and one that has left cannot be read.
	Tier *offload.Tier
	// Policy gives a topic's. It is cheap, and is called with locks held. By
	// default ledgers are offloaded only on demand, with a Lag of 4 h.
	Policy func(names.Topic) OffloadPolicy
	// Workers limits the uploads and verifications under way. The default is 2.
	Workers int
	// Released is called after an object has left a record, with its offload.Folder. It must not block.
	Released func(folder string)
}

// OffloadPolicy says when a topic's closed ledgers move. A negative limit is never
// reached, and the rest are looked at after each rollover and in each sweep.
type OffloadPolicy struct {
	// Bytes offloads a ledger once it and those after it have more, in entries' bodies.
	Bytes int64
	// Age offloads a ledger once its last entry is as old.
	Age time.Duration
	// Lag is how long the bookies keep a ledger after its object was verified.
	Lag time.Duration
	// BookiesFirst has reads prefer them while they do.
	BookiesFirst bool
}

func (o OffloadOptions) withDefaults() OffloadOptions {
	o.Workers = cmp.Or(o.Workers, 2)
	if o.Policy == nil {
		o.Policy = func(names.Topic) OffloadPolicy { return OffloadPolicy{Bytes: -1, Age: -1, Lag: 4 * time.Hour} }
	}
	if o.Released == nil {
		o.Released = func(string) {}
	}
	return o
}

// offloads reports whether a closed span has reached a limit, in a log that ends at end.
func (p OffloadPolicy) offloads(s *span, end mark, now time.Time) bool {
	return p.Bytes >= 0 && (p.Bytes == 0 || end.Bytes-s.from.Bytes > uint64(p.Bytes)) ||
		p.Age >= 0 && now.Sub(time.UnixMilli(s.End.Time)) >= p.Age
}

// drops reports whether a verified object's lag is over.
func (p OffloadPolicy) drops(o *offloaded, now time.Time) bool {
	return p.Lag >= 0 && now.Sub(time.UnixMilli(o.Verified)) >= p.Lag
}

// Tier returns the Store's tiered storage, or nil.
func (s *Store) Tier() *offload.Tier { return s.options.Offload.Tier }
