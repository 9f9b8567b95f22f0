package federation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/topology"
)

const (
	headRoom   = 4 << 10 // of a commit
	maxResends = 5       // of a commit whose outcome is unknown
	firstPause = 2 * time.Millisecond
	maxPause   = 250 * time.Millisecond
)

// edit decides what a record becomes, or refuses. It is pure: it runs again
// whenever another write comes first.
type edit func(v *View, old policy.Record, at policy.Stamp) (policy.Record, error)

// write applies an edit to the record at key. One that changes nothing writes nothing.
func (c *Config) write(ctx context.Context, key string, e edit) error {
	return c.transact(ctx, func(d *draft) error { return d.edit(key, e) })
}

// transact stores what change stages, unless it refuses. Like an edit, change is pure.
func (c *Config) transact(ctx context.Context, change func(*draft) error) error {
	if c.draft != nil {
		defer func() { c.view.Store(c.draft.view()) }()
		return change(c.draft)
	}
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return notMade(ctx.Err())
	}
	stored := 0
	for attempt := 0; ; attempt++ {
		n, err := c.attempt(ctx, change)
		stored += n
		if errors.Is(err, topology.ErrConflict) {
			if err = pause(ctx, attempt); err == nil {
				continue
			}
			err = notMade(err)
		}
		if err != nil && stored > 0 {
			return fmt.Errorf("after %d records were stored: %w", stored, err)
		}
		return err
	}
}

// attempt returns how many records it stored, and topology.ErrConflict if another
// write came first. It begins with every write finished so far, whoever made it,
// so that no refusal rests on a View that lags.
func (c *Config) attempt(ctx context.Context, change func(*draft) error) (stored int, _ error) {
	if err := c.catchUp(ctx); err != nil {
		return 0, err
	}
	d := c.newDraft()
	if err := change(d); d.stale {
		return 0, topology.ErrConflict
	} else if err != nil {
		return 0, err
	}
	h := d.base
	for left := d.changes(); len(left) > 0; {
		n := fitting(left)
		proposed := h.next(d.clock)
		if err := c.commit(ctx, h.version, proposed, left[:n]); err != nil {
			return stored, err
		}
		stored, left = stored+n, left[n:]
		c.mu.Lock()
		h = c.head
		c.mu.Unlock()
		if len(left) > 0 && h.Writes != proposed.Writes {
			return stored, topology.ErrConflict
		}
	}
	return stored, nil
}

// fitting returns how many of the changes go into one commit, beside the head.
func fitting(changes []change) (n int) {
	for size := headRoom; n < min(len(changes), topology.MaxOps-1); n++ {
		if size += changes[n].op().Size(); size > topology.MaxCommitSize && n > 0 {
			break
		}
	}
	return n
}

func (c change) op() topology.Op { return topology.Put(c.Key, c.value, c.over) }

// commit stores records, with a head in place of the one whose version is over.
//
// When the outcome is unknown, reading cannot settle it, since the commit may
// still be on its way. Sending it again can: at most one copy passes the
// compare-and-swap, and after a conflict the head says whether one did.
func (c *Config) commit(ctx context.Context, over topology.Version, proposed head, changes []change) error {
	headValue, err := headFormat.Marshal(proposed)
	if err != nil {
		return err
	}
	ops := []topology.Op{topology.Put(headKey, headValue, over)}
	for _, change := range changes {
		ops = append(ops, change.op())
	}
	version, err := c.meta.Commit(ctx, ops...)
	resends := 0
	for ; errors.Is(err, topology.ErrUnknown) && resends < maxResends && pause(ctx, resends) == nil; resends++ {
		version, err = c.meta.Commit(ctx, ops...)
	}
	switch {
	case err == nil:
		written := make([]topology.Record, len(ops))
		for i, op := range ops {
			written[i] = topology.Record{Key: op.Key, Value: op.Value, Version: version}
		}
		return c.advance(written)
	case errors.Is(err, topology.ErrConflict):
		return c.settle(ctx, proposed, resends > 0)
	case resends > 0 || errors.Is(err, topology.ErrUnknown):
		return inDoubt(err)
	}
	return fmt.Errorf("storing the federation's configuration: %w", err)
}

// settle finds out whom a commit conflicted with: an earlier copy of itself
// (nil) or another write (topology.ErrConflict).
func (c *Config) settle(ctx context.Context, proposed head, resent bool) error {
	if err := c.reload(ctx); err != nil {
		if resent {
			return inDoubt(err)
		}
		return err
	}
	c.mu.Lock()
	h := c.head
	c.mu.Unlock()
	switch included, known := h.includes(proposed); {
	case included:
		return nil
	case resent && !known:
		return inDoubt(errors.New("the metadata store's answer was lost"))
	case h.Writes < proposed.Writes:
		return errors.New("the federation's configuration was edited or restored in the metadata store itself: restart this broker")
	}
	return topology.ErrConflict
}

// pause waits for a random time, longer after each attempt.
func pause(ctx context.Context, attempt int) error {
	if !clock.Sleep(ctx, rand.N(min(firstPause<<min(attempt, 16), maxPause))) {
		return ctx.Err()
	}
	return nil
}

func notMade(cause error) error {
	return fault.New(fault.Unavailable, "the change was not made: %w", cause)
}

// inDoubt keeps only the cause's text, so that nobody takes it for a conflict and retries.
func inDoubt(cause error) error {
	return fault.New(fault.Unavailable, "the change may or may not have been made: %s", cause.Error())
}
