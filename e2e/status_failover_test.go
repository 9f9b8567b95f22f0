package e2e

import (
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func TestStatusTellsWhatAFailoverWouldCost(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	u, topic := cliAt(t, west), harness.Topic("orders")
	const row = `\nacme/everywhere: west → east +`
	statusShows(u, "status", 0, `no failover policy: acme/everywhere\n`)

	consumer := west.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "billing", ReplicateSubscriptionState: true, AckWithResponse: true})
	statusShows(u, "status", 0, row+`unprotected .* 0/1\n`, `billing on acme/everywhere/orders: it is Exclusive or Failover`)

	west.Operate("admin", "namespaces", "set-failover", harness.Namespace, "--regions", "west,east")
	producer := west.Producer(pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: time.Hour})
	publishBatch := func(messages int, to ...string) {
		outcomes := make(chan error, messages)
		for range messages {
			producer.SendAsync(t.Context(), &pulsar.ProducerMessage{Payload: []byte("x"), ReplicationClusters: to},
				func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { outcomes <- err })
		}
		require.NoError(t, producer.FlushWithCtx(t.Context()))
		for range messages {
			require.NoError(t, <-outcomes)
		}
	}
	acknowledge := func(messages int) {
		for range messages {
			message, err := consumer.Receive(t.Context())
			require.NoError(t, err)
			require.NoError(t, consumer.Ack(message))
		}
	}
	publishBatch(1)
	const ready = row + `ready +0 +0 B +0s +0 +1/1\n  active in west; failover is manual\n`
	statusShows(cliAt(t, east), "status", 0, ready)

	// A batch is one entry and five messages, and an ack cannot cross either.
	f.Relay(west, east).Cut()
	publishBatch(5)
	acknowledge(1)
	statusShows(u, "status", 2, row+`unavailable +5 +\d+ B +\S+ +1 +0/1\n`, `no region could take acme/everywhere over from west`)
	require.Equal(t, 1.0, west.Metric("parallax_failover_stranded_entries", "remote_cluster", "east"))
	require.Equal(t, 1.0, west.Metric("parallax_failover_pending_acks", "remote_cluster", "east"))
	f.Relay(west, east).Heal()
	acknowledge(5)
	statusShows(u, "status", 0, ready)

	publishBatch(1, "west")
	statusShows(u, "status", 2, row+`unprotected `, `billing on acme/everywhere/orders: .* was not addressed to east`,
		`\nDegraded: 1 subscription of acme/everywhere could miss messages after a move to east`)
	require.Equal(t, 1.0, west.Metric("parallax_failover_unprotected_subscriptions", "remote_cluster", "east"))
	acknowledge(1)
	statusShows(u, "status", 0, ready)

	producer.Close() // later, each would wait for the dead region
	consumer.Close()
	west.Kill()
	statusShows(cliAt(t, east), "status", 2, row+`unknown( +\?){5}\n`, "`parallax failover --from west`")
}
