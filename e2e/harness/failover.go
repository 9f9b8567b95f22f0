package harness

import (
	"fmt"
	"slices"
	"strings"
)

// Failover is a Federation with a gateway in each region, and a failover policy on Namespace.
// A gateway reaches other regions through its own region's relays, so a Cut parts it from them too.
type Failover struct {
	*Federation
	Gateways []*Gateway // in the order of Regions
	// Front is the federation as a client sees it that knows only the gateways' addresses.
	Front *Site
}

// Policy says who moves a namespace away from a region that is lost.
type Policy bool

// The policies.
const (
	Manual    Policy = false
	Automatic Policy = true
)

// StartFailover starts the named regions, which are also the policy's, and their
// gateways. It returns once every region knows that the first is active.
func StartFailover(t T, settings Settings, policy Policy, names ...string) *Failover {
	t.Helper()
	f := &Failover{Federation: Federate(t, settings, names...)}
	first := f.Regions[0]
	args := []string{"admin", "namespaces", "set-failover", Namespace, "--regions", strings.Join(names, ",")}
	if policy == Automatic {
		args = append(args, "--automatic")
	}
	first.Operate(args...)
	f.WaitActive(first, f.Regions...)
	for _, r := range f.Regions {
		f.Gateways = append(f.Gateways, r.StartGateway(Settings{"gatewayLookupAddress": "advertised"}))
	}
	f.Front = Through(f.Gateways...)
	return f
}

// Operate runs a parallax command that has to succeed against this site, and returns what it printed.
func (r *Site) Operate(args ...string) string {
	r.t.Helper()
	result := r.TryOperate(args...)
	if result.Code != 0 {
		r.t.Fatalf("parallax %s in %s ended with %d:\n%s%s", strings.Join(args, " "), r.Name, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// TryOperate is Operate for a command that may fail.
func (r *Site) TryOperate(args ...string) Result {
	r.t.Helper()
	return Start(r.t, Command{Args: args, Env: Settings{"PULSAR_ADMIN_URL": r.WebURL()}}).Wait()
}

// Gateway returns a region's gateway.
func (f *Failover) Gateway(r *Region) *Gateway { return f.Gateways[slices.Index(f.Regions, r)] }

// Switchover runs `parallax switchover` through a gateway, and returns what it printed.
func (f *Failover) Switchover(to *Region, flags ...string) string {
	f.t.Helper()
	return f.Front.Operate(append([]string{"switchover", Namespace, "--to", to.Name}, flags...)...)
}

// Lose ends a region and its gateway at one moment, as kill -9 does.
func (f *Failover) Lose(r *Region) {
	f.t.Helper()
	// Frozen first, so that the gateway cannot tell its clients of the region's end.
	f.Gateway(r).Pause()
	r.Kill()
	f.Gateway(r).Kill()
}

// Return starts a lost region and its gateway again.
func (f *Failover) Return(r *Region) {
	f.t.Helper()
	r.Start()
	f.Gateway(r).Start()
}

// Isolate cuts a region and its gateway off from all others. Clients still reach both.
func (f *Failover) Isolate(r *Region) {
	for _, peer := range f.Peers(r) {
		f.Cut(r, peer)
	}
}

// Rejoin undoes Isolate.
func (f *Failover) Rejoin(r *Region) {
	for _, peer := range f.Peers(r) {
		f.Heal(r, peer)
	}
}

// Active returns the name of the region that this one takes for Namespace's active one.
func (r *Region) Active() string {
	r.t.Helper()
	var placement struct {
		Move struct {
			Region string `json:"region"`
		} `json:"move"`
	}
	r.Get("/admin/v2/federation/placement/"+Namespace, &placement)
	return placement.Move.Region
}

// WaitActive waits until each of the witnesses takes a region for the active one.
func (f *Failover) WaitActive(active *Region, witnesses ...*Region) {
	f.t.Helper()
	for _, r := range witnesses {
		Eventually(f.t, func() error {
			if got := r.Active(); got != active.Name {
				return fmt.Errorf("%s takes %q for the active region, not %s", r.Name, got, active.Name)
			}
			return nil
		})
	}
}
