package server_test

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/broker/brokertest"
	"parallax/broker/topic"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

func TestStockClientAssemblesAMessageWhoseChunksCameOutOfOrder(t *testing.T) {
	const text = "abcd"
	r := brokertest.Start(t, brokertest.Options{})
	r.Govern(names.Default, "east")
	name := names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: "split"}
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: r.BrokerURL, Logger: log.DefaultNopLogger()})
	require.NoError(t, err)
	defer client.Close()
	c, err := client.Subscribe(pulsar.ConsumerOptions{Topic: name.String(), SubscriptionName: "s", AckWithResponse: true})
	require.NoError(t, err)
	loaded, err := r.Broker.Topic(t.Context(), name, false)
	require.NoError(t, err)
	p, err := r.Producer(name)
	require.NoError(t, err)
	sendChunks := func(indexes ...int32) {
		for _, i := range indexes {
			metadata, err := proto.Marshal(&pb.MessageMetadata{
				ProducerName: new("p"), SequenceId: new(uint64(0)), PublishTime: new(uint64(1)), Uuid: new("p-0"), ChunkId: &i,
				NumChunksFromMsg: new(int32(len(text))), TotalChunkMsgSize: new(int32(len(text))), UncompressedSize: new(uint32(len(text))),
			})
			require.NoError(t, err)
			var s topic.Send
			s.Body, err = wire.CheckBody(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(metadata))), metadata, []byte{text[i]}))
			require.NoError(t, err)
			require.NoError(t, s.Meta.Decode(s.Body))
			p.Publish([]topic.Send{s})
		}
		require.NoError(t, p.Drain(t.Context()))
	}
	receive := func(want string) pulsar.Message {
		m, err := c.Receive(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, string(m.Payload()))
		return m
	}

	sendChunks(0, 3, 2)
	r.Publish(name, brokertest.Message{Text: "between"})
	require.NoError(t, c.AckCumulative(receive("between")))
	sendChunks(1)
	require.NoError(t, c.Ack(receive(text)))
	require.Eventually(t, func() bool {
		stats, err := loaded.Subscriptions().Stats(t.Context())
		return err == nil && stats["s"].MsgBacklog == 0
	}, time.Minute, 10*time.Millisecond)
}
