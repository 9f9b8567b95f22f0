package failover_test

import (
	"context"
	"slices"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/federation/status/tally"
	"parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/internal/names"
)

var (
	orders   = names.Namespace{Tenant: "acme", Name: "orders"}
	everyone = []string{"west", "east", "north"}
)

// world is three regions with a failover policy on acme/orders, on a network in memory, in virtual time.
type world struct {
	t                 *testing.T
	net               controltest.Network
	west, east, north *region

	mu     gosync.Mutex
	events []string // what brokers were asked to do, in order
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t}
		w.west, w.east, w.north = w.start("west"), w.start("east"), w.start("north")
		c, ctx := w.west.config, t.Context()
		require.NoError(t, c.CreateTenant(ctx, federation.Tenant{Name: orders.Tenant, AllowedClusters: everyone}))
		require.NoError(t, c.CreateNamespace(ctx, orders, everyone))
		require.NoError(t, c.SetFailover(ctx, orders, policy.Failover{Regions: everyone}))
		w.isolate()
		w.requireActive("west", w.west, w.east, w.north)
		test(t, w)
	})
}

// cut parts these regions from all others, and lets the rest reach each other.
func (w *world) cut(regions ...*region) {
	var away []string
	for _, r := range regions {
		away = append(away, r.name)
	}
	w.net.Isolate(away...)
}

// isolate is cut, and then lets every retry and comparison fall due.
func (w *world) isolate(regions ...*region) {
	synctest.Wait()
	w.cut(regions...)
	time.Sleep(12 * time.Second)
	synctest.Wait()
}

// with guards the world's fields, and its regions' fakes.
func (w *world) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) takeEvents() (events []string) {
	w.with(func() { events, w.events = w.events, nil })
	return events
}

func (w *world) requireActive(want string, witnesses ...*region) {
	w.t.Helper()
	for _, r := range witnesses {
		require.Equal(w.t, want, r.active(), "by the record of %s", r.name)
	}
}

// region has the real services, over a broker that is as a test says.
type region struct {
	*failover.Service
	world  *world
	name   string
	calls  *control.Endpoint
	config *federation.Config
	sync   *sync.Service
	fake
}

type fake struct {
	sick      error
	heldUntil time.Time // by another broker
	refusal   string
	verdicts  func() []federation.Protection
	link      func() tally.Link
	stranded  tally.Stranded
	onDeliver func(context.Context) error
}

func (w *world) start(name string) *region {
	t, ctx := w.t, w.t.Context()
	identity, config := controltest.NewRegion(t, name)
	r := &region{world: w, name: name, config: config}
	for _, peer := range everyone {
		require.NoError(t, r.config.CreateCluster(ctx, federation.Cluster{Name: peer, ServiceURL: "http://" + peer}))
	}
	r.calls = control.New(control.Options{Region: identity, Federation: r.config, Dial: w.net.Dialer(name)})
	r.sync = sync.Start(ctx, sync.Options{Calls: r.calls, Federation: r.config, Broker: r})
	r.Service = failover.Start(ctx, r.options())
	stop := w.net.Serve(t, name, controltest.Server(r.calls))
	t.Cleanup(func() {
		r.Close()
		r.sync.Close()
		r.calls.Close()
		stop()
	})
	return r
}

func (r *region) options() failover.Options {
	return failover.Options{Calls: r.calls, Federation: r.config, Sync: r.sync, Broker: r, Bookies: func() int { return 3 }, MaxMessageSize: 5000}
}

// restart replaces the region's Service by one with other options.
func (r *region) restart(change func(*failover.Options)) {
	o := r.options()
	change(&o)
	r.Close()
	r.Service = failover.Start(r.world.t.Context(), o)
}

func (r *region) active() string {
	m, _ := r.config.View().Active(orders)
	return m.Region
}

func (r *region) set(change func(*fake)) { r.world.with(func() { change(&r.fake) }) }

func (r *region) get() (f fake) {
	r.world.with(func() { f = r.fake })
	return f
}

func (r *region) note(event string) {
	r.world.with(func() { r.world.events = append(r.world.events, r.name+" "+event) })
}

func (*region) Leads() bool                                        { return true }
func (*region) Spread(context.Context)                             {}
func (*region) ClearNamespaces(context.Context, []names.Namespace) {}
func (r *region) HealthCheck(context.Context) error                { return r.get().sick }

func (r *region) Survey(context.Context, tally.Scope) (s tally.Survey) {
	f := r.get()
	var link tally.Link
	if f.link != nil {
		link = f.link()
	}
	s.Links = map[string]tally.Link{}
	for _, to := range slices.DeleteFunc(slices.Clone(everyone), func(name string) bool { return name == r.name }) {
		s.Links[to] = link
		s.Costs.Add(orders.String(), to, tally.Cost{Stranded: f.stranded})
	}
	return s
}

func (r *region) Holdings(context.Context, []names.Namespace, func(names.Topic) bool) ([]federation.Holding, error) {
	return []federation.Holding{{Topic: names.Topic{Domain: names.Persistent, Namespace: orders, Local: "t"}, Refusal: r.get().refusal}}, nil
}

func (r *region) Protection(context.Context, names.Namespace, string) ([]federation.Protection, error) {
	r.note("checks")
	if f := r.get(); f.verdicts != nil {
		return f.verdicts(), nil
	}
	return nil, nil
}

func (r *region) Hold(_ context.Context, _ names.Namespace, terms federation.HoldTerms) (federation.Held, error) {
	if time.Now().Before(r.get().heldUntil) {
		return federation.Held{}, fault.New(fault.Conflict, "held")
	}
	r.note("holds for " + (terms.AckWait + terms.Lease).String())
	return federation.Held{Producers: 2, Unacked: 7}, nil
}

func (r *region) Deliver(ctx context.Context, _ names.Namespace, _, to string) error {
	r.note("delivers to " + to)
	if f := r.get(); f.onDeliver != nil {
		return f.onDeliver(ctx)
	}
	return nil
}

func (r *region) Release(context.Context, names.Namespace, string) error {
	r.note("releases with " + r.active() + " active")
	return nil
}
