package metrics_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/entry"
	"parallax/internal/names"
)

const age = "parallax_subscription_oldest_unacked_age_seconds"

func TestValuesOfATopicAndItsSubscriptions(t *testing.T) {
	inRegion(t, 10, func(t *testing.T, r region) {
		r.subscribe("a", "idle")
		ids := r.publish("a", 9)
		_, err := r.Producer(named("a"))
		require.NoError(t, err)
		r.consume("a", "busy", subscription.Exclusive, 100).AckCumulative(subscription.Ack{ID: ids[5]})
		time.Sleep(5 * time.Second)

		stats, err := r.Broker.Stats(t.Context(), named("a"))
		require.NoError(t, err)
		bytes, a, busy := float64(stats.BytesInCounter), ofTopic("a"), ofSubscription("a", "busy")
		r.expect(values{
			"pulsar_topics_count" + inNamespace: 1,
			"pulsar_producers_count" + a:        1, "pulsar_consumers_count" + a: 1, "pulsar_subscriptions_count" + a: 2,
			"pulsar_rate_in" + a: 1, "pulsar_throughput_in" + a: bytes / 9,
			"pulsar_rate_out" + a: 1, "pulsar_throughput_out" + a: bytes / 9,
			"pulsar_in_messages_total" + a: 9, "pulsar_in_bytes_total" + a: bytes,
			"pulsar_msg_backlog" + a: 12, "pulsar_storage_backlog_size" + a: bytes, "pulsar_storage_backlog_age_seconds" + a: 5,
			"pulsar_storage_size" + a: bytes, "pulsar_storage_logical_size" + a: bytes,
			"pulsar_storage_write_rate" + a: 1, "pulsar_storage_read_rate" + a: 1,
			"pulsar_storage_write_latency_le_0_5" + a: 9, "pulsar_storage_write_latency_le_1" + a: 0, "pulsar_storage_write_latency_count" + a: 9,
			"pulsar_entry_size_le_128" + a: 9, "pulsar_entry_size_le_overflow" + a: 0, "pulsar_entry_size_sum" + a: bytes,
			"pulsar_subscription_back_log" + busy: 3, "pulsar_subscription_back_log" + ofSubscription("a", "idle"): 9,
			"pulsar_subscription_msg_rate_out" + busy: 1, "pulsar_subscription_consumers_count" + busy: 1,
			"pulsar_out_messages_total" + busy: 9, "pulsar_out_bytes_total" + busy: bytes, age + busy: 5,
			"parallax_publish_latency_seconds_count": 9, "parallax_metrics_topics_omitted": 0, "parallax_topics_not_loaded": 0,
		})

		time.Sleep(2 * time.Minute)
		r.expect(values{"pulsar_rate_in" + a: 0, "pulsar_entry_size_le_128" + a: 0, "pulsar_in_messages_total" + a: 9, age + busy: 125})
		require.NoError(t, r.Broker.DeleteTopic(t.Context(), named("a"), true))
		require.Empty(t, r.expect(nil).labels("pulsar_in_messages_total"))
	})
}

func TestRedeliveriesAreCountedForEveryType(t *testing.T) {
	inRegion(t, 10, func(t *testing.T, r region) {
		const redeliveries = "parallax_subscription_redeliveries_total"
		r.subscribe("a", "shared")
		ids := r.publish("a", 4)
		shared, single := ofSubscription("a", "shared"), ofSubscription("a", "single")
		c := r.consume("a", "shared", subscription.Shared, 100)
		r.expect(values{
			"pulsar_subscription_unacked_messages" + shared: 4, "pulsar_subscription_blocked_on_unacked_messages" + shared: 1,
			redeliveries + shared: 0,
		})
		c.Redeliver(ids[:3], 0, false)
		r.consume("a", "single", subscription.Exclusive, 2).Close()
		r.consume("a", "single", subscription.Exclusive, 100)
		r.expect(values{redeliveries + shared: 3, redeliveries + single: 2})

		require.NoError(t, r.Broker.Seek(t.Context(), named("a"), "single", subscription.Target{ID: &ids[0]}))
		r.consume("a", "single", subscription.Exclusive, 100)
		r.expect(values{redeliveries + single: 2, "pulsar_out_messages_total" + single: 10})
	})
}

