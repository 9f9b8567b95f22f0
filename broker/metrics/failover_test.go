package metrics_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/federation/status/tally"
	"parallax/internal/names"
)

func TestTheCostOfAFailoverIsToldByTheActiveRegion(t *testing.T) {
	const move = "{namespace=public/default,remote_cluster=absent}"
	inRegion(t, 0, func(t *testing.T, r region) {
		both := []string{r.Name, "absent"}
		require.NoError(t, r.Federation.CreateCluster(t.Context(), federation.Cluster{Name: "absent"}))
		require.NoError(t, r.Federation.UpdateTenant(t.Context(), federation.Tenant{Name: names.Default.Tenant, AllowedClusters: both}))
		require.Empty(t, r.expect(nil).labels("parallax_failover_policy"))
		require.NoError(t, r.Federation.SetClusters(t.Context(), names.Default, both))
		r.subscribe("a", "s")
		require.Empty(t, r.expect(values{"parallax_failover_policy" + inNamespace: 0}).labels("parallax_failover_ready"), "a local subscription is meant to stay")

		require.NoError(t, r.Federation.SetFailover(t.Context(), names.Default, policy.Failover{Regions: both, Automatic: true}))
		r.publish("a", 2)
		time.Sleep(time.Minute)
		r.publish("b", 1)
		time.Sleep(time.Minute)
		got := r.expect(values{
			"parallax_failover_policy" + inNamespace: 2, "parallax_failover_active" + inNamespace: 1,
			"parallax_failover_ready" + move: 0, "parallax_failover_stopped_topics" + move: 2,
			"parallax_failover_stranded_entries" + move: 3, "parallax_failover_stranded_messages" + move: 3,
			"parallax_failover_stranded_age_seconds" + move: 120, "parallax_failover_unprotected_subscriptions" + move: 0,
			"parallax_failover_subscriptions{namespace=public/default,remote_cluster=absent,state=unknown}": 1,
		})
		cost := r.Broker.Survey(t.Context(), tally.Scope{}).Costs.Of(names.Default, "absent")
		require.Equal(t, tally.Stranded{Entries: 3, Messages: 3, Bytes: uint64(got["parallax_failover_stranded_bytes"+move]), Seconds: 120}, cost.Stranded)
		require.Positive(t, cost.Stranded.Bytes)
		require.Equal(t, map[federation.Exposure]int{federation.ExposedUnknown: 1}, cost.Unprotected)

		last := r.Federation.View().LastMove(names.Default)
		require.NoError(t, r.Federation.Activate(t.Context(), names.Default, last.Number, "absent", federation.ByFailover))
		got = r.expect(values{"parallax_failover_active" + inNamespace: 0})
		require.Greater(t, got["parallax_failover_move_number"+inNamespace], float64(last.Number))
		require.Empty(t, got.labels("parallax_failover_ready"))
		require.Empty(t, r.Broker.Survey(t.Context(), tally.Scope{}).Costs)
	})
}
