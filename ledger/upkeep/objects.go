package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"parallax/bookie"
	"parallax/ledger"
	"parallax/ledger/offload"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

const (
	defaultObjectInterval = time.Hour
	// A pass that failed is made again after a pause that doubles up to this.
	lastObjectPause = time.Minute
	// maxFolders is how many folders are listed one by one. More than that are cheaper all at once.
	maxFolders = 256
	// giveUpAfter failed deletions end a pass, as the store is probably down.
	giveUpAfter = 3
	// vouchTimeout bounds asking the bookies, each of which reads the metadata.
	vouchTimeout = 15 * time.Second
)

// everywhere is the folder that holds all others.
const everywhere = ""

// ObjectCollector deletes from tiered storage the objects and unfinished uploads
// that no record names.
//
// It reasons as the Collector does. An owner stores an attempt before it uploads,
// and never takes one back. So what the store lists, and a later read of all the
// records at one moment lacks, was dropped for good. Any doubt keeps everything:
// a record that cannot be read, a restore's hold, or metadata that is no longer
// the region's. Any number may run at once.
type ObjectCollector struct {
	// Bookies, if set before the first pass, must vouch for the records before anything is deleted.
	Bookies ledger.Bookies

	meta   topology.Store
	tier   *offload.Tier
	log    *slog.Logger
	kicked signal

	mu      sync.Mutex
	folders map[string]struct{} // for the next pass
}

// NewObjectCollector returns a collector for the region's objects. A nil log discards.
func NewObjectCollector(meta topology.Store, tier *offload.Tier, log *slog.Logger) *ObjectCollector {
	return &ObjectCollector{
		meta: meta, tier: tier, log: cmp.Or(log, slog.New(slog.DiscardHandler)),
		kicked: newSignal(), folders: map[string]struct{}{},
	}
}

// Kick asks Run to look at an offload.Folder soon, or with "" at all. It never blocks.
func (c *ObjectCollector) Kick(folder string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.folders) >= maxFolders {
		folder = everywhere
	}
	c.folders[folder] = struct{}{}
	c.kicked.raise()
}

func (c *ObjectCollector) takeFolders() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.folders)
	if _, all := c.folders[everywhere]; all {
		return []string{everywhere}
	}
	return slices.Sorted(maps.Keys(c.folders))
}

// Run collects until ctx ends: where it is kicked, and everywhere at once and at
// each interval, which finds what crashes have left. Zero means an hour. A pass
// that fails, or that a restore holds back, is made again.
func (c *ObjectCollector) Run(ctx context.Context, every time.Duration) {
	if every <= 0 {
		every = defaultObjectInterval
	}
	due := time.NewTicker(every)
	defer due.Stop()
	c.Kick(everywhere)
	for pause := time.Duration(0); ; {
		select {
		case <-c.kicked:
		case <-due.C:
			c.Kick(everywhere)
			continue
		case <-ctx.Done():
			return
		}
		began, folders := time.Now(), c.takeFolders()
		held, err := c.collect(ctx, folders)
		if err != nil && pause == 0 && ctx.Err() == nil {
			c.log.Warn("some offloaded ledgers were not collected; will try again", "error", err)
		}
		if pause = min(max(2*pause, minRest), lastObjectPause); err == nil && !held {
			pause, folders = 0, nil
		}
		for _, folder := range folders {
			c.Kick(folder)
		}
		wait(ctx, max(pause, minRest, min(restFactor*time.Since(began), lastObjectPause)), nil)
	}
}

// Collect makes one pass over all the region's objects. While a restore holds collection, it does nothing.
func (c *ObjectCollector) Collect(ctx context.Context) error {
	_, err := c.collect(ctx, []string{everywhere})
	return err
}

// Orphans returns what Collect would delete, were collection not held.
func (c *ObjectCollector) Orphans(ctx context.Context) ([]offload.Item, error) {
	return c.orphans(ctx, []string{everywhere})
}

func (c *ObjectCollector) collect(ctx context.Context, folders []string) (held bool, err error) {
	// The hold is asked for on both sides of the records, which a restore may be replacing.
	if held, err = topology.CollectionHeld(ctx, c.meta); held || err != nil {
		return held, err
	}
	orphans, err := c.orphans(ctx, folders)
	if err != nil || len(orphans) == 0 {
		return false, err
	}
	if err := c.askBookies(ctx); err != nil {
		return false, err
	}
	if held, err = topology.CollectionHeld(ctx, c.meta); held || err != nil {
		return held, err
	}
	// In another order each time, so that a few which cannot be deleted shield no others.
	rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
	var p problems
	for _, item := range orphans {
		if err := c.tier.Delete(ctx, item); err == nil {
			c.log.Debug("deleted an offloaded ledger", "key", item.Key, "unfinished", item.Upload != "")
		} else if p.add(err); ctx.Err() != nil || p.count == giveUpAfter {
			break
		}
	}
	return false, errors.Join(ctx.Err(), p.err())
}

func (c *ObjectCollector) orphans(ctx context.Context, folders []string) ([]offload.Item, error) {
	var items []offload.Item
	for _, folder := range folders {
		listed, err := c.tier.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		items = append(items, listed...)
	}
	if len(items) == 0 {
		return nil, nil
	}
	named, err := topiclog.Objects(ctx, c.meta)
	if err == nil {
		err = c.checkRegion(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("keep every object: %w", err)
	}
	return slices.DeleteFunc(items, func(item offload.Item) bool {
		verified, isNamed := named[offload.Attempt(item.Key)]
		return isNamed && (item.Upload == "" || !verified)
	}), nil
}

// askBookies finds out records that were put back from an older copy, even before any
// bookie has started on them. A bookie checks its bookie.Tally before a deletion, so
// each that is not lost must carry out one of nothing. One that finds the records old holds collection.
func (c *ObjectCollector) askBookies(ctx context.Context) error {
	if c.Bookies == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, vouchTimeout)
	defer cancel()
	found := takeCensus(ctx, c.Bookies, c.Bookies.Members())
	var vouched atomic.Int64
	var asking sync.WaitGroup
	for id, f := range found {
		if client, err := c.Bookies.Client(id); err == nil && f.Answers {
			asking.Go(func() {
				if client.Delete(ctx, nil) == nil {
					vouched.Add(1)
				}
			})
		}
	}
	asking.Wait()
	if n, all := int(vouched.Load()), found.count(func(f finding) bool { return f.standing != bookie.Lost }); n == 0 || n < all {
		return fmt.Errorf("keep every object: only %d of %d bookies confirm that the metadata is current", n, all)
	}
	return nil
}

// checkRegion finds out a store that was wiped under this broker: it answers, and has no topics.
func (c *ObjectCollector) checkRegion(ctx context.Context) error {
	region, _, _, err := topology.ReadRegion(ctx, c.meta)
	if err != nil {
		return err
	}
	restored, _, err := topology.ReadRestoration(ctx, c.meta)
	if err == nil && restored.Origin(region) != c.tier.Region().Identity {
		return errors.New("the metadata is not that of the region whose objects these are")
	}
	return err
}
