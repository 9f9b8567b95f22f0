package membership_test

import (
	"context"
	"maps"
	"slices"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/backfill"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/membership"
	"parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/internal/names"
)

var (
	orders   = names.Namespace{Tenant: "acme", Name: "orders"}
	events   = names.Topic{Domain: names.Persistent, Namespace: orders, Local: "events"}
	everyone = []string{"east", "north", "west"}
)

// world is three regions that share acme/orders, on a network in memory, in virtual time.
type world struct {
	t                 *testing.T
	net               controltest.Network
	west, east, north *region
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t}
		w.west, w.east, w.north = w.start("west"), w.start("east"), w.start("north")
		w.east.join(w.west)
		w.north.join(w.west)
		require.NoError(t, w.west.config.CreateTenant(t.Context(), federation.Tenant{Name: orders.Tenant, AllowedClusters: everyone}))
		require.NoError(t, w.west.config.CreateNamespace(t.Context(), orders, everyone))
		w.west.sync.CatchUp(t.Context())
		synctest.Wait()
		test(t, w)
	})
}

// settle lets every retry and comparison fall due.
func settle() {
	time.Sleep(12 * time.Second)
	synctest.Wait()
}

// isolate cuts these regions off from all others, and lets the rest reach each other.
func (w *world) isolate(regions ...*region) {
	synctest.Wait()
	var away []string
	for _, r := range regions {
		away = append(away, r.name)
	}
	w.net.Isolate(away...)
	settle()
}

func (w *world) heal() { w.isolate() }

// region has the real services, over a broker that holds what a test gives it.
type region struct {
	*membership.Service
	t         *testing.T
	name      string
	config    *federation.Config
	sync      *sync.Service
	backfills *backfill.Service

	mu       gosync.Mutex
	held     map[names.Topic]federation.Holding
	history  map[string]federation.BackfillReport
	onSurvey func() // runs once, during the next
}

func (w *world) start(name string) *region {
	t, ctx := w.t, w.t.Context()
	identity, config := controltest.NewRegion(t, name)
	r := &region{t: t, name: name, config: config, held: map[names.Topic]federation.Holding{}}
	require.NoError(t, r.config.CreateCluster(ctx, federation.Cluster{Name: name, ServiceURL: r.url(), BrokerServiceURL: "pulsar://" + name + ":6650"}))

	dial := w.net.Dialer(name)
	calls := control.New(control.Options{Region: identity, Federation: r.config, Dial: dial})
	r.sync = sync.Start(ctx, sync.Options{Calls: calls, Federation: r.config, Broker: r})
	r.Service = membership.Start(ctx, membership.Options{Calls: calls, Federation: r.config, Sync: r.sync, Broker: r, Dial: dial})
	r.backfills = backfill.New(backfill.Options{Calls: calls, Federation: r.config, Broker: r, Synced: true})
	stop := w.net.Serve(t, name, controltest.Server(calls))
	t.Cleanup(func() {
		r.Close()
		r.sync.Close()
		calls.Close()
		stop()
	})
	return r
}

func (*region) Leads() bool                                        { return true }
func (*region) Spread(context.Context)                             {}
func (*region) ClearNamespaces(context.Context, []names.Namespace) {}

func (r *region) Holdings(_ context.Context, _ []names.Namespace, wanted func(names.Topic) bool) ([]federation.Holding, error) {
	r.mu.Lock()
	all, hook := slices.Collect(maps.Values(r.held)), r.onSurvey
	r.onSurvey = nil
	r.mu.Unlock()
	if hook != nil {
		hook()
	}
	return slices.DeleteFunc(all, func(h federation.Holding) bool { return !wanted(h.Topic) }), nil
}

func (r *region) Erase(_ context.Context, o federation.Order) error {
	r.with(func() { maps.DeleteFunc(r.held, func(t names.Topic, _ federation.Holding) bool { return o.Covers(t) }) })
	return nil
}

func (r *region) Backfills(context.Context, names.Namespace) (reports map[string]federation.BackfillReport, _ error) {
	r.with(func() { reports = r.history })
	return reports, nil
}

func (r *region) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// hold gives the region five entries of a topic, which it owes to some others.
func (r *region) hold(t names.Topic, owedTo ...string) {
	h := federation.Holding{Topic: t, Entries: 5}
	for _, to := range owedTo {
		h.Debts = append(h.Debts, federation.Debt{To: to, Lane: 1, Last: 5, Entries: 5})
	}
	r.with(func() { r.held[t] = h })
}

func (r *region) holds(t names.Topic) (held bool) {
	r.with(func() { _, held = r.held[t] })
	return held
}

func (r *region) url() string { return "http://" + r.name }

func (r *region) join(sponsor *region) membership.Joined {
	r.t.Helper()
	report, err := r.Join(r.t.Context(), membership.Join{URL: sponsor.url()})
	require.NoError(r.t, err)
	synctest.Wait()
	return report
}

func (r *region) setClusters(clusters ...string) {
	r.t.Helper()
	require.NoError(r.t, r.config.SetClusters(r.t.Context(), orders, clusters))
	settle()
}

func (r *region) retire(cluster string) (membership.Retirement, error) {
	return r.Retire(r.t.Context(), membership.Retire{Cluster: cluster, Run: "run"})
}

// step takes the next step of a retirement.
func (r *region) step(cluster string) membership.Retirement {
	r.t.Helper()
	retirement, err := r.retire(cluster)
	require.NoError(r.t, err)
	synctest.Wait()
	return retirement
}

func (r *region) giveUp(cluster string) {
	r.t.Helper()
	_, err := r.Retire(r.t.Context(), membership.Retire{Cluster: cluster, Lost: true})
	require.NoError(r.t, err)
}

func (r *region) state(cluster string) federation.MemberState {
	return r.config.View().Standing(cluster).State
}

func requireFault(t *testing.T, kind fault.Kind, text string, err error) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.Equal(t, kind, fault.KindOf(err), err.Error())
}
