package remote

import (
	"context"
	"fmt"
	"slices"

	"parallax/bookie"
)

var _ bookie.Client = (*client)(nil)

// Add implements bookie.Client.
func (c *client) Add(a bookie.Add, done func(error)) {
	if err := a.Check(); err != nil {
		// It may be too large to send, yet its refusal must come in its ledger's
		// order. So a small add that is sure to be refused goes in its place.
		c.lanes[laneAdds].submit(call{
			request: request{op: opAdd, add: bookie.Add{Ledger: a.Ledger, First: -1}},
			added:   func(error) { done(err) },
		})
		return
	}
	c.lanes[laneAdds].submit(call{request: request{op: opAdd, add: a}, added: done})
}

// Read implements bookie.Client.
func (c *client) Read(r bookie.Read, done func([][]byte, error)) {
	c.lanes[laneReads].submit(call{request: request{op: opRead, read: r}, answered: func(a answer) {
		if err := c.check(a, len(a.blobs) > 0); err != nil {
			done(nil, err)
			return
		}
		bookie.Own(a.blobs)
		done(a.blobs, nil)
	}})
}

// Fence implements bookie.Client.
func (c *client) Fence(ledger int64, done func(int64, error)) {
	c.lanes[laneFences].submit(call{request: request{op: opFence, ledger: ledger}, answered: func(a answer) {
		if err := c.check(a, len(a.numbers) == 1); err != nil {
			done(-1, err)
			return
		}
		done(a.numbers[0], nil)
	}})
}

// Delete implements bookie.Client. If ctx ends first, the ledgers may still be deleted.
func (c *client) Delete(ctx context.Context, ledgers []int64) error {
	a, err := c.lanes[laneFences].await(ctx, request{op: opDelete, ledgers: slices.Clone(ledgers)})
	if err != nil {
		return err
	}
	return a.err
}

// Ledgers implements bookie.Client.
func (c *client) Ledgers(ctx context.Context) ([]bookie.Info, error) {
	a, err := c.lanes[laneReads].await(ctx, request{op: opList})
	if err != nil {
		return nil, err
	}
	if err := c.check(a, len(a.numbers) == len(a.blobs)); err != nil {
		return nil, err
	}
	infos := make([]bookie.Info, len(a.numbers))
	for i, label := range a.blobs {
		if infos[i].Ledger = a.numbers[i]; len(label) > 0 {
			infos[i].Label = label
		}
	}
	return infos, nil
}

// Writable implements bookie.Client. It is an error too while the bookie cannot be reached.
func (c *client) Writable() error { return *c.status.Load() }

// check returns an answer's error, or one for a success that has the wrong shape.
func (c *client) check(a answer, wellFormed bool) error {
	if a.err == nil && !wellFormed {
		return fmt.Errorf("bookie %s: %w", c.name, errMalformed)
	}
	return a.err
}

// await returns an answer that the caller may keep, or ctx's error.
func (l *lane) await(ctx context.Context, r request) (answer, error) {
	if err := ctx.Err(); err != nil {
		return answer{}, err
	}
	answered := make(chan answer, 1)
	l.submit(call{request: r, answered: func(a answer) {
		bookie.Own(a.blobs)
		answered <- a
	}})
	select {
	case a := <-answered:
		return a, nil
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
}
