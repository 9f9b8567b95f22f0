package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/bookie"
	"parallax/bookie/remote"
	"parallax/internal/config"
	"parallax/internal/fault"
	"parallax/topology"
	"parallax/topology/consul"
)

var errNoSetup = errors.New("waiting for a broker to initialise the region: start one with the same --cluster and --consul")

// bookieWeb answers all but the metrics and the probes.
var bookieWeb = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "a bookie has only GET /metrics, /healthz and /readyz; the REST API is on brokers and gateways", http.StatusNotFound)
})

// Bookie is a running bookie process.
type Bookie struct {
	// ID is new whenever the name is given to empty directories.
	Name, ID        string
	Address, WebURL string // as advertised

	*parts
	replaceLost bool
	meta        metadata
}

// StartBookie starts one bookie of a region, with its data in the directories of
// o.Config. It waits for Consul for a while, and for the region to be initialised
// until ctx ends. replaceLost is as in remote.Options.
func StartBookie(ctx context.Context, o Options, replaceLost bool) (*Node, error) {
	c := o.Config
	for _, dir := range c.BookieDirs {
		if exists(filepath.Join(dir, string(regionDir))) || exists(filepath.Join(dir, string(federationDir))) {
			return nil, fault.New(fault.Precondition,
				`the data directory %s belongs to "parallax standalone" or "parallax up": choose another with --data`, dir)
		}
	}
	n := newNode()
	p, err := n.add(o, c.BookiePort, ownPortFlags)
	if err != nil {
		return nil, err
	}
	address := p.servicePort.on(c.AdvertisedAddress)
	b := &Bookie{Name: cmp.Or(c.BookieName, address), Address: address, WebURL: p.webURL(), parts: p, replaceLost: replaceLost}
	if err := b.startRole(ctx, roleBookie, b.reachRegion, b.join); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	n.Bookie = b
	return n, nil
}

// diskOptions lacks a directory and a region.
func (p *parts) diskOptions() bookie.Options {
	c := p.options.Config
	o := bookie.Options{
		FS: vfs.Default, SegmentSize: c.SegmentSize, MinFreeBytes: c.MinFreeBytes, CompactionBytesPerSecond: c.CompactionBytesPerSecond,
		UsageThreshold: c.DiskThreshold, UsageLowWater: c.DiskLowWater, Restored: p.restored, Log: p.log,
	}
	if p.tally != nil {
		o.Changed = p.tally.Note
	}
	return o
}

func (b *Bookie) reachRegion(ctx context.Context) error {
	// The service goes by the address, which this process holds. The name may turn
	// out to be a running bookie's, whose service it would then have replaced.
	store, err := b.openConsul(ctx, consul.Service{
		Role: roleBookie, ID: b.Address, Host: b.options.Config.AdvertisedAddress, Port: b.servicePort.number(),
	})
	if err != nil {
		return err
	}
	b.meta = store
	b.onStop(store.Close)
	b.measure(store)
	if restored, _, err := topology.ReadRestoration(ctx, store); err != nil || restored.Stage == topology.StageLoading {
		return cmp.Or(err, restored.CheckFinished())
	}
	if ran, err := hasRun(ctx, store); err != nil || ran {
		return err
	}
	if err := b.checkUnclaimed(); err != nil {
		return err
	}
	return b.awaitSetup(ctx)
}

// checkUnclaimed refuses directories that have served a region. One that has yet
// to be initialised cannot be theirs, so waiting for it would only hide the mistake.
func (b *Bookie) checkUnclaimed() error {
	o := b.diskOptions()
	o.Region = topology.Region{Name: b.options.Config.Cluster, Identity: "not in this Consul"}
	for _, o.Dir = range b.options.Config.BookieDirs {
		if _, err := bookie.Inspect(o); err != nil {
			return fmt.Errorf("bookie %s cannot start: directory %s: %w", b.Name, o.Dir, err)
		}
	}
	return nil
}

// awaitSetup leaves initialising to brokers, so that a bookie that is given the
// wrong name or the wrong Consul does not found a region there.
func (b *Bookie) awaitSetup(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b.web.enter(hangUp, because(errNoSetup))
	snapshots := b.meta.Watch(ctx, setupKey)
	for reminder := time.After(0); ; {
		select {
		case <-reminder:
			b.log.Warn(errNoSetup.Error())
			reminder = time.After(reminderInterval)
		case records, open := <-snapshots:
			if !open || len(records) > 0 {
				return ctx.Err()
			}
		}
	}
}

func (b *Bookie) join(ctx context.Context) error {
	c := b.options.Config
	region, formats, err := b.enterRegion(ctx, b.meta)
	if err == nil && b.restored.Stage == topology.StageLoading {
		err = b.restored.CheckFinished()
	}
	if err == nil {
		err = b.openTally(ctx, b.meta, region, formats, c.BookieDirs...)
	}
	if err != nil {
		return err
	}
	server, err := remote.Start(ctx, remote.Options{
		Meta: b.meta, Region: region, Name: b.Name, Address: b.Address, Rack: c.Rack, Zone: c.Zone, Build: b.build(),
		Dirs: c.BookieDirs, ReplaceLost: b.replaceLost, Disk: b.diskOptions(), Trust: b.toBookies(), Limits: b.limits, Log: b.log,
		MayDelete: b.tally.Check,
	})
	if err != nil {
		return err
	}
	b.ID = server.ID()
	var serving sync.WaitGroup
	b.serve(&serving, b.bookieListeners(), server.Serve)
	b.undo = append(b.undo, func(ctx context.Context) error {
		defer serving.Wait()
		b.web.enter(bookieWeb, because(errStopping))
		return server.Close(ctx)
	})
	b.keepTally(ctx, b.ID)
	b.measure(server)
	b.web.enter(bookieWeb, server.Ready)
	b.warnIfExposed(config.Bookie)
	return nil
}
