package server_test

import (
	"bytes"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/server"
	"parallax/internal/entry"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

const keepAlive = 30 * time.Second

func TestConnect(t *testing.T) {
	f := overTCP(t)
	for offered, want := range map[int32]int32{20: 20, 21: 21, 40: 21} {
		c := f.open()
		c.write(frame(pb.BaseCommand_CONNECT, &pb.CommandConnect{ClientVersion: new("raw"), ProtocolVersion: &offered}))
		got := c.expect(pb.BaseCommand_CONNECTED).GetConnected()
		require.Equal(t, want, got.GetProtocolVersion())
		require.Equal(t, "Parallax test", got.GetServerVersion())
		require.EqualValues(t, maxMessage, got.GetMaxMessageSize())
		require.True(t, got.GetFeatureFlags().GetSupportsLanes())
		require.True(t, got.GetFeatureFlags().GetSupportsGetPartitionedMetadataWithoutAutoCreation())
		require.False(t, got.GetFeatureFlags().GetSupportsTopicWatchers())
	}
}

func TestAnotherProtocolIsToldSo(t *testing.T) {
	f := overTCP(t)
	for want, input := range map[string][]byte{
		"received HTTP":              []byte("GET /admin/v2/clusters HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"TLS handshake":              {0x16, 0x03, 0x01, 0x00, 0x05, 1, 0, 0, 1, 0},
		"must be CONNECT, not PING":  pingFrame(),
		"malformed CONNECT":          frame(pb.BaseCommand_CONNECT, &pb.CommandConnect{}),
		"exceeds the limit of 65536": framed(nil, make([]byte, 65536)),
	} {
		c := f.open()
		c.write(input)
		c.expectError(noRequest, pb.ServerError_NotAllowedError, want)
		c.expectEnd()
		require.Contains(t, f.log.String(), want)
	}
}

func TestABadFrameEndsOnlyItsConnectionAndLosesNothing(t *testing.T) {
	f := overTCP(t)
	bystander := f.connect().consume("t", nil)
	for want, input := range map[string][]byte{
		// Far more than the socket buffers hold, so the client is still writing when it is refused.
		"exceeds the limit of 272384": framed(nil, make([]byte, 8<<20)),
		"does not fit in a frame":     {0, 0, 0, 8, 0, 0, 0, 9},
		"not valid protobuf":          framed([]byte{0xff, 0xff}, nil),
		"malformed SEND":              frame(pb.BaseCommand_SEND, &pb.CommandSend{ProducerId: u64(1)}),
		"malformed ACK":               frame(pb.BaseCommand_ACK, &pb.CommandAck{}),
		"malformed FLOW":              frame(pb.BaseCommand_FLOW, &pb.CommandFlow{}),
		"malformed SEEK":              framed([]byte{8, byte(pb.BaseCommand_SEEK)}, nil),
		"second CONNECT":              frame(pb.BaseCommand_CONNECT, &pb.CommandConnect{ClientVersion: new("raw")}),
		"producer 9":                  frame(pb.BaseCommand_SEND, &pb.CommandSend{ProducerId: u64(9), SequenceId: u64(0)}),
	} {
		c := f.connect().produce("t")
		c.write(sendFrame(0, bodyOf(want, nil)), input)
		c.expectReceipt(0)
		c.expectError(noRequest, pb.ServerError_NotAllowedError, want)
		c.expectEnd()
		require.Contains(t, f.log.String(), want)
		bystander.expectMessage(want)
	}
	bystander.roundTrip()
	require.Empty(t, f.stats("t").Publishers)
}

func TestAConnectionThatEndsInsideAFrame(t *testing.T) {
	c := overTCP(t).connect().produce("t")
	c.write(sendFrame(0, bodyOf("whole", nil)), sendFrame(1, bodyOf("cut", nil))[:20])
	require.NoError(t, c.conn.(*net.TCPConn).CloseWrite())
	c.expectReceipt(0)
	c.expectError(noRequest, pb.ServerError_NotAllowedError, "ended in the middle")
}

func TestFrameLimits(t *testing.T) {
	f := overTCP(t)
	for limit, flags := range map[int]*pb.FeatureFlags{
		maxMessage + wire.FramePadding:                                           nil,
		max(maxMessage+wire.FramePadding+entry.MaxRouteSize, wire.MaxStateFrame): {SupportsLanes: new(true)},
	} {
		c := f.connectWith(flags)
		padding := limit + 4 - len(pingFrame())
		c.write(frame(pb.BaseCommand_PING, &pb.CommandPing{}, make([]byte, padding)...))
		c.expect(pb.BaseCommand_PONG)
		c.write(frame(pb.BaseCommand_PING, &pb.CommandPing{}, make([]byte, padding+1)...))
		c.expectError(noRequest, pb.ServerError_NotAllowedError, "exceeds the limit")
	}
}

func TestASocketWithoutConnectTimesOut(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		start, c := time.Now(), f.open()
		c.write([]byte{0, 0})
		cmd, err := c.read(patience)
		require.NoError(t, err)
		require.Contains(t, cmd.GetError().GetMessage(), "no CONNECT within 30s")
		require.Equal(t, keepAlive, time.Since(start))
		c.expectEnd()
	})
}

