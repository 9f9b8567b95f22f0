package replicator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"parallax/federation"
	"parallax/internal/entry"
	"parallax/internal/telemetry"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
)

// Status is what a link is doing. Every status but Replicating has a reason, and so has that while a rate holds the link back.
type Status string

// The statuses.
const (
	Replicating Status = "replicating" // the peer answers, and confirms what it is sent
	Connecting  Status = "connecting"  // no attempt has ended yet
	Unreachable Status = "unreachable" // no connection to the peer
	Refused     Status = "refused"     // the peer answers, and will not take the topic or its next entry
	Stalled     Status = "stalled"     // entries are owed and none gets confirmed
	Paused      Status = "paused"      // by an operator; what is owed is kept
	Drill       Status = "drill"       // a drill's fault parts the two regions; what is owed is kept
)

// Pauses between attempts double from the first to a limit.
const (
	firstPause     = 25 * time.Millisecond
	owingPauseCap  = time.Second
	idlePauseCap   = 3 * time.Second
	complaintAfter = 5 // failures in a row, before the log hears of them
)

// retryPause returns firstPause after so many doublings, up to limit, less as much as half at random.
func retryPause(doublings int, limit time.Duration) time.Duration {
	pause := min(firstPause<<min(doublings, 10), limit)
	return pause/2 + rand.N(pause/2)
}

// link sends one lane to its region.
//
// It is in one of three conditions: it has a session, it waits for its retry timer or
// its turn (or, while it is held, for nothing), or its worker is making a handshake.
// The worker is the only goroutine that reads the log or opens a session. It
// runs while it can make progress, and whatever may let it progress again wakes it.
//
// Set.mu guards the fields, and is held for every method but run, connect, doChore, findCopies, expire and findOldest.
type link struct {
	set    *Set
	remote string
	life   context.Context // ends at stop
	cancel context.CancelFunc

	lane
	confirmed    uint64       // the peer has every number through this; <= last
	checkpointed uint64       // a checkpoint is known to have had this as confirmed
	peerIdentity string       // of the region that confirmed
	cursor, end  entry.Offset // the entries that are owed lie in [cursor, end)
	maybeSent    uint64       // no higher number has left this region; <= last
	diverged     bool         // the peer once had a higher one all the same
	expired      uint64       // the numbers (confirmed, expired] are given up; 0 if none, as in any session

	controls

	overtaken []uint64 // the numbers that go under aliasLate, rising
	alias     alias    // of the next session, if that is with Apache Pulsar
	copies    copies

	history    *link                        // sends what came before this lane, which waits for it; or nil
	backfilled *federation.BackfillProgress // of the history that is done, or nil
	past       *backfill                    // nil unless this is another link's history

	courier  *courier      // a history has that of its live link
	advanced chan struct{} // closed when the link owes less; nil while nobody waits
	findings findings

	session  *session
	lastRate float64 // what the last session's window had measured
	retry    *time.Timer
	turn     turn
	failures int  // since the peer last confirmed something, or the link was last idle and connected
	stalls   int  // how many of those the watchdog caused
	unproven bool // a session failed with entries in flight, and the peer has confirmed none since
	state    Status
	reason   string

	pruned   bool   // the worker's own: the last session ended at its start, to declare what had expired
	recorded uint64 // the worker's own: a checkpoint is known to have had this as expired

	running, again bool // the worker exists; it must look once more before it exits

	out, expiries telemetry.Meter
	counted       uint64 // the last number in out, which ignores resends
	totals        *Totals
	oldest        oldestOwed
	drops         telemetry.Meter // of entries given up, for any cause
}

// countSent adds what is sent for the first time to the statistics.
func (l *link) countSent(messages, bytes int) {
	if l.past != nil {
		l = l.past.live
	}
	l.out.Add(messages, bytes)
	l.totals.SentMessages.Add(uint64(messages))
	l.totals.SentBytes.Add(uint64(bytes))
}

