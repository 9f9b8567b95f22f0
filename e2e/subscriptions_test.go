package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

const subTopic = "persistent://public/default/orders"

// subOptions describes a consumer of the subscription "s" whose acks return once they are stored.
func subOptions(kind pulsar.SubscriptionType, name string) pulsar.ConsumerOptions {
	return pulsar.ConsumerOptions{
		Topic:                          subTopic,
		SubscriptionName:               "s",
		Name:                           name,
		Type:                           kind,
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		AckWithResponse:                true,
		EnableBatchIndexAcknowledgment: true,
		NackRedeliveryDelay:            10 * time.Millisecond,
		NackPrecisionBit:               new(int64(0)),
	}
}

// subPublish publishes the numbers from first up to, and without, end, in
// batches of the given size or unbatched if that is 1.
func subPublish(t *testing.T, r *harness.Region, first, end int, batch uint) []pulsar.MessageID {
	t.Helper()
	producer := r.Producer(pulsar.ProducerOptions{
		Topic: subTopic, DisableBatching: batch == 1, BatchingMaxMessages: batch, BatchingMaxPublishDelay: time.Hour,
	})
	defer producer.Close()
	ids, errs := make([]pulsar.MessageID, end-first), make(chan error, end-first)
	for i := range ids {
		message := &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(first + i))}
		producer.SendAsync(t.Context(), message, func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			ids[i] = id
			errs <- err
		})
	}
	require.NoError(t, producer.FlushWithCtx(t.Context()))
	for range ids {
		require.NoError(t, <-errs)
	}
	return ids
}

func subNumber(t *testing.T, message pulsar.Message) int {
	t.Helper()
	n, err := strconv.Atoi(string(message.Payload()))
	require.NoError(t, err)
	return n
}

// subExpect receives the next messages, which must be these numbers. It acknowledges none.
func subExpect(t *testing.T, consumer pulsar.Consumer, numbers ...int) (messages []pulsar.Message) {
	t.Helper()
	for _, n := range numbers {
		message := harness.Receive(t, consumer)
		require.Equal(t, n, subNumber(t, message))
		messages = append(messages, message)
	}
	return messages
}

func subRange(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func subStats(r *harness.Region) utils.SubscriptionStats { return r.Stats(subTopic).Subscriptions["s"] }

// subWaitPermits waits until that many consumers are attached and can be sent something.
func subWaitPermits(t *testing.T, r *harness.Region, consumers int) {
	t.Helper()
	harness.WaitFor(t, "the consumers to grant permits", func() bool {
		ready := 0
		for _, c := range subStats(r).Consumers {
			if c.AvailablePermits > 0 {
				ready++
			}
		}
		return ready == consumers
	})
}

func TestExclusiveSubscriptionAdmitsOneConsumer(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	subPublish(t, r, 0, 2, 1)
	options := subOptions(pulsar.Exclusive, "a")
	options.SubscriptionInitialPosition, options.ReceiverQueueSize = pulsar.SubscriptionPositionLatest, 4
	first := r.Subscribe(options)
	for _, kind := range []pulsar.SubscriptionType{pulsar.Exclusive, pulsar.Shared, pulsar.Failover} {
		_, err := r.Client().Subscribe(subOptions(kind, "b"))
		require.ErrorContains(t, err, "ConsumerBusy")
	}

	subPublish(t, r, 2, 100, 7) // batches larger than the consumer's queue
	messages := subExpect(t, first, subRange(2, 100)...)
	require.NoError(t, first.AckCumulative(messages[90]))
	first.Close()
	subExpect(t, r.Subscribe(subOptions(pulsar.Exclusive, "b")), subRange(93, 100)...)
}

func TestHolesAndPartlyAckedBatchesSurviveAKill(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]pulsar.SubscriptionType{"Exclusive": pulsar.Exclusive, "Shared": pulsar.Shared} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := harness.StartRegion(t, "west", nil)
			subPublish(t, r, 0, 100, 1)
			subPublish(t, r, 100, 400, 100)
			consumer := r.Subscribe(subOptions(kind, "a"))
			var acked []pulsar.MessageID
			var left []int
			for n, message := range subExpect(t, consumer, subRange(0, 400)...) {
				if n%7 == 3 && n < 300 {
					left = append(left, n)
				} else {
					acked = append(acked, message.ID())
				}
			}
			require.NoError(t, consumer.AckIDList(acked))
			consumer.Close()
			r.Kill()
			r.Start()

			require.EqualValues(t, 14+2, subStats(r).MsgBacklog)
			subPublish(t, r, 400, 401, 1)
			consumer = r.Subscribe(subOptions(kind, "b"))
			for _, message := range subExpect(t, consumer, append(left, 400)...) {
				require.NoError(t, consumer.Ack(message))
			}
			require.Zero(t, subStats(r).MsgBacklog)
		})
	}
}

