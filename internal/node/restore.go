package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/bookie"
	"parallax/bookie/remote"
	"parallax/broker/restore"
	"parallax/federation"
	"parallax/federation/control"
	configsync "parallax/federation/sync"
	"parallax/internal/fault"
	"parallax/ledger"
	"parallax/ledger/offload"
	"parallax/topology"
	"parallax/topology/backup"
	"parallax/topology/consul"
)

// RestoreOptions say what to restore, and how.
type RestoreOptions struct {
	restore.Options
	Backup *backup.Backup
	// DryRun stops after the checks that need no bookie.
	DryRun bool
	// Bookies is how many must join a region in Consul, within Patience, before they are searched.
	Bookies  int
	Patience time.Duration
	// Peers are the web URLs of regions to ask for their configuration, beside those in the backup.
	Peers []string
	// Progress is told what an operator should know or do meanwhile.
	Progress func(string)
}

// restorer is a Region that only gets as far as its metadata and its bookies.
type restorer struct {
	*Region
	asked RestoreOptions
	store *consul.Store // nil for a data directory
}

// Restore restores a region's metadata: in the data directory o.Dir, or without one in Consul.
// The Report is nil after a dry run, and after any error but restore.ErrLoss.
func Restore(ctx context.Context, o Options, asked RestoreOptions) (*restore.Report, error) {
	if err := restore.Check(asked.Backup, asked.Options); err != nil {
		return nil, err
	}
	r := &restorer{Region: &Region{Cluster: federation.Cluster{Name: o.Config.Cluster}, parts: newParts(o)}, asked: asked}
	defer func() { r.authenticator.Close() }()
	report, err := r.run(ctx)
	return report, errors.Join(err, r.unwind(ctx))
}

// ReadStore takes a backup of the metadata that Restore would replace, with no broker's help.
func ReadStore(ctx context.Context, o Options) (b *backup.Backup, err error) {
	r := &restorer{Region: &Region{parts: newParts(o)}, asked: RestoreOptions{DryRun: true}}
	if err = r.open(ctx); err == nil {
		b, err = backup.Take(ctx, r.meta, o.Version)
	}
	return b, errors.Join(err, r.unwind(ctx))
}

func (r *restorer) open(ctx context.Context) error {
	if r.options.Dir != "" {
		return r.openDirectory(ctx)
	}
	return r.openShared(ctx)
}

func (r *restorer) run(ctx context.Context) (*restore.Report, error) {
	if err := errors.Join(r.openCertificates(), r.openSecurity()); err != nil {
		return nil, err
	}
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	attempt, err := restore.Prepare(ctx, r.meta, r.asked.Backup, r.asked.Options)
	if err != nil {
		return nil, err
	}
	r.identity, r.restored = attempt.Region, attempt.Record
	var from restore.Sources
	if from.Tier, err = r.reachTier(); err != nil {
		return nil, err
	}
	if r.options.Config.FederationSync {
		from.AskPeers = r.askPeers
	}
	if r.store == nil {
		err = r.loadAlone(ctx, attempt)
	} else {
		err = r.loadShared(ctx, attempt)
	}
	if from.Bookies = r.bookies; err != nil || r.asked.DryRun {
		return nil, err
	}
	r.asked.Progress("Searching the bookies, which reads all that was written since the backup.")
	return attempt.Rebuild(ctx, from)
}

func (r *restorer) openDirectory(context.Context) error {
	dir := r.options.Dir
	if data := filepath.Join(dir, bookieDir); !exists(data) {
		return fault.New(fault.Precondition, "%s is missing: a backup has no messages, so --data must name the region's own directory", data)
	}
	lock, err := lockDir(dir, regionDir)
	if err != nil {
		return err
	}
	r.onStop(lock.Close)
	fs := vfs.Default
	if r.asked.DryRun && !exists(filepath.Join(dir, metadataDir)) {
		fs = vfs.NewMem()
	}
	meta, err := topology.OpenEmbedded(fs, filepath.Join(dir, metadataDir), r.log)
	if err != nil {
		return fmt.Errorf("%w; if it is damaged, move it away and run again", err)
	}
	r.meta = meta
	r.onStop(meta.Close)
	return nil
}

