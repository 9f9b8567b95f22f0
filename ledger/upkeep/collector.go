// Package upkeep looks after ledgers in the background. A Repairer gives them back
// the copies that they lack, and moves them off bookies that are leaving. A
// Collector deletes from bookies those that their owners have let go. TakeSurvey
// tells from the metadata how they stand, and which bookie may be stopped.
//
// Owners never delete: they drop a ledger from their record, and a crash at any
// moment leaves nothing that the next pass does not find.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"parallax/internal/fault"
	"parallax/ledger"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

const (
	// A pass lists every topic's record, so Run rests after each: at least
	// minRest, and restFactor times as long as the pass took. However many topics
	// kick it, collecting then takes about a twentieth of the time at most.
	minRest    = time.Second
	restFactor = 20

	defaultInterval = 10 * time.Minute
	deleteBatch     = 1024 // ledgers in one request to a bookie
)

// Collector deletes a ledger from a bookie when a consistent read shows that the
// owner named by its label does not have it. Any doubt keeps the ledger: an
// error, or a label or record that cannot be read.
//
// An owner stores a ledger before its first add, and never takes one back. So if
// a bookie lists a ledger, and the owner's record read afterwards lacks it, it
// was dropped for good. The other order would delete a ledger made in between.
// For the same reason any number of collectors may run at once.
//
// A copy on a bookie that its ledger does not name stays until the ledger goes.
// It cannot be told from one that a repair at some broker is about to record, and
// a bookie that has deleted a ledger could never be its spare again.
type Collector struct {
	meta    topology.Store
	bookies ledger.Bookies
	log     *slog.Logger
	kicked  signal // raised if Kick was called since the last pass of Run began
	// missed is the bookies that were away in the last pass.
	missed atomic.Pointer[[]string]
	// kept is the ledgers that the last pass found their topics to have, each with
	// the version that the topic's record had just before.
	kept atomic.Pointer[map[int64]topology.Version]
}

// NewCollector returns a collector for the region's bookies. A nil log discards.
func NewCollector(meta topology.Store, b ledger.Bookies, log *slog.Logger) *Collector {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	c := &Collector{meta: meta, bookies: b, log: log, kicked: newSignal()}
	c.missed.Store(new([]string))
	c.kept.Store(new(map[int64]topology.Version))
	return c
}

// Kick asks Run for a pass soon. It never blocks, and many kicks share one pass.
func (c *Collector) Kick() { c.kicked.raise() }

// Run collects until ctx ends: at once, soon after a Kick or the return of a bookie
// that a pass has missed, and otherwise when every has gone by since the last
// pass. Zero means ten minutes.
func (c *Collector) Run(ctx context.Context, every time.Duration) {
	if every <= 0 {
		every = defaultInterval
	}
	changed := newSignal()
	defer c.bookies.OnChange(changed.raise)()
	for ctx.Err() == nil {
		select {
		case <-c.kicked:
		default:
		}
		began := time.Now()
		if err := c.Collect(ctx); err != nil && ctx.Err() == nil {
			c.log.Warn("some ledgers were not collected", "error", err)
		}
		rest := min(max(minRest, restFactor*time.Since(began)), every)
		wait(ctx, rest, nil)
		c.idle(ctx, every-rest, changed)
	}
}

