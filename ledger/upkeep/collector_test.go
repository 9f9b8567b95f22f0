package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"parallax/bookie"
	"parallax/internal/names"
	"parallax/ledger"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
	"parallax/ledger/upkeep"
	"parallax/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("it is down")

// watchedBookie calls a hook after each listing, and can refuse deletions.
type watchedBookie struct {
	bookie.Client
	listed    func() error
	deleteErr error
}

func (b *watchedBookie) Ledgers(ctx context.Context) ([]bookie.Info, error) {
	infos, err := b.Client.Ledgers(ctx)
	if b.listed != nil {
		err = errors.Join(err, b.listed())
	}
	return infos, err
}

func (b *watchedBookie) Delete(ctx context.Context, ledgers []int64) error {
	if b.deleteErr != nil {
		return b.deleteErr
	}
	return b.Client.Delete(ctx, ledgers)
}

type bookieSet map[string]*watchedBookie

func (s bookieSet) Members() (members []bookie.Member) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		members = append(members, bookie.Member{ID: id, Standing: bookie.Active, Live: true})
	}
	return members
}

func (s bookieSet) OnChange(func()) (cancel func()) { return func() {} }

func (s bookieSet) Client(id string) (bookie.Client, error) { return s[id], nil }

// watchedStore calls a hook after each read.
type watchedStore struct {
	topology.Store
	read func(key string) error
}

func (s *watchedStore) Get(ctx context.Context, key string) (topology.Record, error) {
	r, err := s.Store.Get(ctx, key)
	return r, errors.Join(err, s.read(key))
}

func (s *watchedStore) List(ctx context.Context, prefix string) ([]topology.Record, error) {
	records, err := s.Store.List(ctx, prefix)
	return records, errors.Join(err, s.read(prefix))
}

// region is real topics on a real bookie, and a collector that sees them through hooks.
type region struct {
	*testing.T
	*logtest.Env
	meta      *watchedStore
	bookies   bookieSet
	collector *upkeep.Collector
}

func withRegion(t *testing.T, test func(*region)) {
	synctest.Test(t, func(t *testing.T) {
		env := logtest.New(t, topiclog.Options{Rollover: topiclog.Rollover{MaxEntries: 1}})
		r := &region{T: t, Env: env, bookies: bookieSet{"a": {Client: env.Bookie}}}
		r.meta = &watchedStore{env.Meta, func(string) error { return nil }}
		r.collector = upkeep.NewCollector(r.meta, r.bookies, nil)
		test(r)
	})
}

type topic struct {
	*topiclog.Log
	cursor  *topiclog.Cursor // keeps every entry
	ledgers []int64          // those that have entries
}

// topic makes a topic with one entry in each of several ledgers.
func (r *region) topic(name string, ledgers int) *topic {
	tp := &topic{Log: r.Open(logtest.Topic(name))}
	tp.Start(logtest.Owner{Log: tp.Log})
	r.Cleanup(func() { _ = tp.Close(context.Background()) })
	var err error
	tp.cursor, err = tp.CreateCursor(r.Context(), "all", 0, nil)
	require.NoError(r, err)
	r.grow(tp, ledgers)
	return tp
}

func (r *region) grow(tp *topic, ledgers int) {
	for want := len(tp.ledgers) + ledgers; len(tp.ledgers) < want; {
		_, id := logtest.Append(r, tp.Log, logtest.Draft([]byte("body")))
		tp.ledgers = slices.Compact(append(tp.ledgers, id.Ledger))
		synctest.Wait()
	}
}

func (r *region) deletedTopic(name string) *topic {
	tp := r.topic(name, 2)
	require.NoError(r, tp.Delete(r.Context(), nil))
	return tp
}

// held returns the labels of a bookie's ledgers, by id.
func (r *region) held(id string) map[int64][]byte {
	infos, err := r.bookies[id].Client.Ledgers(r.Context())
	require.NoError(r, err)
	labels := map[int64][]byte{}
	for _, info := range infos {
		labels[info.Ledger] = info.Label
	}
	return labels
}

func (r *region) ownerOf(tp *topic) string {
	label, err := ledger.ParseLabel(r.held("a")[tp.ledgers[0]])
	require.NoError(r, err)
	return label.Owner
}

// plant puts a ledger on a bookie with no owner's help.
func (r *region) plant(id string, ledger int64, label []byte) {
	done := make(chan error, 1)
	r.bookies[id].Add(bookie.Add{Ledger: ledger, LAC: -1, Label: label, Entries: [][]byte{{1}}}, func(err error) { done <- err })
	require.NoError(r, <-done)
}

