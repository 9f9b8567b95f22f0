package metrics_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/internal/cputest"
	"parallax/internal/names"
	"parallax/internal/telemetry/export"
	"parallax/internal/telemetry/telemetrytest"
)

// BenchmarkScrape scrapes /metrics, compressed as Prometheus asks for it, at a
// broker with the default cap and 10,000 topics. Each is replicated to a second
// region and has a subscription with a backlog. The CPU time is the whole process's.
func BenchmarkScrape(b *testing.B) {
	const topics, budget = 10_000, 500 * time.Millisecond
	west := replicatedTopics(b, topics)
	exporter, err := export.Start(b.Context(), export.Options{Cluster: west.Name, Role: "broker"})
	require.NoError(b, err)
	defer func() { require.NoError(b, exporter.Close(b.Context())) }()
	exporter.Add(west.Broker)
	exporter.Routes(west.Mux, west.Broker.Ready)

	var response *httptest.ResponseRecorder
	began := cputest.Spent(b)
	for b.Loop() {
		request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
		request.Header.Set("Accept-Encoding", "gzip")
		response = httptest.NewRecorder()
		west.Mux.ServeHTTP(response, request)
	}
	each := (cputest.Spent(b) - began) / time.Duration(b.N)

	unzipped, err := gzip.NewReader(response.Body)
	require.NoError(b, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(b, err)
	require.Equal(b, broker.DefaultMetricsTopics+1, bytes.Count(text, []byte("\npulsar_replication_backlog{")))
	b.ReportMetric(each.Seconds(), "cpu-s/scrape")
	b.ReportMetric(float64(bytes.Count(text, []byte("\np"))), "series")
	if each > budget {
		b.Errorf("a scrape took %v of CPU, and may take %v", each, budget)
	}
}

func replicatedTopics(b *testing.B, topics int) *brokertest.Region {
	configure := func(o *broker.Options) {
		o.MetricsTopics, o.Log = broker.DefaultMetricsTopics, slog.New(slog.DiscardHandler)
	}
	west := brokertest.Start(b, brokertest.Options{Name: "west", Configure: configure})
	east := brokertest.Start(b, brokertest.Options{Name: "east", Configure: configure})
	both := []string{west.Name, east.Name}
	for r, other := range map[*brokertest.Region]*brokertest.Region{west: east, east: west} {
		require.NoError(b, r.Federation.CreateCluster(b.Context(), federation.Cluster{Name: other.Name, BrokerServiceURL: other.BrokerURL}))
		require.NoError(b, r.Federation.UpdateTenant(b.Context(), federation.Tenant{Name: names.Default.Tenant, AllowedClusters: both}))
		require.NoError(b, r.Federation.SetClusters(b.Context(), names.Default, both))
	}

	var creating errgroup.Group
	creating.SetLimit(128)
	for i := range topics {
		creating.Go(func() error {
			name := named(fmt.Sprint("orders-", i))
			p, err := west.Producer(name)
			if err != nil {
				return err
			}
			p.Send(brokertest.Message{Text: "order"})
			return west.Broker.CreateSubscription(b.Context(), name, "billing", subscription.Start{Earliest: true}, nil)
		})
	}
	require.NoError(b, creating.Wait())
	require.Eventually(b, func() bool {
		return telemetrytest.Read(east.Broker)["parallax_link_topics{remote_cluster=west,state=replicating}"] == float64(topics) &&
			telemetrytest.Read(west.Broker)["parallax_link_backlog_entries{remote_cluster=east}"] == 0
	}, 5*time.Minute, 2*time.Second)
	return west
}
