package federation

import (
	"context"
	"fmt"

	"parallax/internal/fault"
)

// Refresh gives the View every write that had returned, at any Config on the
// store, when it was called. That costs one read if nothing has changed, and
// callers that overlap share reads.
func (c *Config) Refresh(ctx context.Context) error {
	if c.draft != nil {
		return nil
	}
	tooEarly := c.refreshesBegun.Load() // these may have read before a write that the caller knows of
	select {
	case c.refreshing <- struct{}{}:
		defer func() { <-c.refreshing }()
	case <-ctx.Done():
		return fault.New(fault.Unavailable, "reading the federation's configuration: %w", ctx.Err())
	}
	if c.refreshed > tooEarly {
		return nil
	}
	this := c.refreshesBegun.Add(1)
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	c.refreshed = this
	return nil
}

// catchUp reloads if the store's head is not the View's.
func (c *Config) catchUp(ctx context.Context) error {
	stored, err := c.meta.Get(ctx, headKey)
	if err != nil {
		return fmt.Errorf("reading the federation's configuration: %w", err)
	}
	c.mu.Lock()
	current := stored.Version == c.head.version
	c.mu.Unlock()
	if current {
		return nil
	}
	return c.reload(ctx)
}
