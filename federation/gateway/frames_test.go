package gateway_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/federation/gateway"
	"parallax/internal/wire/pb"
)

func TestFramesAgainstARealBroker(t *testing.T) {
	t.Parallel()
	r := standalone(t, "west", func(o *broker.Options) { o.MaxMessageSize = maxMessage })
	g := startGateway(t, r)

	t.Run("CONNECTED is the broker's", func(t *testing.T) {
		var answers []string
		for _, url := range []string{r.BrokerURL, g.url} {
			c := dialRaw(t, url)
			c.write(connectFrame(nil))
			answer := c.expect(pb.BaseCommand_CONNECTED).GetConnected()
			answer.ServerVersion = nil
			answers = append(answers, answer.String())
		}
		require.Equal(t, answers[0], answers[1])
	})

	t.Run("bad input ends only its own connection", func(t *testing.T) {
		bystander := dialRaw(t, g.url).connect(nil).produce("bystander")
		for why, input := range map[string][]byte{
			"exceeds the limit":           sendFrame(0, strings.Repeat("x", 2*maxMessage))[:8],
			"received HTTP":               []byte("GET / HTTP/1.1\r\n"),
			"not valid protobuf":          sized(sized([]byte{0xff})),
			"a required field is missing": frame(pb.BaseCommand_FLOW, &pb.BaseCommand{Flow: &pb.CommandFlow{}}),
			"malformed LOOKUP":            frame(pb.BaseCommand_LOOKUP, &pb.BaseCommand{}),
			"a second CONNECT":            connectFrame(nil),
			"does not exist":              sendFrame(0, "for nobody"),
		} {
			c := dialRaw(t, g.url).connect(nil)
			c.write(input)
			c.expectError(noRequest, pb.ServerError_NotAllowedError, why)
			c.expectEnd()
		}
		c := dialRaw(t, g.url)
		c.write(pingFrame())
		c.expectError(noRequest, pb.ServerError_NotAllowedError, "must begin with CONNECT")
		bystander.publish(0, "unharmed")
	})

	t.Run("sends before a bad frame get their receipts", func(t *testing.T) {
		c := dialRaw(t, g.url).connect(nil).produce("cut")
		c.write(sendFrame(0, "kept"), sized(sized([]byte{0xff})))
		c.expect(pb.BaseCommand_SEND_RECEIPT)
		c.expectError(noRequest, pb.ServerError_NotAllowedError, "malformed")
	})

	t.Run("a broker answers what the gateway does not know", func(t *testing.T) {
		c := dialRaw(t, g.url).connect(nil)
		c.write(frame(pb.BaseCommand_NEW_TXN, &pb.BaseCommand{NewTxn: &pb.RefusedRequest{RequestId: one}}))
		require.Contains(t, c.expect(pb.BaseCommand_NEW_TXN_RESPONSE).GetNewTxnResponse().GetMessage(), "transactions are not supported")
		c.write(frame(99, &pb.BaseCommand{}))
		c.expectError(noRequest, pb.ServerError_NotAllowedError, "command 99 is not supported")
		c.write(frame(pb.BaseCommand_GET_SCHEMA, &pb.BaseCommand{GetSchema: &pb.CommandGetSchema{RequestId: one, Topic: new("t")}}))
		c.expect(pb.BaseCommand_GET_SCHEMA_RESPONSE)
	})

	t.Run("ids", func(t *testing.T) {
		c := dialRaw(t, g.url).connect(nil)
		c.write(seekFrame(1), closeConsumerFrame(2), producerFrame("a/b", 3))
		c.expectError(1, pb.ServerError_ConsumerNotFound, "not attached")
		c.expect(pb.BaseCommand_SUCCESS)
		c.expectError(3, pb.ServerError_InvalidTopicName, "a/b")

		c.produce("ids").produce("ids").write(producerFrame("another", 4))
		c.expectError(4, pb.ServerError_NotAllowedError, "belongs to another producer")
		c.publish(0, "still there")

		c.write(subscribeFrame("ids", 5))
		c.expect(pb.BaseCommand_SUCCESS)
		c.write(frame(pb.BaseCommand_UNSUBSCRIBE, &pb.BaseCommand{Unsubscribe: &pb.CommandUnsubscribe{ConsumerId: one, RequestId: one}}))
		c.expect(pb.BaseCommand_SUCCESS)
		c.write(subscribeFrame("another", 6))
		c.expect(pb.BaseCommand_SUCCESS)
	})

	t.Run("a client that never greets is dropped", func(t *testing.T) {
		impatient := startGateway(t, r, func(o *gateway.Options) { o.KeepAlive = 20 * time.Millisecond })
		c := dialRaw(t, impatient.url)
		c.expectError(noRequest, pb.ServerError_NotAllowedError, "no CONNECT")
		c.expectEnd()
	})
}

func TestASmallMessageSizeLeavesRoomForAGroupOfAcks(t *testing.T) {
	t.Parallel()
	r := standalone(t, "west", func(o *broker.Options) { o.MaxMessageSize = 1024 })
	id := &pb.MessageIdData{LedgerId: new(uint64(1 << 62)), EntryId: new(uint64(1 << 20))}
	ack := &pb.CommandAck{ConsumerId: new(uint64(1)), AckType: pb.CommandAck_Individual.Enum(), MessageId: slices.Repeat([]*pb.MessageIdData{id}, 1000)}
	for _, url := range []string{r.BrokerURL, startGateway(t, r).url} {
		c := dialRaw(t, url).connect(nil)
		c.write(frame(pb.BaseCommand_ACK, &pb.BaseCommand{Ack: ack}))
		c.roundTrip()
	}
}
