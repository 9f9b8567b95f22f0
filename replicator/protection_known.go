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
)

var errNotAsked = errors.New("it is being asked")

// findings is a link's last check of protection. Set.mu guards it.
type findings struct {
	verdicts map[*topiclog.Cursor]federation.Protection
	basis    basis
	due      time.Time
	checking chan struct{} // closed when the check in the background ends; nil if there is none
}

// basis changes with whatever is known here to outdate a verdict: a seek, a
// handshake, or entries given up.
type basis struct{ announced, dropped uint64 }

// basis takes Set.mu itself.
func (l *link) basis() basis {
	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	announced, _, _ := l.courier.standing()
	return basis{announced, l.set.dropped[l.remote]}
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
	s.mu.Lock()
	l := s.link(remote)
	s.mu.Unlock()
	if l == nil || len(cursors) == 0 {
		return s.unlinked(remote, cursors), nil
	}
	_, heard, trouble := l.courier.standing()
	if trouble != nil {
		return l.withPendingAcks(l.unknown(cursors, trouble)), nil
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
		case heard && floorOf(c) >= end && (!known || verdict.Cause != federation.ExposedMissing): // nothing could be missed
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
			ctx, cancel := context.WithTimeout(l.life, recheckTimeout)
			defer cancel()
			l.check(ctx, cursors)
			l.set.mu.Lock()
			defer l.set.mu.Unlock()
			close(f.checking)
			f.checking = nil
		})
	}
	return f.checking
}

// withPendingAcks fills in the acks that the peer has not confirmed. Set.mu is not held.
func (l *link) withPendingAcks(all []federation.Protection) []federation.Protection {
	c := l.courier
	if c.post.subscriptions == nil {
		return all
	}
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

// standing returns the last announcement, whether the peer has heard it, and why the last attempt failed.
func (c *courier) standing() (announced uint64, heard bool, trouble error) {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	return c.announced, c.confirmed >= c.announced, c.trouble
}

// flush waits a while for the peer to confirm the state as of now, unless the last attempt failed.
func (c *courier) flush(ctx context.Context) error {
	c.post.mu.Lock()
	asked, trouble := c.asked, c.trouble
	if c.confirmed < asked {
		c.hasten()
	}
	c.post.mu.Unlock()
	if trouble != nil {
		return trouble
	}
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return c.await(ctx, asked)
}
