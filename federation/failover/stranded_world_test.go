package failover_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/federation/sync"
	"parallax/internal/crashfs"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// The two ports of a site.
const (
	dataPort    = ":6650"
	controlPort = ":80"
)

// realm is world with real brokers, whose messages and control calls can be cut apart.
type realm struct {
	t                 *testing.T
	west, east, north *site

	mu        gosync.Mutex
	listeners map[string]*bufconn.Listener // by address
	cuts      map[string]bool              // by region and port: nothing goes to or from it
	conns     map[string][]net.Conn        // likewise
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
		r := &realm{t: t, listeners: map[string]*bufconn.Listener{}, cuts: map[string]bool{}, conns: map[string][]net.Conn{}}
		r.west, r.east, r.north = r.found("west"), r.found("east"), r.found("north")
		c, ctx := r.west.Federation, t.Context()
		require.NoError(t, c.CreateTenant(ctx, federation.Tenant{Name: orders.Tenant, AllowedClusters: everyone}))
		require.NoError(t, c.CreateNamespace(ctx, orders, everyone))
		require.NoError(t, c.SetFailover(ctx, orders, policy.Failover{Regions: everyone}))
		after(6 * time.Second)
		test(t, r)
	})
}

func (r *realm) listen(address string) net.Listener {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners[address] = bufconn.Listen(1 << 16)
	return addressed{r.listeners[address], address}
}

type addressed struct {
	net.Listener
	address string
}

func (a addressed) Addr() net.Addr { return a }
func (addressed) Network() string  { return "tcp" }
func (a addressed) String() string { return a.address }

func (r *realm) dialer(from string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, to string) (net.Conn, error) {
		source := from + to[strings.Index(to, ":"):]
		r.mu.Lock()
		listener, cut := r.listeners[to], r.cuts[source] || r.cuts[to]
		r.mu.Unlock()
		if listener == nil || cut {
			return nil, errors.New("connection refused")
		}
		conn, err := listener.DialContext(ctx)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.conns[source], r.conns[to] = append(r.conns[source], conn), append(r.conns[to], conn)
		}
		return conn, err
	}
}

func (r *realm) cut(s *site, ports ...string) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, port := range ports {
		r.cuts[s.Name+port] = true
		for _, conn := range r.conns[s.Name+port] {
			_ = conn.Close()
		}
	}
}

func (r *realm) mend(s *site, ports ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, port := range ports {
		delete(r.cuts, s.Name+port)
	}
}

func (r *realm) found(name string) *site {
	s := &site{Region: brokertest.Start(r.t, brokertest.Options{
		Name: name, FS: crashfs.New(),
		Logs:   topiclog.Options{SweepInterval: time.Second, Rollover: topiclog.Rollover{MaxEntries: 5000, MinAge: time.Millisecond, MaxAge: time.Second}},
		Listen: func(string, string) (net.Listener, error) { return r.listen(name + dataPort), nil },
		Configure: func(o *broker.Options) {
			o.Dial, o.Log, o.TrimGrace, o.SweepInterval = r.dialer(name), slog.New(slog.DiscardHandler), 10*time.Second, 2*time.Second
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
			cluster := federation.Cluster{Name: peer, ServiceURL: "http://" + peer, BrokerServiceURL: "pulsar://" + peer + dataPort}
			require.NoError(r.t, s.Federation.CreateCluster(r.t.Context(), cluster))
		}
	}
}

func (r *realm) federate(s *site) {
	ctx := r.t.Context()
	identity, err := topology.InitRegion(ctx, s.Meta, s.Name)
	require.NoError(r.t, err)
	calls := control.New(control.Options{Region: identity, Federation: s.Federation, Dial: r.dialer(s.Name)})
	syncer := sync.Start(ctx, sync.Options{Calls: calls, Federation: s.Federation, Broker: s.Broker})
	s.moves = failover.Start(ctx, failover.Options{Calls: calls, Federation: s.Federation, Sync: syncer, Broker: s.Broker})
	s.sentinel = failover.StartSentinel(ctx, failover.SentinelOptions{
		Calls: calls, Federation: s.Federation, Sync: syncer, Broker: s.Broker, Gate: failover.NewGate(s.Federation),
	})
	server, listener := &http.Server{Handler: calls.Before(http.NotFoundHandler()), Protocols: control.Protocols()}, r.listen(s.Name+controlPort)
	var serving gosync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	s.stop = func() {
		s.sentinel.Close()
		s.moves.Close()
		syncer.Close()
		calls.Close()
		require.NoError(r.t, server.Close())
		serving.Wait()
		synctest.Wait()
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
