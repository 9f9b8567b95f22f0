// Package restore makes a region's metadata out of a backup and of what its
// bookies, its tiered storage and its peers have now. No broker may be running.
//
// Prepare checks, and changes nothing. The rest follows topology.Stage:
//
//  1. Load gives the store a new identity and a Restoration in one commit, and then
//     the backup's records. From that commit on no broker starts, and no process of
//     the region as it was can use the store. After Load, bookies may start.
//  2. Rebuild works out the topics and state logs, merges the peers' configuration,
//     and in its last commit lets brokers start, with collection held.
//
// Either can be interrupted and begun again from Prepare: each step is worked out
// from the backup, not from what an earlier attempt left, and nothing is deleted
// from bookies. Every commit is guarded by the Restoration, which each attempt
// rewrites, so of two at once only the later finishes.
package restore

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
	"parallax/topology/backup"
)

// Options say what an operator has agreed to.
type Options struct {
	Cluster string
	// Overwrite replaces the metadata of a region that is stopped.
	Overwrite bool
	// Finalize raises the region from an older backup's format level.
	Finalize bool
	// AcceptLoss finishes although something that a topic needs was not found.
	AcceptLoss bool
	// WithoutPeers finishes although no peer has given its configuration.
	WithoutPeers bool
}

// Restore is one attempt.
type Restore struct {
	// Region and Record are what the region becomes.
	Region topology.Region
	Record topology.Restoration

	options       Options
	backup        *backup.Backup
	meta          guarded
	regionVersion topology.Version
}

// epochZero is when epochs' floors count microseconds from. No store commits that
// often, so a floor is above all that a region has reached since any backup.
var epochZero = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// Check refuses a backup that cannot be restored as o asks, whatever the store holds.
func Check(b *backup.Backup, o Options) error {
	if b.Region.Name != o.Cluster {
		return fault.New(fault.Precondition, "the backup is of cluster %q, not %q", b.Region.Name, o.Cluster)
	}
	if b.Level < topology.NewestLevel && !o.Finalize {
		return fault.New(fault.Precondition, "the backup is at format level %d, and a restored region is at %d, which older builds refuse, "+
			"as after %q: run again with --finalize", b.Level, topology.NewestLevel, topology.FinalizeCommand)
	}
	return nil
}

// Prepare returns the restore of a backup into a store, or why there can be none.
func Prepare(ctx context.Context, meta topology.Store, b *backup.Backup, o Options) (*Restore, error) {
	if err := Check(b, o); err != nil {
		return nil, err
	}
	there, err := survey(ctx, meta)
	if err != nil {
		return nil, err
	}
	if err := there.admit(b, o); err != nil {
		return nil, err
	}
	r := &Restore{options: o, backup: b, meta: guarded{meta, there.restoredVersion}, regionVersion: there.regionVersion}
	if there.restored.Stage == topology.StageFinding && there.restored.Backup == b.Checksum && there.restored.Rewound == "" {
		r.Region, r.Record = there.region, there.restored // bookies may have joined it
		return r, nil
	}
	now := time.Now().UTC()
	r.Region = topology.Region{Name: o.Cluster, Identity: rand.Text()}
	r.Record = topology.Restoration{
		Stage: topology.StageLoading, Backup: b.Checksum, Taken: b.Taken, Began: now,
		Former:     append(slices.Clone(b.Restored.Former), b.Region.Identity),
		EpochFloor: max(uint64(max(0, now.Sub(epochZero).Microseconds())), b.Epoch, there.restored.EpochFloor+uint64(there.highest)),
	}
	if there.origin() == b.Restored.Origin(b.Region) {
		for _, identity := range append(there.restored.Former, there.region.Identity) {
			if !slices.Contains(r.Record.Former, identity) {
				r.Record.Former = append(r.Record.Former, identity)
			}
		}
	}
	return r, nil
}

// occupant is what a store holds before a restore.
type occupant struct {
	region                         topology.Region
	restored                       topology.Restoration
	regionVersion, restoredVersion topology.Version
	highest                        topology.Version
	brokers                        []string // that are running
	hasBookies                     bool
}

func survey(ctx context.Context, meta topology.Store) (o occupant, _ error) {
	records, err := meta.List(ctx, "")
	for _, r := range records {
		if err != nil {
			break
		}
		o.highest = max(o.highest, r.Version)
		switch segment, isBroker := strings.CutPrefix(r.Key, backup.BrokersPrefix); {
		case r.Key == topology.RegionKey:
			o.regionVersion = r.Version
			o.region, _, err = topology.DecodeRegion(r)
		case r.Key == topology.RestorationKey:
			o.restoredVersion = r.Version
			o.restored, err = topology.DecodeRestoration(r)
		case isBroker:
			name, _ := names.ParseKeySegment(segment)
			o.brokers = append(o.brokers, name)
		case strings.HasPrefix(r.Key, bookiesPrefix):
			o.hasBookies = true
		}
	}
	return o, err
}

func (o occupant) origin() string { return o.restored.Origin(o.region) }

func (o occupant) admit(b *backup.Backup, asked Options) error {
	switch {
	case len(o.brokers) > 0:
		return Running(o.brokers)
	case o.regionVersion == 0:
		return nil
	case o.region.Name != asked.Cluster:
		return fault.New(fault.Precondition, "the metadata there belongs to cluster %q, not %q", o.region.Name, asked.Cluster)
	case o.restored.Unfinished():
		return nil
	case o.origin() != b.Restored.Origin(b.Region) && o.hasBookies:
		return fault.New(fault.Precondition, "the backup is of another region that was named %q: that was founded with identity %s, and the one there with %s",
			asked.Cluster, b.Restored.Origin(b.Region), o.origin())
	case !asked.Overwrite:
		return fault.New(fault.Conflict, "the metadata of cluster %q is there, with identity %s: to replace it, run again with --overwrite",
			o.region.Name, o.region.Identity)
	}
	return nil
}

// Running is the refusal to restore under these brokers.
func Running(brokers []string) error {
	return fault.New(fault.Conflict, "the region is live: stop its brokers first (%s)", strings.Join(brokers, ", "))
}

// Load is the first stage. evict, unless nil, cuts off the processes of the region that was there.
func (r *Restore) Load(ctx context.Context, evict func(context.Context) error) error {
	if err := r.advance(ctx, r.Record.Stage, topology.PutRegion(r.Region, topology.NewestLevel, r.regionVersion)); err != nil {
		return err
	}
	if r.Record.Stage == topology.StageFinding {
		return nil
	}
	if evict != nil {
		if err := evict(ctx); err != nil {
			return err
		}
	}
	if err := r.replace(ctx, nil, ownKey); err != nil {
		return err
	}
	return r.advance(ctx, topology.StageFinding)
}

// advance stores the Restoration at a stage, atomically with also.
func (r *Restore) advance(ctx context.Context, to topology.Stage, also ...topology.Op) error {
	r.Record.Stage = to
	version, err := r.meta.Store.Commit(ctx, append(also, r.Record.Put(r.meta.version))...)
	if err == nil {
		r.meta.version = version
	}
	return overtaken(err)
}

// Meta returns the store, for as long as no other attempt has begun.
func (r *Restore) Meta() topology.Store { return &r.meta }