// number gives the lane's next number to the entry at an offset.
func (l *link) number(at entry.Offset) {
	if l.owed() == 0 {
		// Nothing before this entry is owed, so nothing before it is read.
		l.cursor = at
		if l.session != nil {
			l.session.next = at
		}
	}
	l.last++
	l.end = at + 1
}

func (l *link) wake() {
	switch {
	case l.life.Err() != nil:
	case l.running:
		l.again = true
	default:
		l.running = true
		l.set.workers.Go(l.run)
	}
}

func (l *link) connectNow() {
	if l.session == nil && !l.held() {
		l.cancelRetry()
		l.wake()
	}
}

func (l *link) cancelRetry() {
	if l.retry != nil {
		l.retry.Stop()
		l.retry = nil
	}
}

func (l *link) stop() {
	if l.history != nil {
		l.history.stop()
	}
	if l.cancel(); l.past == nil {
		l.courier.stop()
	}
	l.pace.stop()
	l.cancelRetry()
	l.endSession()
}

func (l *link) run() {
	mu := &l.set.mu
	mu.Lock()
	defer mu.Unlock()
	for more := true; (more || l.again) && l.retry == nil && l.life.Err() == nil; {
		l.again = false
		s, chore := l.session, l.hasChore()
		if s == nil && !chore && (l.held() || !l.mayConnect()) {
			break
		}
		mu.Unlock()
		switch {
		case chore:
			more = l.doChore()
		case s == nil:
			l.connectInTurn()
			more = true
		case l.past != nil:
			more = s.sendHistory()
		default:
			more = s.send()
		}
		mu.Lock()
		if !chore {
			l.passTurn()
		}
	}
	l.running = false
	l.passTurn()
}

// connect makes one handshake, which leaves the link with a session or a retry timer.
func (l *link) connect() {
	set := l.set
	set.mu.Lock()
	if l.held() {
		set.mu.Unlock()
		return
	}
	l.dropIfLost()
	gap := l.expired
	hello := &pb.LaneHello{
		LaneId:              new(uint64(l.id)),
		DestinationIdentity: new(l.peerIdentity),
		Confirmed:           new(l.confirmed),
		Checkpointed:        new(l.checkpointed),
		GapThrough:          new(gap),
		Born:                new(set.log.Born().UnixMicro()),
		Create:              new(l.last > max(l.confirmed, gap)),
	}
	if l.past != nil { // it may be that none of the history is for this peer
		hello.Backfill, hello.Create = new(true), new(l.past.create)
	}
	s := &session{link: l}
	g := greeting{remote: l.remote, topic: set.topic, hello: hello, handler: s, alias: l.alias}
	set.mu.Unlock()
	if !l.recordExpiry(gap) || !l.recordAlias(g.alias) {
		return
	}

	producer, welcome, err := set.service.handshake(l.life, g)
	if err == nil && welcome.GetAttached() && !producer.Conn().SupportsLanes() {
		if err = l.findCopies(); err != nil {
			producer.Close()
		}
	}

	set.mu.Lock()
	if err == nil {
		s.producer, s.window = producer, newWindow(producer.Conn().RoundTrip(), l.lastRate)
		if err = l.resume(s, welcome); err != nil {
			producer.Close()
		}
	}
	if err != nil {
		l.fail(statusOf(err), err)
	}
	moved := l.confirmed != hello.GetConfirmed() || l.peerIdentity != hello.GetDestinationIdentity() || l.diverged
	peerKeepsMark := err == nil && !s.attached && s.pulsar == nil && l.confirmed == l.last && l.confirmed > l.checkpointed
	prune := err == nil && !l.pruned
	set.mu.Unlock()

	// A peer that returns between sweeps gets nothing that has expired. Only every
	// other handshake is spent on that, since more may expire during each.
	if l.pruned = false; prune {
		l.pruned, _ = l.expire(l.life, time.Now()) // sending meets the same failure, and reports it
	}

	if moved {
		set.log.Changed()
	}
	if peerKeepsMark {
		l.releaseMark(s, welcome.GetMark())
	}
}

