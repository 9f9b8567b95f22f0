package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"parallax/e2e/harness"
)

// Fault is something that goes wrong for a while. Begin and Heal run on the
// T's goroutine, and must not wait for anything that another fault can hold up:
// calls to a region are errands.
type Fault struct {
	Name        string
	Targets     []string // what it needs to itself meanwhile
	Topics      []Topic  // that the run has only for its sake
	Begin, Heal func(*run)
}

// faultKind is drawn in proportion to its weight.
type faultKind struct {
	weight int
	draw   func(*rand.Rand, *Plan) Fault
}

// faultKinds break processes and lines. Nothing limits how many hold at once: a
// region may lose its quorum or all its brokers, and has to stop rather than
// lose anything.
var faultKinds = []faultKind{
	{6, brokerFault},
	{6, bookieFault},
	{3, consulFault},
	{5, linkFault},
	{2, tornWrites},
	{1, blackout},
	{2, bundleMove},
}

func drawFault(r *rand.Rand, p *Plan, kinds []faultKind) Fault {
	var urn []faultKind
	for _, kind := range kinds {
		urn = append(urn, slices.Repeat([]faultKind{kind}, kind.weight)...)
	}
	return pick(r, urn).draw(r, p)
}

// nodeAction is a way to take a process away and bring it back.
type nodeAction struct {
	verb        string
	begin, heal func(*harness.Node)
}

var (
	kill  = nodeAction{"kill", (*harness.Node).Kill, (*harness.Node).Launch}
	stop  = nodeAction{"stop", (*harness.Node).Terminate, (*harness.Node).Launch}
	pause = nodeAction{"pause", (*harness.Node).Pause, (*harness.Node).Resume}
	// A process that hangs first dies with requests in its sockets, even under light traffic.
	hang = nodeAction{"pause, then kill", (*harness.Node).Pause, func(n *harness.Node) { n.Kill(); n.Launch() }}

	nodeActions = []nodeAction{kill, kill, stop, pause, pause, hang}
)

// on applies the action to one of a region's Nodes.
func (a nodeAction) on(p *Plan, region, index int) Fault {
	name := fmt.Sprintf("%s-broker-%d", p.Regions[region], index)
	if index >= p.Brokers {
		name = fmt.Sprintf("%s-bookie-%d", p.Regions[region], index-p.Brokers)
	}
	return Fault{
		Name:    a.verb + " " + name,
		Targets: []string{name},
		Begin:   func(m *run) { a.begin(m.Clusters[region].Nodes()[index]) },
		Heal:    func(m *run) { a.heal(m.Clusters[region].Nodes()[index]) },
	}
}

// together makes one fault of several, which begin in order and heal in order.
func together(faults ...Fault) Fault {
	var names, targets []string
	var topics []Topic
	for _, f := range faults {
		names, targets = append(names, f.Name), append(targets, f.Targets...)
		topics = append(topics, f.Topics...)
	}
	return Fault{
		Name:    strings.Join(names, "; "),
		Targets: targets,
		Topics:  topics,
		Begin: func(m *run) {
			for _, f := range faults {
				f.Begin(m)
			}
		},
		Heal: func(m *run) {
			for _, f := range faults {
				f.Heal(m)
			}
		},
	}
}

func brokerFault(r *rand.Rand, p *Plan) Fault {
	return pick(r, nodeActions).on(p, r.IntN(len(p.Regions)), r.IntN(p.Brokers))
}

func bookieFault(r *rand.Rand, p *Plan) Fault {
	return pick(r, nodeActions).on(p, r.IntN(len(p.Regions)), p.Brokers+r.IntN(p.Bookies))
}