func TestNackRewindsAnExclusiveSubscription(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	subPublish(t, r, 0, 4, 1)
	consumer := r.Subscribe(subOptions(pulsar.Exclusive, "a"))
	messages := subExpect(t, consumer, 0, 1, 2, 3)
	require.NoError(t, consumer.Ack(messages[1]))
	consumer.Nack(messages[2])
	subExpect(t, consumer, 0, 2, 3)
}

// subRoles passes on what a Failover consumer is told.
type subRoles chan bool

func (r subRoles) BecameActive(pulsar.Consumer, string, int32)   { r <- true }
func (r subRoles) BecameInactive(pulsar.Consumer, string, int32) { r <- false }

func (r subRoles) require(t *testing.T, active bool) {
	t.Helper()
	harness.WaitFor(t, "the consumer to be told its role", func() bool { return len(r) > 0 })
	require.Equal(t, active, <-r)
}

func TestFailoverLosesNothingAndKeepsOrder(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	join := func(name string) (pulsar.Consumer, subRoles) {
		options, roles := subOptions(pulsar.Failover, name), make(subRoles, 8)
		options.EventListener = roles
		return r.Subscribe(options), roles
	}
	first, firstRoles := join("first")
	firstRoles.require(t, true)
	second, secondRoles := join("second")
	secondRoles.require(t, false)

	subPublish(t, r, 0, 50, 5)
	messages := subExpect(t, first, subRange(0, 30)...)
	require.NoError(t, first.AckCumulative(messages[19]))
	stats := subStats(r)
	require.Equal(t, "first", stats.ActiveConsumerName)
	require.Zero(t, stats.Consumers[1].MsgOutCounter)

	first.Close()
	secondRoles.require(t, true)
	subPublish(t, r, 50, 60, 1)
	subExpect(t, second, subRange(20, 60)...)
}

func TestSharedConsumersDivideTheMessages(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	a, b := r.Subscribe(subOptions(pulsar.Shared, "a")), r.Subscribe(subOptions(pulsar.Shared, "b"))
	spare := subOptions(pulsar.Shared, "spare")
	spare.PriorityLevel = 1
	r.Subscribe(spare)
	subWaitPermits(t, r, 3)
	subPublish(t, r, 0, 200, 1)
	harness.WaitFor(t, "every message to be sent", func() bool { return subStats(r).UnAckedMessages == 200 })

	consumers := subStats(r).Consumers
	require.Positive(t, consumers[0].UnAckedMessages)
	require.Positive(t, consumers[1].UnAckedMessages)
	require.Zero(t, consumers[2].UnAckedMessages)

	// What a leaves unacknowledged goes to b.
	done := harness.Receive(t, a)
	require.NoError(t, a.Ack(done))
	a.Close()
	numbers := []int{subNumber(t, done)}
	for range 199 {
		message := harness.Receive(t, b)
		require.Zero(t, message.RedeliveryCount())
		numbers = append(numbers, subNumber(t, message))
	}
	require.ElementsMatch(t, subRange(0, 200), numbers)
}

func TestNacksAreCountedUpToTheDeadLetterTopic(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	dead := r.Consumer(subTopic+"-dead", "s")
	options := subOptions(pulsar.Shared, "a")
	options.DLQ = &pulsar.DLQPolicy{MaxDeliveries: 3, DeadLetterTopic: subTopic + "-dead"}
	consumer := r.Subscribe(options)
	subPublish(t, r, 0, 1, 1)
	for count := range uint32(3) {
		message := subExpect(t, consumer, 0)[0]
		require.Equal(t, count, message.RedeliveryCount())
		consumer.Nack(message)
	}
	subExpect(t, dead, 0)
	r.WaitBacklog(subTopic, "s", 0)
}

func TestSharedConsumerPausesAtItsUnackedLimit(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", harness.Settings{"maxUnackedMessagesPerConsumer": "10"})
	subPublish(t, r, 0, 15, 1)
	consumer := r.Subscribe(subOptions(pulsar.Shared, "a"))
	messages := subExpect(t, consumer, subRange(0, 10)...)
	stats := subStats(r).Consumers[0]
	require.True(t, stats.BlockedConsumerOnUnAckedMsgs)
	require.Equal(t, 10, stats.UnAckedMessages)
	for _, message := range messages[:5] {
		require.NoError(t, consumer.Ack(message))
	}
	subExpect(t, consumer, subRange(10, 15)...)
}

func TestSharedSubscriptionHonoursDeliveryTimesAcrossARestart(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	r.Subscribe(subOptions(pulsar.Shared, "a")).Close()
	producer := r.Producer(entryEach(subTopic))
	soon := time.Now().Add(2 * time.Second).Truncate(time.Millisecond)
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("0"), DeliverAfter: time.Hour})
	harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("1"), DeliverAt: soon})
	r.Restart()

	consumer := r.Subscribe(subOptions(pulsar.Shared, "a"))
	subExpect(t, consumer, 1)
	require.False(t, time.Now().Before(soon))
	publishText(t, producer, "2")
	subExpect(t, consumer, 2)
	require.EqualValues(t, 1, subStats(r).MsgDelayed)
}

