package gateway_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/gateway/regions"
	"parallax/federation/gateway/regiontest"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/telemetry/telemetrytest"
)

// governedPair's regions share no configuration, so each knows only the moves that it is given.
func governedPair(t *testing.T, fronted bool) pair {
	f := startPair(t, fronted, everywhere, everywhere...)
	for _, r := range []*regiontest.Region{f.west, f.east} {
		require.NoError(t, r.Federation.SetFailover(t.Context(), shop, policy.Failover{Regions: everywhere}))
		r.Broker.Spread(t.Context())
	}
	return f
}

func activate(t *testing.T, region string, in ...*regiontest.Region) {
	t.Helper()
	for _, r := range in {
		require.NoError(t, r.Federation.Activate(t.Context(), shop, r.Federation.View().LastMove(shop).Number, region, federation.ByFailover))
	}
}

func awaitConsumers(t *testing.T, r *regiontest.Region, n int) {
	t.Helper()
	regiontest.Await(t, "the consumers are in their region", func() bool {
		stats, err := r.Broker.Stats(t.Context(), orders)
		return err == nil && len(stats.Subscriptions["sub"].Consumers) == n
	})
}

func TestClientsFollowTheActiveRegion(t *testing.T) {
	t.Parallel()
	for name, fronted := range map[string]bool{"to brokers": false, "to gateways": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := governedPair(t, fronted)
			s := dialStock(t, f.gEast.url)
			k := s.subscribe(orders.String())
			awaitConsumers(t, f.west, 1) // although the gateway's own region has the namespace

			activate(t, "east", f.east, f.west)
			awaitConsumers(t, f.east, 1)
			s.pass(orders.String(), k, "after the move")

			// East, where the client is, does not hear of this one.
			activate(t, "west", f.west)
			awaitConsumers(t, f.west, 1)
			awaitConsumers(t, f.east, 0)
			s.pass(orders.String(), k, "after the move back")
		})
	}
}

func TestOnlyAMoveTakesClientsFromARegionThatIsDown(t *testing.T) {
	t.Parallel()
	f := governedPair(t, false)
	d := regiontest.Open(t, "west", f.west.WebURL)
	routes := func(p regions.Purpose, want string) func() bool {
		return func() bool {
			route, err := d.Route(t.Context(), shop, p)
			return route.Region == want && (err == nil || fault.KindOf(err) == fault.Unavailable)
		}
	}
	healthy := func(region string) bool {
		return telemetrytest.Read(d)["parallax_gateway_region_healthy{region="+region+"}"] == 1
	}
	regiontest.Await(t, "the directory knows east", func() bool { return healthy("east") })
	regiontest.Await(t, "west is active", routes(regions.Producing, "west"))

	f.west.Cut()
	regiontest.Await(t, "east answers questions", routes(regions.Asking, "east"))
	for _, p := range []regions.Purpose{regions.Producing, regions.Consuming, regions.Changing} {
		_, err := d.Route(t.Context(), shop, p)
		require.ErrorContains(t, err, "is active in region west, which cannot be reached")
	}

	activate(t, "east", f.east)
	regiontest.Await(t, "east is active", routes(regions.Consuming, "east"))
	f.west.Heal()
	regiontest.Await(t, "west is back", func() bool { return healthy("west") })
	route, err := d.Route(t.Context(), shop, regions.Producing)
	require.NoError(t, err)
	require.Equal(t, "east", route.Region, "west's lower number does not bring it back")
}
