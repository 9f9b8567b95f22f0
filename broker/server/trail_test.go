package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker/server"
	"parallax/internal/wire/pb"
)

func TestNoSendOvertakesOneThatWasDropped(t *testing.T) {
	message := func(n uint64) []byte { return sendFrame(n, bodyOf("m", nil)) }
	chunk := func(n uint64) []byte {
		return sendFrame(7, bodyOf("c", func(m *pb.MessageMetadata) {
			m.Uuid, m.NumChunksFromMsg, m.ChunkId = new("whole"), new(int32(4)), new(int32(n))
		}))
	}
	for name, c := range map[string]struct {
		send            func(uint64) []byte
		dropped, second []uint64 // sent to the closed producer, and to the next
		third           []uint64 // sent to the one after that, if the second is closed
	}{
		"a resend":                 {message, []uint64{1, 2}, []uint64{1, 2, 3}, nil},
		"a resend of one":          {message, []uint64{1}, []uint64{1, 2}, nil},
		"nothing to resend":        {message, nil, []uint64{1, 2}, nil},
		"old sends, then a resend": {message, []uint64{1}, []uint64{2, 3, 1, 2, 3}, []uint64{1, 2, 3}},
		"old chunks":               {chunk, []uint64{1}, []uint64{2, 3, 1}, []uint64{1, 2, 3}},
		"the dropped timed out":    {message, []uint64{1, 2}, []uint64{3}, []uint64{3}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, f *fixture) {
				conn := f.connect().produce("t")
				send := func(numbers []uint64) {
					for _, n := range numbers {
						conn.write(c.send(n))
					}
				}
				send([]uint64{0})
				conn.expect(pb.BaseCommand_SEND_RECEIPT)
				require.NoError(t, f.Broker.Unload(t.Context(), topicNamed("t")))
				conn.expect(pb.BaseCommand_CLOSE_PRODUCER)
				send(c.dropped)

				conn.produce("t")
				stored := c.second
				send(c.second)
				if c.third != nil {
					conn.expect(pb.BaseCommand_CLOSE_PRODUCER)
					conn.produce("t")
					stored = c.third
					send(c.third)
				}
				for range stored {
					conn.expect(pb.BaseCommand_SEND_RECEIPT)
				}
				conn.expectSilence()
				require.EqualValues(t, len(stored), f.stats("t").MsgInCounter)
			})
		})
	}
}

func TestAResendWhoseIDsFallGetsThroughInTheEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect().produce("t")
		require.NoError(t, f.Broker.Unload(t.Context(), topicNamed("t")))
		pending := [][]byte{sendFrame(6, bodyOf("m", nil)), sendFrame(5, bodyOf("m", nil))}
		for range 1 + server.MaxRebuffs {
			c.write(pending...)
			c.expect(pb.BaseCommand_CLOSE_PRODUCER)
			c.produce("t")
		}
		c.write(pending...)
		c.expectReceipt(6)
		c.expectReceipt(5)
	})
}
