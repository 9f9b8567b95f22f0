package wire

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBegunIsBoundedAndForgetsAbandonedMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Begun
		note := func(message int, chunk int32) {
			b.Note(&Metadata{UUID: []byte(strconv.Itoa(message)), ChunkID: chunk, Chunks: 3})
		}
		for message := range 2 * maxBegun {
			note(message, 0)
		}
		require.Equal(t, maxBegun, b.Open())

		time.Sleep(begunPatience)
		note(0, 1)
		note(1, 2)
		require.Equal(t, maxBegun-1, b.Open())
		time.Sleep(time.Second)
		require.Equal(t, 1, b.Open())
		require.Equal(t, 2, b.Chunks())
	})
}
