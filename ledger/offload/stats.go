package offload

import (
	"context"
	"errors"
	"time"

	"parallax/internal/fault"
)

// Stats are a Tier's counts since it was made.
type Stats struct {
	Uploads       Tally // each with its read-back
	Verifications Tally // calls of Verify
	Reads         Tally // of ranges, for Read and Find
	Lists         Tally
	Deletions     Tally // of objects and unfinished uploads
	// Damaged is how many of all the failures were ErrDamaged.
	Damaged uint64
	// CacheBytes is held now.
	CacheBytes int64
}

// Tally counts one kind of work. What its caller gave up does not count.
type Tally struct {
	Done, Bytes, Failures uint64
	Time                  time.Duration // of those done and those failed
	// Err is the failure of the latest. A success clears it.
	Err         error
	LastFailure time.Time
}

// Stats answers from memory.
func (t *Tier) Stats() Stats {
	t.mu.Lock()
	s := t.stats
	t.mu.Unlock()
	s.CacheBytes = t.cache.size()
	return s
}

// tally runs work and counts it. Its error is a fault.Unavailable that says what failed.
func (t *Tier) tally(ctx context.Context, in *Tally, what string, work func() (bytes int64, err error)) error {
	began := time.Now()
	bytes, err := work()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.Time += time.Since(began); err == nil {
		in.Done, in.Bytes, in.Err = in.Done+1, in.Bytes+uint64(bytes), nil
		return nil
	}
	if errors.Is(err, ErrDamaged) {
		t.stats.Damaged++
	}
	in.LastFailure = time.Now()
	in.Failures, in.Err = in.Failures+1, fault.New(fault.Unavailable, "%s in %s: %w", what, t.Location(), err)
	return in.Err
}

// about names an object for an error, with where it was written if the Store has changed since.
func (t *Tier) about(o Object) string {
	if o.Location != t.Location() {
		return o.Key + " (written to " + o.Location + ")"
	}
	return o.Key
}
