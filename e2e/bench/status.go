package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parallax/e2e/harness"
	"parallax/federation/status"
	"parallax/federation/status/tally"
)

const (
	statusName   = "status"
	statusTopics = 10_000
	statusRuns   = 20
)

// timeStatus runs `parallax status` on two regions of many replicated topics,
// with the other region up, frozen and dead. In the last two, every topic owes it an entry.
// After the first row, the namespace has a failover policy, and each topic a subscription with a backlog.
func timeStatus(t harness.T) {
	f := harness.Federate(t, nil, "a", "b")
	a, b := f.Regions[0], f.Regions[1]
	publishToAll := func() {
		var sends errgroup.Group
		sends.SetLimit(128)
		client := a.Client()
		for i := range statusTopics {
			sends.Go(func() error {
				producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: harness.Topic(fmt.Sprint("t", i)), DisableBatching: true, MaxPendingMessages: 1})
				if err != nil {
					return err
				}
				defer producer.Close()
				_, err = producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: make([]byte, payloadSize)})
				return err
			})
		}
		require.NoError(t, sends.Wait())
	}
	const row = "%-28s %10v %10v %18v\n"
	measure := func(phase string, code int) {
		var took []time.Duration
		before := a.Process().Usage().CPU
		for range statusRuns {
			began := time.Now()
			result := harness.Exec(t, "status", "--admin-url", a.WebURL())
			took = append(took, time.Since(began).Round(time.Millisecond))
			require.Equal(t, code, result.Code, "%s%s", result.Stdout, result.Stderr)
		}
		slices.Sort(took)
		fmt.Printf(row, phase, took[statusRuns/2], took[statusRuns-1], (a.Process().Usage().CPU-before)/statusRuns)
	}

	publishToAll()
	harness.WaitFor(t, "every topic to be replicating in both regions", func() bool {
		var r status.Report
		a.Get("/admin/v2/federation/status", &r)
		return r.Health == status.Healthy && !slices.ContainsFunc(r.Links, func(l status.Link) bool { return l.States[tally.Replicating] != statusTopics })
	})
	fmt.Printf("\n"+row, fmt.Sprintf("status, %d topics", statusTopics), "median", "slowest", "A's CPU per run")
	measure("both regions up", 0)

	a.Operate("admin", "namespaces", "set-failover", harness.Namespace, "--regions", "a,b")
	var creations errgroup.Group
	creations.SetLimit(128)
	admin := a.Admin().Subscriptions()
	for i := range statusTopics {
		creations.Go(func() error {
			name, err := utils.GetTopicName(harness.Topic(fmt.Sprint("t", i)))
			if err != nil {
				return err
			}
			return admin.Create(*name, subscription, utils.Latest)
		})
	}
	require.NoError(t, creations.Wait())
	publishToAll()
	harness.WaitFor(t, "every subscription to be protected", func() bool {
		var r status.Report
		a.Get("/admin/v2/federation/status", &r)
		return r.Health == status.Healthy && len(r.Failover) == 1 && r.Failover[0].Targets[0].State == status.Ready
	})
	measure("with a failover policy", 0)
	b.Pause()
	publishToAll()
	measure("the other frozen", 2)
	b.Kill()
	measure("the other dead", 2)
}
