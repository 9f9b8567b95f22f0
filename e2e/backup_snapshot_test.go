package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/broker/restore"
	"parallax/e2e/harness"
	"parallax/internal/consultest"
)

// olderSnapshotIsRestored puts a snapshot of Consul back under a running region, and then under a stopped one.
func olderSnapshotIsRestored(t *testing.T, bucket *harness.Bucket) {
	const jobs, wentBack = "persistent://public/default/jobs", "has gone back in time"
	west := harness.StartCluster(t, "west", harness.Layout{Brokers: 1, Bookies: 3, Settings: offloading(bucket, harness.Settings{
		"managedLedgerOffloadThresholdInSeconds": "0", "metadataStoreSessionTimeoutMillis": "20000",
	})})
	broker, snapshots := west.Brokers[0], west.Consul.Client().Snapshot()
	west.Consumer(jobs, "work").Close()
	texts, acknowledged := numbered(t, west.Site, jobs, 0, 10), 0
	// outgrow takes a snapshot, and then stores ledgers and objects that it lacks.
	outgrow := func() (putBack func()) {
		saved, _, err := snapshots.Save(nil)
		require.NoError(t, err)
		defer saved.Close()
		snapshot, err := io.ReadAll(saved)
		require.NoError(t, err)
		texts = append(texts, numbered(t, west.Site, jobs, len(texts), len(texts)+150)...)
		unload(west.Site, jobs)
		waitSealed(t, west.Site, jobs, offBookies)
		texts = append(texts, numbered(t, west.Site, jobs, len(texts), len(texts)+10)...)
		return func() { require.NoError(t, snapshots.Restore(nil, bytes.NewReader(snapshot))) }
	}
	recoverAll := func() {
		require.Contains(t, broker.StartRefused().Stderr, "--from-store")
		command := harness.Command{Env: bucket.Settings(), Args: []string{
			"admin", "metadata", "restore", filepath.Join(t.TempDir(), "new"), "--from-store", "--cluster", "west", "--consul", west.Consul.Address, "--bookies", "3",
		}}
		dry := harness.Command{Env: command.Env, Args: append(slices.Clone(command.Args), "--dry-run")}
		harness.WaitFor(t, "the snapshot's sessions to end", func() bool { return harness.Start(t, dry).Wait().Code == 0 })
		restoring := harness.Start(t, command)
		restoring.WaitOutput("Waiting for 3 bookies")
		for _, b := range west.Bookies {
			b.Launch()
		}
		result := restoring.Wait()
		require.Zero(t, result.Code, result.Stderr)
		requireRefusal(t, harness.Start(t, command), "exists: name a new file")
		broker.Start()
		west.WaitReady()
		adminAt(t, west.Site, "metadata", "collect")
		harness.WaitFor(t, "the garbage to go", func() bool { return len(garbageOf(t, west.Site).Ledgers) == 0 })
		consumer := west.Consumer(jobs, "work")
		requireNext(t, consumer, texts[acknowledged:]...)
		consumer.Close()
		acknowledged = len(texts)
	}

	outgrow()()
	for _, n := range west.Nodes() {
		require.Contains(t, n.WaitEnded().Stderr, wentBack)
	}
	recoverAll()

	putBack := outgrow()
	for _, n := range west.Nodes() {
		n.Stop()
	}
	putBack()
	broker.Launch() // alone, it cannot know
	broker.Process().WaitOutput("only 0 of 3 bookies confirm")
	for _, b := range west.Bookies {
		require.Contains(t, b.StartRefused().Stderr, wentBack)
	}
	require.Contains(t, broker.WaitEnded().Stderr, wentBack)
	recoverAll()
}

// securedRegionIsRestored has tokens and only TLS, and a peer that joined after the backup.
func securedRegionIsRestored(t *testing.T, bucket *harness.Bucket) {
	r, consul, dir := newTLSRegion(t), consultest.Start(t, consultest.Options{Persistent: true}), t.TempDir()
	settings := r.settings()
	settings["brokerClientTlsEnabled"] = "true"
	east := harness.Start(t, harness.Command{Args: []string{"standalone", "--cluster", "east", "--data", t.TempDir()}, Env: maps.Clone(settings)})
	u := roleUser{t, "west", consul.Address, offloading(bucket, settings)}
	broker, bookie := u.start("broker"), u.bookie("one", dir)
	admin := func(at *harness.Process, args ...string) {
		t.Helper()
		at.WaitOutput(brokerIsReady)
		result := harness.Exec(t, append([]string{
			"admin", "--admin-url", readyField(at, "webServiceUrlTls"), "--tls-trust-cert-path", r.ca.File,
			"--auth-plugin", settings["brokerClientAuthenticationPlugin"], "--auth-params", settings["brokerClientAuthenticationParameters"],
		}, args...)...)
		require.Zero(t, result.Code, result.Stderr)
	}
	bookie.WaitOutput(bookieIsReady)
	file := filepath.Join(t.TempDir(), "west.backup")
	admin(broker, "metadata", "backup", file)

	const topic = "persistent://acme/orders/jobs"
	admin(east, "clusters", "join", readyField(broker, "webServiceUrlTls"))
	admin(east, "tenants", "create", "acme", "--allowed-clusters", "west,east")
	admin(east, "namespaces", "create", "acme/orders", "--clusters", "west")
	harness.WaitFor(t, "the namespace", func() bool {
		_, text := r.get(readyField(broker, "webServiceUrlTls") + "/admin/v2/namespaces/acme")
		return strings.Contains(text, "acme/orders")
	})
	admin(broker, "topics", "create-subscription", topic, "-s", "work")
	client := r.client(readyField(broker, "brokerServiceUrlTls"), r.ca.File)
	producer, err := client.CreateProducer(entryEach(topic))
	require.NoError(t, err)
	var texts []string
	for n := range 150 {
		texts = append(texts, strconv.Itoa(n))
		publishText(t, producer, texts[n])
	}
	client.Close()
	admin(broker, "topics", "unload", topic)
	admin(broker, "topics", "offload", topic, "--size-threshold", "1")
	admin(broker, "topics", "offload-status", topic, "--wait-complete")
	broker.Kill()
	bookie.Kill()
	consul.Wipe()
	consul.Start()

	restoring := harness.Start(t, harness.Command{Env: u.env, Args: []string{
		"admin", "metadata", "restore", file, "--cluster", "west", "--consul", consul.Address, "--bookies", "1", "--json",
		"--peer", readyField(east, "webServiceUrlTls"),
	}})
	restoring.WaitOutput("Waiting for 1 bookies")
	u.bookie("one", dir)
	result := restoring.Wait()
	require.Zero(t, result.Code, result.Stderr)
	var report restore.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
	require.Positive(t, report.Offloaded)
	require.Len(t, report.Peers, 1)
	require.Positive(t, report.Peers[0].Changed, report.Peers[0].Problem)
	require.Empty(t, report.MissingNamespaces)

	broker = u.start("broker")
	admin(broker, "metadata", "collect", "--dry-run")
	consumer, err := r.client(readyField(broker, "brokerServiceUrlTls"), r.ca.File).Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "work"})
	require.NoError(t, err)
	requireNext(t, consumer, texts...)
}
