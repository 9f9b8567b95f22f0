package sync_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/pulsarrest/pulsartest"
	"parallax/federation/sync"
	"parallax/internal/fault"
)

// startPulsar also returns the count of the requests that are not for its version.
func (w *world) startPulsar(name string) (*region, *atomic.Int64) {
	others := new(atomic.Int64)
	server := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/admin/v2/brokers/version" {
			others.Add(1)
		}
		pulsartest.Cluster{}.ServeHTTP(rw, r)
	})}
	w.t.Cleanup(w.net.Serve(w.t, name, server))
	return &region{name: name}, others
}

func TestEachRegionFindsOutThatAPeerIsPulsarAndSendsItNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		pulsar, requests := w.startPulsar("legacy")
		w.cut(east, pulsar)
		west.register(pulsar)
		settle()
		contact := west.requireState(pulsar, sync.Pulsar, "legacy is Apache Pulsar").Pulsar
		require.True(t, contact.Answers())
		require.Equal(t, pulsartest.Version, contact.Version)
		east.requireState(pulsar, sync.Unreachable, "http://legacy")

		w.heal(east, pulsar)
		settle()
		east.requireState(pulsar, sync.Pulsar, "")
		requests.Store(0)
		west.furnish("west", "east", "legacy")
		settle()
		require.Zero(t, requests.Load())
		requireSame(t, regions...)

		require.NoError(t, west.DeleteCluster(t.Context(), "legacy"))
		settle()
		require.False(t, west.View().IsPulsar("legacy") || east.View().IsPulsar("legacy"))
	})
}

func TestAPulsarPeerThatIsAwayIsRememberedAndDelaysNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west := w.start("west", false)
		pulsar, _ := w.startPulsar("legacy")
		west.register(pulsar)
		settle()
		west.stop()
		w.mute(pulsar)
		west = w.run(&region{name: "west", t: t, meta: west.meta}, false)
		require.False(t, west.requireState(pulsar, sync.Pulsar, "").Pulsar.Answers())

		began := time.Now()
		west.Flush(t.Context())
		applied := west.Await(t.Context())
		require.Zero(t, time.Since(began))
		require.True(t, applied[0].Pulsar && !applied[0].Applied)
		settle()
		require.Contains(t, west.requireState(pulsar, sync.Pulsar, "").Pulsar.Trouble, "no answer from http://legacy")
	})
}

func TestPulsarIsRecognizedWithSyncSwitchedOff(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west, east := w.start("west", true), w.start("east", true)
		pulsar, _ := w.startPulsar("legacy")
		west.register(pulsar)
		west.register(east)
		settle()
		require.Equal(t, []string{"legacy"}, west.View().PulsarPeers())
	})
}

func TestAnAddressThatTurnsOutToBeParallaxSyncs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		west := w.start("west", false)
		pulsar, _ := w.startPulsar("east")
		west.register(pulsar)
		settle()
		require.True(t, west.View().IsPulsar("east"))

		east := w.start("east", false)
		settle()
		require.False(t, west.View().IsPulsar("east"))
		east.register(west)
		settle()
		west.requireState(east, sync.InStep, "")
	})
}

func TestARegionThatHasSyncedIsNeverTakenForPulsar(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		regions := w.joined("west", "east")
		west, east := regions[0], regions[1]
		pulsar, _ := w.startPulsar("legacy")
		require.NoError(t, west.UpdateCluster(t.Context(), federation.Cluster{Name: "east", ServiceURL: pulsar.url()}))
		settle()
		west.requireState(east, sync.Unreachable, "http://legacy")
		require.Equal(t, fault.Precondition, fault.KindOf(west.NotePeer(t.Context(), "east", true)))
		require.False(t, west.View().IsPulsar("east"))
	})
}
