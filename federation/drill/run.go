package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"parallax/federation"
	"parallax/federation/drill/audit"
	"parallax/internal/names"
	"parallax/internal/prose"
	"parallax/topology"
)

// ErrInterrupted is the error of a run whose context ended before it had all its evidence.
var ErrInterrupted = errors.New("the drill was interrupted")

const (
	subscription = "drill"
	idTime       = "20060102-1504"
)

// Drill is one run. Only Progress may be called while Run or Rehearse is under way.
type Drill struct {
	o     Options
	id    string
	topic names.Topic
	atlas atlas
	diary *diary

	// These are set by the preflight. regions has the active one first, and then the one that should take over.
	regions   []string
	gateways  []topology.Gateway
	automatic bool // the regions vote for a failover
	earlier   []federation.Drill

	active    federation.Move // the last that the drill has seen
	made      bool            // there may be something to remove
	disturbed bool            // a fault or a move has been ordered
	canaries  *canaries
	links     *links
	heal      func(context.Context) error // nil unless a fault may be in force
}

// New finds the federation's regions, and changes nothing. It calls tell, which must not block, for each event of the timeline.
func New(ctx context.Context, o Options, tell func(audit.Event)) (*Drill, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	now := time.Now()
	d := &Drill{o: o, id: now.UTC().Format(idTime) + "-" + strings.ToLower(rand.Text()[:4])}
	ns := o.Namespace
	if o.own() {
		ns = federation.DrillNamespace(d.id)
	}
	d.topic = federation.DrillTopic(ns, d.id)
	var err error
	if d.atlas, err = survey(ctx, api{client: &http.Client{Transport: o.Transport}, urls: o.AdminURLs}); err != nil {
		return nil, err
	}
	for _, name := range o.Regions {
		if slices.Contains(d.atlas.pulsar, name) {
			return nil, fmt.Errorf("%s is Apache Pulsar, which takes no part in a drill: leave it out of --regions", name)
		}
		if !slices.Contains(d.atlas.names, name) {
			return nil, fmt.Errorf("there is no region %s: %s knows %s", name, d.atlas.asked, prose.List(d.atlas.names))
		}
	}
	if !o.own() {
		if err := d.atlas.entry.get(ctx, namespacePath(ns)+"/replication", nil); err != nil {
			return nil, err
		}
	}
	d.canaries, d.links = newCanaries(o, d.topic), newLinks(d.atlas, d.topic)
	d.diary = newDiary(tell, audit.History{Started: now, Plan: audit.Plan{
		ID: d.id, Scenario: o.Scenario, By: o.By, Version: o.Version, Namespace: ns.String(), Own: o.own(), RPOTarget: &o.RPO, RTOTarget: &o.RTO,
	}})
	return d, nil
}

// ID names the drill.
func (d *Drill) ID() string { return d.id }

// Run carries the drill out, once. There is always a result. The error is
// ErrInterrupted, or says that the federation did not take the result's summary.
func (d *Drill) Run(ctx context.Context) (audit.Result, error) {
	var heartbeat *task
	var err error
	if d.preflight(ctx) {
		if err = await(ctx, d.o.Patience, "the federation to record the drill", d.recordRunning); err == nil {
			err = checkLease(ctx, d.anyRegion(), d.id)
		}
		if err == nil {
			heartbeat = start(ctx, d.keepRecorded)
			err = d.conduct(ctx)
		}
	}
	interrupted := ctx.Err() != nil
	if interrupted {
		d.diary.fail(ErrInterrupted)
	} else if err != nil {
		d.diary.fail(err)
	}
	ctx = context.WithoutCancel(ctx)
	d.cleanUp(ctx)
	heartbeat.stop()

	history := d.diary.history()
	history.Ended, history.Lag = time.Now(), d.links.history()
	history.Producers, history.Consumers = d.canaries.history()
	result := audit.Judge(history)
	err = d.recordResult(ctx, result, interrupted)
	if interrupted && err == nil {
		return result, ErrInterrupted
	} else if interrupted {
		return result, fmt.Errorf("%w, and %w", ErrInterrupted, err)
	}
	return result, err
}

// conduct does all between the preflight and the clean-up.
func (d *Drill) conduct(ctx context.Context) error {
	d.diary.enter(stageSetup)
	d.sweep(ctx)
	if err := d.setUp(ctx); err != nil {
		return err
	}
	// A link that is paused or gives up entries ends the scenario at once, as waiting will not mend it.
	playing, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	watching := start(ctx, func(ctx context.Context) { d.links.watch(ctx, d.regions, abort) })
	defer watching.stop()
	if err := d.warmUp(playing); err != nil {
		return err
	}
	err := d.play(playing)
	if ctx.Err() != nil {
		return err
	}
	if err != nil { // what became of the messages is of most interest now
		d.diary.fail(err)
		if err := d.endFault(ctx); err != nil {
			return err
		}
	}
	return d.reconcile(ctx)
}

// home is the region that is active at first, and is lost, cut off or left.
func (d *Drill) home() string { return d.regions[0] }

// witnesses returns an API of the regions that no fault touches.
func (d *Drill) witnesses() api { return d.atlas.through(d.regions[1:]...) }

// anyRegion returns an API that turns to the home region last.
func (d *Drill) anyRegion() api { return d.atlas.preferring(d.regions) }

// await shows what is waited for, and gives it the usual patience.
func (d *Drill) await(ctx context.Context, what string, ask func(context.Context) error) error {
	return d.awaitUpTo(ctx, d.o.Patience, what, ask)
}

func (d *Drill) awaitUpTo(ctx context.Context, patience time.Duration, what string, ask func(context.Context) error) error {
	d.diary.doing("waiting for " + what)
	return await(ctx, patience, what, ask)
}

func since(t time.Time) time.Duration {
	if elapsed := time.Since(t); elapsed < time.Second {
		return elapsed.Round(time.Millisecond)
	}
	return time.Since(t).Round(100 * time.Millisecond)
}
