package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"parallax/internal/clock"
	"parallax/internal/fault"
)

// patience says how long each side bears with the other.
type patience struct {
	// silence is how long a connection may carry nothing from the bookie.
	silence time.Duration
	// disk is how long a bookie's disk may take over one write.
	disk time.Duration
	// call is how long a call may be the oldest of its stream, though the bookie
	// seems well. It covers what the others cannot see, such as a read that hangs.
	call time.Duration
}

var defaultPatience = patience{silence: 3 * time.Second, disk: 5 * time.Second, call: 30 * time.Second}

const (
	redialPause = 100 * time.Millisecond
	// Silence is counted in ticks, not by the clock, so that a broker that was
	// itself paused does not blame its bookies.
	ticksPerSilence = 12
)

// target is a bookie and where it was last known to be.
type target struct{ id, name, address string }

var errMoved = errors.New("it has moved to another address")

// client is the bookie.Client for one bookie; its calls are in calls.go. One
// goroutine keeps it connected. Until the first attempt has ended, calls wait.
type client struct {
	name     string
	trust    Trust
	patience patience
	log      *slog.Logger
	// changed is called when Writable turns from nil to an error or back, and
	// when the bookie is lost or found. It must not block.
	changed func()
	lanes   [laneCount]*lane
	status  atomic.Pointer[error] // what Writable returns

	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	target  target
	abandon context.CancelCauseFunc // ends the present attempt or link; nil before the first
}

func newClient(to target, trust Trust, p patience, log *slog.Logger, changed func()) *client {
	c := &client{name: to.name, target: to, trust: trust, patience: p, changed: changed, stop: func() {}}
	c.log = log.With("bookie", to.name, "id", to.id)
	c.status.Store(new(error))
	for i := range c.lanes {
		c.lanes[i] = newLane()
	}
	return c
}

// start begins to connect. It and close are not called concurrently.
func (c *client) start() {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.running.Go(func() { c.run(ctx) })
}

// close fails every call, present and future, with why.
func (c *client) close(why error) {
	c.stop()
	c.running.Wait()
	c.fail(why)
	for _, l := range c.lanes {
		l.awaitRefusals()
	}
}

func (c *client) moveTo(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.target.address == address {
		return
	}
	if c.target.address = address; c.abandon != nil {
		c.abandon(errMoved)
	}
}

func (c *client) run(ctx context.Context) {
	for lost := false; ctx.Err() == nil; {
		attempt, abandon := context.WithCancelCause(ctx)
		c.mu.Lock()
		to := c.target
		c.abandon = abandon
		c.mu.Unlock()

		k, err := connect(attempt, to, c.trust, c.patience.silence)
		if err == nil {
			if lost {
				c.log.Info("bookie is reachable again", "address", to.address)
			}
			lost, err = false, c.serve(attempt, abandon, k)
		}
		abandon(err)
		if ctx.Err() != nil {
			return
		}
		c.fail(fault.New(fault.Unavailable, "bookie %s at %s cannot be reached: %v", to.name, to.address, err))
		if !lost {
			lost = true
			c.log.Warn("bookie cannot be reached", "address", to.address, "error", err)
			c.changed()
		}
		if !errors.Is(err, errMoved) {
			clock.Sleep(ctx, redialPause)
		}
	}
}

func (c *client) fail(err error) {
	c.status.Store(&err)
	for _, l := range c.lanes {
		l.fail(err)
	}
}

func (c *client) setStatus(err error) {
	if before := *c.status.Swap(&err); (before == nil) != (err == nil) {
		c.changed()
	}
}

// serve carries calls over a link until ctx ends, as it does at the first
// trouble, and returns the cause.
func (c *client) serve(ctx context.Context, abandon context.CancelCauseFunc, k *link) error {
	for _, l := range c.lanes {
		l.resume()
	}
	c.status.Store(new(k.status))
	c.changed()
	var workers sync.WaitGroup
	for i, l := range c.lanes {
		status := func(error) {} // streams overtake each other, so only one is believed
		if i == laneAdds {
			status = c.setStatus
		}
		workers.Go(func() { l.send(ctx, k.streams[i]) })
		workers.Go(func() { abandon(plain(l.receive(k.streams[i], c.name, status))) })
	}
	abandon(c.watch(ctx, k))
	k.close()
	workers.Wait()
	return context.Cause(ctx)
}

// watch returns when ctx ends, or with an error when the link makes no progress.
func (c *client) watch(ctx context.Context, k *link) error {
	period := c.patience.silence / ticksPerSilence
	tick := time.NewTicker(period)
	defer tick.Stop()
	quiet := make([]int, len(k.sockets))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		for i, s := range k.sockets {
			if s.heard.Swap(false) {
				quiet[i] = 0
			} else if quiet[i]++; quiet[i] == ticksPerSilence {
				return silence(c.patience.silence)
			}
		}
		for _, l := range c.lanes {
			if l.age(period) > c.patience.call {
				return fmt.Errorf("it has left a request unanswered for %v", c.patience.call)
			}
		}
	}
}
