package subscription

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/entry"
)

// paceJitter lengthens each wait for a rate at random. A high rate is then
// served in batches, and no subscription is always the first at a topic's.
const paceJitter = 20 * time.Millisecond

// topicPace is the dispatch rate that a topic's subscriptions share. Its lock nests inside theirs.
type topicPace struct {
	sync.Mutex
	policy.Throttle
}

// paced reports whether a dispatch rate applies.
func (s *Set) paced() bool {
	rules := s.rules.Load()
	return rules.DispatchRate.Limited() || rules.SubscriptionDispatchRate.Limited()
}

// allowance returns what the dispatch rates let the subscription send now. If
// that is nothing, the dispatcher is woken when it is more. The caller holds sub.mu.
func (d *dispatcher) allowance() (_ policy.Amount, some bool) {
	s, own := d.sub.set, &d.sub.throttle
	if !s.paced() {
		return policy.AnyAmount, true
	}
	rules, now := s.rules.Load(), time.Now()
	s.pace.Lock()
	defer s.pace.Unlock()
	s.pace.Set(rules.DispatchRate)
	own.Set(rules.SubscriptionDispatchRate)
	if wait := max(s.pace.Wait(now), own.Wait(now)); wait > 0 {
		d.wakeIn(wait + rand.N(paceJitter))
		return policy.Amount{}, false
	}
	return s.pace.Allowance(now).Over(len(*s.dispatchers.Load())).Least(own.Allowance(now)), true
}

// within returns the first entries that an allowance covers, and the one that it runs out in.
func within(allowance policy.Amount, stored []entry.Stored) []entry.Stored {
	if allowance == policy.AnyAmount {
		return stored
	}
	n, messages, bytes := 0, 0, 0
	for ; n < len(stored) && (n == 0 || allowance.Exceeds(messages, bytes)); n++ {
		messages, bytes = messages+stored[n].Messages(), bytes+stored[n].BodySize()
	}
	return stored[:n]
}

// spend counts what was sent against the dispatch rates. The caller holds sub.mu.
func (sub *subscription) spend(sent traffic) {
	if s := sub.set; s.paced() {
		now := time.Now()
		sub.throttle.Spend(now, sent.messages, sent.bytes)
		s.pace.Lock()
		defer s.pace.Unlock()
		s.pace.Spend(now, sent.messages, sent.bytes)
	}
}

// Published raises the dispatch rates that are relative to the publish rate by what has just been appended.
func (s *Set) Published(messages, bytes int) {
	rules, now := s.rules.Load(), time.Now()
	s.pace.Lock()
	s.pace.Set(rules.DispatchRate)
	s.pace.Earn(now, messages, bytes)
	s.pace.Unlock()
	for _, d := range *s.dispatchers.Load() {
		d.sub.mu.Lock()
		d.sub.throttle.Set(rules.SubscriptionDispatchRate)
		d.sub.throttle.Earn(now, messages, bytes)
		d.sub.mu.Unlock()
		d.wake() // it may be waiting for a debt that this has paid
	}
}

// awaitFlushTurn holds a write of acks to the mark-delete rate. Those that wait together share a turn.
func (sub *subscription) awaitFlushTurn(ctx context.Context) error {
	rate := sub.set.rules.Load().Persistence.MarkDeleteRate
	if rate == 0 {
		return nil
	}
	sub.mu.Lock()
	now := time.Now()
	if !sub.flushTurn.After(now) {
		sub.flushTurn = now.Add(max(sub.flushTurn.Add(time.Second/time.Duration(rate)).Sub(now), 0))
	}
	wait := sub.flushTurn.Sub(now)
	sub.mu.Unlock()
	if !clock.Sleep(ctx, wait) {
		return ctx.Err()
	}
	return nil
}
