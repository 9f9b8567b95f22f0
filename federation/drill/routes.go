package drill

import (
	"fmt"
	"slices"

	"parallax/federation/drill/audit"
	"parallax/federation/policy"
	"parallax/internal/prose"
	"parallax/topology"
)

// route is a way for clients into the federation.
type route struct {
	name     string   // of its producer and consumer
	url      string   // of a direct one, found when it is used
	region   string   // whose brokers it leads to, if it is direct
	gateways []string // the regions of its gateways, if they are known
	// afterMove says that it is on the side of a partition that has no active region at first.
	afterMove bool
}

func (r route) direct() bool { return r.region != "" }

func (r route) String() string {
	switch {
	case r.direct():
		return "the brokers of " + r.region
	case len(r.gateways) == 0:
		return r.url
	case len(r.gateways) == 1:
		return fmt.Sprintf("the gateway of %s, %s", r.gateways[0], r.url)
	}
	return fmt.Sprintf("%d gateways in %s", len(r.gateways), prose.List(slices.Compact(slices.Clone(r.gateways))))
}

// ofOneScheme returns gateways that one service URL can list. A drill that runs over
// TLS shows its credentials to no other, and one that does not takes TLS only if it must.
func ofOneScheme(all []topology.Gateway, secure bool) []topology.Gateway {
	secure = secure || !slices.ContainsFunc(all, func(g topology.Gateway) bool { return !policy.IsTLS(g.BrokerURL) })
	return slices.DeleteFunc(all, func(g topology.Gateway) bool { return policy.IsTLS(g.BrokerURL) != secure })
}

func viaGateways(name string, gateways []topology.Gateway) route {
	r := route{name: name}
	var urls []string
	for _, g := range gateways {
		urls, r.gateways = append(urls, g.BrokerURL), append(r.gateways, g.Region)
	}
	r.url = multiHost(urls)
	return r
}

// routes returns the way of the canaries that run throughout, and of those that
// join in on each other side of a partition. The first avoids the home region's
// gateways if it can, as their clients would be lost with the region.
func (d *Drill) routes() (main route, others []route) {
	var near, far []topology.Gateway
	for _, g := range d.gateways {
		if g.Region == d.home() {
			near = append(near, g)
		} else {
			far = append(far, g)
		}
	}
	const name, inside, outside = "canary", "canary-inside", "canary-outside"
	cutOff, rest := route{name: inside, region: d.home()}, route{name: outside, region: d.regions[1], afterMove: true}
	switch {
	case d.o.GatewayURL != "": // on either side
		main, others = route{name: name, url: d.o.GatewayURL}, []route{cutOff, rest}
	case len(far) == 0:
		main, others = viaGateways(name, near), []route{rest}
	case len(near) == 0:
		main, others = viaGateways(name, far), []route{cutOff}
	default:
		main, others = viaGateways(name, far), []route{viaGateways(inside, near)}
	}
	if d.o.Scenario != audit.Partition {
		others = nil
	}
	return main, others
}
