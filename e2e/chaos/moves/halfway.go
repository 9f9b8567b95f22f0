package moves

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// Halfway fails over while a consumer and a reader each hold the first chunks of a
// message. They are given it again from its start, and must not take that for damage.
func (tr Trial) Halfway(t *testing.T) {
	f := tr.start(t, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	topic, client := harness.Topic("orders"), tr.Connect(t, f.Front.BrokerURL())
	consumer := subscribe(t, client, pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "all"})
	reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	require.NoError(t, err)

	line := harness.NewRelay(t)
	gateway := east.StartGateway(harness.Settings{"gatewayLookupAddress": "service-url"})
	producer := produce(t, Go.Connect(t, "pulsar://"+line.Forward(gateway.BrokerAddr())),
		pulsar.ProducerOptions{Topic: topic, DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: chunkBytes})
	west.Operate("admin", "replication", "pause", "--to", east.Name, topic)
	line.Throttle(2 * chunkBytes)
	large := numbered(0, 300*chunkBytes)
	producer.SendAsync(t.Context(), large, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {}) // a failure shows as a loss
	harness.Eventually(t, func() error {
		var stats struct {
			Subscriptions map[string]struct{ BytesOutCounter int }
		}
		west.Get(harness.TopicPath(topic)+"/stats", &stats)
		for name, s := range stats.Subscriptions {
			if s.BytesOutCounter == 0 {
				return fmt.Errorf("%s has no chunk yet", name)
			}
		}
		require.Len(t, stats.Subscriptions, 2)
		return nil
	})

	f.Gateway(east).Operate("failover", harness.Namespace, "--to", east.Name)
	west.WaitActive(east.Site)
	line.Throttle(0)
	require.NoError(t, producer.FlushWithCtx(t.Context()))
	west.Operate("admin", "replication", "resume", "--to", east.Name, topic)

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for who, next := range map[string]func(context.Context) (pulsar.Message, error){"consumer": consumer.Receive, "reader": reader.Next} {
		message, err := next(ctx)
		require.NoError(t, err, "the %s never got the message", who)
		require.True(t, bytes.Equal(large.Payload, message.Payload()), "the %s got it damaged", who)
	}
}
