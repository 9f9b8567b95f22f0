package bookie

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/internal/fault"
	"parallax/topology"
)

// Options configure a bookie. Zero fields take their defaults.
type Options struct {
	// FS defaults to the operating system's.
	FS  vfs.FS
	Dir string
	// Region is written into a new directory, and must match ever after, unless
	// Restored says that it succeeds the one there.
	Region   topology.Region
	Restored topology.Restoration
	// SegmentSize is the size at which a log file is closed: 64 MiB. It is held
	// to a sixteenth of the disk, so that there is room to compact one.
	SegmentSize int64
	// MinFreeBytes is the reserve, below which Writable reports a full disk:
	// 128 MiB, or an eighth of the disk if that is less. It is raised to 16 MiB,
	// or a sixteenth of a smaller disk, without which space could not be freed.
	MinFreeBytes int64
	// CompactionBytesPerSecond limits the copying of live entries out of sparse
	// segments: 32 MiB.
	CompactionBytesPerSecond int64
	// CheckpointInterval is how long the index may keep a change in memory: 5 s.
	CheckpointInterval time.Duration
	// UsageThreshold is the share of the file system, up to 1, whose use makes
	// Writable report a full disk. Zero leaves that to MinFreeBytes alone.
	UsageThreshold float64
	// UsageLowWater is the share below which the disk is writable again: 95% of
	// UsageThreshold.
	UsageLowWater float64
	// Changed is called as a ledger arrives or is deleted, for a Tally. It must not block.
	Changed func()
	Log     *slog.Logger
}

func (o Options) withDefaults() (Options, error) {
	if o.Dir == "" {
		return o, fault.New(fault.BadRequest, "a bookie needs a directory")
	}
	if min(o.SegmentSize, o.MinFreeBytes, o.CompactionBytesPerSecond, int64(o.CheckpointInterval)) < 0 {
		return o, fault.New(fault.BadRequest,
			"a bookie's segment size (%d), minimum free space (%d), compaction rate (%d) and checkpoint interval (%v) must not be negative",
			o.SegmentSize, o.MinFreeBytes, o.CompactionBytesPerSecond, o.CheckpointInterval)
	}
	if err := o.checkWatermarks(); err != nil {
		return o, err
	}
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Changed == nil {
		o.Changed = func() {}
	}
	o.SegmentSize = cmp.Or(o.SegmentSize, 64<<20)
	o.CompactionBytesPerSecond = cmp.Or(o.CompactionBytesPerSecond, 32<<20)
	o.CheckpointInterval = cmp.Or(o.CheckpointInterval, 5*time.Second)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler)).With("dir", o.Dir)
	return o, nil
}

// Bookie is a storage node in this process. It checks requests and hands them
// to its disk.
type Bookie struct {
	disk    *disk
	changed func()
}

var _ Client = (*Bookie)(nil)

var errClosed = fault.New(fault.Unavailable, "the bookie is closed")

// Open opens the bookie in o.Dir, creating it if need be, and returns once all
// that it ever confirmed can be read.
func Open(o Options) (*Bookie, error) {
	o, err := o.withDefaults()
	if err != nil {
		return nil, err
	}
	d, err := openDisk(o)
	if err != nil {
		return nil, fmt.Errorf("open bookie directory %s: %w", o.Dir, err)
	}
	return &Bookie{d, o.Changed}, nil
}

// Close finishes the write under way and takes a checkpoint. Requests that
// still wait, and later ones, get a fault.Unavailable. It must not be called
// from a callback. A second call does nothing.
func (b *Bookie) Close() error { return b.disk.close() }

// Add implements Client.
func (b *Bookie) Add(a Add, done func(error)) { b.submit(a, a.Check(), done) }

// submit queues an add, which is answered in its turn even if it is refused.
func (b *Bookie) submit(a Add, refusal error, done func(error)) {
	if a.Label != nil {
		b.changed()
	}
	b.disk.writer.submit(request{kind: requestAdd, add: a, done: done, err: refusal})
}

// Check returns why every bookie refuses the add, or nil.
func (a Add) Check() error {
	if a.Ledger < 0 || a.First < 0 || a.First > math.MaxInt64-int64(len(a.Entries)) || a.LAC < -1 {
		return fault.New(fault.BadRequest, "cannot add entry %d to ledger %d with LAC %d: an id is out of range", a.First, a.Ledger, a.LAC)
	}
	if len(a.Label) > MaxLabelSize {
		return fault.New(fault.TooLarge, "ledger %d has a label of %d bytes; the limit is %d", a.Ledger, len(a.Label), MaxLabelSize)
	}
	if size := payloadSize(a.Entries); size > MaxAddSize {
		return fault.New(fault.TooLarge, "an add to ledger %d has %d bytes; the limit is %d", a.Ledger, size, MaxAddSize)
	}
	return nil
}

// Read implements Client.
func (b *Bookie) Read(r Read, done func([][]byte, error)) {
	if r.Ledger < 0 || r.First < 0 || r.Last < r.First {
		b.disk.readers.run(func(error) {
			done(nil, fault.New(fault.BadRequest, "cannot read entries %d to %d of ledger %d: no such range can exist", r.First, r.Last, r.Ledger))
		})
		return
	}
	b.disk.read(r, done)
}

// Fence implements Client.
func (b *Bookie) Fence(ledger int64, done func(lac int64, err error)) {
	b.disk.writer.submit(request{kind: requestFence, ledgers: []int64{ledger}, fenced: done, err: checkLedgers(ledger)})
}

// Delete implements Client. If ctx ends first, the ledgers may still be deleted.
func (b *Bookie) Delete(ctx context.Context, ledgers []int64) error {
	b.changed()
	_, err := await(ctx, func(done func(struct{}, error)) {
		b.disk.writer.submit(request{
			kind: requestDelete, ledgers: slices.Clone(ledgers), err: checkLedgers(ledgers...),
			done: func(err error) { done(struct{}{}, err) },
		})
	})
	return err
}

func checkLedgers(ledgers ...int64) error {
	for _, id := range ledgers {
		if id < 0 {
			return fault.New(fault.BadRequest, "ledger id %d is negative", id)
		}
	}
	return nil
}

// Ledgers implements Client.
func (b *Bookie) Ledgers(ctx context.Context) ([]Info, error) {
	return await(ctx, b.disk.ledgers)
}

// Writable implements Client.
func (b *Bookie) Writable() error { return b.disk.health.writable() }

// await starts an asynchronous call and waits for its answer.
func await[T any](ctx context.Context, start func(done func(T, error))) (T, error) {
	var answer, none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	answered := make(chan error, 1)
	start(func(v T, err error) {
		answer = v
		answered <- err
	})
	select {
	case err := <-answered:
		return answer, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
