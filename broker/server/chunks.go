package server

import (
	"crypto/sha256"
	"fmt"

	"parallax/internal/entry"
	"parallax/internal/wire"
)

// chunkToClient returns the body that clients get of a chunk. A client keeps the
// first chunks of a message under its uuid, also when it reconnects, and some
// drop the message if it then starts again. It does start again after a move,
// and when it is rejoined, so each of those gives it another uuid.
func (m moveNumber) chunkToClient(e entry.Entry) []byte {
	var meta wire.Metadata
	rejoined := e.Has(entry.Rejoined)
	if m == 0 && !rejoined || meta.Decode(e.Body()) != nil {
		return e.Body()
	}
	sum := sha256.Sum256(meta.UUID) // of a fixed length, so that the frame stays within wire.FramePadding
	return wire.WithUUID(e.Body(), fmt.Sprintf("%x-%d-%t", sum[:16], m, rejoined))
}