func TestKeepAlive(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		start, c := time.Now(), f.connect().consume("t", nil)
		for range 3 {
			c.expect(pb.BaseCommand_PING)
			c.write(pongFrame())
		}
		c.expectError(noRequest, pb.ServerError_ServiceNotReady, "no answer to a PING")
		require.Equal(t, 5*keepAlive, time.Since(start))
		c.expectEnd()
		require.Empty(t, f.stats("t").Subscriptions["sub"].Consumers)
	})
}

func TestWaitingForStorageIsNotSilence(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect().produce("t")
		f.room.shut()
		c.write(sendFrame(0, bodyOf("a", nil)), sendFrame(1, bodyOf("b", nil)))
		c.expectReceipt(0)
		c.expectReceipt(1)
		require.Equal(t, 1, f.room.arrivals(), "one read waits once")
		require.ErrorIs(t, c.tryWrite(pingFrame()), os.ErrDeadlineExceeded, "reading is paused")

		for range 5 {
			c.expect(pb.BaseCommand_PING)
		}
		time.Sleep(keepAlive - time.Millisecond)
		f.room.open()
		c.expect(pb.BaseCommand_PING)
		c.roundTrip()
	})
}

// tryWrite is for virtual time.
func (c *raw) tryWrite(frames []byte) error {
	require.NoError(c.t, c.conn.SetWriteDeadline(time.Now().Add(time.Second)))
	_, err := c.conn.Write(frames)
	return err
}

func TestUnreadMessagesStopDeliveryButNotReading(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		const count = 40
		payload := strings.Repeat("x", 100<<10)
		p := f.connect().produce("t")
		for range count {
			p.publish(payload)
		}
		c := f.connect().consume("t", nil)
		synctest.Wait()
		// One batch is being written, and one is queued.
		require.Less(t, f.stats("t").BytesOutCounter, uint64(2<<20+2*len(payload)))

		for range 100 {
			require.NoError(t, c.tryWrite(flowFrame()))
		}
		for i := range uint64(count) {
			require.Equal(t, i, c.expectMessage(payload).GetMessageId().GetEntryId())
		}
	})
}

// repeatedProducer creates a producer, and returns a request that gets a reply of about 1000 bytes.
func repeatedProducer(c *raw) []byte {
	c.write(producerFrame("t", named(strings.Repeat("p", 1000))))
	c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
	return producerFrame("t", nil)
}

func TestUnreadRepliesPauseReading(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect()
		request, requests := repeatedProducer(c), 0
		for ; c.tryWrite(request) == nil; requests++ {
			require.Less(t, requests*1000, 9<<20)
		}
		require.Greater(t, requests*1000, 3<<20)
		for range requests {
			c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
		}
		c.roundTrip()
	})
}

func TestAClientThatNeverReadsIsDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect()
		require.ErrorIs(t, c.tryWrite(bytes.Repeat(repeatedProducer(c), 100_000)), os.ErrDeadlineExceeded)
		time.Sleep(2*keepAlive + 2*time.Second)
		require.Empty(t, f.stats("t").Publishers)
		c.expectEnd()
	})
}

func TestSlowRequestsAreBoundedAndDelayNoSend(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect().produce("t")
		f.loading.shut()
		const size = 60 << 10
		padding := []*pb.KeyValue{{Key: new("k"), Value: new(strings.Repeat("v", size))}}
		const last uint64 = server.MaxRequestBytes/size + 2
		for id := uint64(2); id <= last; id++ {
			c.write(producerFrame("slow", func(p *pb.CommandProducer) { p.ProducerId, p.RequestId, p.Metadata = &id, &id, padding }))
		}
		synctest.Wait()
		require.Equal(t, server.MaxWorkers, f.loading.arrivals())

		first := c.expect(pb.BaseCommand_ERROR).GetError()
		require.Contains(t, first.GetMessage(), "too many requests")
		require.Greater(t, first.GetRequestId(), uint64(2*server.MaxWorkers))
		for id := first.GetRequestId() + 1; id <= last; id++ {
			c.expectError(id, pb.ServerError_ServiceNotReady, "too many requests")
		}
		c.publish("not delayed")

		f.loading.open()
		for range first.GetRequestId() - 2 {
			c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
		}
	})
}

func TestARequestThatHangsIsAnswered(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.loading.shut()
		start, c := time.Now(), f.connect()
		c.write(subscribeFrame("slow", nil))
		c.expectError(1, pb.ServerError_ServiceNotReady, "not done within")
		require.Equal(t, server.RequestTimeout, time.Since(start))
	})
}

func TestCloseAnswersTheSendsThatWereRead(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		c := f.connect().produce("t")
		f.loading.shut()
		f.syncs.shut()
		c.write(sendFrame(0, bodyOf("a", nil)), subscribeFrame("slow", nil))
		synctest.Wait()
		go f.server.Close()
		c.expectError(1, pb.ServerError_ServiceNotReady, "cut short")
		c.expectSilence()
		f.syncs.open()
		c.expectReceipt(0)
		c.expectEnd()
		require.NoError(t, f.server.Serve(newPipes()), "a closed server serves nothing")
	})
}
