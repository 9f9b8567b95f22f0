package moves

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation/failover"
	"parallax/internal/consultest"
	"parallax/internal/entry"
)

func TestRegionsOfSeveralBrokersHoldFailOverAndListWhatWasStranded(t *testing.T) {
	if !*layouts {
		t.Skip("`make chaos` runs this, with -layouts")
	}
	const partitions = 8
	layout := harness.Layout{Brokers: 2, Bookies: 3, Consul: consultest.Start(t, consultest.Options{})}
	m := harness.StartMesh(t, layout, "west", "east", "cent")
	west, east, cent := m.Clusters[0], m.Clusters[1], m.Clusters[2]
	g := harness.Govern(harness.Manual, m.Clusters...)
	topic := harness.Topic("parts")
	west.MustCall(http.MethodPut, harness.TopicPath(topic)+"/partitions", strconv.Itoa(partitions))
	west.WaitApplied(east, cent)

	client, turn := harness.NewClient(t, g.Front.BrokerURL()), 0
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "billing", Type: pulsar.Shared, AckWithResponse: true})
	require.NoError(t, err)
	producer, err := client.CreateProducer(pulsar.ProducerOptions{
		Topic: topic, DisableBatching: true, SendTimeout: -1,
		MessageRouter: func(*pulsar.ProducerMessage, pulsar.TopicMetadata) int { turn++; return turn % partitions },
	})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	send := func(text string) { // once to each partition
		for range partitions {
			_, err := producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte(text)})
			require.NoError(t, err)
		}
	}
	receive := func(text string) {
		for range partitions {
			got, err := consumer.Receive(ctx)
			require.NoError(t, err)
			require.Equal(t, text, string(got.Payload()))
			require.NoError(t, consumer.Ack(got))
		}
	}
	spread := func(c *harness.Cluster) {
		first := topic + "-partition-0"
		for i := 1; i < partitions; i++ {
			if other := fmt.Sprint(topic, "-partition-", i); c.BundlePath(other) != c.BundlePath(first) {
				if owner := c.Owner(first); c.Owner(other) == owner {
					c.Move(other, c.Other(owner))
				}
				return
			}
		}
		t.Fatal("all partitions are in one bundle")
	}
	spread(west)
	spread(east)

	for _, to := range []*harness.Cluster{east, west} {
		send("before " + to.Name)
		receive("before " + to.Name)
		var report struct{ Moves []failover.Result }
		require.NoError(t, json.Unmarshal([]byte(g.Switchover(to, "--json")), &report))
		require.Equal(t, partitions, report.Moves[0].Held.Topics)
		require.Zero(t, report.Moves[0].Held.Unacked)
	}

	west.Operate("admin", "replication", "pause", "--to", east.Name, topic)
	west.Operate("admin", "replication", "pause", "--to", cent.Name, topic)
	consumer.Close()
	send("stranded")
	for _, b := range west.Brokers {
		b.Kill()
	}
	require.Regexp(t, `east is complete through 20.*\n(.*\n)*.*east holds 8 subscriptions`, cent.Operate("failover", harness.Namespace, "--dry-run"))

	east.Operate("admin", "namespaces", "set-failover", harness.Namespace, "--regions", "west,east,cent", "--automatic")
	cent.WaitActive(east)
	consumer, err = client.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "billing", Type: pulsar.Shared, AckWithResponse: true})
	require.NoError(t, err)
	send("after")
	receive("after")

	for _, b := range west.Brokers {
		b.Launch()
	}
	west.WaitReady()
	west.WaitActive(east)
	west.Operate("admin", "replication", "resume", "--to", east.Name, topic)
	receive("stranded")
	harness.Eventually(t, func() error {
		r := cent.TryOperate("stranded", harness.Namespace)
		if r.Code != 0 || !strings.Contains(r.Stdout, "Stranded: 8 messages in 8 entries") {
			return fmt.Errorf("exit code %d: %s%s", r.Code, r.Stdout, r.Stderr)
		}
		return nil
	})

	// Without the policy, a gateway serves its own region, whose ids must be above those that clients have had.
	moveOf := func(site *harness.Site) int64 {
		id, err := site.Producer(pulsar.ProducerOptions{Topic: topic + "-partition-0"}).Send(ctx, &pulsar.ProducerMessage{})
		require.NoError(t, err)
		return id.LedgerID() >> entry.LedgerBits
	}
	last := moveOf(east.Site)
	cent.Operate("admin", "namespaces", "remove-failover", harness.Namespace)
	require.Greater(t, moveOf(cent.Site), last)
}
