package sync_test

import (
	"context"
	"fmt"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/sync"
	"parallax/internal/names"
	"parallax/topology"
)

var orders = names.Namespace{Tenant: "acme", Name: "orders"}

func topicNamed(local string) names.Topic {
	return names.Topic{Domain: names.Persistent, Namespace: orders, Local: local}
}

// world is regions on a network in memory, in virtual time.
type world struct {
	t   *testing.T
	net controltest.Network
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, &world{t: t}) })
}

// block stops the connections that one region opens to another, or lets them be again.
func (w *world) block(from, to *region, blocked bool) {
	synctest.Wait()
	way := controltest.Way{From: from.name, To: to.name}
	if blocked {
		w.net.Cut(way)
	} else {
		w.net.Mend(way)
		w.net.HangUp(way)
	}
}

func (w *world) cut(a, b *region)  { w.block(a, b, true); w.block(b, a, true) }
func (w *world) heal(a, b *region) { w.block(a, b, false); w.block(b, a, false) }

// mute leaves the connections to a region without an answer.
func (w *world) mute(r *region) {
	synctest.Wait()
	w.net.Mute(controltest.Way{To: r.name})
}

// region is one broker's view of its region.
type region struct {
	*federation.Config
	*sync.Service
	name     string
	t        *testing.T
	meta     topology.Store
	follower bool
	stop     func()
}

func (r *region) Leads() bool            { return !r.follower }
func (r *region) Spread(context.Context) {}

func (r *region) ClearNamespaces(context.Context, []names.Namespace) {}

// start begins a region with no data, as a first start does.
func (w *world) start(name string, off bool) *region {
	t := w.t
	meta, err := topology.OpenEmbedded(vfs.NewMem(), "metadata", nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, meta.Close()) })
	r := w.run(&region{name: name, t: t, meta: meta}, off)
	r.register(r)
	require.NoError(t, r.CreateTenant(t.Context(), federation.Tenant{Name: names.Default.Tenant, AllowedClusters: []string{name}}))
	require.NoError(t, r.CreateNamespace(t.Context(), names.Default, nil))
	return r
}

func (w *world) addBroker(r *region) *region {
	return w.run(&region{name: r.name, t: w.t, meta: r.meta, follower: true}, false)
}

// run starts a broker, which from now on answers its region's calls.
func (w *world) run(r *region, off bool) *region {
	t := w.t
	identity, err := topology.InitRegion(t.Context(), r.meta, r.name)
	require.NoError(t, err)
	r.Config, err = federation.Open(t.Context(), r.meta, r.name, nil)
	require.NoError(t, err)
	calls := control.New(control.Options{Region: identity, Federation: r.Config, Dial: w.net.Dialer(r.name)})
	r.Service = sync.Start(t.Context(), sync.Options{Calls: calls, Federation: r.Config, Broker: r, Off: off})
	stopServing := w.net.Serve(t, r.name, controltest.Server(calls))
	r.stop = gosync.OnceFunc(func() {
		r.Service.Close()
		calls.Close()
		stopServing()
		r.Config.Close()
	})
	t.Cleanup(r.stop)
	return r
}

// joined starts regions that have each registered all the others.
func (w *world) joined(names ...string) (regions []*region) {
	for _, name := range names {
		r := w.start(name, false)
		for _, peer := range regions {
			r.register(peer)
			peer.register(r)
		}
		regions = append(regions, r)
	}
	settle()
	requireSame(w.t, regions...)
	return regions
}

// settle lets every retry and comparison fall due.
func settle() {
	time.Sleep(12 * time.Second)
	synctest.Wait()
}

func (r *region) url() string { return "http://" + r.name }

func (r *region) register(peer *region) {
	require.NoError(r.t, r.CreateCluster(r.t.Context(), federation.Cluster{Name: peer.name, ServiceURL: peer.url()}))
}

// furnish creates acme/orders in these clusters.
func (r *region) furnish(clusters ...string) {
	require.NoError(r.t, r.CreateTenant(r.t.Context(), federation.Tenant{Name: orders.Tenant, AllowedClusters: clusters}))
	require.NoError(r.t, r.CreateNamespace(r.t.Context(), orders, clusters))
}

func (r *region) createTopics(prefix string, n int) {
	require.NoError(r.t, r.Batch(r.t.Context(), func(draft *federation.Config) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = draft.CreatePartitioned(r.t.Context(), topicNamed(fmt.Sprint(prefix, i)), 2)
		}
		return err
	}))
}

func (r *region) requireState(peer *region, state sync.State, reason string) sync.Peer {
	r.t.Helper()
	synctest.Wait()
	for _, p := range r.Peers(r.t.Context()) {
		if p.Region == peer.name {
			require.Equal(r.t, state, p.State, p.Reason)
			require.Contains(r.t, p.Reason, reason)
			return p
		}
	}
	require.FailNow(r.t, "no such peer", peer.name)
	return sync.Peer{}
}

func requireSame(t *testing.T, regions ...*region) {
	t.Helper()
	synctest.Wait()
	for _, r := range regions[1:] {
		require.Equal(t, regions[0].Digests(), r.Digests(), r.name)
	}
}
