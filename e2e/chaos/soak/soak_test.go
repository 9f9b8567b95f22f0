package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/chaos"
	"parallax/e2e/harness"
)

var length = flag.Duration("length", 0, "for how long to soak; 0 skips it")

const (
	roundLength = 6 * time.Second
	// afterlife is how long a round's deleted topics may have keys: their grace, and as long again to find them.
	afterlife = time.Minute
)

// The namespaces of the steady load, each with one topic.
const (
	moved     = harness.Tenant + "/moved"
	retained  = harness.Tenant + "/retained"
	expiring  = harness.Tenant + "/expiring"
	compacted = harness.Tenant + "/compacted"
)

func topicOf(namespace string) string { return "persistent://" + namespace + "/steady" }

// settings have whatever is kept for a time or up to a size reach its bound within about a minute.
var settings = harness.Settings{
	"managedLedgerMaxEntriesPerLedger":           "200",
	"managedLedgerCacheSizeMB":                   "8",
	"offloadCacheSizeMB":                         "8",
	"replicatedTopicTrimGraceSeconds":            "10",
	"undoGracePeriodSeconds":                     "30",
	"brokerDeleteInactiveTopicsFrequencySeconds": "5",
	harness.InactiveAfter:                        "120", // for a topic that a peer's link makes again
}

func TestMain(m *testing.M) { harness.Main(m) }

type soak struct {
	*harness.Mesh
	t        *testing.T
	logDir   string
	stores   map[string]string // each region's directory of objects
	gateways []*harness.Gateway
	streams  []*stream
	series   []Series
	ended    map[uint64]time.Time // by round
}

func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("`make soak` runs it")
	}
	s, enough := start(t), make(chan struct{})
	west, east := s.Clusters[0].Site, s.Clusters[1].Site
	front := harness.Through(s.gateways...)
	s.streams = []*stream{
		startStream(t, topicOf(moved), front, front, enough), startStream(t, topicOf(retained), west, east, enough),
		startStream(t, topicOf(expiring), east, east, enough), startStream(t, topicOf(compacted), east, west, enough),
	}
	// Nobody reads this one, so only the TTL frees its messages.
	west.Consumer(topicOf(expiring), "unread").Close()

	rounds, began := 0, time.Now()
	for ; time.Since(began) < *length || rounds < LeastReadings; s.sample() {
		rounds++
		passed := t.Run(fmt.Sprint("round ", rounds), func(t *testing.T) {
			chaos.Round(t, s.Mesh, uint64(rounds), roundLength, s.logDir)
			s.visit(t, rounds)
		})
		require.True(t, passed)
		s.ended[uint64(rounds)] = time.Now()
		front.Operate("switchover", moved, "--to", s.Clusters[rounds%2].Name)
		s.requireCaughtUp()
	}
	close(enough)
	s.requireCaughtUp()

	var verdicts []Verdict
	for _, series := range s.series {
		v, err := Judge(series)
		require.NoError(t, err)
		if verdicts = append(verdicts, v); !v.Level() {
			t.Errorf("%s of %s does not level off: %.0f", v.Name, v.Of, v.Readings)
		}
	}
	fmt.Fprintf(os.Stdout, "\n%v: %d rounds and switchovers, beside %d messages on each of %d topics\n\n%s\n",
		time.Since(began).Round(time.Second), rounds, s.streams[0].sent.Load(), len(s.streams), Table(verdicts))
	s.requireEvidence()
}

func start(t *testing.T) *soak {
	s := &soak{t: t, logDir: filepath.Join(os.TempDir(), fmt.Sprint("parallax-soak-", os.Getpid())), stores: map[string]string{}, ended: map[uint64]time.Time{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The logs are in %s", s.logDir)
		}
	})
	layout := harness.Layout{Brokers: 2, Bookies: 3, Settings: maps.Clone(chaos.Settings), LogDir: s.logDir, Own: func(region string) harness.Settings {
		s.stores[region] = t.TempDir()
		return chaos.OffloadTo(s.stores[region])
	}}
	maps.Copy(layout.Settings, settings)
	s.Mesh = harness.StartMesh(t, layout, "west", "east")
	chaos.Prepare(s.Mesh)
	for _, c := range s.Clusters {
		for _, namespace := range []string{moved, retained, expiring, compacted} {
			c.CreateNamespace(namespace, "west", "east")
		}
		s.gateways = append(s.gateways, c.StartGateway(harness.Settings{"gatewayLookupAddress": "advertised"}))
	}
	west := s.Clusters[0]
	west.WaitApplied(s.Clusters[1])
	west.MustCall(http.MethodPost, harness.NamespacePath(retained)+"/retention", `{"retentionTimeInMinutes":1,"retentionSizeInMB":-1}`)
	west.MustCall(http.MethodPost, harness.NamespacePath(expiring)+"/messageTTL", "30")
	west.MustCall(http.MethodPut, harness.NamespacePath(compacted)+"/compactionThreshold", "1000000")
	west.Operate("admin", "namespaces", "set-failover", moved, "--regions", "west,east")
	west.WaitApplied(s.Clusters[1])
	return s
}

