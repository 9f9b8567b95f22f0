package topiclog

import (
	"context"
	"errors"
	"time"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/topology"
)

// OffloadStatus is how a Log's retained ledgers stand with tiered storage. Bytes are those of entries' bodies.
type OffloadStatus struct {
	// Requested says that Offload has been called since the Log was opened.
	Requested bool
	// Waiting are asked for, or due by the policy, and have no verified object yet.
	Waiting      int
	WaitingBytes uint64
	// Offloaded have a verified object.
	Offloaded int
	Bytes     uint64
	// Damaged of those have since failed a verification, and have no other copy.
	Damaged int
	// First is the first entry of the first ledger that is not offloaded.
	First entry.ID
	// Err is why the latest step failed, while any is left to do. It is tried again.
	Err error
}

// Offload asks for the closed ledgers that end at or before an offset to be
// offloaded, and returns once the request is stored. The work goes on in the
// background, under later owners too, until it is done.
func (l *Log) Offload(ctx context.Context, before entry.Offset) error {
	switch {
	case l.InMemory():
		return l.name.NotStored("offloading")
	case l.store.options.Offload.Tier == nil:
		return fault.New(fault.Precondition, "cannot offload topic %s: %w", l.name, errNoTier)
	}
	if err := l.store.Formats().Require(topology.Level2, "tiered storage"); err != nil {
		return err
	}
	l.mu.Lock()
	err := l.refusal()
	if err == nil {
		for i := range l.spans {
			if s := &l.spans[i]; s.closed() && s.End.Offset <= before && s.Offload == nil {
				l.setOffload(s, offloaded{})
			}
		}
		l.offloading.requested = true
		l.startOffloading(time.Now())
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if err = l.awaitRecord(ctx); errors.Is(err, ErrNotHeld) {
		return ErrClosed
	}
	return err
}

// OffloadStatus answers from memory.
func (l *Log) OffloadStatus() OffloadStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	status := OffloadStatus{Requested: l.offloading.requested, Damaged: l.damagedObjects(), Err: l.offloading.err}
	policy, now, automatic := l.offloadPolicy(), time.Now(), l.mayOffload()
	for i := len(l.spans) - 1; i >= 0; i-- {
		s := &l.spans[i]
		if s.hasObject() {
			status.Offloaded, status.Bytes = status.Offloaded+1, status.Bytes+s.End.Bytes-s.from.Bytes
			continue
		}
		if s.Offload != nil || automatic && s.closed() && policy.offloads(s, l.stored, now) {
			status.Waiting, status.WaitingBytes = status.Waiting+1, status.WaitingBytes+s.End.Bytes-s.from.Bytes
		}
		status.First = s.id(s.from.Offset)
	}
	return status
}

// LastOffload returns the retained ledger whose object was made last, and when in Unix milliseconds, or zeros.
func (l *Log) LastOffload() (ledger, at int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.spans {
		if s := &l.spans[i]; s.hasObject() && s.Offload.Verified >= at {
			ledger, at = s.Ledger.ID, s.Offload.Verified
		}
	}
	return ledger, at
}

// LastOffloadFailure returns when a step of offloading last failed since the Log was opened, in Unix milliseconds, or 0.
func (l *Log) LastOffloadFailure() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offloading.failedAt
}

// The methods below need mu held.

func (l *Log) offloadPolicy() OffloadPolicy { return l.store.options.Offload.Policy(l.name) }

func (l *Log) mayOffload() bool {
	return l.store.options.Offload.Tier != nil && !l.InMemory() && l.store.Formats().Allows(topology.Level2)
}

// setOffload changes a span, and has that stored wherever the link is.
func (l *Log) setOffload(s *span, o offloaded) {
	s.Offload, s.repaired, l.unrecorded = &o, l.store.repairs.Add(1), true
}

func (l *Log) damagedObjects() (n int) {
	for id, d := range l.offloading.doubts {
		if d.confirmed && l.spanOf(id) != nil {
			n++
		}
	}
	return n
}
