package server_test

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

const (
	patience  = 2 * time.Minute
	noRequest = ^uint64(0)
)

var be = binary.BigEndian

// raw is a client that sends and expects exact frames. It answers no PING.
type raw struct {
	t    *testing.T
	conn net.Conn
	in   *wire.Reader
	body []byte // of the last frame read
}

func (f *fixture) open() *raw {
	conn, err := f.dial()
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return &raw{t: f.t, conn: conn, in: wire.NewReader(conn, maxMessage+wire.FramePadding)}
}

func (f *fixture) connect() *raw { return f.connectWith(nil) }

func (f *fixture) connectWith(flags *pb.FeatureFlags) *raw {
	c := f.open()
	c.write(frame(pb.BaseCommand_CONNECT, &pb.CommandConnect{ClientVersion: new("raw"), ProtocolVersion: new(int32(21)), FeatureFlags: flags}))
	c.expect(pb.BaseCommand_CONNECTED)
	return c
}

// write sends frames in one write.
func (c *raw) write(frames ...[]byte) {
	c.t.Helper()
	require.NoError(c.t, c.conn.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.conn.Write(slices.Concat(frames...))
	require.NoError(c.t, err)
}

func (c *raw) read(wait time.Duration) (*pb.BaseCommand, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(wait)) // The read reports a closed connection.
	for {
		f, ok, err := c.in.Next()
		if ok {
			c.body = f.Body
			return wire.Decode(f)
		}
		if err == nil {
			err = c.in.Fill()
		}
		if err != nil {
			return nil, err
		}
	}
}

// expect reads the next frame, which must be of a type. PINGs, and
// reports of progress, are passed over unless expected.
func (c *raw) expect(want pb.BaseCommand_Type) *pb.BaseCommand {
	c.t.Helper()
	for {
		cmd, err := c.read(patience)
		require.NoError(c.t, err, "waiting for %v", want)
		if unasked := cmd.GetType() == pb.BaseCommand_PING || cmd.GetPong().GetBytesRead() > 0; !unasked || want == cmd.GetType() {
			require.Equal(c.t, want, cmd.GetType(), "%v", cmd)
			return cmd
		}
	}
}

func (c *raw) expectSuccess(requestID uint64) {
	c.t.Helper()
	require.Equal(c.t, requestID, c.expect(pb.BaseCommand_SUCCESS).GetSuccess().GetRequestId())
}

func (c *raw) expectError(requestID uint64, code pb.ServerError, text string) {
	c.t.Helper()
	e := c.expect(pb.BaseCommand_ERROR).GetError()
	require.Contains(c.t, e.GetMessage(), text)
	require.Equal(c.t, code, e.GetError(), e.GetMessage())
	require.Equal(c.t, requestID, e.GetRequestId())
}

func (c *raw) expectReceipt(sequenceID uint64) *pb.MessageIdData {
	c.t.Helper()
	r := c.expect(pb.BaseCommand_SEND_RECEIPT).GetSendReceipt()
	require.Equal(c.t, sequenceID, r.GetSequenceId())
	return r.GetMessageId()
}

func (c *raw) expectMessage(payload string) *pb.CommandMessage {
	c.t.Helper()
	m := c.expect(pb.BaseCommand_MESSAGE).GetMessage()
	require.Equal(c.t, checksummed(c.body[6:]), c.body)
	require.Equal(c.t, payload, string(c.body[10+be.Uint32(c.body[6:]):]))
	return m
}

func (c *raw) expectEnd() {
	c.t.Helper()
	cmd, err := c.read(patience)
	require.ErrorIs(c.t, err, io.EOF, "%v", cmd)
}

// expectSilence is for virtual time.
func (c *raw) expectSilence() {
	c.t.Helper()
	cmd, err := c.read(time.Second)
	require.ErrorIs(c.t, err, os.ErrDeadlineExceeded, "%v", cmd)
}

// roundTrip shows that the connection is open, with no frame ahead of a PONG.
func (c *raw) roundTrip() {
	c.t.Helper()
	c.write(pingFrame())
	c.expect(pb.BaseCommand_PONG)
}

// produce creates producer 1.
func (c *raw) produce(topic string) *raw {
	c.t.Helper()
	c.write(producerFrame(topic, nil))
	c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
	return c
}