// visit is a client of a gateway that comes to the lasting topics, and leaves: it reads
// from their start, and has a replicated subscription of a new name.
func (s *soak) visit(t *testing.T, round int) {
	client := harness.NewClient(t, s.gateways[round%2].BrokerURL())
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for _, namespace := range []string{retained, compacted} {
		topic := topicOf(namespace)
		reader, err := client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID(), ReadCompacted: namespace == compacted})
		require.NoError(t, err)
		for range keys {
			_, err := reader.Next(ctx)
			require.NoError(t, err, topic)
		}
		reader.Close()
		consumer, err := client.Subscribe(pulsar.ConsumerOptions{
			Topic: topic, SubscriptionName: fmt.Sprint("visitor-", round), Type: pulsar.Shared, ReplicateSubscriptionState: true,
		})
		require.NoError(t, err)
		require.NoError(t, consumer.Ack(harness.Receive(t, consumer)))
		require.NoError(t, consumer.Unsubscribe())
		consumer.Close()
	}
}

func (s *soak) requireCaughtUp() {
	for _, stream := range s.streams {
		stream.requireCaughtUp(s.t)
	}
}

// requireEvidence shows that what should have freed the disks had work to do.
func (s *soak) requireEvidence() {
	var stats struct {
		Subscriptions map[string]struct{ TotalMsgExpired int }
		Compaction    struct{ LastCompactionSucceedTimestamp int64 }
	}
	west := s.Clusters[0]
	west.Get(harness.TopicPath(topicOf(expiring))+"/stats", &stats)
	require.Positive(s.t, stats.Subscriptions["unread"].TotalMsgExpired)
	west.Get(harness.TopicPath(topicOf(compacted))+"/stats", &stats)
	require.Positive(s.t, stats.Compaction.LastCompactionSucceedTimestamp)
	require.Positive(s.t, harness.DiskUsage(s.t, s.stores[west.Name]))
}

var (
	memory     = Gauge{"memory", true, 8 * mib}
	goroutines = Gauge{"goroutines", false, 10}
	handles    = Gauge{"file handles", false, 8}
	disk       = Gauge{"disk", true, 4 * mib}
	records    = Gauge{"keys", false, 20}
)

func (s *soak) sample() {
	record := func(of string, g Gauge, reading float64) {
		i := slices.IndexFunc(s.series, func(series Series) bool { return series.Of == of && series.Gauge == g })
		if i < 0 {
			i, s.series = len(s.series), append(s.series, Series{Of: of, Gauge: g})
		}
		s.series[i].Readings = append(s.series[i].Readings, reading)
	}
	process := func(name string, n *harness.Node) {
		record(name, memory, n.Metric("process_resident_memory_bytes"))
		record(name, goroutines, n.Metric("go_goroutines"))
		record(name, handles, n.Metric("process_open_fds"))
	}
	for i, c := range s.Clusters {
		for _, b := range c.Brokers {
			process(b.String(), b.Node)
		}
		for _, b := range c.Bookies {
			process(b.Name, b.Node)
			record(b.Name, disk, float64(harness.DiskUsage(s.t, b.Dir)))
		}
		process(c.Name+"-gateway", s.gateways[i].Node)
		record(c.Name+"-objects", disk, float64(harness.DiskUsage(s.t, s.stores[c.Name])))
		keys, _, err := c.Consul.Client().KV().Keys("parallax/", "", nil)
		require.NoError(s.t, err)
		// The configuration keeps a tombstone of every name that it has had, and each round has new names.
		// How many rounds are in their afterlife tells only how fast the machine is.
		keys = slices.DeleteFunc(keys, func(key string) bool {
			return strings.HasPrefix(key, "parallax/"+c.Name+"/federation/") || time.Since(s.ended[chaos.RoundOf(key)]) < afterlife
		})
		record(c.Name+"-consul", records, float64(len(keys)))
	}
}
