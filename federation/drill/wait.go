package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"parallax/internal/clock"
)

const pollInterval = 100 * time.Millisecond

// hopeless marks an obstacle that waiting will not remove.
type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// await asks until the answer is nil. Once patience has run out, its error has
// what was waited for and the last answer, which must say what is in the way.
func await(ctx context.Context, patience time.Duration, what string, ask func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var obstacle error
	for {
		err := ask(bounded)
		if _, final := errors.AsType[hopeless](err); final {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		} else if err == nil {
			return nil
		}
		if obstacle == nil || bounded.Err() == nil { // a call that was cut short says less than the one before
			obstacle = err
		}
		if sleep(bounded, pollInterval) == nil {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("waited %v for %s: %w", patience, what, obstacle)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if !clock.Sleep(ctx, d) {
		return context.Cause(ctx)
	}
	return nil
}

// outlasting returns a context that ends some time after ctx.
func outlasting(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = sleep(longer, grace)
		cancel()
	})
	return longer, func() { stop(); cancel() }
}

// abandonable makes a call of the client library, which takes no context. The
// call goes on if ctx ends first, until the library's own timeout or its client's closing.
func abandonable[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := call()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, fmt.Errorf("there was no answer: %w", context.Cause(ctx))
	}
}

// task is a goroutine with an owner.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// start runs work until stop is called, whatever becomes of ctx.
func start(ctx context.Context, work func(context.Context)) *task {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &task{cancel, make(chan struct{})}
	go func() {
		defer close(t.done)
		work(ctx)
	}()
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// stop waits for the work's end. It may be repeated, and t may be nil.
func (t *task) stop() {
	if t != nil {
		t.cancel()
		<-t.done
	}
}
