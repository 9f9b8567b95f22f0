package subscription

import (
	"slices"

	"parallax/internal/entry"
	"parallax/internal/wire"
)

// Pause says how far dispatch is stopped ahead of a move to another region.
type Pause uint32

// The pauses, in the order of a hold.
const (
	Running Pause = iota
	// Finishing sends only as far as is needed to complete the chunked messages
	// that consumers have begun. They cannot acknowledge part of one, and a
	// cumulative ack of a message in between would take its first chunks away.
	Finishing
	Stopped
)

// Pause puts a pause in force, also for consumers that come later. It does not wait for storage.
func (s *Set) Pause(p Pause) {
	if Pause(s.pause.Swap(uint32(p))) == p {
		return
	}
	for _, d := range *s.dispatchers.Load() {
		d.sub.mu.Lock()
		d.rewinds++ // drops a read that was planned before
		d.sub.mu.Unlock()
		d.wake()
	}
}

// pausing reports whether a pause is in force, and if so whether it allows no more. The caller holds sub.mu.
func (d *dispatcher) pausing() (paused, still bool) {
	p := Pause(d.sub.set.pause.Load())
	return p != Running, p == Stopped || p == Finishing && d.begunMessages() == 0
}

// begunMessages counts the chunked messages of which consumers have been sent a part.
func (d *dispatcher) begunMessages() (n int) {
	for _, c := range d.sub.consumers {
		n += c.begun.Open()
	}
	return n
}

// noteChunk records that the consumer was sent a chunk. The caller holds sub.mu.
func (c *Consumer) noteChunk(e entry.Entry) {
	var m wire.Metadata
	if m.Decode(e.Body()) == nil {
		c.begun.Note(&m)
	}
}

// Outstanding is what consumers have not finished with.
type Outstanding struct {
	Unacked    uint64 // entries sent on durable subscriptions, but for the chunks of OpenChunks
	OpenChunks int    // chunked messages that are partly sent
}

// Outstanding looks at every subscription that has consumers.
func (s *Set) Outstanding() (o Outstanding) {
	for _, d := range *s.dispatchers.Load() {
		d.sub.mu.Lock()
		if d.ctx.Err() == nil {
			o.OpenChunks += d.begunMessages()
			if d.sub.cursor.Durable() {
				o.Unacked += d.strategy.awaited()
			}
		}
		d.sub.mu.Unlock()
	}
	return o
}

func (s *singleActive) awaited() (n uint64) {
	s.d.sub.cursor.View(func(a *acks) { n = a.Missing(s.position) })
	return n - min(n, uint64(s.active.begun.Chunks()))
}

func (s *divider) awaited() uint64 {
	n := len(s.holdings.held)
	for _, c := range s.d.sub.consumers {
		n -= c.share.looseChunks
	}
	return uint64(n)
}

// Dismiss ends the consumers of the clients that it is told to, so that they connect again.
func (s *Set) Dismiss(goes func(Client) bool) {
	var all []*Consumer
	s.mu.Lock()
	for _, sub := range s.subs {
		all = append(all, sub.consumers...)
	}
	s.mu.Unlock()
	// Those that stand by on a Failover subscription mostly came later, and should not become active on the way.
	for _, c := range slices.Backward(all) {
		if goes(c.options.Client) {
			s.leave(c, dismissed)
		}
	}
}