// collect makes a pass, which must delete exactly the given ledgers from bookie "a".
func (r *region) collect(deleted ...int64) error {
	r.Helper()
	want := r.held("a")
	for _, id := range deleted {
		require.Contains(r, want, id)
		delete(want, id)
	}
	err := r.collector.Collect(r.Context())
	require.Equal(r, want, r.held("a"))
	return err
}

func TestOnlyDroppedLedgersAreDeleted(t *testing.T) {
	withRegion(t, func(r *region) {
		long, trimmed := r.topic("long", 150), r.topic("trimmed", 4) // the first spills to pages
		require.NoError(r, r.collector.Collect(r.Context()))
		require.Subset(r, slices.Collect(maps.Keys(r.held("a"))), slices.Concat(long.ledgers, trimmed.ledgers))

		require.NoError(r, trimmed.cursor.Reset(r.Context(), 2, nil))
		require.NoError(r, trimmed.Checkpoint(r.Context()))
		synctest.Wait()
		require.NoError(r, r.collect(trimmed.ledgers[:2]...))

		gone := r.deletedTopic("again")
		r.topic("again", 1)
		require.NoError(r, r.collect(gone.ledgers...))

		r.Reopen() // the state log was kept too
		require.Len(r, r.Bundle(names.Default).Topics(), 3)
		again := r.Open(logtest.Topic("long"))
		require.Len(r, again.Cursors(), 1)
	})
}

func TestARestoreThatBeginsInAPassHoldsIt(t *testing.T) {
	withRegion(t, func(r *region) {
		gone := r.deletedTopic("gone")
		r.bookies["a"].listed = func() error {
			_, err := r.Meta.Commit(r.Context(), topology.Restoration{Stage: topology.StageHeld}.Put(0))
			return err
		}
		require.NoError(r, r.collect())

		r.bookies["a"].listed = nil
		require.NoError(r, topology.ReleaseCollection(r.Context(), r.Meta))
		require.NoError(r, r.collect(gone.ledgers...))
	})
}

func TestUnreadableLabelKeepsItsLedger(t *testing.T) {
	withRegion(t, func(r *region) {
		gone := r.deletedTopic("gone")
		for i, label := range []string{
			"garbage",
			`{"format":1,"data":{}}`,
			`{"format":2,"data":{"owner":"topics/gone"}}`,
			`{"format":1,"data":{"owner":"another-kind/of-owner"}}`,
		} {
			r.plant("a", int64(i+1), []byte(label))
		}
		err := r.collect(gone.ledgers...)
		require.ErrorContains(r, err, "keep ledger 1 on bookie a")
		require.ErrorContains(r, err, "and 3 more errors")
	})
}

func TestUnreadableOwnerKeepsItsLedgers(t *testing.T) {
	withRegion(t, func(r *region) {
		doubtful, gone := r.deletedTopic("doubtful"), r.deletedTopic("gone")
		key := r.ownerOf(doubtful)
		r.meta.read = func(read string) error {
			if read == key {
				return errDown
			}
			return nil
		}
		require.ErrorIs(r, r.collect(gone.ledgers...), errDown)

		r.meta.read = func(string) error { return nil }
		version, err := r.Meta.Commit(r.Context(), topology.Put(key, []byte(`{"format":99,"data":{}}`), 0))
		require.NoError(r, err)
		require.ErrorContains(r, r.collect(), "newer Parallax")

		_, err = r.Meta.Commit(r.Context(), topology.Delete(key, version))
		require.NoError(r, err)
		require.NoError(r, r.collect(doubtful.ledgers...))
	})
}

func TestLedgersMadeDuringAPassAreKept(t *testing.T) {
	withRegion(t, func(r *region) {
		tp := r.topic("busy", 1)
		r.bookies["a"].listed = func() error { r.grow(tp, 2); return nil }
		r.meta.read = func(string) error { r.grow(tp, 2); return nil }
		for range 2 {
			require.NoError(r, r.collector.Collect(r.Context()))
		}
		require.Subset(r, slices.Collect(maps.Keys(r.held("a"))), tp.ledgers)
	})
}

// mirror adds a bookie that has every ledger of bookie "a".
func (r *region) mirror(id string) *watchedBookie {
	b, err := bookie.Open(bookie.Options{FS: vfs.NewMem(), Dir: id})
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, b.Close()) })
	r.bookies[id] = &watchedBookie{Client: b}
	for ledger, label := range r.held("a") {
		r.plant(id, ledger, label)
	}
	return r.bookies[id]
}

