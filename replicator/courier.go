package replicator

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"parallax/internal/entry"
	"parallax/internal/wire/client"
)

const (
	// updateInterval is the least time between two updates to one peer, unless
	// something waits for the second. Each costs the peer a checkpoint.
	updateInterval = 100 * time.Millisecond
	// patience is how many attempts may fail before entries cease to wait for an update.
	patience = 3

	noBarrier = entry.Offset(math.MaxUint64)
)

// Subscriptions is a topic's replicated subscriptions as its links see them.
type Subscriptions interface {
	// Export returns their whole state for a peer, in parts of at most limit
	// bytes that merge in any order. It returns none if there is nothing to tell.
	Export(peer string, limit int) ([][]byte, error)
	// AckCounts returns how many acks each has had in this region since the topic was loaded.
	AckCounts() map[string]uint64
	// Heard rises once Export has more of other regions' acks. Those are no reason
	// for an update, unless somebody waits for one. It takes no lock.
	Heard() uint64
}

// post is what a Set's couriers share. Its lock is the innermost of all, since
// subscriptions report changes under their own.
type post struct {
	subscriptions Subscriptions // set before any courier runs

	mu       sync.Mutex
	couriers []*courier
}

// courier keeps one peer told of the replicated subscriptions. It always sends
// the whole state, so it only has to know whether the peer has the latest.
//
// Its worker runs while confirmed < asked. post.mu guards all but the last group.
type courier struct {
	link *link
	post *post

	// Each reason to send takes the next number.
	asked     uint64
	changed   uint64 // the last that was a change, which may create the topic there
	urgent    uint64 // the last that was an urgent one
	announced uint64 // the last that later entries wait for
	greeted   uint64 // the last that was a handshake, which all entries wait for
	confirmed uint64 // the peer has merged and checkpointed an update made after this one
	tried     uint64 // an attempt made after this one has ended, well or not

	cleared entry.Offset // entries before it wait for no announcement
	told    string       // the identity of the region that last confirmed an update
	empty   bool         // there was nothing to tell
	absent  bool         // the peer lacks the topic, and nothing has changed since it had it
	trouble error        // why the last attempt failed, or nil

	crossed map[string]uint64 // the AckCounts of the last confirmed update; never changed
	heard   uint64            // its Heard

	running  bool
	failures int           // since the last announcement or success
	hurry    chan struct{} // cuts the worker's pause short
	moved    chan struct{} // closed when an attempt ends; nil while nobody waits
	way      way

	lastSent time.Time // the worker's own
}

// way is the connection that a courier's updates take, or the zero value.
type way struct {
	conn    *client.Conn
	release func()
}

// Carry has the links carry the state of the topic's replicated subscriptions.
// The topic calls it before Configure.
func (s *Set) Carry(subscriptions Subscriptions) {
	s.post.mu.Lock()
	defer s.post.mu.Unlock()
	if !s.inMemory() {
		s.post.subscriptions = subscriptions
	}
}

// SubscriptionsChanged says that Export has something new. If it is urgent,
// entries that are published from now on wait until their peer has heard it.
// It never blocks, and may be called under any lock.
func (s *Set) SubscriptionsChanged(urgent bool) {
	s.post.mu.Lock()
	defer s.post.mu.Unlock()
	for _, c := range s.post.couriers {
		if c.ask(urgent); urgent {
			c.urgent = c.asked
		}
		c.changed = c.asked
	}
}

