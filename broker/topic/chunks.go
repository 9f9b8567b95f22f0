package topic

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"parallax/internal/entry"
	"parallax/internal/wire"
	"parallax/ledger/topiclog"
)

const (
	maxOpenMessages = 1024
	maxPieces       = 1 << 16 // of all open messages
	keptWhole       = 64
	keptRejoined    = 256

	// How long a message waits for its other chunks while every region is connected.
	// A producer that dies leaves a message's start behind, which is common; an
	// end without a start is not, and its producer was told that it is stored.
	startPatience = time.Hour
	splitPatience = 24 * time.Hour
)

// chunks follows the chunked messages that are under way, in the append order.
//
// A client resends only the chunks that have no receipt, so after a failover a
// message's start has one origin and its end another, and they reach a region
// in either order, perhaps days apart. A consumer drops a chunk that is out of
// turn, and its next cumulative ack would bury it. So once a message shows itself
// to be split, its chunks are stored as entry.Withheld, and when all are here
// they are appended again (see rejoin.go). Until then the topic itself holds
// them from trimming, so that it does not matter what any cursor has passed.
//
// Only a namespace that has had a move withholds anything. The others' messages
// are followed too, because the first move may come between two chunks.
//
// Topic.mu guards it. The last checkpoint with the entries after it rebuilds it.
type chunks struct {
	*ChunkState
	apart time.Time // when some region was last seen not to be connected

	rejoiner rejoiner
}

// messageKey names a chunk's message. A producer that starts again repeats its
// uuids, and only the publish time tells them apart.
func messageKey(m *wire.Metadata) uint64 {
	var text []byte
	for _, n := range [...]int64{m.PublishTime, int64(m.Chunks), int64(len(m.Producer))} {
		text = binary.AppendVarint(text, n)
	}
	sum := sha256.Sum256(append(append(text, m.Producer...), m.UUID...))
	return binary.BigEndian.Uint64(sum[:])
}

func (m *OpenMessage) complete() bool { return len(m.Pieces) == int(m.Chunks) }

func (m *OpenMessage) firstOffset() entry.Offset {
	return entry.Offset(slices.MinFunc(m.Pieces, func(a, b *Piece) int { return cmp.Compare(a.Offset, b.Offset) }).Offset)
}

func (c *chunks) find(key uint64) *OpenMessage {
	for _, m := range slices.Backward(c.Open) {
		if m.Key == key {
			return m
		}
	}
	return nil
}

// finish replaces an open message by its key among the latest of a list.
func (c *chunks) finish(key uint64, list *[]uint64, kept int) {
	c.Open = slices.DeleteFunc(c.Open, func(m *OpenMessage) bool { return m.Key == key })
	*list = append((*list)[max(len(*list)+1-kept, 0):], key)
}

// followChunk takes note of a send that will be stored at an offset, and returns the flags that it adds.
func (t *Topic) followChunk(m *wire.Metadata, route entry.Route, at entry.Offset) entry.Flags {
	if m.Chunks > 1 && !t.log.InMemory() && t.takeChunk(m, route, at, t.move > 0, false) {
		return entry.Withheld
	}
	return 0
}

// replayChunk applies a whole entry that has the flag entry.Chunk.
func (t *Topic) replayChunk(e entry.Stored) error {
	var m wire.Metadata
	switch err := m.Decode(e.Body()); {
	case err != nil:
		return err
	case !e.Has(entry.Rejoined):
		t.takeChunk(&m, e.Route(), e.Offset, e.Has(entry.Withheld), e.Has(entry.Withheld))
	case m.ChunkID == m.Chunks-1:
		t.chunks.finish(messageKey(&m), &t.chunks.Rejoined, keptRejoined)
	}
	return nil
}