// resume starts a session from the peer's mark.
func (l *link) resume(s *session, welcome *pb.LaneWelcome) error {
	mark := welcome.GetMark()
	switch {
	case l.life.Err() != nil:
		return l.life.Err()
	case s.endedEarly != nil:
		return s.endedEarly
	case mark > l.maybeSent || l.diverged:
		// Sending on would have new entries dropped there as duplicates.
		l.diverged = true
		return &client.RefusedError{Message: fmt.Sprintf("%s has entries from this region that are missing here, as after "+
			"restoring an old copy of the data: take it off the namespace's clusters and add it again", l.remote)}
	case mark < l.confirmed:
		l.set.logger().Warn("the peer has lost entries that it confirmed; resending those still held",
			"remote", l.remote, "entries", l.confirmed-mark)
		l.cursor, _ = l.set.log.Bounds()
		l.checkpointed, l.recorded = min(l.checkpointed, mark), 0
		if l.expired > 0 { // a gap starts at the peer's mark
			l.set.drop(l.remote, l.confirmed-mark, "the peer has lost them, and later ones were given up")
		}
	}
	if l.past != nil {
		s.recall(welcome)
	}
	l.unproven = l.unproven && mark <= l.confirmed
	l.confirmed, l.peerIdentity = mark, welcome.GetIdentity()

	s.attached, s.since = welcome.GetAttached(), time.Now()
	s.sent, s.next = mark, l.cursor
	if l.session = s; !s.producer.Conn().SupportsLanes() {
		s.beginOnPulsar(l.alias)
	}
	l.courier.resend()
	l.advance()
	// With entries owed, a handshake shows only that the peer can be reached.
	// Any other complaint stands until a receipt.
	switch {
	case l.confirmed == l.last:
		l.healthy()
	case l.state == Unreachable && l.unproven:
		l.state, l.reason = Stalled, fmt.Sprintf("%s answers again, but has confirmed nothing since this: %s", l.remote, l.reason)
	case l.state == Connecting || l.state == Unreachable:
		l.state, l.reason = Replicating, ""
	}
	if l.redeclare = l.expired > mark; l.redeclare {
		l.endSession() // the gap has grown during the handshake, and the next one declares it
	} else {
		l.expired = 0
	}
	return nil
}

// releaseMark lets a peer that has deleted the topic forget the lane's mark,
// by a handshake that shows the cursor checkpointed at that mark.
func (l *link) releaseMark(s *session, mark uint64) {
	if l.set.log.Checkpoint(l.life) != nil {
		return // the peer keeps its mark until another handshake, which is safe
	}
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	l.checkpointed = mark
	if l.session == s {
		l.endSession()
	}
}

func (l *link) healthy() {
	if l.failures >= complaintAfter {
		l.set.logger().Info("link is replicating again", "remote", l.remote)
	}
	l.state, l.reason, l.failures, l.stalls, l.unproven = Replicating, "", 0, 0, false
}

// fail ends the session, if there is one, and sets the retry timer.
func (l *link) fail(state Status, cause error) {
	l.noteFailure(state)
	l.unproven = l.unproven || l.session != nil && len(l.session.flights) > 0
	l.endSession()
	if l.life.Err() != nil {
		return
	}
	l.state, l.reason = state, cause.Error()
	if l.failures++; l.failures == complaintAfter {
		l.set.logger().Warn("link is not replicating; it keeps trying", "remote", l.remote, "state", state, "reason", l.reason)
	}

	limit := idlePauseCap
	if l.owed() > 0 {
		limit = owingPauseCap
	}
	if l.cancelRetry(); l.paused {
		return
	}
	l.retry = time.AfterFunc(retryPause(l.failures-1, limit), func() {
		l.set.mu.Lock()
		defer l.set.mu.Unlock()
		l.connectNow()
	})
}

func statusOf(err error) Status {
	if _, refused := errors.AsType[*client.RefusedError](err); refused || errors.Is(err, client.ErrDismissed) {
		return Refused
	}
	return Unreachable
}
