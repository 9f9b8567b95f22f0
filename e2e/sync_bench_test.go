package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parallax/e2e/harness"
	"parallax/federation/sync"
)

// BenchmarkSync times how long a change takes to show in another region, among
// 10,000 partitioned topics, and how long a region takes to catch up with those.
func BenchmarkSync(b *testing.B) {
	f := harness.Federate(b, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	f.Cut(west, east)
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range 10_000 {
		creating.Go(func() error {
			path := harness.TopicPath(harness.Topic(fmt.Sprint("t", i))) + "/partitions?createLocalTopicOnly=true"
			_, err := harness.Request(context.Background(), http.MethodPut, west.WebURL()+path, "2")
			return err
		})
	}
	require.NoError(b, creating.Wait())
	healed := time.Now()
	f.Heal(west, east)
	west.WaitApplied(east)
	caughtUp := time.Since(healed)
	var topics []string
	east.Get("/admin/v2/persistent/"+harness.Namespace+"/partitioned", &topics)
	require.Len(b, topics, 10_000)
	east.WaitSync(west, sync.InStep)

	var took []time.Duration
	for b.Loop() {
		began, path := time.Now(), fmt.Sprint("/admin/v2/tenants/t", len(took))
		west.MustCall(http.MethodPut, path, `{"allowedClusters":["west"]}`)
		harness.WaitFor(b, "the tenant", func() bool { return east.Call(http.MethodGet, path, "").Status == http.StatusOK })
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1e3, "max-ms")
	b.ReportMetric(caughtUp.Seconds(), "catch-up-s")
}
