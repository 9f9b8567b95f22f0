package bookie

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/internal/names"
	"parallax/topology"
)

const (
	// TalliesPrefix begins the key of each bookie's tally.
	TalliesPrefix = "tallies/"

	tallyName    = "tally"
	newTallyName = "tally.new"
	// tallyFormat is that of the record and of the file.
	tallyFormat = topology.Format[tally](1)
	// tallyRest is the least time between two raises.
	tallyRest = time.Second
)

type tally struct {
	Bookie string `json:"bookie"` // its ID
	// Identity is the region's. A restore gives it another, under which earlier counts say nothing.
	Identity string `json:"identity"`
	Count    uint64 `json:"count"`
}

func (t tally) key() string { return TalliesPrefix + names.KeySegment(t.Bookie) }

// TallyOptions configure a Tally.
type TallyOptions struct {
	Meta    topology.Store
	Region  topology.Region
	Formats *topology.Gate
	FS      vfs.FS
	Dirs    []string
	// Rewound is told the evidence that the metadata has gone back, and returns the error to give.
	Rewound func(ctx context.Context, evidence string) error
	Log     *slog.Logger
}

// Tally finds out metadata that was put back from an older copy, whose records
// lack the ledgers and objects made since.
//
// It is a count that a bookie raises after it gains or loses a ledger: first in
// the metadata, and once that is confirmed, in its directories. Nobody else writes
// it, and no clock comes into it. So whatever crashes, the metadata has a lower
// count than a directory only if it has lost a confirmed write.
type Tally struct {
	TallyOptions
	noted     chan struct{}
	confirmed atomic.Pointer[tally] // nil before the first raise
}

// OpenTally refuses metadata that is older than the directories, which need not exist.
func OpenTally(ctx context.Context, o TallyOptions) (*Tally, error) {
	t := &Tally{TallyOptions: o, noted: make(chan struct{}, 1)}
	for _, dir := range o.Dirs {
		kept, err := readTally(&directory{fs: o.FS, path: dir})
		if err == nil && kept.Identity == o.Region.Identity {
			_, _, err = t.compare(ctx, kept)
		}
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func readTally(dir *directory) (tally, error) {
	text, err := dir.read(tallyName)
	if errors.Is(err, fs.ErrNotExist) {
		return tally{}, nil
	} else if err != nil {
		return tally{}, err
	}
	kept, err := tallyFormat.Unmarshal(text)
	if err != nil {
		return kept, fmt.Errorf("%s: %w", dir.join(tallyName), err)
	}
	return kept, nil
}

// compare returns the stored tally, unless it is below one that was confirmed before the call.
func (t *Tally) compare(ctx context.Context, known tally) (tally, topology.Version, error) {
	stored, version, err := tallyFormat.Get(ctx, t.Meta, known.key())
	if err == nil && stored.Count < known.Count {
		err = t.Rewound(ctx, fmt.Sprintf("bookie %s had counted to %d in it, and it has %d", known.Bookie, known.Count, stored.Count))
	}
	return stored, version, err
}

// Check fails if the metadata has gone back since the last raise, or cannot be read.
func (t *Tally) Check(ctx context.Context) (err error) {
	if known := t.confirmed.Load(); known != nil {
		_, _, err = t.compare(ctx, *known)
	}
	return err
}

// Note has Run raise the count soon. It never blocks.
func (t *Tally) Note() {
	select {
	case t.noted <- struct{}{}:
	default:
	}
}

// Raise raises the count of the bookie that has locked the directories, or leaves
// it to Run to try again. It must not be called while Run runs.
func (t *Tally) Raise(ctx context.Context, id string) {
	if !t.Formats.Allows(topology.Level2) {
		t.Note() // so that finalising starts the count
		return
	}
	if err := t.raise(ctx, id); err != nil {
		t.Log.Debug("cannot raise the bookie's tally; trying again", "error", err)
		t.Note()
	}
}

func (t *Tally) raise(ctx context.Context, id string) error {
	next := tally{Bookie: id, Identity: t.Region.Identity}
	if known := t.confirmed.Load(); known != nil {
		next = *known
	}
	stored, version, err := t.compare(ctx, next)
	if err != nil {
		return err
	}
	next.Count = stored.Count + 1
	put := tallyFormat.Put(next.key(), next, version)
	if _, err := t.Meta.Commit(ctx, put); err != nil {
		return err
	}
	t.confirmed.Store(&next)
	// One directory that has it is enough, so a failed disk does not keep the count rising.
	written := false
	for _, dir := range t.Dirs {
		failed := (&directory{fs: t.FS, path: dir}).replace(tallyName, newTallyName, put.Value)
		written, err = written || failed == nil, errors.Join(err, failed)
	}
	if written {
		return nil
	}
	return err
}

// Run raises the count after each Note, and checks it whenever its record changes, until ctx ends.
func (t *Tally) Run(ctx context.Context, id string) {
	var changes <-chan []topology.Record
	for ctx.Err() == nil {
		// Not before there is a record: Consul wakes a watch of none at every write.
		if known := t.confirmed.Load(); known != nil && changes == nil {
			changes = t.Meta.Watch(ctx, known.key())
		}
		select {
		case <-ctx.Done():
		case _, open := <-changes:
			if !open {
				return
			}
			_ = t.Check(ctx) // what matters has gone to Rewound
		case <-t.noted:
			t.Raise(ctx, id)
			select {
			case <-ctx.Done():
			case <-time.After(tallyRest):
			}
		}
	}
}
