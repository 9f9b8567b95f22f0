package replicator

import (
	"context"
	"errors"
	"time"

	"parallax/federation"
	"parallax/ledger/topiclog"
)

const (
	// Verdicts that are read are made again after recheckAfter, or after
	// recheckFactor times as long as they took if that is longer.
	recheckAfter  = 5 * time.Second
	recheckFactor = 20
	// verdictLife is how much longer than that a verdict is shown.
	verdictLife = 5 * time.Minute
	// recheckTimeout bounds a check that no caller waits for.
	recheckTimeout = time.Minute
	// maxRechecks is how many of those a broker makes at once.
	maxRechecks = 16
)

var errNotAsked = errors.New("it is being asked")

// findings is a link's last check of protection. Set.mu guards it.
type findings struct {
	verdicts map[*topiclog.Cursor]federation.Protection
	basis    basis
	due      time.Time
	checking chan struct{} // closed when the check in the background ends; nil if there is none
}

// basis changes with whatever is known here to outdate a verdict: a seek,
// entries given up, or a peer that was wiped.
type basis struct {
	urgent, dropped uint64
	identity        string
}

// basis takes Set.mu itself.
func (l *link) basis() basis {
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	peer := l.courier.standing()
	return basis{peer.urgent, l.set.dropped[l.remote], peer.told}
}

// remember takes Set.mu itself.
func (l *link) remember(cursors []*topiclog.Cursor, all []federation.Protection, b basis, began time.Time) {
	verdicts := make(map[*topiclog.Cursor]federation.Protection, len(all))
	for i, c := range cursors {
		verdicts[c] = all[i]
	}
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	f, pause := &l.findings, recheckAfter
	if all[0].Cause != federation.ExposedUnknown { // else the time went on waiting, not on reading
		pause = max(pause, recheckFactor*time.Since(began))
	}
	f.verdicts, f.basis, f.due = verdicts, b, time.Now().Add(pause)
}

// KnownProtection is Protection from memory. If what it says is old or
// unknown, it has that checked in the background, and checked is closed after
// that. Otherwise checked is nil.
func (s *Set) KnownProtection(remote string, cursors []*topiclog.Cursor) (all []federation.Protection, checked <-chan struct{}) {
	l := s.linkNow(remote)
	if l == nil || len(cursors) == 0 {
		return s.unlinked(remote, cursors), nil
	}
	if s.service.opts.Federation.View().IsPulsar(remote) {
		return s.inPulsar(remote, cursors), nil
	}
	peer := l.courier.standing()
	switch {
	case peer.trouble != nil:
		return l.withPendingAcks(l.unknown(cursors, peer.trouble)), nil
	case peer.absent && peer.heard:
		return l.withPendingAcks(l.topicAbsent(cursors)), nil
	}
	_, end := s.log.Bounds()
	basis, now := l.basis(), time.Now()
	all = s.verdicts(remote, cursors, "", "")

	s.mu.Lock()
	f, outdated := &l.findings, false
	for i, c := range cursors {
		verdict, known := f.verdicts[c]
		known = known && f.basis == basis && now.Before(f.due.Add(verdictLife))
		switch {
		case peer.heard && floorOf(c) >= end && (!known || verdict.Cause != federation.ExposedMissing): // nothing could be missed
		case known:
			all[i], outdated = verdict, outdated || !now.Before(f.due)
		default:
			all[i], outdated = l.unknown(cursors[i:i+1], errNotAsked)[0], true
			all[i].Checked = time.Time{}
		}
	}
	if outdated {
		checked = l.recheck(cursors)
	}
	s.mu.Unlock()
	return l.withPendingAcks(all), checked
}

func (l *link) recheck(cursors []*topiclog.Cursor) <-chan struct{} {
	f := &l.findings
	if f.checking == nil && l.life.Err() == nil {
		f.checking = make(chan struct{})
		l.set.workers.Go(func() {
			waited := l.checkInTurn(cursors)
			l.set.mu.Lock()
			defer l.set.mu.Unlock()
			f.due = f.due.Add(min(recheckFactor*waited, verdictLife))
			close(f.checking)
			f.checking = nil
		})
	}
	return f.checking
}

// checkInTurn returns how long it waited for other topics' checks.
func (l *link) checkInTurn(cursors []*topiclog.Cursor) (waited time.Duration) {
	queued := time.Now()
	select {
	case l.set.service.rechecks <- struct{}{}:
		defer func() { <-l.set.service.rechecks }()
	case <-l.life.Done():
		return 0
	}
	waited = time.Since(queued)
	ctx, cancel := context.WithTimeout(l.life, recheckTimeout)
	defer cancel()
	l.check(ctx, cursors, false)
	return waited
}

// withPendingAcks fills in the acks that the peer has not confirmed. Set.mu is not held.
func (l *link) withPendingAcks(all []federation.Protection) []federation.Protection {
	c := l.courier
	c.post.mu.Lock()
	crossed, pending := c.crossed, c.confirmed < c.changed
	c.post.mu.Unlock()
	if pending {
		made := c.post.subscriptions.AckCounts()
		for i := range all {
			name := all[i].Subscription
			all[i].PendingAcks = made[name] - min(made[name], crossed[name])
		}
	}
	return all
}

// standing is what a courier knows of its peer.
type standing struct {
	urgent  uint64
	told    string
	heard   bool // the peer has confirmed all that entries wait for
	absent  bool
	trouble error
}

func (c *courier) standing() standing {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	return standing{c.urgent, c.told, c.confirmed >= c.announced, c.absent, c.trouble}
}