// tornWrites holds up two bookies and then kills a broker, so that recovery
// meets entries that only part of their quorum has.
func tornWrites(r *rand.Rand, p *Plan) Fault {
	region, bookies := r.IntN(len(p.Regions)), r.Perm(p.Bookies)
	crash := nodeAction{"at the end restart", func(*harness.Node) {}, hang.heal}
	return together(
		crash.on(p, region, r.IntN(p.Brokers)),
		hang.on(p, region, p.Brokers+bookies[0]),
		pick(r, []nodeAction{pause, hang}).on(p, region, p.Brokers+bookies[1]))
}

// blackout kills every broker and bookie of a region.
func blackout(r *rand.Rand, p *Plan) Fault {
	region := r.IntN(len(p.Regions))
	var faults []Fault
	for _, index := range r.Perm(p.Brokers + p.Bookies) {
		faults = append(faults, kill.on(p, region, index))
	}
	f := together(faults...)
	f.Name = "kill every broker and bookie of " + p.Regions[region]
	return f
}

func consulFault(r *rand.Rand, p *Plan) Fault {
	region := r.IntN(len(p.Regions))
	name := p.Regions[region] + "-consul"
	if r.IntN(2) == 0 {
		return Fault{"pause " + name, []string{name}, nil,
			func(m *run) { m.Clusters[region].Consul.Pause() },
			func(m *run) { m.Clusters[region].Consul.Resume() }}
	}
	return Fault{"kill " + name, []string{name}, nil,
		func(m *run) { m.Clusters[region].Consul.Kill() },
		func(m *run) { m.Clusters[region].Consul.Start() }}
}

// onLink does something to the relay from one region to another.
func onLink(p *Plan, from, to int, verb string, begin func(*harness.Relay)) Fault {
	name := fmt.Sprintf("the link from %s to %s", p.Regions[from], p.Regions[to])
	relay := func(m *run) *harness.Relay { return m.Relay(m.Clusters[from], m.Clusters[to]) }
	return Fault{Name: verb + " " + name, Targets: []string{name},
		Begin: func(m *run) { begin(relay(m)) },
		Heal:  func(m *run) { relay(m).Heal(); relay(m).Delay(0); relay(m).Throttle(0) }}
}

func cutApart(p *Plan, a, b int) Fault {
	return together(onLink(p, a, b, "cut", (*harness.Relay).Cut), onLink(p, b, a, "cut", (*harness.Relay).Cut))
}

func linkFault(r *rand.Rand, p *Plan) Fault {
	a, b := p.drawEnds(r)
	delay := between(r, 20*time.Millisecond, 400*time.Millisecond)
	return pick(r, []Fault{
		onLink(p, a, b, "cut", (*harness.Relay).Cut),
		cutApart(p, a, b),
		onLink(p, a, b, fmt.Sprint("delay by ", delay), func(l *harness.Relay) { l.Delay(delay) }),
		onLink(p, a, b, "silence entries on", func(l *harness.Relay) { l.Swallow(harness.Requests) }),
		onLink(p, a, b, "silence receipts on", func(l *harness.Relay) { l.Swallow(harness.Replies) }),
	})
}

// bundleMove is an operator who unloads a namespace or splits one of its first
// bundles, and hangs up when the episode ends. Other faults may well defeat the
// call, so its outcome is not judged.
func bundleMove(r *rand.Rand, p *Plan) Fault {
	region := r.IntN(len(p.Regions))
	action := pick(r, []string{"unload", "unload", "0x00000000_0x80000000/split", "0x80000000_0xffffffff/split"})
	var (
		calling sync.WaitGroup
		hangUp  context.CancelFunc
	)
	return Fault{
		Name: fmt.Sprintf("%s/%s in %s", harness.Namespace, action, p.Regions[region]),
		Begin: func(m *run) {
			url := m.Clusters[region].WebURL() + harness.NamespacePath(harness.Namespace) + "/" + action
			var ctx context.Context
			ctx, hangUp = context.WithCancel(context.Background())
			calling.Go(func() { _, _ = harness.Request(ctx, http.MethodPut, url, "") })
		},
		Heal: func(*run) {
			hangUp()
			calling.Wait()
		},
	}
}
