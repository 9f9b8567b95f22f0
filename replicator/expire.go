package replicator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parallax/internal/entry"
)

// SetTTL says how long after its append an entry may still be owed. Zero is for ever.
func (s *Set) SetTTL(ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ttl = ttl
}

// Expire has each link give up, counted, what it has owed for longer than the
// TTL. Its next handshake declares those numbers a gap.
func (s *Set) Expire(ctx context.Context, now time.Time) (err error) {
	s.mu.Lock()
	links := slices.Clone(s.links)
	for _, l := range s.links {
		if l.history != nil {
			links = append(links, l.history)
		}
	}
	s.mu.Unlock()
	for _, l := range links {
		_, failure := l.expire(ctx, now)
		err = errors.Join(err, failure)
	}
	return err
}

// expire reports whether it gave anything up. It takes Set.mu itself.
func (l *link) expire(ctx context.Context, now time.Time) (bool, error) {
	set := l.set
	set.mu.Lock()
	ttl, owed := set.ttl, l.owed()
	set.mu.Unlock()
	if ttl == 0 || owed == 0 {
		return false, nil
	}
	if bound, _ := l.findOldest(ctx, true); bound.Age(now) <= ttl { // memory's answer is never too young
		return false, nil
	}
	oldest, err := l.findOldest(ctx, false)
	if err == nil && oldest.Age(now) <= ttl {
		return false, nil
	}
	var cut entry.Offset
	if err == nil {
		cut, err = set.log.FirstSince(ctx, oldest.Offset, now.Add(-ttl))
	}
	if err != nil {
		return false, fmt.Errorf("find what has expired of the entries owed to %s: %w", l.remote, err)
	}
	return l.giveUpBefore(ctx, cut, whyExpired)
}
