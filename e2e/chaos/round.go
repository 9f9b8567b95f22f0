package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"parallax/e2e/harness"
)

// Prepare adds to new regions what every plan needs.
func Prepare(m *harness.Mesh) {
	for _, c := range m.Clusters {
		c.CreateNamespace(pairNamespace, m.Clusters[0].Name, m.Clusters[1].Name)
	}
}

var roundSuffix = regexp.MustCompile(`-round-(\d+)`)

// RoundOf returns the seed of the Round whose topic a text names, or 0.
func RoundOf(text string) (seed uint64) {
	if m := roundSuffix.FindStringSubmatch(text); m != nil {
		seed, _ = strconv.ParseUint(m[1], 10, 64) // Round wrote it
	}
	return seed
}

// Round runs a seed's workloads and chores, and no fault, in Prepared regions that
// outlive t. It judges them as Run does, and then deletes their topics. Its clients
// close when t ends. No two rounds in the same regions may have the same seed.
func Round(t harness.T, m *harness.Mesh, seed uint64, length time.Duration, logDir string) Outcome {
	t.Helper()
	plan, random := Plan{Seed: seed, Length: length, suffix: fmt.Sprint("-round-", seed)}, rand.New(rand.NewPCG(seed, 0))
	for _, c := range m.Clusters {
		plan.Regions, plan.Brokers, plan.Bookies = append(plan.Regions, c.Name), len(c.Brokers), len(c.Bookies)
	}
	plan.drawTopics(random)
	plan.drawFeatures(random)
	r := newRun(t, plan, logDir)
	r.Mesh = m
	outcome := r.carryOut(logDir)
	if !t.Failed() {
		r.deleteTopics()
	}
	return outcome
}

func (r *run) deleteTopics() {
	for _, topic := range r.Topics {
		path := topic.path()
		if topic.Partitions > 0 {
			path += "/partitions"
		}
		for region := range topic.Regions {
			remove := r.call(region, http.MethodDelete, path+"?force=true", "", http.StatusNotFound)
			harness.Eventually(r.t, func() error { return remove(context.Background()) })
		}
	}
}
