package topology

import (
	"context"
	"errors"

	"parallax/internal/fault"
)

// ErrRewound is in the errors of a region whose metadata was put back from an older copy.
var ErrRewound = errors.New("the region's metadata has gone back in time")

// CheckCurrent refuses a region that was found rewound, and says what to do.
func (r Restoration) CheckCurrent() error {
	if r.Rewound == "" {
		return nil
	}
	return fault.New(fault.Precondition, "%w (%s), as after restoring a snapshot, so it may lack newer ledgers and nothing is served or deleted: "+
		"stop the brokers and run %q, which finds them; or give that command a newer backup and --overwrite",
		ErrRewound, r.Rewound, RestoreCommand+" NEW-FILE --from-store")
}

// MarkRewound records the evidence, so that no process starts and nothing is collected until a restore.
func MarkRewound(ctx context.Context, s Store, evidence string) error {
	return Retry(ctx, func() error {
		r, version, err := ReadRestoration(ctx, s)
		if err != nil || r.Rewound != "" {
			return err
		}
		r.Rewound = evidence
		_, err = s.Commit(ctx, r.Put(version))
		return err
	})
}
