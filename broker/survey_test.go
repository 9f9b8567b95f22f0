package broker_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/status/tally"
	"parallax/internal/names"
)

func TestSurveyAddsUpTheBrokersAndNamesASilentOne(t *testing.T) {
	t.Parallel()
	r := startRegion(t, 2, nil)
	first, second := r.brokers[0], r.brokers[1]
	config, both := first.Federation, []string{first.Name, "absent"}
	require.NoError(t, config.CreateCluster(t.Context(), federation.Cluster{Name: "absent"}))
	require.NoError(t, config.UpdateTenant(t.Context(), federation.Tenant{Name: names.Default.Tenant, AllowedClusters: both}))
	require.NoError(t, config.SetClusters(t.Context(), names.Default, both))
	r.eventually(func() bool { return len(second.Federation.View().Replicas(names.Default)) == 2 })
	const topics = 12
	for i := range topics {
		name := names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: fmt.Sprint("t", i)}
		r.owner(name).Publish(name, brokertest.Message{}, brokertest.Message{})
	}

	var s tally.Survey
	silent := func(b tally.Broker) bool { return b.Silent }
	r.eventually(func() bool {
		s = first.Broker.Survey(t.Context(), tally.Scope{})
		return s.Unserved == 0 && !slices.ContainsFunc(s.Brokers, silent) && s.Links["absent"].States[tally.Unreachable] == topics
	})
	require.Len(t, s.Brokers, 2)
	require.Equal(t, topics, s.Topics)
	require.EqualValues(t, 2*topics, s.Links["absent"].Backlog)
	require.Len(t, s.Links["absent"].Worst, tally.WorstKept)
	require.Zero(t, first.Broker.Survey(t.Context(), tally.Scope{Tenant: "other"}).Tally)

	second.Mux.Handle(http.MethodPost+" "+broker.PeerPath, http.NotFoundHandler())
	s = first.Broker.Survey(t.Context(), tally.Scope{})
	require.Contains(t, s.Brokers, tally.Broker{Name: nameOf(second), Silent: true})
	require.Equal(t, s.Topics < topics, s.Unserved > 0, "what it holds is missing, and is known to be")
}
