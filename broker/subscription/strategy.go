package subscription

import "parallax/internal/entry"

// span is the offsets from from up to, but not including, end.
type span struct{ from, end entry.Offset }

// strategy is what differs between subscription types: what to read, and who
// gets it. One lives from a subscription's first consumer to its last. Every
// method is called under subscription.mu, and none blocks.
//
// The dispatcher calls demand and next, reads without the lock, and calls
// deliver. Any of the others may come between.
type strategy interface {
	// joined and left follow a change in subscription.consumers.
	joined(c *Consumer)
	left(c *Consumer)
	// started says that c's sink may be called.
	started(c *Consumer)

	// demand returns how many messages the consumers can take. If that is none,
	// whatever changes it must wake the dispatcher; new entries will not.
	demand() int
	// next returns what to read in order to send that many entries: at most
	// readEntries, and perhaps none.
	next(entries int) span
	// deliver hands out the unacknowledged entries of read, which is a prefix of
	// what next returned. Any that it has no taker for, it asks for again.
	deliver(batch []Delivery, read span)

	// acked follows an ack of o, of part of it, or of what is before it. It runs
	// under the cursor's lock too.
	acked(a *acks, o entry.Offset)
	// discarded follows the giving up of everything below a's floor, which may be
	// millions of entries. It runs under the cursor's lock too, and a wake follows.
	discarded(a *acks)
	// redeliver serves c's request for the listed entries, or for all.
	redeliver(c *Consumer, listed []entry.Offset, all bool)

	// awaited counts the entries that consumers have been sent, and could acknowledge.
	awaited() uint64
	// readPosition returns the first entry that has not been read yet.
	readPosition() entry.Offset
	// describe adds the type's own figures.
	describe(stats *Stats)
	// holdup says what is being kept from the consumers.
	holdup() holdup
}

// newStrategy returns the strategy for a subscription's first consumer.
func newStrategy(d *dispatcher, first *Options) strategy {
	switch first.Type {
	case Shared:
		return newShared(d)
	case KeyShared:
		return newKeyed(d, &first.Keys)
	default:
		return &singleActive{d: d, failover: first.Type == Failover}
	}
}
