package wire

import (
	"hash/maphash"
	"maps"
	"time"
)

const (
	// maxBegun is how many unfinished messages a Begun follows. It ignores further ones.
	maxBegun = 1024
	// begunPatience is how long after its latest chunk a message is taken to be abandoned.
	begunPatience = 10 * time.Second
)

var begunSeed = maphash.MakeSeed()

// Begun follows a stream of sends or deliveries, in which the chunks of several
// messages may be mixed, to tell where it can be cut. The zero value is ready.
type Begun struct {
	byUUID map[uint64]begun // by its hash
}

type begun struct {
	chunks int32
	latest time.Time
}

// Note takes in the stream's next chunk. A run of chunks may be noted twice.
func (b *Begun) Note(m *Metadata) {
	key := maphash.Bytes(begunSeed, m.UUID)
	if m.ChunkID >= m.Chunks-1 {
		delete(b.byUUID, key)
		return
	}
	if b.byUUID == nil {
		b.byUUID = map[uint64]begun{}
	}
	if _, known := b.byUUID[key]; known || len(b.byUUID) < maxBegun || b.Open() < maxBegun {
		b.byUUID[key] = begun{m.ChunkID + 1, time.Now()}
	}
}

// Open counts the messages whose last chunk is still expected.
func (b *Begun) Open() int {
	maps.DeleteFunc(b.byUUID, func(_ uint64, m begun) bool { return time.Since(m.latest) > begunPatience })
	return len(b.byUUID)
}

// Chunks counts the chunks of those messages so far.
func (b *Begun) Chunks() (n int) {
	for _, m := range b.byUUID {
		n += int(m.chunks)
	}
	return n
}
