package sync_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func TestNothingCrossesUntilBothHaveRegistered(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west, east := w.start("west", false), w.start("east", false)
		west.register(east)
		west.furnish("west", "east")
		settle()
		west.requireState(east, sync.Unregistered, "run `clusters create west` in east")

		require.NoError(t, east.Introduce(t.Context(), federation.Cluster{Name: "west", ServiceURL: west.url()}))
		settle()
		west.requireState(east, sync.Unregistered, "only found west in Consul")
		east.requireState(west, sync.Unregistered, "run `clusters create west` in east")
		require.False(t, east.View().HasNamespace(orders))

		east.register(west)
		requireSame(t, west, east)
		for _, r := range []*region{west, east} {
			require.Equal(t, []string{r.name}, r.View().Replicas(names.Default))
		}
		west.requireState(east, sync.InStep, "")
	})
}

func TestAFirstExchangeThatWouldStartReplicationWaits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west, east := w.start("west", false), w.start("east", false)
		east.furnish("east")
		west.register(east)
		west.furnish("west", "east")
		peer, err := east.Preview(t.Context(), control.Address{URL: west.url()})
		require.Equal(t, "west", peer.Name)
		require.Equal(t, fault.Precondition, fault.KindOf(err))
		require.ErrorContains(t, err, "acme/orders")

		east.register(west)
		settle()
		require.Equal(t, []string{"acme/orders"}, west.requireState(east, sync.Waiting, "set-clusters").Namespaces)
		east.requireState(west, sync.Waiting, "acme/orders")
		require.Equal(t, []string{"east"}, east.View().Replicas(orders))

		require.NoError(t, east.UpdateTenant(t.Context(), federation.Tenant{Name: "acme", AllowedClusters: []string{"west", "east"}}))
		require.NoError(t, east.SetClusters(t.Context(), orders, []string{"west", "east"}))
		requireSame(t, west, east)
		west.requireState(east, sync.InStep, "")

		// Only the first exchange waits.
		w.cut(west, east)
		require.NoError(t, west.SetClusters(t.Context(), orders, []string{"west"}))
		w.heal(west, east)
		settle()
		require.Equal(t, []string{"west"}, east.View().Replicas(orders))
	})
}

func TestADeletionFromBeforeTheyMetSparesTheOthersNamespace(t *testing.T) {
	for _, caller := range []string{"west", "east"} {
		t.Run(caller+" makes the first exchange", func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				west, east := w.start("west", false), w.start("east", false)
				west.register(east)
				west.furnish("west", "east")
				require.NoError(t, west.CreatePartitioned(t.Context(), topicNamed("events"), 2))
				settle()
				east.furnish("east")
				require.NoError(t, east.CreatePartitioned(t.Context(), topicNamed("events"), 1))
				w.block(west, east, caller != "west")
				w.block(east, west, caller != "east")
				east.register(west)
				settle()

				require.NoError(t, east.DeletePartitioned(t.Context(), topicNamed("events")))
				require.NoError(t, east.DeleteNamespace(t.Context(), orders))
				require.NoError(t, east.DeleteTenant(t.Context(), orders.Tenant))
				settle()
				requireSame(t, west, east)
				require.Equal(t, []string{"east", "west"}, east.View().Replicas(orders))
				require.Equal(t, 2, east.View().Partitions(topicNamed("events")))
			})
		})
	}
}

func TestRegionsThatAThirdIntroducedDoNotWait(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east, cent := regions[0], regions[1], w.start("cent", false)
		w.cut(east, cent)
		west.register(cent)
		cent.register(west)
		west.furnish("west", "east")
		requireSame(t, west, east, cent)

		west.stop()
		require.NoError(t, east.SetClusters(t.Context(), orders, []string{"east"}))
		w.heal(east, cent)
		settle()
		require.Equal(t, []string{"east"}, cent.View().Replicas(orders))
	})
}

func TestAWipedRegionIsRefilled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east", "cent")
		west, cent := regions[0], regions[2]
		west.furnish("west", "east")
		requireSame(t, regions...)
		regions[1].stop()
		east := w.start("east", false)
		settle()
		west.requireState(east, sync.Refused, "lost its data")

		east.register(west)
		settle()
		requireSame(t, west, east, cent)
		require.Equal(t, []string{"east", "west"}, east.View().Replicas(orders))
		cent.requireState(east, sync.InStep, "")
	})
}

func TestARegionWithSyncOffNeitherGivesNorTakes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west, east := w.start("west", false), w.start("east", true)
		west.register(east)
		east.register(west)
		west.furnish("west", "east")
		require.NoError(t, east.CreateTenant(t.Context(), federation.Tenant{Name: "own", AllowedClusters: []string{"east"}}))
		settle()
		require.Equal(t, []string{"own", "public"}, east.View().Tenants())
		require.Equal(t, []string{"acme", "public"}, west.View().Tenants())
		west.requireState(east, sync.Off, "switched off in east")
		east.requireState(west, sync.Off, "switched off in east")
		_, err := west.Preview(t.Context(), control.Address{URL: east.url()})
		require.ErrorContains(t, err, "federationSyncEnabled")
	})
}

func TestAPeerThatIsNeitherParallaxNorPulsarGetsNothingAndDelaysNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		server := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			assert.Contains(t, []string{"PRI *", "GET /admin/v2/brokers/version"}, r.Method+" "+r.URL.Path)
			rw.WriteHeader(http.StatusOK)
		})}
		t.Cleanup(w.net.Serve(t, "other", server))

		regions := w.joined("west", "east")
		west, other := regions[0], &region{name: "other"}
		west.register(other)
		settle()
		west.requireState(other, sync.Unreachable, "http://other")
		require.Empty(t, west.View().PulsarPeers())

		began := time.Now()
		west.furnish("west", "east")
		west.Flush(t.Context())
		require.Zero(t, time.Since(began))
		requireSame(t, regions...)
	})
}
