package replicator

import (
	"cmp"
	"time"

	"parallax/federation/policy"
	"parallax/ledger/topiclog"
)

// shortestWait keeps a link at a high rate from waking for every entry. What it
// may send builds up meanwhile.
const shortestWait = 20 * time.Millisecond

// pace holds a link to its rates. Whenever it is out of debt one entry may pass,
// whatever its size, so a rate never halts a link. Entries that wait here are
// not in flight, and are none of the watchdog's business. Set.mu guards it.
type pace struct {
	live     policy.Throttle
	extra    policy.Throttle // a second limit, for a part of the link's life
	rates    [2]policy.Rate  // those two's
	timer    *time.Timer     // set only while an entry waits
	waited   bool            // the link has had to wait since it last sent all that it had
	perEntry int             // messages in the entries last sent, on average
}

func (p *pace) set(r policy.Rate) { p.change(&p.live, &p.rates[0], r) }

// setExtra holds the link to a second rate as well; the zero Rate ends that. The caller wakes the link.
func (p *pace) setExtra(r policy.Rate) { p.change(&p.extra, &p.rates[1], r) }

func (p *pace) change(t *policy.Throttle, old *policy.Rate, r policy.Rate) {
	if r != *old {
		t.Set(r)
		*old, p.waited = r, false
		p.stop()
	}
}

func (p *pace) limited() bool { return p.live.Limited() || p.extra.Limited() }

func (p *pace) String() string {
	if p.live.Limited() && p.extra.Limited() {
		return p.rates[0].Describe() + ", and for now " + p.rates[1].Describe()
	}
	return cmp.Or(p.rates[0], p.rates[1]).Describe()
}

func (p *pace) stop() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// allowance returns what may pass now, beyond a first entry.
func (p *pace) allowance() policy.Amount {
	if !p.limited() {
		return policy.AnyAmount
	}
	now := time.Now()
	return p.live.Allowance(now).Least(p.extra.Allowance(now))
}

// narrow keeps a read to about what may pass.
func (p *pace) narrow(limit topiclog.Limit) topiclog.Limit {
	if p.limited() {
		allowed := p.allowance()
		entries := allowed.Messages/max(p.perEntry, 1) + 1
		limit.Entries, limit.Bytes = min(cmp.Or(limit.Entries, entries), entries), min(limit.Bytes, allowed.Bytes+1)
	}
	return limit
}

// spend counts a write, resends included. last says that the link has nothing more to send.
func (p *pace) spend(entries, messages, bytes int, last bool) {
	if p.limited() {
		now := time.Now()
		p.live.Spend(now, messages, bytes)
		p.extra.Spend(now, messages, bytes)
		p.perEntry, p.waited = messages/entries, p.waited && !last
	}
}

// awaitsRate reports whether the link's next entry must wait, and if so has the link woken in time.
func (l *link) awaitsRate() bool {
	p := &l.pace
	if p.timer != nil || !p.limited() {
		return p.timer != nil
	}
	now := time.Now()
	wait := max(p.live.Wait(now), p.extra.Wait(now))
	if wait == 0 {
		return false
	}
	p.waited = true
	p.timer = time.AfterFunc(max(wait, shortestWait), func() {
		l.set.mu.Lock()
		defer l.set.mu.Unlock()
		p.stop()
		l.wake()
	})
	return true
}
