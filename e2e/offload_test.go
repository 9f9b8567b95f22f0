package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

var longTiering = flag.Bool("tiering", false, "also wait out an object store's timeouts, and kill brokers that hand over to others")

// TestTieredStorage has one SeaweedFS, in which each scenario has a bucket.
func TestTieredStorage(t *testing.T) {
	t.Parallel()
	store := harness.StartObjectStore(t)
	scenarios := map[string]func(*testing.T, *harness.Bucket){
		"everybody reads through": everybodyReadsThrough,
		"down and damaged":        storeIsDownAndDamaged,
		"killed at each step":     killedAlone,
	}
	if *longTiering {
		scenarios["slow"], scenarios["killed with a takeover"] = storeIsSlow, killedWithATakeover
		scenarios["older snapshot"], scenarios["secured restore"] = olderSnapshotIsRestored, securedRegionIsRestored
	}
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, store.NewBucket(t))
		})
	}
}

// offloading has a broker seal a ledger after 100 entries, and free at once what it can.
func offloading(b *harness.Bucket, more harness.Settings) harness.Settings {
	settings := harness.Settings{
		"managedLedgerMaxEntriesPerLedger": "100", "managedLedgerMinLedgerRolloverTimeMinutes": "0", "managedLedgerOffloadDeletionLagMs": "0",
		"retentionCheckIntervalInSeconds": "1", "replicatedTopicTrimGraceSeconds": "0", "undoGracePeriodSeconds": "0",
		"s3ManagedLedgerOffloadReadBufferSizeInBytes": "2048",
	}
	maps.Copy(settings, b.Settings())
	maps.Copy(settings, more)
	return settings
}

// ledgerCopies is where a ledger is.
type ledgerCopies struct {
	ID         int64 `json:"ledgerId"`
	Offloaded  bool  `json:"offloaded"`
	OffBookies bool  `json:"bookkeeperDeleted"`
}

func offloaded(l ledgerCopies) bool  { return l.Offloaded }
func offBookies(l ledgerCopies) bool { return l.OffBookies }

// waitSealed waits until a topic has sealed ledgers, and each is as wanted. It returns them.
func waitSealed(t *testing.T, r *harness.Site, topic string, wanted func(ledgerCopies) bool) (sealed []ledgerCopies) {
	t.Helper()
	harness.Eventually(t, func() error {
		var stats struct{ Ledgers []ledgerCopies }
		if err := r.TryGet(t.Context(), harness.TopicPath(topic)+"/internalStats", &stats); err != nil {
			return err
		}
		sealed = stats.Ledgers[:len(stats.Ledgers)-1]
		for _, l := range sealed {
			if !wanted(l) {
				return fmt.Errorf("the ledgers of %s are %+v", topic, sealed)
			}
		}
		if len(sealed) == 0 {
			return fmt.Errorf("%s has no sealed ledger", topic)
		}
		return nil
	})
	return sealed
}

// unload seals a topic's open ledger, and takes its entries out of the broker's cache.
func unload(r *harness.Site, topic string) {
	r.MustCall(http.MethodPut, harness.TopicPath(topic)+"/unload", "")
}

// sealedStream publishes n messages to a topic, in sealed ledgers that the subscription "keep" holds.
func sealedStream(r *harness.Site, topic string, n int) *harness.Stream {
	r.Consumer(topic, "keep").Close()
	s := r.Stream(entryEach(topic))
	for range n / 50 {
		s.Send(50)
	}
	s.End()
	unload(r, topic)
	return s
}

func waitObjects(t *testing.T, b *harness.Bucket, folder string, n int) {
	t.Helper()
	harness.Eventually(t, func() error {
		keys := strings.Join(b.Keys(), "\n")
		if got := strings.Count(keys, folder); got != n {
			return fmt.Errorf("the bucket has %d objects in %s, not %d:\n%s", got, folder, n, keys)
		}
		return nil
	})
}

func readFromStart(t *testing.T, r *harness.Site, topic string) pulsar.Reader {
	t.Helper()
	reader, err := r.Client().CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID(), BackoffPolicyFunc: harness.SteadyBackoff})
	require.NoError(t, err)
	return reader
}

