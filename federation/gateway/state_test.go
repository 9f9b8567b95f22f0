package gateway_test

import (
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
)

func TestAReplicatedSubscriptionPassesAGateway(t *testing.T) {
	t.Parallel()
	f := startPair(t, true, everywhere, everywhere...)
	options := pulsar.ConsumerOptions{
		Topic: orders.String(), SubscriptionName: "sub", Type: pulsar.Shared, ReplicateSubscriptionState: true, AckWithResponse: true,
	}
	s := dialStock(t, f.west.BrokerURL)
	inWest, err := s.Subscribe(options)
	require.NoError(t, err)
	f.west.Publish(orders, brokertest.Message{Text: "done"}, brokertest.Message{Text: "open"})
	m, err := inWest.Receive(s.ctx)
	require.NoError(t, err)
	require.NoError(t, inWest.Ack(m))

	loaded, err := f.west.Broker.Topic(s.ctx, orders, false)
	require.NoError(t, err)
	require.NoError(t, loaded.AwaitDelivered(s.ctx, "east"))
	protection := loaded.Protection(s.ctx, "east")
	require.Len(t, protection, 1)
	require.True(t, protection[0].Protected, protection[0].Reason)

	inEast, err := dialStock(t, f.east.BrokerURL).Subscribe(options)
	require.NoError(t, err)
	m, err = inEast.Receive(s.ctx)
	require.NoError(t, err)
	require.Equal(t, "open", string(m.Payload()))
}
