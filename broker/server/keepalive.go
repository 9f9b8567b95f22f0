package server

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/wire/pb"
	"parallax/internal/wire/session"
)

// probeTimeout is how long a client has to show that it is alive when another
// wants its producer's name or its subscription.
const probeTimeout = 5 * time.Second

// reassureInterval is well within the silence that a replicator puts up with.
const reassureInterval = time.Second

var (
	ping = &pb.BaseCommand{Type: pb.BaseCommand_PING.Enum(), Ping: &pb.CommandPing{}}
	pong = &pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: &pb.CommandPong{}}
)

// liveness is what the read loop has seen of the client.
type liveness struct {
	connected atomic.Bool // CONNECTED is queued
	// While the read loop waits for storage, the client cannot be heard, and so
	// is taken to be alive.
	paused atomic.Bool
	signs  atomic.Uint64 // counts reads and ends of pauses

	mu   sync.Mutex
	pong chan struct{} // closed at the next PONG; nil if nobody has asked for it
}

func (l *liveness) heard() { l.signs.Add(1) }

func (l *liveness) pause() { l.paused.Store(true) }

func (l *liveness) resume() {
	l.heard()
	l.paused.Store(false)
}

// silentSince reports whether there was no sign of life since signs had the given value.
func (l *liveness) silentSince(signs uint64) bool {
	return !l.paused.Load() && l.signs.Load() == signs
}

func (l *liveness) nextPong() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pong == nil {
		l.pong = make(chan struct{})
	}
	return l.pong
}

func (l *liveness) ponged() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pong != nil {
		close(l.pong)
		l.pong = nil
	}
}

// keepAlive pings the client at every interval, and stops the connection if
// nothing came in the interval after a ping. It returns when the connection stops.
func (c *conn) keepAlive() {
	interval := c.opts.KeepAlive
	var signs uint64
	limit := interval
	if c.sessions != nil {
		limit = min(limit, session.ConnectTimeout)
	}
	if clock.Sleep(c.ctx, limit) && !c.life.connected.Load() {
		c.stop(violation{fault.New(fault.BadRequest, "received no CONNECT within %v", limit)})
	}
	for wait := interval - limit; c.ctx.Err() == nil && clock.Sleep(c.ctx, wait); wait = interval {
		if c.life.silentSince(signs) {
			c.stop(unanswered(interval))
			return
		}
		signs = c.life.signs.Load()
		c.out.Command(ping)
	}
}

func (c *conn) answerPing() {
	if !c.lanes {
		c.out.Command(pong)
		return
	}
	c.reassured = time.Now()
	c.out.Command(c.in.Progress())
}

// reassure, called after each read, sends another region a PONG now and then
// while its bytes keep arriving. Its PINGs are queued behind its entries, so it
// would otherwise take a slow line for a dead one.
func (c *conn) reassure() {
	if c.lanes && time.Since(c.reassured) >= reassureInterval {
		c.answerPing()
	}
}

// beat stands in for reading while sends wait for a publish rate, which can take
// hours. The C++ client needs answers to its PINGs, and only a failed write shows
// that a client has gone.
func (c *conn) beat() {
	if c.out.Command(pong); c.out.Closed() {
		c.stop(net.ErrClosed)
	}
}

// probe reports whether the client is alive, and stops the connection if not.
//
// Only a PONG settles it early. Other input may have been sent before the
// client hung up, and a client that has just reconnected must not be refused
// because of its own old connection.
func (c *conn) probe(ctx context.Context) bool {
	signs, answered := c.life.signs.Load(), c.life.nextPong()
	c.out.Command(ping)
	timeout := min(probeTimeout, c.opts.KeepAlive)
	select {
	case <-answered:
	case <-c.ctx.Done():
	case <-ctx.Done(): // The newcomer gave up, which proves nothing about this client.
	case <-time.After(timeout):
		if c.life.silentSince(signs) {
			c.stop(unanswered(timeout))
		}
	}
	return c.ctx.Err() == nil
}

func unanswered(within time.Duration) violation {
	return violation{fault.New(fault.Unavailable, "received no answer to a PING within %v", within)}
}
