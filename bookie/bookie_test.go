package bookie

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"parallax/internal/crashfs"
	"parallax/internal/entry"
	"parallax/internal/fault"
)

func onSegment(op errorfs.Op) bool { return strings.HasSuffix(op.Path, segmentSuffix) }

func TestOnTheRealFileSystem(t *testing.T) {
	o := Options{Dir: t.TempDir() + "/a/b", Region: west}
	n := open(t, o)
	a := batch(1, 0, 3, 5<<20)
	n.mustAdd(a)
	_, err := Open(o)
	require.ErrorContains(t, err, "in use")
	n.close()
	open(t, o).requireHas(a)
}

func TestReadLimits(t *testing.T) {
	n := open(t, options(vfs.NewMem()))
	a := batch(1, 10, 300, 1000)
	n.mustAdd(a)
	n.mustAdd(batch(1, 311, 1, 1000))
	for name, c := range map[string]struct {
		read Read
		want [][]byte
	}{
		"to last":         {Read{First: 12, Last: 200, MaxBytes: 1 << 20}, a.Entries[2:191]},
		"to a hole":       {Read{First: 300, Last: 400, MaxBytes: 1 << 20}, a.Entries[290:]},
		"within MaxBytes": {Read{First: 70, Last: 400, MaxBytes: 9999}, a.Entries[60:69]},
		"at least one":    {Read{First: 70, Last: 400}, a.Entries[60:61]},
	} {
		c.read.Ledger = 1
		got, err := n.read(c.read)
		require.NoError(t, err, name)
		require.Equal(t, c.want, got, name)
	}
	n.requireAbsent(1, 9)
	n.requireAbsent(1, 310)
	n.requireAbsent(2, 10)
}

func TestHeadersOnly(t *testing.T) {
	n := open(t, options(vfs.NewMem()))
	d := entry.Draft{Messages: 1, Body: payload(1, 0, 40_000)}
	e := d.Stamp(make([]byte, d.Size()), entry.ID{}, 1, entry.Totals{})
	n.mustAdd(Add{Ledger: 1, Entries: [][]byte{e, e, e, e}})

	head := entry.Head(e)
	got, err := n.read(Read{Ledger: 1, Last: 3, MaxBytes: 3 * len(head), HeadersOnly: true})
	require.NoError(t, err)
	require.Equal(t, [][]byte{head, head, head}, got)
}

func TestBadRequestsAreRefusedAndHarmNothing(t *testing.T) {
	n := open(t, options(vfs.NewMem()))
	one, huge := [][]byte{{1}}, make([][]byte, 1025)
	huge[0] = make([]byte, 1<<20)
	for i := range huge {
		huge[i] = huge[0]
	}
	for _, c := range []struct {
		add  Add
		want fault.Kind
	}{
		{Add{Ledger: -1, Entries: one}, fault.BadRequest},
		{Add{First: -1, Entries: one}, fault.BadRequest},
		{Add{First: math.MaxInt64, Entries: one}, fault.BadRequest},
		{Add{LAC: -2, Entries: one}, fault.BadRequest},
		{Add{Label: make([]byte, MaxLabelSize+1)}, fault.TooLarge},
		{Add{Entries: huge}, fault.TooLarge},
	} {
		require.Equal(t, c.want, fault.KindOf(n.add(c.add)))
	}
	_, err := n.read(Read{First: 2, Last: 1})
	require.Equal(t, fault.BadRequest, fault.KindOf(err))
	_, err = n.fence(-1)
	require.Equal(t, fault.BadRequest, fault.KindOf(err))
	require.Equal(t, fault.BadRequest, fault.KindOf(n.Delete(ctx, []int64{0, -1})))
	n.mustAdd(batch(0, 0, 1, 1))
}

func TestWaitingAddsShareOneSyncAndAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		n := open(t, options(fs))
		syncs, release := fs.HoldSyncs(onSegment)
		var order, want []int64
		for id := range int64(100) {
			want = append(want, id)
			n.Add(batch(1, id, 1, 100), func(err error) {
				if err == nil {
					order = append(order, id)
				}
			})
			synctest.Wait()
		}
		require.Empty(t, order, "confirmed before the sync")
		release()
		synctest.Wait()
		require.Equal(t, want, order)
		require.EqualValues(t, 2, syncs.Load())
	})
}

