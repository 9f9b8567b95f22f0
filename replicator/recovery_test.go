package replicator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
)

func TestSlowLineKeepsItsConnectionAndCarriesEachByteOnce(t *testing.T) {
	const size, rate = 5 << 20, 8 << 10 // 640 seconds, in which no ping or pong of west's gets through
	inWorld(t, setup{configure: func(o *broker.Options) { o.KeepAlive = 5 * time.Second }}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		session := w.link("west", "east").OutboundConnectedSince
		w.net.change("west", "east", func(l *line) { l.rate = rate })
		w.regions["west"].Publish(orders, brokertest.Message{Text: strings.Repeat("x", size)})
		time.Sleep(time.Second)
		newcomer := orders // whose lookup has to wait for the large entry
		newcomer.Local = "newcomer"
		w.regions["west"].Publish(newcomer, brokertest.Message{Text: "small"})

		for range size/rate/10 + 1 {
			time.Sleep(10 * time.Second)
			link := w.link("west", "east")
			require.True(t, link.Connected, link.Reason)
			require.Equal(t, session, link.OutboundConnectedSince)
		}
		w.requireDrained("west", "east")
		require.Len(t, w.texts("east"), 2)
		require.Len(t, w.regions["east"].Read(newcomer), 1)
		require.Equal(t, 1, w.dials("west", "east"))
	})
}

func TestSendsThatOutliveTheirProducerOnASlowLineEndNoConnection(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		w.net.change("west", "east", func(l *line) { l.rate = 8 << 10 })
		neighbour := orders
		neighbour.Local = "neighbour"
		w.regions["west"].Publish(neighbour, brokertest.Message{Text: "keeps the connection in use"})
		w.settle()
		w.regions["west"].Publish(orders, brokertest.Message{Text: strings.Repeat("x", 512<<10)}) // 64 seconds' worth
		time.Sleep(time.Second)
		require.NoError(t, w.regions["east"].Broker.Unload(t.Context(), orders))
		time.Sleep(140 * time.Second)
		w.requireDrained("west", "east")
		require.Equal(t, 1, w.dials("west", "east"))
	})
}

// point makes a name lead to a region, as a DNS record does. Open connections stay.
func (n *network) point(name, region string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[name+":6650"] = n.listeners[region+":6650"]
}

func TestLinkFollowsARepointedName(t *testing.T) {
	inWorld(t, setup{regions: []string{"west", "east", "cent"}}, func(t *testing.T, w *world) {
		w.net.point("name", "cent") // which answers, and keeps the connection alive
		require.NoError(t, w.regions["west"].Federation.UpdateCluster(t.Context(), federation.Cluster{Name: "east", BrokerServiceURL: "pulsar://name:6650"}))
		w.publish("west", 1, 2)
		time.Sleep(time.Minute)
		require.Contains(t, w.link("west", "east").Reason, "belongs to cluster cent")

		w.net.point("name", "east")
		time.Sleep(recoveryLimit)
		w.requireDrained("west", "east")
		require.Equal(t, numbers(1, 2), w.texts("east"))
	})
}

func TestLinkFollowsAChangedAdvertisedAddress(t *testing.T) {
	advertised := "pulsar://east:6650"
	inWorld(t, setup{configure: func(o *broker.Options) {
		if o.Region.Name == "east" {
			o.BrokerURL, o.ThroughServiceURL = advertised, false
		}
	}}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		advertised = "pulsar://nowhere:6650"
		w.regions["east"].Restart()
		w.publish("west", 2, 2)
		w.settle()
		require.Contains(t, w.link("west", "east").Reason, "nowhere:6650")

		advertised = "pulsar://moved:6650"
		w.regions["east"].Restart()
		w.net.point("moved", "east")
		w.settle()
		w.requireDrained("west", "east")
		require.Equal(t, numbers(1, 2), w.texts("east"))
		require.Equal(t, 1, w.dials("west", "moved"))
	})
}

func TestRegionUnderTwoNamesGetsEachEntryOnce(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		all := []string{"west", "east", "alias"}
		for _, name := range w.names { // so in east, the second name points at the region itself
			f := w.regions[name].Federation
			require.NoError(t, f.CreateCluster(t.Context(), federation.Cluster{Name: "alias", BrokerServiceURL: w.regions["east"].BrokerURL}))
			require.NoError(t, f.UpdateTenant(t.Context(), federation.Tenant{Name: namespace.Tenant, AllowedClusters: all}))
			w.setClusters(name, all...)
		}
		w.publish("west", 1, 2)
		w.settle()
		w.publish("east", 3, 4)
		time.Sleep(time.Minute)
		require.Contains(t, w.link("west", "alias").Reason, "belongs to cluster east")
		require.Contains(t, w.link("east", "alias").Reason, "leads back to east")
		for _, name := range w.names {
			require.Equal(t, numbers(1, 4), w.texts(name))
		}
	})
}

func TestWhatIsMissedShowsUnderOneWayReplication(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.setClusters("east", "east")
		w.subscribe("east")
		impose(w, "west", policy.RuleMessageTTL, time.Minute)
		w.cut("west", "east")
		w.publish("west", 1, 3)
		time.Sleep(2 * time.Minute)
		w.heal("west", "east")
		w.settle()
		require.Empty(t, w.stats("east").Replication)
		require.Equal(t, map[string]uint64{"west": 3}, w.stats("east").ReplicationMissed)
	})
}

func TestCrashAfterTellingAWipedPeerOfAGapKeepsTheCount(t *testing.T) {
	inWorld(t, setup{logs: trimAtOnce}, func(t *testing.T, w *world) {
		w.publish("west", 1, 3)
		w.settle()
		for wipes := uint64(1); wipes <= 2; wipes++ { // the second gap ends where the first did
			w.wipe("east")
			w.subscribe("east")
			for began := time.Now(); w.stats("east").ReplicationMissed["west"] == 0; {
				require.Less(t, time.Since(began), time.Minute, "east hears of no gap")
				time.Sleep(50 * time.Millisecond)
			}
			if wipes == 2 {
				w.powerCut("west", crashfs.Unsynced{})
			}
			w.settle()
			require.Equal(t, 3*wipes, w.link("west", "east").DroppedEntries)
			require.EqualValues(t, 3, w.link("east", "west").MissedEntries)
		}
	})
}

func TestPeerWipedWhileEntriesExpireIsCountedAlikeAtBothEnds(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		impose(w, "west", policy.RuleMessageTTL, time.Minute)
		w.publish("west", 1, 3)
		w.settle()
		w.cut("west", "east")
		w.publish("west", 4, 5)
		time.Sleep(2 * time.Minute)
		w.publish("west", 6, 6)
		w.wipe("east")
		w.settle()
		require.Equal(t, numbers(6, 6), w.texts("east"))
		require.EqualValues(t, 5, w.link("east", "west").MissedEntries)
		require.EqualValues(t, 5, w.link("west", "east").DroppedEntries)
	})
}
