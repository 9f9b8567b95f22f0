package subscription

import (
	"context"
	"time"
)

// ExpireAbandoned deletes the durable subscriptions that have had no consumer
// for as long as the rules allow. That time counts from the first call that
// found none, and is checkpointed, so it goes on through unloads and restarts.
func (s *Set) ExpireAbandoned(ctx context.Context, now time.Time) error {
	limit := s.rules.Load().SubscriptionExpiry
	if limit == 0 {
		return nil
	}
	s.showUse(now, limit/4)
	for _, name := range s.Names() {
		if s.abandoned(name, now, limit) != nil {
			if err := s.expire(ctx, name, now, limit); err != nil {
				return err
			}
		}
	}
	return nil
}

// expire looks again under the name's claim, which keeps consumers out.
func (s *Set) expire(ctx context.Context, name string, now time.Time, limit time.Duration) error {
	release, err := s.claim(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	sub := s.abandoned(name, now, limit)
	if sub == nil {
		return nil
	}
	_, end := s.log.Bounds()
	backlog := end - min(sub.firstUnacked(0), end)
	if err := s.remove(sub); err != nil {
		return err
	}
	sub.logger().Warn("deleted a subscription that has had no consumer", "for", limit, "backlogUpTo", uint64(backlog))
	return nil
}

// abandoned returns the subscription if it is due to expire, and starts the time of one that has become idle.
func (s *Set) abandoned(name string, now time.Time, limit time.Duration) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub, err := s.find(name)
	if err != nil || !sub.cursor.Durable() || len(sub.consumers) > 0 {
		return nil
	}
	if since := sub.idleSince(); since == 0 {
		sub.setIdleSince(now.UnixMilli())
	} else if now.Sub(time.UnixMilli(since)) >= limit {
		return sub
	}
	return nil
}

func (sub *subscription) idleSince() (unixMilli int64) {
	sub.cursor.View(func(*acks) { unixMilli = sub.record.idleSince })
	return unixMilli
}

func (sub *subscription) setIdleSince(unixMilli int64) {
	if sub.idleSince() != unixMilli {
		sub.cursor.Update(func(*acks) { sub.record.idleSince = unixMilli })
	}
}
