package node

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/bookie"
	"parallax/internal/config"
	"parallax/internal/fault"
	"parallax/ledger"
	"parallax/topology"
)

const (
	// bookieID is stored in every ledger's metadata, so it must not depend on an address.
	bookieID = "local"
	// ballastFile is where a bookie holds space back for a full disk.
	ballastFile = "ballast"
	// roomToOpen is the free space with which the metadata surely opens and takes writes.
	roomToOpen = 4 << 20
)

// startAlone starts a region that is all in this process. Whether or not it
// fails, the caller calls stop.
func (r *Region) startAlone(ctx context.Context, p plan) error {
	if err := r.openAlone(ctx); err != nil {
		return err
	}
	if err := p.apply(ctx, r.meta, r.federation); err != nil {
		return err
	}
	return r.runAlone(ctx)
}

// openAlone is the first part of startAlone, which changes no configuration.
func (r *Region) openAlone(ctx context.Context) error {
	if err := r.openWeb(ctx, roleBroker); err != nil {
		return err
	}
	return inOrder(ctx, r.openMetadata, r.openTalliedBookie, r.openFederation)
}

// runAlone is the last part. Peers' addresses are set before it, or the broker's
// links would dial the ports of an earlier run, where a stranger may listen.
func (r *Region) runAlone(ctx context.Context) error {
	return inOrder(ctx, r.openLogs, r.serveAlone)
}

func (r *Region) openMetadata(ctx context.Context) error {
	dir := r.options.Dir
	lock, err := lockDir(dir, regionDir)
	if err != nil {
		return err
	}
	r.onStop(lock.Close)
	meta, err := openEmbedded(vfs.Default, dir, r.log)
	if err != nil {
		return err
	}
	r.meta = meta
	r.onStop(meta.Close)
	r.measure(meta)
	if err := r.identify(ctx); err != nil {
		return fmt.Errorf("data directory %s: %w", dir, err)
	}
	return nil
}

// openEmbedded opens the metadata of the region in dir, which takes some room.
// On a full disk that comes from the ballast: the bookie would give it up too,
// but cannot open before the metadata has. It makes another when there is space.
func openEmbedded(fs vfs.FS, dir string, log *slog.Logger) (*topology.Embedded, error) {
	if disk, err := fs.GetDiskUsage(dir); err == nil && disk.AvailBytes < roomToOpen {
		if ballast := filepath.Join(dir, bookieDir, ballastFile); fs.Remove(ballast) == nil {
			log.Warn("the disk is full; deleted the bookie's ballast to make room for starting", "file", ballast)
		}
	}
	return topology.OpenEmbedded(fs, filepath.Join(dir, metadataDir), log)
}

// aloneDiskOptions are those of the bookie in a region's directory.
func (p *parts) aloneDiskOptions(region topology.Region) bookie.Options {
	o := p.diskOptions()
	o.Dir, o.Region = filepath.Join(p.options.Dir, bookieDir), region
	return o
}

func (r *Region) openTalliedBookie(ctx context.Context) error {
	if err := r.openTally(ctx, r.meta, r.identity, r.formats, filepath.Join(r.options.Dir, bookieDir)); err != nil {
		return fmt.Errorf("data directory %s: %w", r.options.Dir, err)
	}
	if err := r.openBookie(ctx); err != nil {
		return err
	}
	r.keepTally(ctx, bookieID)
	return nil
}

func (r *Region) openBookie(ctx context.Context) error {
	o := r.aloneDiskOptions(r.identity)
	if ran, err := hasRun(ctx, r.meta); err != nil {
		return err
	} else if ran && !exists(o.Dir) {
		return fault.New(fault.Precondition, "%s is missing, and the region's messages with it: restore it, or remove %s to start afresh",
			o.Dir, r.options.Dir)
	}
	b, err := bookie.Open(o)
	if err != nil {
		return err
	}
	r.bookies = ledger.Single(bookieID, b)
	r.onStop(b.Close)
	r.measure(b)
	return nil
}

func (r *Region) serveAlone(ctx context.Context) error {
	c, o := r.options.Config, r.brokerOptions()
	o.Alone = true
	// A loopback address means nothing beyond a mapped port or a relay. A listener's was chosen for its clients.
	o.ThroughServiceURL = config.IsLoopback(c.AdvertisedAddress) && c.InternalListener == ""
	endBroker, err := r.startBroker(ctx, o)
	if r.undo = append(r.undo, endBroker); err != nil {
		return err
	}
	r.serveAdmin(ctx, withMetadata(r.broker.Ready, r.meta), nil)
	r.undo = append(r.undo, r.closeWeb)
	r.warnIfExposed(config.OneProcess)
	return nil
}
