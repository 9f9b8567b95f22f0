package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"parallax/federation"
	"parallax/federation/drill/audit"
	"parallax/federation/failover"
	"parallax/federation/status"
	"parallax/federation/status/tally"
	"parallax/federation/sync"
	"parallax/internal/prose"
	"parallax/topology"
)

const (
	// settlePatience is what a federation that has just started gets to find itself.
	settlePatience = 10 * time.Second
	fewestVoters   = 3
)

// preflight chooses the regions and gateways, and reports whether the drill can go ahead. It changes nothing.
func (d *Drill) preflight(ctx context.Context) bool {
	for _, check := range []struct {
		name string
		ask  func(context.Context) (good string, err error)
	}{
		{"namespace", d.checkNamespace},
		{"regions", d.checkRegions},
		{"links", d.checkLinks},
		{"gateways", d.checkGateways},
		{"other drills", d.checkAlone},
	} {
		d.diary.doing("checking the " + check.name)
		good, err := check.ask(ctx)
		if ctx.Err() != nil || !d.diary.check(check.name, good, err) {
			return false
		}
	}
	return true
}

// settled asks again for a short while, and returns the last answer.
func (d *Drill) settled(ctx context.Context, ask func(context.Context) error) error {
	for began := time.Now(); ; {
		err := ask(ctx)
		if _, final := errors.AsType[hopeless](err); err == nil || final || time.Since(began) > min(settlePatience, d.o.Patience) || sleep(ctx, 2*pollInterval) != nil {
			return err
		}
	}
}

func (d *Drill) setRegions(regions []string) {
	d.regions = regions
	d.diary.edit(func(h *audit.History) { h.Regions = regions })
}

func (d *Drill) checkNamespace(ctx context.Context) (string, error) {
	ns := d.topic.Namespace
	if d.o.own() {
		regions := d.o.Regions
		if regions == nil {
			regions = d.atlas.names
		}
		if len(regions) < 2 {
			return "", fmt.Errorf("%s is the only region, and a drill needs two: `parallax up` starts three, and `parallax admin clusters join` adds one", regions[0])
		}
		d.setRegions(regions)
		d.automatic = len(d.atlas.names) >= fewestVoters && !d.o.OrderFailover && d.o.Scenario != audit.Switchover
		return fmt.Sprintf("the drill uses a namespace of its own, %s", ns), nil
	}
	state, err := d.stateAt(ctx, d.atlas.entry)
	if err != nil {
		return "", err
	}
	for _, peer := range d.atlas.pulsar {
		if slices.Contains(state.Clusters, peer) {
			return "", fmt.Errorf("%s is replicated with %s, which is Apache Pulsar, where a drill could neither check nor remove its canaries: "+
				"without --namespace it uses a namespace of its own", ns, peer)
		}
	}
	d.adopt(state)
	if len(d.regions) < 2 {
		return "", fmt.Errorf("%s is in no region but %s", ns, state.Active)
	}
	return fmt.Sprintf("%s is active in %s; all its clients will be moved", ns, state.Active), nil
}

// adopt takes the regions from a real namespace: its policy's, going round from the active one, and then the rest.
func (d *Drill) adopt(state failover.State) {
	at := max(slices.Index(state.Regions, state.Active), 0)
	regions := []string{state.Active}
	for _, name := range slices.Concat(state.Regions[at:], state.Regions[:at], state.Clusters) {
		if slices.Contains(state.Clusters, name) && !slices.Contains(regions, name) {
			regions = append(regions, name)
		}
	}
	d.setRegions(regions)
	d.active, d.automatic = state.Move, state.Automatic && state.Warning == "" && !d.o.OrderFailover
}

func (d *Drill) checkRegions(ctx context.Context) (string, error) {
	err := d.settled(ctx, func(ctx context.Context) error {
		return d.atlas.each(d.regions, func(_ string, r region) error { return r.healthy(ctx) })
	})
	if err != nil && d.o.own() && d.o.Regions == nil && len(d.regions) > 2 {
		err = fmt.Errorf("%w; --regions can leave one out", err)
	}
	if err != nil {
		return "", fmt.Errorf("not every region can store a message: %w", err)
	}
	if err := d.atlas.each(d.regions, func(_ string, r region) error { return r.readable(ctx) }); err != nil {
		return "", fmt.Errorf("this machine could not read every region's log: %w", err)
	}
	return prose.List(d.regions) + " each stored a message and read it back", nil
}

func (d *Drill) checkLinks(ctx context.Context) (string, error) {
	path := federationPath + "/status"
	if !d.o.own() {
		path += "/" + escaped(d.topic.Namespace)
	}
	return "they reach each other, and replication between them is not paused", d.settled(ctx, func(ctx context.Context) error {
		var report status.Report
		if err := d.atlas.entry.get(ctx, path, &report); err != nil {
			return err
		}
		var errs []error
		for _, link := range report.Links {
			if slices.Contains(d.regions, link.From) && slices.Contains(d.regions, link.To) {
				errs = append(errs, d.checkLink(link))
			}
		}
		return errors.Join(errs...)
	})
}

