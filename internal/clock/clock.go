// Package clock has the waits that a context can cut short. They go by package
// time, so under testing/synctest they take virtual time.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d, and reports whether it did so to the end. If both are
// over, d and ctx, it may report either.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
