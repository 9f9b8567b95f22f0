package main

import (
	"slices"
	"time"

	"parallax/e2e/harness"
)

const (
	subscriptionsName = "replicated-subscription"
	// subscriptionRounds is odd, so that the median is a measured figure.
	subscriptionRounds = 15
)

// ackingWorkloads are the cheapest acks to carry for each message, and the dearest.
var ackingWorkloads = []workload{
	{name: "batched, with cumulative acks", messages: 300_000, batched: true},
	{name: "unbatched, with an ack for each message", messages: 100_000, ackEach: true},
}

func compareSubscriptions(t harness.T) {
	for _, w := range ackingWorkloads {
		harness.Within(t, w.sized().compareWithLocal)
	}
}

// compareWithLocal runs w on one pair of regions, with a replicated subscription
// and a local one by turns, so that what else the machine does weighs on both alike.
// Each has a topic of its own, and its producer and consumer on A.
func (w workload) compareWithLocal(t harness.T) {
	printTitle(subscriptionsName, w.name)
	type kind struct {
		pair
		rates []float64
		cpu   time.Duration
	}
	regions := newPair(t, w)
	local, replicated := &kind{pair: *regions}, &kind{pair: *regions}
	local.to, local.topic = regions.a.Site, harness.Topic("local")
	replicated.to, replicated.topic, replicated.replicated = regions.a.Site, harness.Topic("replicated"), true
	kinds := []*kind{local, replicated}
	for _, k := range kinds {
		k.run(w, (*pair).live) // warms both processes up
	}

	var ratios []float64
	for round := range subscriptionRounds {
		for _, k := range kinds {
			before := regions.usage().CPU // a run's own figure ends before B has the last of its messages and acks
			k.rates = append(k.rates, float64(w.messages)/k.run(w, (*pair).live).elapsed.Seconds())
			k.cpu += regions.usage().CPU - before
		}
		slices.Reverse(kinds)
		ratios = append(ratios, 100*replicated.rates[round]/local.rates[round])
	}

	perMessage := func(k *kind) float64 { return float64(k.cpu.Microseconds()) / float64(subscriptionRounds*w.messages) }
	printFigure("runs of each kind", "%d of %d messages", subscriptionRounds, w.messages)
	printFigure("local subscription, median", "%.0f messages/s", median(local.rates))
	printFigure("replicated subscription, median", "%.0f messages/s", median(replicated.rates))
	printFigure("share of local, median of the rounds", "%.0f%% (%.0f%% to %.0f%%)", median(ratios), slices.Min(ratios), slices.Max(ratios))
	printFigure("CPU of both servers: local, replicated", "%.1f and %.1f µs/msg", perMessage(local), perMessage(replicated))
}
