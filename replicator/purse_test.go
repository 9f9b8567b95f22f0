package replicator_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation/policy"
	"parallax/internal/names"
)

// backlogs publishes as many messages to each of some new topics in west.
func (w *world) backlogs(topics, messages int) (all []names.Topic) {
	for i := range topics {
		topic := orders
		topic.Local = fmt.Sprint("backlog-", i)
		w.regions["west"].Publish(topic, slices.Repeat([]brokertest.Message{{Text: "m"}}, messages)...)
		all = append(all, topic)
	}
	return all
}

func (w *world) sent(topic names.Topic) uint64 {
	stats, err := w.regions["west"].Broker.Stats(w.t.Context(), topic)
	require.NoError(w.t, err)
	return stats.Replication["east"].MsgOutCount
}

func TestAPeersRateIsSharedFairlyByTheTopics(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Paused: new(true)})
		topics := w.backlogs(5, 200)
		w.control(policy.LinkControls{Rate: &policy.Rate{Messages: 10}})
		time.Sleep(20 * time.Second)
		var sum uint64
		for _, topic := range topics {
			require.GreaterOrEqual(t, w.sent(topic), uint64(38))
			sum += w.sent(topic)
		}
		require.InDelta(t, 210, sum, float64(len(topics)+1), "a second's worth at the start, and an entry ahead for each")

		stats, err := w.regions["west"].Broker.Stats(t.Context(), topics[0])
		require.NoError(t, err)
		require.Equal(t, "held to a rate limit: 10 messages per 1s for all of west", stats.Replication["east"].Reason)

		w.publish("west", 1, 1)
		time.Sleep(time.Second)
		require.Equal(t, numbers(1, 1), w.texts("east"), "a quiet topic does not wait for the others' backlogs")

		// The links that go leave the whole rate to the one that stays.
		for _, topic := range topics[1:] {
			require.NoError(t, w.regions["west"].Broker.DeleteTopic(t.Context(), topic, true))
		}
		before := w.sent(topics[0])
		time.Sleep(10 * time.Second)
		require.InDelta(t, 100, w.sent(topics[0])-before, 7)
	})
}

func TestPulsarsRateIsEachTopicsOwn(t *testing.T) {
	inWorld(t, setup{configure: func(o *broker.Options) { o.Defaults.ReplicatorDispatchRate.Messages = 10 }}, func(t *testing.T, w *world) {
		topics := w.backlogs(2, 100)
		time.Sleep(5 * time.Second)
		for _, topic := range topics {
			require.InDelta(t, 60, w.sent(topic), 2)
		}
	})
}
