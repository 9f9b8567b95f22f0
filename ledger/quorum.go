package ledger

import (
	"fmt"
	"math"

	"parallax/internal/fault"
)

// stripe is how many consecutive entries share a write set. Striping by single
// entries would cut every batch and every read into pieces of one. It says
// where stored entries are, so it can never change.
const stripe = 128

// Quorum says how a ledger is replicated. Ensemble >= Write >= Ack >= 1, and the
// zero value means 1/1/1.
type Quorum struct {
	Ensemble int `json:"ensemble"` // bookies that hold the ledger between them
	Write    int `json:"write"`    // bookies that each entry is sent to: its write set
	Ack      int `json:"ack"`      // bookies that have an entry before it is confirmed
}

// Check returns why the quorum is impossible, or nil.
func (q Quorum) Check() error {
	if q = q.orDefault(); q.Ensemble < q.Write || q.Write < q.Ack || q.Ack < 1 {
		return fault.New(fault.BadRequest, "invalid quorum %v: it needs ensemble size >= write quorum >= ack quorum >= 1", q)
	}
	return nil
}

func (q Quorum) String() string {
	q = q.orDefault()
	return fmt.Sprintf("%d/%d/%d", q.Ensemble, q.Write, q.Ack)
}

// Equal reports whether two quorums mean the same.
func (q Quorum) Equal(other Quorum) bool { return q.orDefault() == other.orDefault() }

func (q Quorum) orDefault() Quorum {
	if q == (Quorum{}) {
		return Quorum{1, 1, 1}
	}
	return q
}

// writeSet is Write consecutive positions in the ensemble, wrapping round.
type writeSet struct{ first, ensemble int }

// position returns the place in the ensemble of the set's kth member.
func (s writeSet) position(k int) int { return (s.first + k) % s.ensemble }

// writeSetOf returns an entry's write set, and the first later entry that has another.
func (q Quorum) writeSetOf(entry int64) (set writeSet, end int64) {
	if q.Ensemble == q.Write {
		return writeSet{0, q.Ensemble}, math.MaxInt64
	}
	block := entry / stripe
	return writeSet{int(block % int64(q.Ensemble)), q.Ensemble}, (block + 1) * stripe
}

// blocking is the fewest members of a write set that share one with each of its
// ack quorums. If so many refuse an entry for good, it can never be confirmed.
func (q Quorum) blocking() int { return q.Write - q.Ack + 1 }

// covered reports whether the fenced positions leave the writer no ack quorum in
// any write set. Counting them over the whole ensemble instead would be unsafe
// whenever Ensemble > Write.
func (q Quorum) covered(fenced func(position int) bool) bool {
	return q.everyWriteSetHas(q.blocking(), fenced)
}

// canConfirm reports whether the live positions hold an ack quorum of every write set.
func (q Quorum) canConfirm(live func(position int) bool) bool {
	return q.everyWriteSetHas(q.Ack, live)
}

func (q Quorum) everyWriteSetHas(need int, counts func(position int) bool) bool {
	for first := range q.Ensemble {
		set, n := writeSet{first, q.Ensemble}, 0
		for k := range q.Write {
			if counts(set.position(k)) {
				n++
			}
		}
		if n < need {
			return false
		}
	}
	return true
}

// needed is how many members of an ensemble hold an ack quorum of every write
// set, whichever positions they have.
func (q Quorum) needed() int { return q.Ensemble - (q.Write - q.Ack) }

// hasShare reports whether any entry of [from, end) goes to a position.
func (q Quorum) hasShare(position int, from, end int64) bool {
	for from < end {
		set, next := q.writeSetOf(from)
		if (position-set.first+q.Ensemble)%q.Ensemble < q.Write {
			return true
		}
		from = next
	}
	return false
}

// FewestWritable returns how many bookies must take messages for a new ledger to be written.
func (q Quorum) FewestWritable() int { return q.orDefault().needed() }

// Size returns the ensemble size, which is 1 for the zero Quorum.
func (q Quorum) Size() int { return q.orDefault().Ensemble }
