package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parallax/internal/fault"
)

// RestorationKey is where a region that was restored from a backup says so. Only
// a region at Level2 or above has it, so no build that would ignore it gets to run.
// The exception is one that says only Rewound, at whatever level the older copy was.
const RestorationKey = "restored"

const restorationFormat = Format[Restoration](1)

// The commands that an operator is referred to.
const (
	RestoreCommand = "parallax admin metadata restore"
	CollectCommand = "parallax admin metadata collect"
)

// Stage is how far a restore has come.
type Stage string

// The stages, in order. The zero value is that of a region that was never restored.
const (
	StageLoading  Stage = "loading"  // the backup's records are being written; nothing may start
	StageFinding  Stage = "finding"  // bookies may start, and are asked for their ledgers
	StageHeld     Stage = "held"     // the region serves, and no ledger or object is deleted
	StageReleased Stage = "released" // an operator has let collection go on
)

// Restoration is a region's last restore. It is zero if there has been none.
type Restoration struct {
	Stage Stage `json:"stage"`
	// Backup is the checksum of the file, and Taken is when it was made.
	Backup string    `json:"backup"`
	Taken  time.Time `json:"taken"`
	Began  time.Time `json:"began"`
	// Former has the region's earlier identities that the backup knew, the one that it was founded with first.
	Former []string `json:"former"`
	// Whole says that nothing was found missing, so that what peers had confirmed
	// under a Former identity is here, or was deleted here.
	Whole bool `json:"whole,omitzero"`
	// EpochFloor is added to the versions of claims, which start again in a new store.
	EpochFloor uint64 `json:"epochFloor"`
	// Rewound is the evidence that the metadata has since been put back from an older copy. Only a restore clears it.
	Rewound string `json:"rewound,omitempty"`
}

// ReadRestoration reads the region's Restoration.
func ReadRestoration(ctx context.Context, s Store) (Restoration, Version, error) {
	return restorationFormat.Get(ctx, s, RestorationKey)
}

// DecodeRestoration reads the record at RestorationKey, which may be absent.
func DecodeRestoration(r Record) (Restoration, error) { return restorationFormat.Decode(r) }

// Put stores r.
func (r Restoration) Put(expect Version) Op { return restorationFormat.Put(RestorationKey, r, expect) }

// Unfinished reports whether the restore is under way, or was interrupted.
func (r Restoration) Unfinished() bool { return r.Stage == StageLoading || r.Stage == StageFinding }

// Holds reports whether nothing may be collected. A stage that is not known holds.
func (r Restoration) Holds() bool {
	return r.Rewound != "" || r.Stage != "" && r.Stage != StageReleased
}

// CheckFinished refuses a region that is half restored.
func (r Restoration) CheckFinished() error {
	if !r.Unfinished() {
		return nil
	}
	return fault.New(fault.Unavailable, "the region's metadata is being restored since %s: if that was interrupted, run %q again",
		r.Began.Format(time.RFC3339), RestoreCommand)
}

// Origin returns the identity that a region was founded with, which no restore changes.
func (r Restoration) Origin(now Region) string {
	if len(r.Former) > 0 {
		return r.Former[0]
	}
	return now.Identity
}

// Succeeds reports whether the region takes over what was stored under another
// identity, by a region that was founded as origin. An identity that is later than
// the backup counts only during the restore, which searches what it stored.
func (r Restoration) Succeeds(identity, origin string) bool {
	return slices.Contains(r.Former, identity) || r.Unfinished() && r.Origin(Region{}) == origin
}

// Continues reports whether a peer's word that an identity confirmed something holds for this region.
func (r Restoration) Continues(identity string) bool {
	return r.Whole && slices.Contains(r.Former, identity)
}

// CollectionHeld reads, consistently, whether ledgers and objects that no record
// names must be kept, as after a restore.
func CollectionHeld(ctx context.Context, s Store) (bool, error) {
	r, _, err := ReadRestoration(ctx, s)
	if err != nil {
		return true, fmt.Errorf("find out whether collection is held: %w", err)
	}
	return r.Holds(), nil
}

// ReleaseCollection ends the hold of a finished restore, if there is one.
func ReleaseCollection(ctx context.Context, s Store) error {
	return Retry(ctx, func() error {
		r, version, err := ReadRestoration(ctx, s)
		if err != nil || r.Stage != StageHeld {
			return errors.Join(err, r.CheckFinished())
		}
		r.Stage = StageReleased
		_, err = s.Commit(ctx, r.Put(version))
		return err
	})
}
