package server

import (
	"cmp"
	"maps"
	"sync/atomic"
	"time"

	"parallax/internal/wire"
)

const (
	// maxEndedTrails limits the trails that a connection keeps beyond its producers' own.
	maxEndedTrails = 16 << 10
	// maxRebuffs ends the closes for a client whose ids do not rise, since its resend never steps back.
	maxRebuffs = 3
)

// trail follows the sends under one producer id, so that none overtakes a dropped one.
//
// A client makes a closed producer again under the same id, and resends what has no
// answer. The Go client queues requests apart from sends, so the end of what it sent
// to the old producer can reach the new one, ahead of the resend. Stored, those would
// be out of order, and deduplication would then discard the messages before them.
//
// So after unanswered sends, a new producer's first send must step back. If it does
// not, the producer is closed once more. Dropping only that send would not do: the
// client may have timed the earlier ones out, and be waiting for this one.
type trail struct {
	last     place  // of the latest send; the read loop's own
	sent     uint64 // the same
	rebuffs  int    // new producers that were closed for it; the same
	answered atomic.Uint64
}

// place is where a send stands among its producer's.
type place struct {
	sequenceID uint64
	chunk      int32
}

func placeOf(cmd *wire.Send, body []byte) place {
	var meta wire.Metadata
	if body, err := wire.CheckBody(body); err == nil {
		_ = meta.Decode(body) // a damaged send counts as no chunk
	}
	return place{cmd.SequenceID, meta.ChunkID}
}

func (t *trail) add(at place) { t.last, t.sent = at, t.sent+1 }

// overtakes reports whether a send would pass one that has had no answer.
func (t *trail) overtakes(at place) bool {
	return t.sent > t.answered.Load() && cmp.Or(cmp.Compare(at.sequenceID, t.last.sequenceID), cmp.Compare(at.chunk, t.last.chunk)) > 0
}

// begin gives a producer its trail, or closes it and returns false. It is for the first send.
func (p *producer) begin(at place) bool {
	if p.rebuffed {
		return false
	}
	earlier := p.conn.trails[p.id]
	if isLink := p.replication || p.fromPulsar; !isLink && earlier != nil && earlier.rebuffs < maxRebuffs && earlier.overtakes(at) {
		earlier.rebuffs++
		p.rebuffed = true
		p.outlet.Dismiss()
		return false
	}
	p.trail = p.conn.newTrail(p.id)
	return true
}

// dropSend records a send that will have no answer.
func (c *conn) dropSend(id uint64, at place) {
	t := c.trails[id]
	if t == nil {
		t = c.newTrail(id)
	}
	t.add(at)
}

// newTrail replaces the trail of an id. Those of ended producers go once their sends can no longer come.
func (c *conn) newTrail(id uint64) *trail {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ended := len(c.trails) - len(c.producers); ended >= maxEndedTrails || ended > 0 && time.Since(c.producerEnded) >= strayGrace {
		maps.DeleteFunc(c.trails, func(id uint64, _ *trail) bool { return c.producers[id] == nil })
	}
	c.trails[id] = new(trail)
	return c.trails[id]
}