func TestSharedConsumersGetChunkedMessagesWhole(t *testing.T) {
	t.Parallel()
	const producers, each = 3, 4
	r := harness.StartRegion(t, "west", nil)
	arrivals := make(chan pulsar.ConsumerMessage, 2*producers*each)
	for _, name := range []string{"a", "b", "c"} {
		options := subOptions(pulsar.Shared, name)
		options.MessageChannel, options.ReceiverQueueSize = arrivals, 4
		r.Subscribe(options)
	}
	sent, errs := map[string][]byte{}, make(chan error, producers*each)
	for p := range producers {
		producer := r.Producer(pulsar.ProducerOptions{Topic: subTopic, DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: 1000})
		for i := range each {
			message := &pulsar.ProducerMessage{Key: fmt.Sprint(p, "-", i), Payload: noise(9500)}
			sent[message.Key] = message.Payload
			go func() {
				_, err := producer.Send(t.Context(), message)
				errs <- err
			}()
		}
	}
	for range sent {
		require.NoError(t, <-errs)
	}

	// Each message is refused once, so that it has to be assembled twice. The client
	// refuses it chunk by chunk, and if its timer parts those into two requests, it comes a third time.
	refused, acked := map[string]bool{}, map[string]bool{}
	for len(acked) < len(sent) {
		harness.WaitFor(t, "a message", func() bool { return len(arrivals) > 0 })
		arrival := <-arrivals
		require.Equal(t, sent[arrival.Key()], arrival.Payload())
		if refused[arrival.Key()] {
			require.NoError(t, arrival.Ack(arrival.Message))
			acked[arrival.Key()] = true
		} else {
			refused[arrival.Key()] = true
			arrival.NackID(arrival.ID())
		}
	}
	require.Len(t, refused, len(sent))
	r.WaitBacklog(subTopic, "s", 0)
}

func TestConsumerSeeks(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	ids := subPublish(t, r, 0, 10, 1)
	options := subOptions(pulsar.Exclusive, "a")
	options.StartMessageIDInclusive = true
	consumer := r.Subscribe(options)
	messages := subExpect(t, consumer, subRange(0, 10)...)
	require.NoError(t, consumer.AckCumulative(messages[9]))

	// The time goes first: after a seek by id, this client itself drops whatever is before that id.
	require.NoError(t, consumer.SeekByTime(messages[0].PublishTime()))
	subExpect(t, consumer, subRange(0, 10)...)
	require.NoError(t, consumer.Seek(ids[6]))
	subExpect(t, consumer, 6, 7, 8, 9)
	require.NoError(t, consumer.Seek(ids[8]))
	subExpect(t, consumer, 8, 9)

	consumer.Close()
	r.Kill()
	r.Start()
	subExpect(t, r.Subscribe(subOptions(pulsar.Exclusive, "b")), 8, 9)
}

func TestUnsubscribe(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	a, b := r.Subscribe(subOptions(pulsar.Shared, "a")), r.Subscribe(subOptions(pulsar.Shared, "b"))
	subPublish(t, r, 0, 3, 1)
	require.ErrorContains(t, a.Unsubscribe(), "active connected consumers")
	b.Close()
	require.NoError(t, a.Unsubscribe())
	require.Empty(t, r.Stats(subTopic).Subscriptions)
	r.Kill()
	r.Start()
	require.Empty(t, r.Stats(subTopic).Subscriptions)
}

func TestStatsDescribeASubscription(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	options := subOptions(pulsar.Shared, "a")
	options.Properties, options.SubscriptionProperties = map[string]string{"app": "shop"}, map[string]string{"team": "billing"}
	consumer := r.Subscribe(options)
	subPublish(t, r, 0, 12, 4)
	for _, message := range subExpect(t, consumer, subRange(0, 12)...)[:5] {
		require.NoError(t, consumer.Ack(message))
	}

	stats := subStats(r)
	require.Equal(t, "Shared", stats.SubType)
	require.True(t, stats.IsDurable)
	require.Equal(t, []int64{2, 7, 12}, []int64{stats.MsgBacklog, stats.UnAckedMessages, stats.MsgOutCounter})
	require.Positive(t, stats.BacklogSize)
	require.Less(t, stats.BacklogSize, stats.BytesOutCounter)
	require.Equal(t, options.SubscriptionProperties, stats.SubscriptionProperties)
	require.Len(t, stats.Consumers, 1)
	c := stats.Consumers[0]
	require.Equal(t, "a", c.ConsumerName)
	require.Equal(t, options.Properties, c.Metadata)
	require.Contains(t, c.Address, "127.0.0.1:")
	require.Contains(t, c.ClientVersion, "Pulsar-Go")
}