// takeChunk reports whether a chunk is withheld, which it may or must be.
func (t *Topic) takeChunk(meta *wire.Metadata, route entry.Route, at entry.Offset, may, must bool) (withheld bool) {
	c, key, origin := &t.chunks, messageKey(meta), string(route.Origin())
	m := c.find(key)
	if m == nil {
		if (meta.ChunkID > 0 || must) && (slices.Contains(c.Whole, key) || slices.Contains(c.Rejoined, key)) {
			return may // its receipt was lost, and the message has been completed without it
		}
		m = &OpenMessage{Key: key, Chunks: meta.Chunks, Origin: origin}
	}
	inTurn := !must && !m.Split && m.Origin == origin && int(meta.ChunkID) <= len(m.Pieces)
	if !inTurn && !may {
		return false
	}
	if len(m.Pieces) == 0 {
		t.makeRoomForMessage()
		c.Open = append(c.Open, m)
	} else if inTurn && meta.ChunkID == 0 { // a consumer starts again too
		m.Pieces = nil
	}
	m.Split, m.Stale, m.Used = !inTurn, false, time.Now().UnixMilli()
	i, have := slices.BinarySearchFunc(m.Pieces, meta.ChunkID, func(p *Piece, index int32) int { return cmp.Compare(p.Index, index) })
	if !have {
		lane := route.Into(t.opts.Federation.Local())
		m.Pieces = slices.Insert(m.Pieces, i, &Piece{Index: meta.ChunkID, Offset: uint64(at), Lane: uint64(lane.ID), Number: lane.Number})
	}
	switch {
	case inTurn && m.complete():
		c.finish(key, &c.Whole, keptWhole)
	case len(m.Pieces) > maxPieces:
		t.abandonMessage(m, "it has too many chunks")
	}
	return !inTurn
}

// makeRoomForMessage gives up the oldest, and split ones last.
func (t *Topic) makeRoomForMessage() {
	pieces := 0
	for _, m := range t.chunks.Open {
		pieces += len(m.Pieces)
	}
	for len(t.chunks.Open) >= maxOpenMessages || pieces > maxPieces {
		m := t.chunks.Open[max(slices.IndexFunc(t.chunks.Open, func(m *OpenMessage) bool { return !m.Split }), 0)]
		pieces -= len(m.Pieces)
		t.abandonMessage(m, "too many chunked messages are incomplete")
	}
}

func (t *Topic) abandonMessage(m *OpenMessage, why string) {
	t.chunks.Open = slices.DeleteFunc(t.chunks.Open, func(other *OpenMessage) bool { return other == m })
	if m.Split {
		t.opts.Log.Warn("a chunked message that a move split is given up in this region",
			"topic", t.name, "origin", m.Origin, "chunks", m.Chunks, "arrived", len(m.Pieces), "why", why)
	}
}

// chunkHolds adds to a checkpoint's holds the one for the chunks that may have to be rejoined.
func (t *Topic) chunkHolds(holds []topiclog.Hold) []topiclog.Hold {
	hold, needed := topiclog.Hold{Name: "split chunks", From: t.log.Next()}, false
	for _, m := range t.chunks.Open {
		if m.Split || t.move > 0 && !m.Stale {
			hold.From, needed = min(hold.From, m.firstOffset()), true
		}
	}
	if needed {
		return append(holds, hold)
	}
	return holds
}

// expireChunks is a step of Sweep. Only time counts in which the other chunks could have come.
func (t *Topic) expireChunks(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.chunks
	if len(c.Open) == 0 || t.closed {
		return
	}
	if len(t.producers)-t.clientProducers() < len(t.view.TopicReplicas(t.name))-1 {
		c.apart = now
	}
	first, _ := t.log.Bounds()
	for _, m := range slices.Clone(c.Open) {
		switch waited := min(now.Sub(c.apart), now.Sub(time.UnixMilli(m.Used))); {
		case m.complete():
			t.startRejoining() // after an error
			continue
		case m.Split && waited > splitPatience:
			t.abandonMessage(m, "its other chunks never came")
		case !m.Split && m.Stale && m.firstOffset() < first:
			t.abandonMessage(m, "it has been trimmed")
		case !m.Split && !m.Stale && waited > startPatience:
			m.Stale = true
		default:
			continue
		}
		t.log.Changed()
	}
}