// spaced publishes 100 entries each 100 ms, which is more than the cache holds, and returns the first id of each lot.
func (r region) spaced(local string, lots int) (firsts []entry.ID) {
	for range lots {
		firsts = append(firsts, r.publish(local, 100)[0])
		time.Sleep(100 * time.Millisecond)
	}
	return firsts
}

func TestAgeIsBoundedAtOnceAndThenExactWhenTheEntryIsNotCached(t *testing.T) {
	inRegion(t, 10, func(t *testing.T, r region) {
		c := r.consume("a", "s", subscription.Exclusive, 0)
		time.Sleep(time.Hour)
		firsts, key := r.spaced("a", 20), age+ofSubscription("a", "s")
		c.AckCumulative(subscription.Ack{ID: firsts[13]})
		r.expect(values{key: 1})
		synctest.Wait()
		r.expect(values{key: 0.7})

		// While the backlog is worked off, the age keeps up without a scrape.
		c.AckCumulative(subscription.Ack{ID: firsts[15]})
		time.Sleep(2 * time.Second)
		r.expect(values{key: 2.5})

		r.Restart()
		time.Sleep(5 * time.Second)
		stats, err := r.Broker.Stats(t.Context(), named("a"))
		require.NoError(t, err)
		r.expect(values{key: 7.5, "pulsar_storage_backlog_size" + ofTopic("a"): float64(stats.BacklogSize)})
	})
}

func TestScrapeWaitsForNoBookieAndNoClosingTopic(t *testing.T) {
	inRegion(t, 10, func(t *testing.T, r region) {
		r.subscribe("a", "s")
		r.spaced("a", 3)
		p, err := r.Producer(named("closing"))
		require.NoError(t, err)

		release, unloaded := make(chan struct{}), make(chan error)
		r.FS.(*crashfs.FS).Intercept(func(op errorfs.Op) error {
			if strings.Contains(op.Path, "bookie") && (crashfs.IsSync(op) || op.Kind == errorfs.OpFileReadAt) {
				<-release
			}
			return nil
		})
		p.Send(brokertest.Message{})
		go func() { unloaded <- r.Broker.Unload(t.Context(), named("closing")) }()
		began := time.Now()
		for range 2 {
			synctest.Wait()
			r.expect(values{age + ofSubscription("a", "s"): 0.3, "pulsar_msg_backlog" + ofTopic("a"): 300, "parallax_topics_not_loaded": 1})
		}
		require.Equal(t, began, time.Now())
		require.Empty(t, p.Receipts(), "the bookie was stuck")
		close(release)
		require.NoError(t, <-unloaded)
	})
}

func TestBundleMovesAreCounted(t *testing.T) {
	inRegion(t, 0, func(t *testing.T, r region) {
		r.publish("a", 1)
		time.Sleep(5 * time.Second)
		r.expect(values{"parallax_bundles_owned": 4, "parallax_bundle_moves_total{direction=in}": 4, "parallax_bundle_moves_total{direction=out}": 0})
		require.NoError(t, r.Broker.UnloadNamespace(t.Context(), names.Default))
		time.Sleep(5 * time.Second)
		r.expect(values{"parallax_bundles_owned": 4, "parallax_bundle_moves_total{direction=in}": 8, "parallax_bundle_moves_total{direction=out}": 4})
		r.Stop()
		r.expect(values{"parallax_bundles_owned": 0})
	})
}

func TestEveryMetricIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	inRegion(t, 1, func(t *testing.T, r region) {
		both := []string{r.Name, "absent"}
		require.NoError(t, r.Federation.CreateCluster(t.Context(), federation.Cluster{Name: "absent"}))
		require.NoError(t, r.Federation.UpdateTenant(t.Context(), federation.Tenant{Name: names.Default.Tenant, AllowedClusters: both}))
		require.NoError(t, r.Federation.SetClusters(t.Context(), names.Default, both))
		require.NoError(t, r.Federation.SetFailover(t.Context(), names.Default, policy.Failover{Regions: both}))
		r.subscribe("a", "s")
		for name := range r.expect(values{"parallax_link_lag_seconds{remote_cluster=absent}": 0}).sums() {
			if strings.HasPrefix(name, "parallax_") { // a histogram is listed once
				name = strings.TrimSuffix(strings.TrimSuffix(name, "_count"), "_sum")
			}
			if bucket := strings.Index(name, "_le_"); bucket > 0 {
				name = name[bucket:]
			}
			require.True(t, strings.Contains(string(manual), name+"`"), "docs/metrics.md lacks %s", name)
		}
	})
}
