package replicator

import (
	"cmp"
	"context"

	"parallax/internal/fault"
)

// AwaitDelivered returns once a region has confirmed the entries addressed to
// it so far, and has merged and checkpointed the subscriptions' state as of now.
// Entries that the link gives up meanwhile are not waited for. If ctx ends
// first, the error says what is missing.
func (s *Set) AwaitDelivered(ctx context.Context, remote string) error {
	s.mu.Lock()
	l := s.link(remote)
	if l == nil {
		s.mu.Unlock()
		return nil
	}
	last := l.last
	l.sending().connectNow()
	s.mu.Unlock()

	asked := l.courier.rush(true)
	if err := l.awaitEntries(ctx, last); err != nil {
		return err
	}
	return l.courier.await(ctx, asked, true)
}

// awaitEntries takes Set.mu itself.
func (l *link) awaitEntries(ctx context.Context, last uint64) error {
	set := l.set
	set.mu.Lock()
	defer set.mu.Unlock()
	for l.history != nil || l.settled() < last {
		if ctx.Err() != nil {
			state, reason := l.status()
			if reason != "" {
				reason = ": " + reason
			}
			return fault.New(fault.Unavailable, "%s has yet to confirm %d entries of %s, whose link is %s%s",
				l.remote, l.backlog(), set.topic, state, reason)
		}
		if l.life.Err() != nil {
			return l.errStopped()
		}
		if l.advanced == nil {
			l.advanced = make(chan struct{})
		}
		advanced := l.advanced
		set.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
		case <-l.life.Done():
		}
		set.mu.Lock()
	}
	return nil
}

// advance wakes those who wait for the link to owe less.
func (l *link) advance() {
	if l.advanced != nil {
		close(l.advanced)
		l.advanced = nil
	}
}

func (l *link) errStopped() error {
	return fault.New(fault.Unavailable, "the link of %s to %s has ended: the topic is being unloaded, or its clusters have changed", l.set.topic, l.remote)
}

// rush has what is unconfirmed sent at once, and returns the number that await
// must see confirmed. With create, that goes for a peer that has deleted the topic too.
func (c *courier) rush(create bool) (asked uint64) {
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	// The region whose acks were heard here may be gone before it has told that peer.
	relay := c.post.subscriptions != nil && c.post.subscriptions.Heard() > c.heard
	if create && c.absent || c.confirmed < c.asked || relay {
		if c.ask(false); create {
			c.changed = c.asked
		}
		c.hasten()
	}
	return c.asked
}

// flush is one attempt to have the peer confirm the state as of now.
func (c *courier) flush(ctx context.Context, create bool) error {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return c.await(ctx, c.rush(create), false)
}

// await returns once an update is confirmed. Unless it is to persist, one failed attempt ends it.
func (c *courier) await(ctx context.Context, asked uint64, persist bool) error {
	l := c.link
	c.post.mu.Lock()
	defer c.post.mu.Unlock()
	for c.confirmed < asked {
		switch {
		case l.life.Err() != nil:
			return l.errStopped()
		case ctx.Err() != nil || !persist && c.tried >= asked:
			return fault.New(fault.Unavailable, "%s has yet to confirm the subscriptions of %s: %v", l.remote, l.set.topic, cmp.Or(c.trouble, ctx.Err()))
		case c.moved == nil:
			c.moved = make(chan struct{})
		}
		moved := c.moved
		c.post.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
		case <-l.life.Done():
		}
		c.post.mu.Lock()
	}
	return nil
}