func everybodyReadsThrough(t *testing.T, bucket *harness.Bucket) {
	// An upload that an unload cuts short can still land afterwards, and only a full listing finds that.
	settings := map[string]harness.Settings{"west": offloading(bucket, harness.Settings{"offloadCollectIntervalSeconds": "2"})}
	f := harness.FederateWith(t, func(t harness.T, name string) *harness.Region { return harness.StartRegion(t, name, settings[name]) }, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	const local, aged = harness.Tenant + "/local", harness.Tenant + "/aged"
	bySize, byCommand, byAge := harness.Topic("by-size"), "persistent://"+local+"/by-command", "persistent://"+aged+"/by-age"
	west.CreateNamespace(local, "west")
	west.CreateNamespace(aged, "west")

	// The threshold reaches east, and the bucket does not.
	west.Operate("admin", "namespaces", "set-offload-threshold", harness.Namespace, "--size", "1")
	west.WaitApplied(east)
	require.JSONEq(t, `{"managedLedgerOffloadThresholdInBytes":1}`, east.MustCall(http.MethodGet, everywherePath+"/offloadPolicies", ""))
	exported := west.MustCall(http.MethodGet, "/admin/v2/federation/configuration", "")
	require.Contains(t, exported, "offloadThreshold: 1B")
	require.NotContains(t, exported, bucket.Name)

	atEast := east.Tail(bySize, "keep")
	f.Cut(west, east)
	sized, commanded, old := sealedStream(west.Site, bySize, 500), sealedStream(west.Site, byCommand, 200), sealedStream(west.Site, byAge, 200)
	west.Operate("admin", "topicPolicies", "set-offload-policies", byAge, "--offloadAfterThresholdInSeconds", "1")
	require.Contains(t, west.MustCall(http.MethodGet, harness.TopicPath(byCommand)+"/offload", ""), "NOT_RUN")
	west.Operate("admin", "topics", "offload", byCommand, "--size-threshold", "0")
	west.Operate("admin", "topics", "offload-status", byCommand, "--wait-complete")
	for topic, folder := range map[string]string{bySize: "/by-size.", byCommand: "/by-command.", byAge: "/by-age."} {
		waitObjects(t, bucket, folder, len(waitSealed(t, west.Site, topic, offBookies)))
	}
	require.Zero(t, west.Metric("pulsar_storage_size", "topic", bySize))
	require.EqualValues(t, west.Stats(bySize).StorageSize, west.Metric("pulsar_storage_offloaded_size", "topic", bySize))
	west.Kill()
	west.Start()

	reader := readFromStart(t, west.Site, bySize)
	var all []pulsar.Message
	for i := range sized.Sent() {
		all = append(all, readNext(t, reader))
		require.Contains(t, string(all[i].Payload()), fmt.Sprintf(" %d ", i))
	}
	reader.Close()
	require.Positive(t, west.Metric("parallax_offload_bytes_total", "operation", "read"))

	// Each starts at the end, so that no message is on its way when it seeks.
	afterSeek := func(subscription string, seek func(pulsar.Consumer) error) pulsar.Message {
		c := west.Subscribe(pulsar.ConsumerOptions{Topic: bySize, SubscriptionName: subscription, StartMessageIDInclusive: true})
		require.NoError(t, seek(c))
		defer func() { require.NoError(t, c.Unsubscribe()) }()
		return harness.Receive(t, c)
	}
	require.Equal(t, all[250].Payload(), afterSeek("by-id", func(c pulsar.Consumer) error { return c.Seek(all[250].ID()) }).Payload())
	moment := all[120].PublishTime()
	require.Equal(t, moment, afterSeek("by-time", func(c pulsar.Consumer) error { return c.SeekByTime(moment) }).PublishTime())

	f.Heal(west, east)
	atEast.RequireExactly(sized)
	west.Operate("admin", "namespaces", "set-clusters", local, "--clusters", "west,east", "--backfill")
	east.Tail(byCommand, "late").RequireExactly(commanded)
	waitAnswer(t, west, statusRoute, "east does not apply the offload thresholds of 1 topic")

	// Objects go with the last hold on their ledgers: a subscription, retention, or the topic.
	// Under a cap, which counts them, even a small ledger goes at once.
	west.MustCall(http.MethodPost, "/admin/v2/tenants/"+harness.Tenant+"/storageCap", "1000000000")
	require.GreaterOrEqual(t, west.Metric("parallax_tenant_stored_bytes", "tenant", harness.Tenant), west.Metric("pulsar_storage_offloaded_size", "topic", byAge))
	west.Tail(bySize, "keep").RequireExactly(sized)
	waitObjects(t, bucket, "/by-size.", 0)
	west.MustCall(http.MethodPost, harness.NamespacePath(aged)+"/retention", `{"retentionTimeInMinutes":-1,"retentionSizeInMB":-1}`)
	retained := waitSealed(t, west.Site, byAge, offBookies)
	west.Tail(byAge, "keep").RequireExactly(old)
	west.Operate("admin", "topics", "delete", byCommand, "--force")
	waitObjects(t, bucket, "/by-command.", 0)
	waitObjects(t, bucket, "/by-age.", len(retained))
	west.MustCall(http.MethodDelete, harness.NamespacePath(aged)+"/retention", "")
	waitObjects(t, bucket, "west/", 0)
}