// checkLink minds only what would touch the drill's namespace.
func (d *Drill) checkLink(l status.Link) error {
	stopped := []tally.State{tally.Paused, tally.Refused, tally.Stalled, tally.Unreachable}
	switch {
	case slices.Contains(l.Pauses, "everything"), slices.Contains(l.Pauses, d.topic.Namespace.String()):
		return hopeless{fmt.Errorf("replication from %s to %s is paused", l.From, l.To)}
	case l.Sync != nil && l.Sync.State != sync.InStep && l.Sync.State != sync.CatchingUp:
		return fmt.Errorf("%s does not sync its configuration with %s (%s): %s", l.From, l.To, l.Sync.State, l.Sync.Reason)
	case !d.o.own() && slices.Contains(stopped, l.State):
		return fmt.Errorf("replication from %s to %s is %s: %s", l.From, l.To, l.State, l.Reason)
	}
	return nil
}

func (d *Drill) checkGateways(ctx context.Context) (string, error) {
	if d.o.GatewayURL != "" {
		if err := d.settled(ctx, func(ctx context.Context) error { return listening(ctx, d.o.GatewayURL) }); err != nil {
			return "", fmt.Errorf("no gateway answers at --url %s: %w", d.o.GatewayURL, err)
		}
		return "canaries go through " + d.o.GatewayURL, nil
	}
	allowed := d.atlas.names
	if !d.o.own() { // any other gateway sends clients to a broker, where no move reaches them
		var t tenant
		if err := d.atlas.entry.get(ctx, tenantsPath+"/"+d.topic.Namespace.Tenant, &t); err != nil {
			return "", err
		}
		allowed = t.Allowed
	}
	err := d.settled(ctx, func(ctx context.Context) error {
		found, err := d.atlas.regions[d.home()].gateways(ctx)
		if err != nil {
			return fmt.Errorf("asking %s for the gateways: %w", d.home(), err)
		}
		why := errors.New("none is running in " + prose.List(allowed))
		found = slices.DeleteFunc(found, func(g topology.Gateway) bool { return !slices.Contains(allowed, g.Region) })
		if len(found) > 0 {
			why = errors.New("none of those in " + prose.List(allowed) + " has a TLS port")
		}
		d.gateways = slices.DeleteFunc(ofOneScheme(found, d.atlas.regions[d.home()].secure()), func(g topology.Gateway) bool {
			_, err := d.atlas.entry.within(glancePatience).callAt(ctx, g.WebURL, http.MethodGet, "/readyz", nil, nil)
			if err != nil {
				why = fmt.Errorf("that of %s is not ready: %w", g.Region, err)
			}
			return err != nil
		})
		if len(d.gateways) == 0 {
			return fmt.Errorf("only a gateway's clients are moved, and %w; start one with `parallax gateway`, or give its address with --url", why)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	main, _ := d.routes()
	return "canaries go through " + main.String(), nil
}

// checkAlone also keeps the earlier drills, for the sweep.
func (d *Drill) checkAlone(ctx context.Context) (string, error) {
	if err := d.atlas.entry.get(ctx, federationPath+"/drills", &d.earlier); err != nil {
		return "", err
	}
	for _, other := range d.earlier {
		if other.Outcome == federation.DrillRunning && other.Namespace == d.topic.Namespace.String() {
			return "", fmt.Errorf("drill %s of %s is running in %s; if its command has died, that ends at %s",
				other.ID, other.By, other.Namespace, other.Deadline.Format(time.RFC3339))
		}
	}
	return "no other drill is using the namespace", nil
}

// Rehearsal is what a drill would do.
type Rehearsal struct {
	audit.Plan
	Checks []audit.Check `json:"checks"`
	// Possible says that the preflight passed. Otherwise there are no Steps.
	Possible bool     `json:"possible"`
	Steps    []string `json:"steps,omitempty"`
}

// Rehearse makes the preflight in place of Run. It changes and records nothing.
func (d *Drill) Rehearse(ctx context.Context) (Rehearsal, error) {
	r := Rehearsal{Possible: d.preflight(ctx)}
	if ctx.Err() != nil {
		return r, ErrInterrupted
	}
	h := d.diary.history()
	if r.Plan, r.Checks = h.Plan, h.Checks; r.Possible {
		r.Steps = d.steps()
	}
	return r, nil
}

func (d *Drill) steps() []string {
	home, next, made := d.home(), d.regions[1], "the topic "+d.topic.String()
	if d.o.own() {
		made = "the namespace " + d.topic.Namespace.String()
	}
	steps := []string{fmt.Sprintf("create %s in %s, and send %d canaries a second", made, prose.List(d.regions), d.o.Rate)}
	if d.o.Scenario == audit.Switchover {
		steps = append(steps, fmt.Sprintf("after %v, switch over from %s to %s, and stay for %v", d.o.WarmUp, home, next, d.o.Hold))
	} else {
		fault, heal, move := "take "+home+" away from that namespace alone", "lift the fault", "order a failover to "+next
		if d.o.Scenario == audit.Partition {
			fault = "cut " + home + " off, for that namespace alone"
		}
		if d.o.FaultCommand != "" {
			fault, heal = "run: "+strings.TrimSpace(d.o.FaultCommand), "run: "+strings.TrimSpace(d.o.HealCommand)
		}
		if d.automatic {
			move = "wait for the regions to fail over by themselves"
		}
		steps = append(steps, fmt.Sprintf("after %v, %s", d.o.WarmUp, fault), move, fmt.Sprintf("after %v there, %s", d.o.Hold, heal))
	}
	return append(steps, "switch back to "+home, "reconcile every canary in every region", "remove "+made)
}