func TestFenceIsOrderedWithWaitingAdds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		n := open(t, options(fs))
		_, release := fs.HoldSyncs(onSegment)
		n.start(batch(1, 0, 1, 10))
		synctest.Wait()

		before := n.start(batch(1, 1, 1, 10))
		fencing := from(1, 0)
		fencing.Fence = true
		seen := make(chan [][]byte, 1)
		n.Read(fencing, func(entries [][]byte, _ error) { seen <- entries })
		synctest.Wait()
		after := n.start(batch(1, 2, 1, 10))
		synctest.Wait()
		require.Empty(t, seen, "answered before the fence was durable")
		require.Empty(t, after, "refused before the fence was durable")

		release()
		require.NoError(t, <-before)
		require.ErrorIs(t, <-after, ErrFenced)
		require.Equal(t, batch(1, 0, 2, 10).Entries, <-seen)
	})
}

func TestReadsDoNotWaitForAdds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		n := open(t, options(fs))
		a := batch(1, 0, 5, 10)
		n.mustAdd(a)
		n.mustFence(1)
		_, release := fs.HoldSyncs(onSegment)
		defer release()
		n.start(batch(2, 0, 1, 10))
		synctest.Wait()

		n.requireHas(a)
		n.requireAbsent(2, 0)
		_, err := n.read(Read{Ledger: 1, Fence: true})
		require.NoError(t, err)
	})
}

func TestConsecutiveEntriesTakeFewReads(t *testing.T) {
	fs := crashfs.New()
	n := open(t, options(fs))
	var last <-chan error
	for id := range int64(1000) {
		n.start(batch(2, id, 1, 500))
		last = n.start(batch(1, id, 1, 1000))
	}
	require.NoError(t, <-last)
	var reads atomic.Int32
	fs.Intercept(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && onSegment(op) {
			reads.Add(1)
		}
		return nil
	})
	n.requireHas(batch(1, 0, 1000, 1000))
	require.EqualValues(t, 2, reads.Load())
}

func TestAddsDoNotAllocatePerEntry(t *testing.T) {
	n := open(t, Options{Dir: t.TempDir(), Region: west, CheckpointInterval: time.Hour})
	a := batch(1, 0, 10, 100)
	answers := make(chan error, 100)
	done := func(err error) { answers <- err }
	allocations := testing.AllocsPerRun(20, func() {
		for range cap(answers) {
			n.Add(a, done)
			a.First += 10
		}
		for range cap(answers) {
			if err := <-answers; err != nil {
				t.Error(err)
			}
		}
	})
	require.Less(t, allocations, 5.0, "for 100 adds of 10 entries")
}

func TestIdleBookieWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		n := open(t, options(fs))
		n.mustAdd(batch(1, 0, 5, 10))
		n.mustAdd(batch(2, 0, 5, 10))
		n.mustDelete(2)
		pass(time.Minute)
		ops := fs.Ops()
		pass(10 * time.Minute)
		require.Equal(t, ops, fs.Ops())
		require.Empty(t, n.disk.index.recent, "idle ledgers leave memory")
	})
}

func TestVolumeBringsACheckpointForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := open(t, options(vfs.NewMem()))
		a := batch(1, 0, 1, 1)
		for a.First = range checkpointChanges {
			n.Add(a, func(error) {})
		}
		synctest.Wait()
		_, recent, _ := n.disk.index.peek(1)
		require.Less(t, len(recent), checkpointChanges)
		got, err := n.read(from(1, 0))
		require.NoError(t, err)
		require.Len(t, got, checkpointChanges)
	})
}

func TestClosedBookieAnswersUnavailable(t *testing.T) {
	n := open(t, options(vfs.NewMem()))
	n.mustAdd(batch(1, 0, 1, 1))
	n.close()
	_, readErr := n.read(from(1, 0))
	_, fenceErr := n.fence(1)
	_, listErr := n.Ledgers(ctx)
	for _, err := range []error{n.add(batch(1, 1, 1, 1)), readErr, fenceErr, listErr, n.Delete(ctx, []int64{1}), n.Writable()} {
		require.Equal(t, fault.Unavailable, fault.KindOf(err))
	}
}