func TestFailingBookieHoldsUpNoOther(t *testing.T) {
	withRegion(t, func(r *region) {
		gone := r.deletedTopic("gone")
		unlisted, refusing := r.mirror("0"), r.mirror("1")
		unlisted.listed, refusing.deleteErr = func() error { return errDown }, errDown
		before := r.held("a")
		require.ErrorIs(r, r.collect(gone.ledgers...), errDown)
		require.Equal(r, before, r.held("0"))

		unlisted.listed, refusing.deleteErr = nil, nil
		require.NoError(r, r.collect())
		require.Equal(r, r.held("a"), r.held("0"))
		require.Equal(r, r.held("a"), r.held("1"))
	})
}

func TestOneListingSettlesTopicsThatHaveDroppedNothing(t *testing.T) {
	withRegion(t, func(r *region) {
		for i := range 3 {
			r.topic(fmt.Sprint("topic-", i), 5)
		}
		r.mirror("b")
		reads := 0
		r.meta.read = func(string) error { reads++; return nil }
		require.NoError(r, r.collect())
		require.Equal(r, 1+1+1, reads, "the hold, one listing and the bundle's state log")
	})
}

func TestATopicWithPagesIsReadOnceAndKeepsItsLedgers(t *testing.T) {
	withRegion(t, func(r *region) {
		key := r.ownerOf(r.topic("long", 200))
		pages, err := r.Meta.List(r.Context(), key+"/")
		require.NoError(r, err)
		require.NotEmpty(r, pages)
		r.mirror("b")
		reads := map[string]int{}
		r.meta.read = func(read string) error { reads[read]++; return nil }
		for range 2 {
			require.NoError(r, r.collect())
			require.Equal(r, 1, reads[key])
		}
	})
}

func TestOnlyTopicsThatHaveChangedAreReadAgain(t *testing.T) {
	withRegion(t, func(r *region) {
		trimmed := r.topic("trimmed", 3)
		for i := range 10 {
			r.topic(fmt.Sprint("idle-", i), 2)
		}
		require.NoError(r, r.collect())
		reads := 0
		r.meta.read = func(string) error { reads++; return nil }
		for range 2 {
			reads = 0
			require.NoError(r, r.collect())
			require.Equal(r, 1+1+1, reads, "the hold, one listing and the bundle's state log")
		}

		require.NoError(r, trimmed.cursor.Reset(r.Context(), 1, nil))
		require.NoError(r, trimmed.Checkpoint(r.Context()))
		synctest.Wait()
		reads = 0
		require.NoError(r, r.collect(trimmed.ledgers[0]))
		require.Equal(r, 1+1+1+1+1, reads, "also the topic, and the hold again")

		// A ledger that turns up late is looked for, although its owner has not changed.
		r.plant("a", 1, r.held("a")[trimmed.ledgers[1]])
		require.NoError(r, r.collect(1))
	})
}

// run starts the collector, with passes that take the given time, and returns their count.
func (r *region) run(every, pass time.Duration) (passes func() int) {
	var count atomic.Int32
	r.bookies["a"].listed = func() error {
		count.Add(1)
		time.Sleep(pass)
		return errDown // which must not end Run
	}
	var running sync.WaitGroup
	running.Go(func() { r.collector.Run(r.Context(), every) })
	r.Cleanup(running.Wait)
	return func() int {
		synctest.Wait()
		return int(count.Load())
	}
}

func TestRunPassesAtStartOnKicksAndAtIntervals(t *testing.T) {
	withRegion(t, func(r *region) {
		r.collector.Kick()
		passes := r.run(time.Minute, 0)
		time.Sleep(59 * time.Second)
		require.Equal(r, 1, passes())
		time.Sleep(time.Second)
		require.Equal(r, 2, passes())

		time.Sleep(10 * time.Second)
		r.collector.Kick()
		require.Equal(r, 3, passes(), "a rested collector answers at once")
		for range 1000 {
			r.collector.Kick()
		}
		require.Equal(r, 3, passes())
		time.Sleep(time.Second)
		require.Equal(r, 4, passes())
		time.Sleep(59 * time.Second)
		require.Equal(r, 4, passes(), "the kicks shared one pass")
	})
}

func TestCostlyPassesAreSpacedOut(t *testing.T) {
	withRegion(t, func(r *region) {
		passes := r.run(0, time.Second)
		for range 100 {
			r.collector.Kick()
			time.Sleep(time.Second)
		}
		require.Equal(r, 5, passes())
	})
}
