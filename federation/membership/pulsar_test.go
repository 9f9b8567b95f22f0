package membership_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/backfill"
	"parallax/federation/failover"
	"parallax/federation/membership"
	"parallax/federation/policy"
	"parallax/federation/pulsarrest/pulsartest"
	"parallax/internal/fault"
	"parallax/internal/names"
)

var (
	legacy     = federation.Cluster{Name: "legacy", ServiceURL: "http://legacy", BrokerServiceURL: "pulsar://legacy:6650"}
	withLegacy = []string{"east", "legacy", "north", "west"}
)

// besidePulsar is inWorld with an Apache Pulsar peer among the clusters of acme/orders.
func besidePulsar(t *testing.T, test func(*testing.T, *world)) {
	inWorld(t, func(t *testing.T, w *world) {
		t.Cleanup(w.net.Serve(t, legacy.Name, &http.Server{Handler: pulsartest.Cluster{}}))
		require.NoError(t, w.west.config.CreateCluster(t.Context(), legacy))
		require.NoError(t, w.west.config.Allow(t.Context(), orders.Tenant, legacy.Name))
		w.west.setClusters(withLegacy...)
		test(t, w)
	})
}

func requireAdvice(t *testing.T, advice []string, text string) {
	t.Helper()
	require.Contains(t, strings.Join(advice, "\n"), text)
}

func TestADrainWaitsForWhatPulsarIsOwedAndNotForPulsar(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		w.east.hold(events, "legacy")
		p, err := w.west.Drain(t.Context(), orders, everyone, "run")
		require.NoError(t, err)
		require.Equal(t, []membership.Owed{{From: "east", To: "legacy", Entries: 5, Topics: 1}}, p.Owed)

		w.east.hold(events)
		p, err = w.west.Drain(t.Context(), orders, everyone, "run")
		require.NoError(t, err)
		require.True(t, p.Drained())
		requireAdvice(t, p.OnPulsar, "take east, north, west off the namespace's clusters there")

		p, err = w.west.Drain(t.Context(), orders, []string{"legacy", "north", "west"}, "other")
		require.NoError(t, err)
		require.True(t, p.Drained())
		requireAdvice(t, p.OnPulsar, "take east off the namespace's clusters there")
	})
}

func TestPulsarIsRetiredOnceItIsOwedNothingAndCanComeBack(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		w.east.hold(events, "legacy")
		r := w.west.step("legacy")
		require.False(t, r.Done)
		require.Len(t, r.Owed, 1)
		require.Equal(t, withLegacy, w.east.config.View().Replicas(orders))

		w.east.hold(events)
		r = w.west.step("legacy")
		require.True(t, r.Done && r.Pulsar && r.Drained())
		requireAdvice(t, r.OnPulsar, "replicationBacklog is 0")
		require.Equal(t, everyone, w.east.config.View().Replicas(orders))
		require.Equal(t, everyone, w.east.config.View().Clusters())

		require.NoError(t, w.east.config.CreateCluster(t.Context(), legacy))
		settle()
		require.True(t, w.west.config.View().IsPulsar("legacy"))

		w.east.hold(events, "legacy")
		r, err := w.west.Retire(t.Context(), membership.Retire{Cluster: "legacy", Lost: true})
		require.NoError(t, err)
		require.True(t, r.Done)
		require.Len(t, r.Owed, 1)
	})
}

func TestARegionIsRetiredBesidePulsar(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		w.north.hold(events, "legacy")
		requireAdvice(t, w.west.step("north").OnPulsar, "take north off its namespaces' clusters there")
		require.Equal(t, []membership.Owed{{From: "north", To: "legacy", Entries: 5, Topics: 1}}, w.west.step("north").Owed)
		w.north.hold(events)
		w.west.step("north")
		r := w.west.step("north")
		require.True(t, r.Done && r.Drained())
	})
}

func TestJoiningBesidePulsar(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		south := w.start("south")
		_, err := south.Join(t.Context(), membership.Join{URL: legacy.ServiceURL})
		requireFault(t, fault.Precondition, "is Apache Pulsar, which cannot be joined. Register each with the other", err)

		joined := south.join(w.west)
		require.Len(t, joined.Regions, 3)
		requireAdvice(t, joined.OnPulsar, "pulsar-admin clusters create south --url http://south --broker-url pulsar://south:6650")
		settle()
		require.True(t, south.config.View().IsPulsar("legacy"))
	})
}

func TestADeletionLeavesPulsarOutAndSaysSo(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		w.east.hold(events)
		_, err := w.west.DeleteEverywhere(t.Context(), events, false, membership.Terms{})
		requireFault(t, fault.Precondition, "delete it there, and use --force", err)
		require.True(t, w.east.holds(events))

		report, err := w.west.DeleteEverywhere(t.Context(), events, false, membership.Terms{Force: true})
		require.NoError(t, err)
		require.Len(t, report.Regions, 3)
		requireAdvice(t, report.OnPulsar, "legacy is Apache Pulsar, and keeps any copy")
		require.False(t, w.east.holds(events))

		// As an order that was given before the peer was recognized.
		o, err := w.west.config.GiveOrder(t.Context(), federation.Order{Namespace: orders, Topic: events, Regions: withLegacy})
		require.NoError(t, err)
		settle()
		require.Empty(t, w.west.config.View().Awaited(o.ID))
		require.NoError(t, w.west.config.View().CheckLink(events, "legacy"))

		w.west.setClusters(everyone...)
		_, err = w.west.Purge(t.Context(), orders, "legacy", membership.Terms{Force: true})
		requireFault(t, fault.Unsupported, "takes no order to delete", err)
	})
}

func TestABackfillDoesNotWaitForPulsar(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		w.west.setClusters("legacy", "west")
		require.NoError(t, w.west.config.SetClustersAndBackfill(t.Context(), orders, []string{"east", "legacy", "west"}, 0))
		settle()
		report := w.west.backfills.Report(t.Context(), []names.Namespace{orders})
		require.True(t, report.Done)
		states := map[string]backfill.State{}
		for _, line := range report.Backfills {
			states[line.From] = line.State
		}
		require.Equal(t, map[string]backfill.State{"legacy": backfill.Skipped, "west": backfill.Done}, states)
	})
}

func TestPulsarHasNoPartInFailoverOrDrills(t *testing.T) {
	besidePulsar(t, func(t *testing.T, w *world) {
		config := w.west.config
		requireFault(t, fault.Unsupported, "leave it out of the policy", config.SetFailover(t.Context(), orders, policy.Failover{Regions: []string{"west", "legacy"}}))
		require.NoError(t, config.SetFailover(t.Context(), orders, policy.Failover{Regions: everyone, Automatic: true}))
		require.Equal(t, everyone, failover.Electorate(config.View(), "west"))

		_, err := config.SetDrillFault(t.Context(), orders, federation.FaultRequest{Drill: "d", Kind: federation.FaultLoss, Region: "legacy", Seconds: 60})
		requireFault(t, fault.Unsupported, "which a drill cannot take away", err)
	})
}