// publish stores messages through producer 1.
func (c *raw) publish(payloads ...string) (ids []*pb.MessageIdData) {
	c.t.Helper()
	for i, payload := range payloads {
		c.write(sendFrame(uint64(i), bodyOf(payload, nil)))
		ids = append(ids, c.expectReceipt(uint64(i)))
	}
	return ids
}

// consume creates consumer 1 and gives it permits.
func (c *raw) consume(topic string, change func(*pb.CommandSubscribe)) *raw {
	c.t.Helper()
	c.write(subscribeFrame(topic, change))
	c.expectSuccess(1)
	c.write(flowFrame())
	return c
}

func frame(t pb.BaseCommand_Type, part proto.Message, body ...byte) []byte {
	cmd := &pb.BaseCommand{Type: &t}
	m := cmd.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByNumber(protoreflect.FieldNumber(t)), protoreflect.ValueOfMessage(part.ProtoReflect()))
	return framed(marshal(cmd), body)
}

func framed(command, body []byte) []byte {
	return slices.Concat(be.AppendUint32(be.AppendUint32(nil, uint32(4+len(command)+len(body))), uint32(len(command))), command, body)
}

func marshal(m proto.Message) []byte {
	b, err := proto.MarshalOptions{AllowPartial: true}.Marshal(m)
	if err != nil {
		panic(err)
	}
	return b
}

func changed[T any](v *T, change func(*T)) *T {
	if change != nil {
		change(v)
	}
	return v
}

func u64(n uint64) *uint64 { return &n }

func checksummed(rest []byte) []byte {
	return append(be.AppendUint32([]byte{0x0e, 0x01}, crc32.Checksum(rest, crc32.MakeTable(crc32.Castagnoli))), rest...)
}

func bodyOf(payload string, change func(*pb.MessageMetadata)) []byte {
	metadata := marshal(changed(&pb.MessageMetadata{ProducerName: new("raw"), SequenceId: u64(0), PublishTime: u64(1)}, change))
	return checksummed(slices.Concat(be.AppendUint32(nil, uint32(len(metadata))), metadata, []byte(payload)))
}

// bodySized returns a valid body of exactly that many bytes.
func bodySized(size int) []byte {
	return bodyOf(string(make([]byte, size-len(bodyOf("", nil)))), nil)
}

// Unless changed, these frames use 1 as the id of producer, consumer and request.

func pingFrame() []byte { return frame(pb.BaseCommand_PING, &pb.CommandPing{}) }

func pongFrame() []byte { return frame(pb.BaseCommand_PONG, &pb.CommandPong{}) }

func producerFrame(topic string, change func(*pb.CommandProducer)) []byte {
	return frame(pb.BaseCommand_PRODUCER, changed(&pb.CommandProducer{Topic: &topic, ProducerId: u64(1), RequestId: u64(1)}, change))
}

func sendFrame(sequenceID uint64, body []byte) []byte {
	return frame(pb.BaseCommand_SEND, &pb.CommandSend{ProducerId: u64(1), SequenceId: &sequenceID}, body...)
}

func closeProducerFrame(requestID uint64) []byte {
	return frame(pb.BaseCommand_CLOSE_PRODUCER, &pb.CommandCloseProducer{ProducerId: u64(1), RequestId: &requestID})
}

func subscribeFrame(topic string, change func(*pb.CommandSubscribe)) []byte {
	return frame(pb.BaseCommand_SUBSCRIBE, changed(&pb.CommandSubscribe{
		Topic: &topic, Subscription: new("sub"), SubType: pb.CommandSubscribe_Exclusive.Enum(), ConsumerId: u64(1), RequestId: u64(1),
		InitialPosition: pb.CommandSubscribe_Earliest.Enum(),
	}, change))
}

func flowFrame() []byte {
	return frame(pb.BaseCommand_FLOW, &pb.CommandFlow{ConsumerId: u64(1), MessagePermits: new(uint32(1 << 30))})
}

func ackFrame(id *pb.MessageIdData, change func(*pb.CommandAck)) []byte {
	return frame(pb.BaseCommand_ACK, changed(&pb.CommandAck{
		ConsumerId: u64(1), AckType: pb.CommandAck_Individual.Enum(), MessageId: []*pb.MessageIdData{id},
	}, change))
}

func closeConsumerFrame(requestID uint64) []byte {
	return frame(pb.BaseCommand_CLOSE_CONSUMER, &pb.CommandCloseConsumer{ConsumerId: u64(1), RequestId: &requestID})
}