func (p *post) add(l *link) *courier {
	c := &courier{link: l, post: p, hurry: make(chan struct{}, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.couriers = append(p.couriers, c)
	return c
}

// start sends the first update, if that has not been asked for yet.
func (c *courier) start() {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if c.asked == 0 {
		c.ask(true)
	}
}

// stop follows the end of the link's life.
func (c *courier) stop() {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	c.post.couriers = slices.DeleteFunc(c.post.couriers, func(other *courier) bool { return other == c })
	c.leaveWay()
}

// resend follows a handshake: the topic there may be another, on another broker.
func (c *courier) resend() {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if !c.empty || c.confirmed < c.asked {
		c.leaveWay()
		c.ask(true)
		c.greeted, c.cleared = c.asked, 0
	}
}

// barrier returns the offset from which entries wait for an update.
func (c *courier) barrier() entry.Offset {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if c.announced <= c.confirmed || c.failures >= patience {
		return noBarrier
	}
	return c.cleared
}

// toldIdentity returns what a checkpoint keeps of the courier.
func (c *courier) toldIdentity() string {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	return c.told
}

// owes reports whether the peer has yet to confirm the state.
func (c *courier) owes() bool {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	return c.confirmed < c.asked
}

// ask needs post.mu held.
func (c *courier) ask(urgent bool) {
	if c.post.subscriptions == nil {
		return
	}
	if c.asked++; urgent {
		c.announced, c.failures = c.asked, 0
		c.hasten()
	}
	if !c.running && c.link.life.Err() == nil {
		c.running = true
		c.link.set.workers.Go(c.run)
	}
}

func (c *courier) hasten() {
	select {
	case c.hurry <- struct{}{}:
	default:
	}
}

// leaveWay needs post.mu held.
func (c *courier) leaveWay() {
	if c.way.conn != nil {
		c.way.release()
	}
	c.way = way{}
}

func (c *courier) run() {
	for pause := time.Until(c.lastSent.Add(updateInterval)); c.rest(pause); {
		c.lastSent = time.Now()
		a := c.attempt()
		more, failures := c.conclude(a)
		c.link.afterUpdate(a)
		if !more {
			return
		}
		if pause = time.Until(c.lastSent.Add(updateInterval)); a.err != nil {
			pause = retryPause(failures, owingPauseCap)
		}
	}
}

// rest reports whether the link still lives.
func (c *courier) rest(pause time.Duration) bool {
	if pause > 0 {
		timer := time.NewTimer(pause)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-c.hurry:
		case <-c.link.life.Done():
		}
	}
	select {
	case <-c.hurry: // the attempt that follows serves it
	default:
	}
	return c.link.life.Err() == nil
}

// conclude records an attempt, and reports whether the worker goes on.
func (c *courier) conclude(a attempt) (more bool, failures int) {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if c.moved != nil {
		close(c.moved)
		c.moved = nil
	}
	if c.tried, c.trouble = a.asked, a.err; a.err != nil {
		c.leaveWay()
		if c.failures++; c.failures == complaintAfter && statusOf(a.err) == Refused {
			c.link.set.logger().Warn("a peer refuses the state of replicated subscriptions; it keeps trying",
				"remote", c.link.remote, "reason", a.err)
		}
		return true, c.failures
	}
	c.confirmed, c.heard, c.failures, c.empty, c.absent = a.asked, a.heard, 0, a.empty, a.absent
	if a.asked >= c.greeted {
		c.cleared = a.before
	}
	switch {
	case a.empty, a.needless:
		c.leaveWay()
	case !a.absent:
		c.told, c.crossed = a.identity, a.acks
	}
	c.running = c.confirmed < c.asked
	return c.running, 0
}

// afterUpdate lets the entries go that waited for an attempt. It takes Set.mu itself.
func (l *link) afterUpdate(a attempt) {
	l.set.mu.Lock()
	if sending := l.sending(); sending.session != nil && sending.owed() > 0 {
		sending.wake()
	}
	l.set.mu.Unlock()
	if a.newlyTold {
		l.set.log.Changed()
	}
}

// connection returns the courier's way to the peer, which it finds if it has none. Only its worker calls it.
func (c *courier) connection(ctx context.Context) (*client.Conn, error) {
	c.post.mu.Lock()
	conn := c.way.conn
	c.post.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	l := c.link
	conn, err := l.set.service.reachForState(ctx, l.remote, l.set.topic)
	if err != nil {
		return nil, err
	}
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if err := l.life.Err(); err != nil {
		return nil, err
	}
	release, err := conn.Keep(func(error) { c.lost(conn) })
	if err == nil {
		c.way = way{conn, release}
	}
	return conn, err
}

// lost hears that a connection has ended. Whoever answers next may have been wiped.
func (c *courier) lost(conn *client.Conn) {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	if c.way.conn == conn {
		c.leaveWay()
		c.ask(false)
	}
}