func (r *restorer) loadAlone(ctx context.Context, attempt *restore.Restore) error {
	o := r.aloneDiskOptions(r.identity)
	if err := bookie.CheckOwner(o); err != nil {
		return fmt.Errorf("the backup is not that of %s: %w", o.Dir, err)
	}
	if r.asked.DryRun {
		return nil
	}
	if err := attempt.Load(ctx, nil); err != nil {
		return err
	}
	return r.openBookie(ctx)
}

func (r *restorer) openShared(ctx context.Context) (err error) {
	// A broker's role, so that a broker's token will do.
	if r.store, err = r.openConsul(ctx, consul.Service{Role: roleBroker, ID: "restore-" + rand.Text()}); err != nil {
		return err
	}
	r.meta = r.store
	r.onStop(r.store.Close)
	bereft, err := r.store.Bereft(ctx)
	var brokers []string
	for _, process := range bereft {
		if name, isBroker := strings.CutPrefix(process, roleBroker+"/"); isBroker {
			brokers = append(brokers, name)
		}
	}
	if len(brokers) > 0 {
		return restore.Running(brokers)
	}
	return err
}

func (r *restorer) loadShared(ctx context.Context, attempt *restore.Restore) error {
	if r.asked.DryRun {
		return nil
	}
	if err := attempt.Load(ctx, r.store.Evict); err != nil {
		return err
	}
	roster, err := remote.OpenRoster(ctx, r.meta, r.toBookies(), r.log)
	if err != nil {
		return err
	}
	r.bookies = roster
	r.onStop(func() error { roster.Close(); return nil })
	r.asked.Progress(fmt.Sprintf("The backup is loaded. Waiting for %d bookies: start each one that has exited or is stopped.", r.asked.Bookies))
	return awaitBookies(ctx, roster, r.asked.Bookies, r.asked.Patience)
}

// awaitBookies returns once at least n bookies have joined, and all that have can be reached.
func awaitBookies(ctx context.Context, bookies ledger.Bookies, n int, patience time.Duration) error {
	changed := make(chan struct{}, 1)
	defer bookies.OnChange(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for timeout := time.After(patience); ; {
		var joined []string
		var unreachable error
		for _, m := range bookies.Members() {
			if client, err := bookies.Client(m.ID); err == nil && m.Live {
				if joined = append(joined, m.Name); fault.KindOf(client.Writable()) == fault.Unavailable {
					unreachable = cmp.Or(client.Writable(), unreachable)
				}
			}
		}
		if len(joined) >= n && unreachable == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			slices.Sort(joined)
			return errors.Join(fmt.Errorf("%d of %d bookies have joined after %v %v: start the others, or see their logs, and run again",
				len(joined), n, patience, joined), unreachable)
		}
	}
}

// reachTier returns nil if the settings have no tiered storage. It refuses another store
// than the backup's, in which offloaded ledgers would seem to have been trimmed.
func (r *restorer) reachTier() (tier *offload.Tier, _ error) {
	c := r.options.Config.Offload
	store, err := objectStore(c)
	if err != nil {
		return nil, err
	}
	now := "none"
	if store != nil {
		tier = newTier(store, c, r.founded())
		now = tier.Location()
		r.onStop(func() error { tier.Close(); return nil })
	}
	for _, stored := range r.asked.Backup.Records {
		if stored.Key != locationKey {
			continue
		}
		if then, err := locationFormat.Decode(stored); err != nil || then != now && !r.asked.AcceptLoss {
			return nil, cmp.Or(err, fault.New(fault.Precondition, "the region's object store was %s, and these settings name %s: "+
				"give the brokers' settings, or if the store has been changed since, --accept-loss", then, now))
		}
	}
	return tier, nil
}

func (r *restorer) askPeers(ctx context.Context, f *federation.Config) (answers []restore.Answer) {
	calls := control.New(control.Options{Region: r.identity, Federation: f, Callers: f.Callers(r.callers)})
	defer calls.Close()
	ask := func(asked string, at control.Address, err error) {
		a := restore.Answer{Asked: asked, Err: err}
		if err == nil {
			a.From, a.Records, a.Err = configsync.ReadAll(ctx, calls, at)
		}
		answers = append(answers, a)
	}
	for _, peer := range calls.Peers() {
		if view := f.View(); view.HasSynced(peer) && view.CheckMember(peer) == nil {
			at, err := calls.Locate(peer)
			ask(peer, at, err)
		}
	}
	for _, url := range r.asked.Peers {
		ask(url, control.Address{URL: url, Caller: calls.Caller("")}, nil)
	}
	return answers
}
