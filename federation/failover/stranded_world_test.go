package failover_test

import (
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/federation/sync"
	"parallax/internal/crashfs"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// The two ports of a site.
const (
	dataPort    = "6650"
	controlPort = "80"
)

// realm is world with real brokers, whose messages and control calls can be cut apart.
type realm struct {
	t                 *testing.T
	net               controltest.Network
	west, east, north *site
}

type site struct {
	*brokertest.Region
	sentinel *failover.Sentinel
	moves    *failover.Service
	stop     func()
}

func inRealm(t *testing.T, test func(*testing.T, *realm)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // connections that are still closing
		r := &realm{t: t}
		r.west, r.east, r.north = r.found("west"), r.found("east"), r.found("north")
		c, ctx := r.west.Federation, t.Context()
		require.NoError(t, c.CreateTenant(ctx, federation.Tenant{Name: orders.Tenant, AllowedClusters: everyone}))
		require.NoError(t, c.CreateNamespace(ctx, orders, everyone))
		require.NoError(t, c.SetFailover(ctx, orders, policy.Failover{Regions: everyone}))
		after(6 * time.Second)
		test(t, r)
	})
}

// ways are those by which a site reaches these ports of the others, and they reach its own.
func (s *site) ways(ports []string) (ways []controltest.Way) {
	for _, port := range ports {
		ways = append(ways, controltest.Way{From: s.Name, Port: port}, controltest.Way{To: s.Name, Port: port})
	}
	return ways
}

func (r *realm) cut(s *site, ports ...string) {
	synctest.Wait()
	r.net.Cut(s.ways(ports)...)
}

func (r *realm) mend(s *site, ports ...string) { r.net.Mend(s.ways(ports)...) }

func (r *realm) found(name string) *site {
	s := &site{Region: brokertest.Start(r.t, brokertest.Options{
		Name: name, FS: crashfs.New(),
		Logs:   topiclog.Options{SweepInterval: time.Second, Rollover: topiclog.Rollover{MaxEntries: 5000, MinAge: time.Millisecond, MaxAge: time.Second}},
		Listen: func(string, string) (net.Listener, error) { return r.net.Listen(name + ":" + dataPort), nil },
		Configure: func(o *broker.Options) {
			o.Dial, o.Log, o.TrimGrace, o.SweepInterval = r.net.Dialer(name), slog.New(slog.DiscardHandler), 10*time.Second, 2*time.Second
		},
	})}
	r.register(s)
	r.federate(s)
	r.t.Cleanup(func() { s.stop() })
	return s
}

func (r *realm) register(s *site) {
	for _, peer := range everyone {
		if peer != s.Name {
			cluster := federation.Cluster{Name: peer, ServiceURL: "http://" + peer, BrokerServiceURL: "pulsar://" + peer + ":" + dataPort}
			require.NoError(r.t, s.Federation.CreateCluster(r.t.Context(), cluster))
		}
	}
}

func (r *realm) federate(s *site) {
	ctx := r.t.Context()
	identity, err := topology.InitRegion(ctx, s.Meta, s.Name)
	require.NoError(r.t, err)
	calls := control.New(control.Options{Region: identity, Federation: s.Federation, Dial: r.net.Dialer(s.Name)})
	syncer := sync.Start(ctx, sync.Options{Calls: calls, Federation: s.Federation, Broker: s.Broker})
	s.moves = failover.Start(ctx, failover.Options{Calls: calls, Federation: s.Federation, Sync: syncer, Broker: s.Broker})
	s.sentinel = failover.StartSentinel(ctx, failover.SentinelOptions{
		Calls: calls, Federation: s.Federation, Sync: syncer, Broker: s.Broker, Gate: failover.NewGate(s.Federation),
	})
	stopServing := r.net.Serve(r.t, s.Name+":"+controlPort, controltest.Server(calls))
	s.stop = func() {
		s.sentinel.Close()
		s.moves.Close()
		syncer.Close()
		calls.Close()
		stopServing()
	}
}

// crash restarts a site on what its disk has synced.
func (r *realm) crash(s *site) { r.restartOn(s, s.FS.(*crashfs.FS).CutNow(crashfs.Unsynced{})) }

func (r *realm) restartOn(s *site, disk *crashfs.FS) {
	s.FS = disk
	s.stop()
	s.Restart()
	r.federate(s)
}
