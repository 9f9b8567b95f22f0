package subscription

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"parallax/federation/policy"
	"parallax/internal/clock"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

const (
	// A read is a fraction of what a sink queues, because the part of it that a
	// full sink refuses has to be read again.
	readBytes   = 256 << 10
	readEntries = 1024

	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// buffers is a run's working memory. It is pooled so that an idle subscription has none,
// and grows by need, since thousands of subscriptions may each be delivering one entry.
type buffers struct {
	stored     []entry.Stored
	deliveries []Delivery
}

// read is Log.Read into the buffers. The caller clears what it returns.
func (b *buffers) read(ctx context.Context, log *topiclog.Log, from entry.Offset, limit topiclog.Limit) (_ []entry.Stored, err error) {
	b.stored, err = log.Read(ctx, from, limit, b.stored[:0])
	return b.stored, err
}

// roomFor returns an empty list that holds n deliveries. The caller clears what it uses.
func (b *buffers) roomFor(n int) []Delivery {
	b.deliveries = slices.Grow(b.deliveries[:0], n)
	return b.deliveries
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// dispatcher moves entries from the log to a subscription's strategy, from the
// first consumer's arrival until the last has gone.
//
// It reads without the subscription's lock, so a read can be overtaken. A seek
// ends every consumer, and with them the dispatcher; a rewind raises rewinds.
// Either way the read is dropped. Acks are applied after the read, under the
// lock, so they are never overtaken.
type dispatcher struct {
	worker
	sub    *subscription
	ctx    context.Context // ends at stop, which is under sub.mu
	cancel context.CancelFunc

	// starved spares Wake the consumers that could take nothing. It is cleared
	// before the log is read, so an entry whose Wake saw it set is still found.
	starved atomic.Bool

	survivors *topiclog.SurvivorReader // the worker's; nil until it is needed

	// sub.mu guards the rest.
	strategy strategy
	rewinds  uint64
	perEntry int          // the mean messages in an entry of the latest read, at least 1
	kept     entry.Stored // see keepIfLarge
	alarm    *time.Timer
	sent     sent // on a non-persistent topic
}

// startDispatcher is called under Set.mu and sub.mu, as is stop.
func startDispatcher(sub *subscription, first *Options) *dispatcher {
	s := sub.set
	d := &dispatcher{sub: sub, perEntry: 1}
	d.ctx, d.cancel = context.WithCancel(s.ctx)
	d.strategy = newStrategy(d, first)
	d.starved.Store(true)
	d.init(&s.workers, d.run)
	list := append(slices.Clone(*s.dispatchers.Load()), d)
	s.dispatchers.Store(&list)
	return d
}

func (d *dispatcher) stop() {
	s := d.sub.set
	list := slices.DeleteFunc(slices.Clone(*s.dispatchers.Load()), func(other *dispatcher) bool { return other == d })
	s.dispatchers.Store(&list)
	d.retire()
	d.cancel()
	if d.alarm != nil {
		d.alarm.Stop()
	}
}

// wakeIn sets the dispatcher's one timer.
func (d *dispatcher) wakeIn(wait time.Duration) {
	if d.alarm == nil {
		d.alarm = time.AfterFunc(wait, d.wake)
	} else {
		d.alarm.Reset(wait)
	}
}

// keepIfLarge holds on to an entry that a sink refused and that fills a read by
// itself. Such entries fill the sink too, so each would be read twice.
func (d *dispatcher) keepIfLarge(e entry.Stored) {
	if len(e.Entry) >= readBytes {
		d.kept = e
	}
}

// reading is one read, as it was planned under the lock.
type reading struct {
	span
	allowance policy.Amount // by the dispatch rates
	rewinds   uint64
	kept      entry.Stored // the first entry, if it need not be read
	survivors int          // how many to read in place of the log's entries, or 0
	inPrelude bool
}

// run dispatches until the consumers can take no more or the log has no more.
func (d *dispatcher) run() {
	retry := firstRetry
	for {
		r, ok := d.plan()
		if !ok {
			return
		}
		n, err := d.serve(r)
		switch {
		case err == nil && n == 0, errors.Is(err, topiclog.ErrClosed), d.ctx.Err() != nil:
			return
		case err == nil:
			retry = firstRetry
		case !r.inPrelude && d.sub.firstUnacked(r.from) != r.from:
			// The entry was acknowledged during the read, and perhaps trimmed.
		default:
			d.sub.logger().Error("cannot read entries to deliver", "offset", uint64(r.from), "retryIn", retry, "error", err)
			clock.Sleep(d.ctx, retry)
			retry = min(2*retry, lastRetry)
		}
	}
}

func (d *dispatcher) plan() (r reading, ok bool) {
	d.sub.mu.Lock()
	defer d.sub.mu.Unlock()
	if d.ctx.Err() != nil {
		return r, false
	}
	paused, still := d.pausing()
	if still {
		return r, false
	}
	demand := d.strategy.demand()
	if demand > 0 {
		if r.allowance, ok = d.allowance(); ok {
			demand = min(demand, max(r.allowance.Messages, 1))
		} else {
			demand = 0
		}
	}
	d.starved.Store(demand <= 0)
	if demand <= 0 {
		return r, false
	}
	entries := min((demand+d.perEntry-1)/d.perEntry, readEntries)
	if d.planCompacted(&r, entries, paused) {
		return r, true
	}
	r.span = d.strategy.next(entries)
	if paused {
		r.end = min(r.end, r.from+1)
	}
	r.rewinds = d.rewinds
	if d.kept.Offset == r.from {
		r.kept = d.kept
	}
	d.kept = entry.Stored{}
	return r, r.from < r.end
}

// serve reads and delivers, and returns how many entries it read.
func (d *dispatcher) serve(r reading) (n int, err error) {
	if r.survivors > 0 {
		return d.serveCompacted(r)
	}
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	stored := b.stored[:0]
	if r.kept.Entry != nil {
		stored = append(stored, r.kept)
	} else {
		limit := topiclog.Limit{Entries: int(r.end - r.from), Bytes: min(readBytes, max(r.allowance.Bytes, 1))}
		if stored, err = b.read(d.ctx, d.sub.set.log, r.from, limit); err != nil {
			return 0, err
		}
	}
	if n = len(stored); n > 0 {
		d.deliver(r, within(r.allowance, stored), b.roomFor(n))
		clear(stored)
		clear(b.deliveries[:n])
	}
	return n, nil
}

func (d *dispatcher) deliver(r reading, stored []entry.Stored, batch []Delivery) {
	d.sub.mu.Lock()
	defer d.sub.mu.Unlock()
	if d.ctx.Err() != nil || d.rewinds != r.rewinds {
		return
	}
	first, last := stored[0], stored[len(stored)-1]
	d.perEntry = max(1, int(last.Totals().Messages-first.TotalsBefore().Messages)/len(stored))
	if replica := d.sub.replica(); replica != nil {
		d.sub.applyTo(replica, stored)
	}
	d.strategy.deliver(d.sub.withhold(d.unacked(stored, batch)), span{r.from, last.Offset + 1})
	d.ackSent()
	d.sub.announceEnd() // the last entries may have been passed over
}

// unacked appends to batch the entries of stored that are still to be delivered.
func (d *dispatcher) unacked(stored []entry.Stored, batch []Delivery) []Delivery {
	sound := true
	d.sub.cursor.View(func(a *acks) {
		for _, e := range stored {
			if !a.Contains(e.Offset) {
				rest := a.Remainder(e.Offset)
				sound = sound && fits(rest, e.Messages())
				batch = append(batch, Delivery{Stored: e, Remainder: rest})
			}
		}
	})
	if sound {
		return batch
	}
	// An ack set left unacknowledged some messages that its batch does not have.
	// No client would ever acknowledge those.
	d.sub.cursor.Update(func(a *acks) {
		for _, e := range batch {
			if !fits(e.Remainder, e.Messages()) {
				if r := d.sub.replica(); a.AddPart(e.Offset, clip(e.Remainder, e.Messages())) && r != nil {
					r.fresh.Add(e.Offset)
				}
				d.strategy.acked(a, e.Offset)
			}
		}
	})
	d.sub.afterAcks()
	return d.unacked(stored, batch[:0])
}
