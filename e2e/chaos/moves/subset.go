package moves

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// numbered is a message whose text is a number and some padding.
func numbered(n, padding int) *pulsar.ProducerMessage {
	return &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(n) + strings.Repeat(" ", padding))}
}

func subscribe(t *testing.T, client pulsar.Client, options pulsar.ConsumerOptions) pulsar.Consumer {
	t.Helper()
	consumer, err := client.Subscribe(options)
	require.NoError(t, err)
	return consumer
}

func produce(t *testing.T, client pulsar.Client, options pulsar.ProducerOptions) pulsar.Producer {
	t.Helper()
	options.SendTimeout = harness.Patience
	producer, err := client.CreateProducer(options)
	require.NoError(t, err)
	return producer
}

// receiveThrough returns the messages that come up to and with the numbered one.
func receiveThrough(t *testing.T, consumer pulsar.Consumer, last int) (messages []pulsar.Message, numbers []int) {
	t.Helper()
	for !slices.Contains(numbers, last) {
		message := harness.Receive(t, consumer)
		n, err := strconv.Atoi(strings.TrimSpace(string(message.Payload())))
		require.NoError(t, err)
		messages, numbers = append(messages, message), append(numbers, n)
	}
	return messages, numbers
}

// Subset acknowledges messages at random, and another region delivers exactly the rest.
func (tr Trial) Subset(t *testing.T) {
	f := tr.start(t, "west", "east")
	topic, client := harness.Topic("orders"), tr.Connect(t, f.Front.BrokerURL())
	consumer := subscribe(t, client, pulsar.ConsumerOptions{
		Topic: topic, SubscriptionName: "picky", Type: pulsar.Shared,
		EnableBatchIndexAcknowledgment: true, AckWithResponse: true, AckGroupingOptions: &pulsar.AckGroupingOptions{MaxSize: 1},
	})
	batched := produce(t, client, pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: harness.Patience})
	single := produce(t, client, pulsar.ProducerOptions{Topic: topic, DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: chunkBytes})

	var unacked []int
	sent := 0
	next := func(padding int) *pulsar.ProducerMessage {
		unacked = append(unacked, sent)
		sent++
		return numbered(sent-1, padding)
	}
	for range 10 {
		for range 9 {
			batched.SendAsync(t.Context(), next(0), func(pulsar.MessageID, *pulsar.ProducerMessage, error) {}) // a failure shows as a gap
		}
		require.NoError(t, batched.FlushWithCtx(t.Context()))
		harness.Send(t, single, next(0))
		harness.Send(t, single, next(5*chunkBytes))
	}

	random := rand.New(rand.NewPCG(8, 3))
	for move := range 3 {
		if move > 0 {
			f.Switchover(f.Regions[move%2], "--ack-wait", (10*time.Millisecond + tr.AckDelay).String()) // no more will come
		}
		harness.Send(t, single, next(0))
		messages, numbers := receiveThrough(t, consumer, sent-1)
		require.Equal(t, harness.Runs(unacked), harness.Runs(numbers), "after %d moves", move)
		// The last is always acknowledged: its answer says that the earlier acks, which for chunks have none, have arrived.
		unacked = nil
		for i, message := range messages {
			if i == len(messages)-1 || random.IntN(2) == 0 {
				require.NoError(t, consumer.Ack(message))
			} else {
				unacked = append(unacked, numbers[i])
			}
		}
	}
}

// Elsewhere acknowledges cumulatively, which skips nothing that was addressed to another region.
func (tr Trial) Elsewhere(t *testing.T) {
	f := tr.start(t, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	topic, client := harness.Topic("orders"), tr.Connect(t, f.Front.BrokerURL())
	consumer := subscribe(t, client, pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "all", AckWithResponse: true})
	options := pulsar.ProducerOptions{Topic: topic, DisableBatching: true}
	everywhere := produce(t, client, options)
	harness.Send(t, everywhere, numbered(0, 0))
	harness.WaitFor(t, "the topic to reach east", func() bool { return slices.Contains(east.Topics(harness.Namespace), topic) })
	east.WaitBacklog(topic, "all", 1)

	// In east's log, the odd ones lie between those that west will acknowledge at one stroke.
	inEast := east.Producer(options)
	for n := 1; n < 7; n += 2 {
		kept := numbered(n, 0)
		kept.ReplicationClusters = []string{east.Name}
		harness.Send(t, inEast, kept)
		harness.Send(t, everywhere, numbered(n+1, 0))
		west.WaitLink(topic, east, harness.Drained)
	}
	inEast.Close()
	messages, numbers := receiveThrough(t, consumer, 6)
	require.Equal(t, []int{0, 2, 4, 6}, numbers)
	require.NoError(t, consumer.AckCumulative(messages[3]))

	f.Switchover(east)
	harness.Send(t, everywhere, numbered(7, 0))
	_, numbers = receiveThrough(t, consumer, 7)
	require.Equal(t, []int{1, 3, 5, 7}, numbers)
}
