package subscription

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"parallax/internal/entry"
	"parallax/replicator/progress"
)

const (
	// maxLoosePieces bounds looseChunks. The oldest are forgotten, and repeat elsewhere.
	maxLoosePieces = 1 << 15
	// keptWhole is how many complete messages are remembered, for chunks that their producer sent twice.
	keptWhole = 256
	// orphanPatience is how long the rest of a message may take to be stored.
	orphanPatience = time.Hour
)

// namedChunk is an acknowledged chunk.
type namedChunk struct {
	offset       entry.Offset
	lane         entry.LaneID
	number       uint64
	key          uint64 // of its message
	index, count int32
}

func (c *namedChunk) describe(e entry.Entry) {
	m := metadata(e)
	c.key, c.index, c.count = messageKey(e), m.ChunkID, m.Chunks
	if e.Has(entry.Rejoined) {
		c.lane, c.number = progress.CommonLane, c.key
	}
}

// routeOf returns the lanes that name an entry. Each region has a rejoined message
// under numbers of its own, so its chunks, which must be whole, get a common one too.
func routeOf(e entry.Entry) entry.Route {
	if !e.Has(entry.Rejoined) {
		return e.Route()
	}
	return entry.AppendLane(slices.Clone(e.Route()), progress.CommonLane, messageKey(e), "")
}

// messageKey names a chunk's message in 63 bits. Its rejoined copy is another message.
func messageKey(e entry.Entry) uint64 {
	m := metadata(e)
	var text []byte
	for _, n := range [...]int64{m.PublishTime, int64(m.Chunks), int64(e.Flags() & entry.Rejoined), int64(len(m.Producer))} {
		text = binary.AppendVarint(text, n)
	}
	sum := sha256.Sum256(append(append(text, m.Producer...), m.UUID...))
	return binary.BigEndian.Uint64(sum[:]) >> 1
}

// looseChunks keeps the acks of a message's chunks out of the state until all of
// them are there. A cumulative ack also covers the first chunks of a message that
// is still being assembled, and without those no region could deliver it.
type looseChunks struct {
	messages map[uint64]*LooseMessage // by key
	whole    []uint64                 // the keys of the latest complete ones
	split    entry.Offset             // after the last entry that was passed over as part of a split message
}

func (l *looseChunks) list() []*LooseMessage {
	return slices.SortedFunc(maps.Values(l.messages), func(a, b *LooseMessage) int { return cmp.Compare(a.First, b.First) })
}

func (l *looseChunks) restore(list []*LooseMessage) {
	l.messages = make(map[uint64]*LooseMessage, len(list))
	for _, m := range list {
		l.messages[m.Key] = m
	}
}

// add takes acknowledged chunks, and enters the messages that they complete.
func (l *looseChunks) add(chunks []namedChunk, state *progress.State, now time.Time) {
	if len(chunks) > 0 && l.messages == nil {
		l.restore(nil)
	}
	for _, c := range chunks {
		if slices.Contains(l.whole, c.key) {
			state.Ack(c.lane, c.number, c.number+1)
			continue
		}
		m := l.messages[c.key]
		if m == nil {
			m = &LooseMessage{Key: c.key, First: uint64(c.offset)}
			l.messages[c.key] = m
		}
		m.First, m.Since, m.Horizon = min(m.First, uint64(c.offset)), now.UnixMilli(), 0
		if m.Pieces = append(m.Pieces, &LoosePiece{Index: c.index, Lane: uint64(c.lane), Number: c.number}); m.complete(c.count) {
			l.enter(m, state)
			l.whole = append(l.whole[max(len(l.whole)+1-keptWhole, 0):], c.key)
		}
	}
}

func (m *LooseMessage) complete(count int32) bool {
	if len(m.Pieces) < int(count) {
		return false
	}
	have := make([]bool, max(count, 0))
	for _, p := range m.Pieces {
		if 0 <= p.Index && p.Index < count {
			have[p.Index] = true
		}
	}
	return !slices.Contains(have, false)
}

func (l *looseChunks) enter(m *LooseMessage, state *progress.State) {
	for _, p := range m.Pieces {
		state.Ack(entry.LaneID(p.Lane), p.Number, p.Number+1)
	}
	delete(l.messages, m.Key)
}

// expire disposes of what a dead producer left, which would otherwise stay in
// every other region's backlog. A message counts as that once all is acknowledged
// that was stored within orphanPatience. If it may have been split instead,
// another region may have it whole, and it is only forgotten.
func (l *looseChunks) expire(state *progress.State, now time.Time, backlog span) {
	pieces := 0
	for _, m := range slices.Backward(l.list()) {
		if m.Horizon == 0 && now.Sub(time.UnixMilli(m.Since)) >= orphanPatience {
			m.Horizon = uint64(backlog.end)
		}
		due := m.Horizon != 0 && m.Horizon <= uint64(backlog.from)
		if pieces += len(m.Pieces); due && m.First >= uint64(l.split) {
			l.enter(m, state)
		} else if due || pieces > maxLoosePieces {
			delete(l.messages, m.Key)
		}
	}
}
