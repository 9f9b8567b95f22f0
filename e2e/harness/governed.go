package harness

import (
	"fmt"
	"strings"
)

// Governed is regions of either kind with a gateway each, and a failover policy on Namespace.
type Governed struct {
	Sites    []*Site    // in the policy's order
	Gateways []*Gateway // in the same
	// Front is the federation as a client sees it that knows only the gateways' addresses.
	Front *Site
}

// Host is a Region or a Cluster.
type Host interface {
	Peer
	StartGateway(Settings) *Gateway
}

// Policy says who moves a namespace away from a region that is lost.
type Policy bool

// The policies.
const (
	Manual    Policy = false
	Automatic Policy = true
)

// Govern sets the policy and starts the gateways, once every region knows that the first is active.
func Govern[H Host](policy Policy, regions ...H) *Governed {
	first := regions[0].site()
	first.t.Helper()
	args := []string{"admin", "namespaces", "set-failover", Namespace, "--regions", strings.Join(namesOf(regions), ",")}
	if policy == Automatic {
		args = append(args, "--automatic")
	}
	first.Operate(args...)
	g := &Governed{}
	for _, r := range regions {
		r.site().WaitActive(first)
		g.Sites = append(g.Sites, r.site())
	}
	for _, r := range regions {
		g.Gateways = append(g.Gateways, r.StartGateway(Settings{"gatewayLookupAddress": "advertised"}))
	}
	g.Front = Through(g.Gateways...)
	return g
}

// Switchover runs `parallax switchover` through a gateway, and returns what it printed.
func (g *Governed) Switchover(to Peer, flags ...string) string {
	g.Front.t.Helper()
	return g.Front.Operate(append([]string{"switchover", Namespace, "--to", to.site().Name}, flags...)...)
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

// Active returns the name of the region that this one takes for Namespace's active one.
func (r *Site) Active() string {
	r.t.Helper()
	var placement struct {
		Move struct {
			Region string `json:"region"`
		} `json:"move"`
	}
	r.Get("/admin/v2/federation/placement/"+Namespace, &placement)
	return placement.Move.Region
}

// WaitActive waits until this region takes one for Namespace's active one.
func (r *Site) WaitActive(active Peer) {
	r.t.Helper()
	Eventually(r.t, func() error {
		if got, want := r.Active(), active.site().Name; got != want {
			return fmt.Errorf("%s takes %q for the active region, not %s", r.Name, got, want)
		}
		return nil
	})
}
