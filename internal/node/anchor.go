package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/bookie"
	"parallax/internal/fault"
	"parallax/topology"
	"parallax/topology/consul"
)

// bereftNotice is how long running processes get, after Consul's return, to say that it has lost their region.
const bereftNotice = 2 * time.Second

// checkFounding refuses to found a region where one has lost its metadata.
func (p *parts) checkFounding(ctx context.Context, meta topology.Store) error {
	if _, _, version, err := topology.ReadRegion(ctx, meta); err != nil || version != 0 {
		return err
	}
	store, shared := meta.(*consul.Store)
	if !shared {
		o := p.aloneDiskOptions(topology.Region{Name: p.options.Config.Cluster, Identity: "gone with its metadata"})
		if err := bookie.CheckOwner(o); err != nil {
			return fmt.Errorf("%s: %w", o.Dir, err)
		}
		return nil
	}
	if p.waitedForConsul {
		select {
		case <-time.After(bereftNotice):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	bereft, err := store.Bereft(ctx)
	if len(bereft) > 0 {
		return fault.New(fault.Unavailable, "Consul has lost the metadata of a region of this name, whose processes still run (%s): "+
			"run %q, or stop them all to found a new one", strings.Join(bereft, ", "), topology.RestoreCommand)
	}
	return err
}

// anchor ties the process to the region that it has just read, and reads its last restore.
func (p *parts) anchor(ctx context.Context, meta topology.Store, region topology.Region) (err error) {
	if store, shared := meta.(*consul.Store); shared && p.fail != nil {
		if err := store.Anchor(ctx, region, p.fail); err != nil {
			return err
		}
	}
	p.restored, _, err = topology.ReadRestoration(ctx, meta)
	return cmp.Or(err, p.restored.CheckCurrent())
}

// openTally refuses metadata that is older than a bookie's directories. It comes before opening them.
func (p *parts) openTally(ctx context.Context, meta topology.Store, region topology.Region, formats *topology.Gate, dirs ...string) (err error) {
	p.tally, err = bookie.OpenTally(ctx, bookie.TallyOptions{
		Meta: meta, Region: region, Formats: formats, FS: vfs.Default, Dirs: dirs, Log: p.log,
		Rewound: func(ctx context.Context, evidence string) error {
			told := topology.MarkRewound(ctx, meta, evidence)
			if store, shared := meta.(*consul.Store); shared && told == nil {
				told = store.Evict(ctx)
			}
			if told != nil && !errors.Is(told, topology.ErrRewound) {
				p.log.Warn("cannot tell the region's other processes that its metadata has gone back", "error", told)
			}
			err := topology.Restoration{Rewound: evidence}.CheckCurrent()
			p.fail(err)
			return err
		},
	})
	return err
}

// keepTally comes after opening the directories, and so ends before they are closed.
func (p *parts) keepTally(ctx context.Context, id string) {
	tally := p.tally
	tally.Raise(ctx, id)
	p.spawn(ctx, func(ctx context.Context) { tally.Run(ctx, id) })
}

// founded returns the region under the identity that it was founded with, which its objects' keys have.
func (r *Region) founded() topology.Region {
	return topology.Region{Name: r.identity.Name, Identity: r.restored.Origin(r.identity)}
}