func (c *Collector) idle(ctx context.Context, d time.Duration, changed signal) {
	for due := time.After(d); ; {
		select {
		case <-changed:
			if !slices.ContainsFunc(*c.missed.Load(), c.answers) {
				continue
			}
		case <-c.kicked:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

// answers reports whether a bookie's client takes it to be reachable, full or not.
func (c *Collector) answers(id string) bool {
	client, err := c.bookies.Client(id)
	if err == nil {
		err = client.Writable()
	}
	return err == nil || fault.KindOf(err) == fault.DiskFull
}

func wait(ctx context.Context, d time.Duration, sooner <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-sooner:
	case <-ctx.Done():
	}
}

// replica is one bookie's part of a ledger.
type replica struct {
	bookie string
	ledger int64
}

// problems lets a pass go on past errors, and keeps its report short.
type problems struct {
	first error
	count int
}

func (p *problems) add(err error) {
	if p.count++; p.first == nil {
		p.first = err
	}
}

func (p *problems) err() error {
	if p.count > 1 {
		return fmt.Errorf("%w (and %d more errors)", p.first, p.count-1)
	}
	return p.first
}

// Collect makes one pass. A bookie, label or owner that cannot be read does not
// hold up the others; the error gives the first such problem and counts the rest.
// A bookie that is away is no problem: its ledgers wait for its return.
// While a restore holds collection, it does nothing.
func (c *Collector) Collect(ctx context.Context) error {
	if held, err := topology.CollectionHeld(ctx, c.meta); held {
		return err
	}
	var p problems
	orphans := c.orphans(ctx, c.list(ctx, &p), &p)
	if len(orphans) > 0 {
		// A broker that was frozen in this pass may have read a backup's records.
		if held, err := topology.CollectionHeld(ctx, c.meta); held {
			return err
		}
	}
	for id, ledgers := range orphans {
		if err := c.delete(ctx, id, ledgers); err != nil {
			p.add(fmt.Errorf("delete ledgers from bookie %s: %w", id, err))
		}
	}
	return errors.Join(ctx.Err(), p.err())
}

// list returns what the bookies hold, by owner.
func (c *Collector) list(ctx context.Context, p *problems) map[string][]replica {
	byOwner := map[string][]replica{}
	var missed []string
	found := takeCensus(ctx, c.bookies, c.bookies.Members())
	for _, id := range slices.Sorted(maps.Keys(found)) {
		if !found[id].Answers {
			missed = append(missed, id)
		} else if err := c.listBookie(ctx, id, byOwner, p); err != nil {
			p.add(fmt.Errorf("list the ledgers of bookie %s: %w", id, err))
		}
	}
	c.missed.Store(&missed)
	return byOwner
}

func (c *Collector) listBookie(ctx context.Context, id string, byOwner map[string][]replica, p *problems) error {
	client, err := c.bookies.Client(id)
	if err != nil {
		return err
	}
	infos, err := client.Ledgers(ctx)
	if err != nil {
		return err
	}
	for _, info := range infos {
		label, err := ledger.ParseLabel(info.Label)
		if err != nil {
			p.add(fmt.Errorf("keep ledger %d on bookie %s: %w", info.Ledger, id, err))
			continue
		}
		byOwner[label.Owner] = append(byOwner[label.Owner], replica{id, info.Ledger})
	}
	return nil
}

// orphans returns by bookie the ledgers that their owners lack. One listing settles
// most topics: those that had them all in the last pass and have not changed, and
// those whose listed record has them all. Any other owner is read once.
func (c *Collector) orphans(ctx context.Context, byOwner map[string][]replica, p *problems) map[string][]int64 {
	byBookie := map[string][]int64{}
	topics, err := topiclog.List(ctx, c.meta)
	if err != nil {
		p.add(err) // and every owner is read
	}
	before, kept := *c.kept.Load(), map[int64]topology.Version{}
	for owner, replicas := range byOwner {
		if ctx.Err() != nil {
			return nil
		}
		version := topics[owner].Version
		unchanged := !slices.ContainsFunc(replicas, func(r replica) bool { return before[r.ledger] != version })
		if version != 0 && (unchanged || hasAll(topics[owner].Ledgers(), replicas)) {
			for _, r := range replicas {
				kept[r.ledger] = version
			}
			continue
		}
		owned, err := topiclog.Ledgers(ctx, c.meta, owner)
		if err != nil {
			p.add(fmt.Errorf("keep the ledgers of %q: %w", owner, err))
			continue
		}
		slices.Sort(owned)
		for _, r := range replicas {
			if _, has := slices.BinarySearch(owned, r.ledger); has {
				kept[r.ledger] = version
			} else {
				byBookie[r.bookie] = append(byBookie[r.bookie], r.ledger)
			}
		}
	}
	c.kept.Store(&kept)
	return byBookie
}

func hasAll(ledgers []int64, replicas []replica) bool {
	return !slices.ContainsFunc(replicas, func(r replica) bool { return !slices.Contains(ledgers, r.ledger) })
}

func (c *Collector) delete(ctx context.Context, id string, ledgers []int64) error {
	client, err := c.bookies.Client(id)
	if err != nil {
		return err
	}
	slices.Sort(ledgers)
	for batch := range slices.Chunk(ledgers, deleteBatch) {
		if err := client.Delete(ctx, batch); err != nil {
			return err
		}
		c.log.Debug("deleted ledgers", "bookie", id, "ledgers", batch)
	}
	return nil
}
