package offload_test

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger"
	"parallax/ledger/offload"
	"parallax/ledger/offload/offloadtest"
	"parallax/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	west  = topology.Region{Name: "west", Identity: "ONE"}
	topic = names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: "t"}
)

func newTier(t *testing.T, s offload.Store, o offload.Options) *offload.Tier {
	if o.Region == (topology.Region{}) {
		o.Region = west
	}
	tier := offload.New(s, o)
	t.Cleanup(tier.Close)
	return tier
}

// entriesOf returns entries whose bodies have the sizes that size gives.
func entriesOf(n int, size func() int) (all [][]byte) {
	for i := range n {
		d := entry.Draft{Messages: 1, Route: entry.AppendOrigin(nil, "west"), Body: bytes.Repeat([]byte{byte(i)}, size())}
		all = append(all, d.Stamp(make([]byte, d.Size()), entry.ID{Ledger: 7, Entry: int64(i)}, int64(i), entry.Totals{}))
	}
	return all
}

func sized(bytes int) func() int { return func() int { return bytes } }

func describe(name names.Topic, entries int) offload.Description {
	return offload.Description{
		Tenant: name.Namespace.Tenant, Namespace: name.Namespace.Name, Local: name.Local, Incarnation: 3, Born: 4, Ledger: 7, Created: 5,
		Quorum: ledger.Quorum{Ensemble: 3, Write: 2, Ack: 2}, From: offload.Mark{Offset: 10, Bytes: 1}, End: offload.Mark{Offset: entry.Offset(10 + entries), Time: 9},
	}
}

func tryUpload(t *testing.T, tier *offload.Tier, name names.Topic, entries [][]byte) (offload.Object, error) {
	return tier.Upload(t.Context(), tier.NewObject(name, 7), describe(name, len(entries)), func(_ context.Context, first int64) ([][]byte, error) {
		return entries[first:min(int(first)+3, len(entries))], nil
	})
}

func upload(t *testing.T, tier *offload.Tier, name names.Topic, entries [][]byte) offload.Object {
	t.Helper()
	o, err := tryUpload(t, tier, name, entries)
	require.NoError(t, err)
	return o
}

func from(first int) ledger.Range {
	return ledger.Range{First: int64(first), Last: math.MaxInt64, MaxBytes: math.MaxInt}
}

func readAll(ctx context.Context, tier *offload.Tier, o offload.Object, n int) (all [][]byte, err error) {
	for len(all) < n {
		read, err := tier.Read(ctx, o, from(len(all)))
		if err != nil {
			return all, err
		}
		all = append(all, read...)
	}
	return all, nil
}

func TestAnyRangeReadsAsItWasWritten(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		tier := newTier(t, offloadtest.New(), offload.Options{BlockBytes: 1 + r.IntN(3000), CacheBytes: 1 + r.Int64N(20_000)})
		entries := entriesOf(1+r.IntN(100), func() int { return r.IntN(2) * r.IntN(500) })
		o := upload(t, tier, topic, entries)
		for range 50 {
			first := r.IntN(len(entries))
			asked := ledger.Range{First: int64(first), Last: int64(first + r.IntN(20)), MaxBytes: r.IntN(2000), HeadersOnly: r.IntN(2) == 0}
			read, err := tier.Read(t.Context(), o, asked)
			require.NoError(t, err, "seed %d", seed)
			require.NotEmpty(t, read)
			require.LessOrEqual(t, int64(len(read)), asked.Last-asked.First+1)
			require.True(t, len(read) == 1 || len(slices.Concat(read...)) <= asked.MaxBytes)
			for i, got := range read {
				want := entries[first+i]
				if asked.HeadersOnly {
					want = entry.Head(want)
				}
				require.Equal(t, want, got, "seed %d", seed)
			}
		}
		_, err := tier.Read(t.Context(), o, from(len(entries)))
		require.ErrorContains(t, err, "outside the range")
	}
}

func TestEveryChangedByteAndEveryCutIsFound(t *testing.T) {
	store, entries := offloadtest.New(), entriesOf(5, sized(10))
	writer := newTier(t, store, offload.Options{BlockBytes: 150})
	o := upload(t, writer, topic, entries)
	var whole []byte
	store.Change(o.Key, func(b []byte) []byte { whole = b; return b })
	for at := range whole {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1 << (at % 8)
		for _, object := range [][]byte{flipped, whole[:at]} {
			store.Change(o.Key, func([]byte) []byte { return object })
			tier := offload.New(store, offload.Options{Region: west})
			require.ErrorIs(t, tier.Verify(t.Context(), o), offload.ErrDamaged, "byte %d", at)
			read, err := readAll(t.Context(), tier, o, len(entries))
			tier.Close()
			require.ErrorIs(t, err, offload.ErrDamaged, "byte %d", at)
			require.Equal(t, fault.Unavailable, fault.KindOf(err))
			require.True(t, slices.EqualFunc(entries[:len(read)], read, bytes.Equal))
		}
	}
}

func TestAnotherSoundObjectUnderTheKeyIsDamage(t *testing.T) {
	store := offloadtest.New()
	tier := newTier(t, store, offload.Options{})
	entries := entriesOf(2, sized(10))
	o, other := upload(t, tier, topic, entries), upload(t, tier, topic, [][]byte{entries[1], entries[0]})
	require.Equal(t, o.Size, other.Size)
	o.Key, o.Location = other.Key, "the old bucket"
	err := tier.Verify(t.Context(), o)
	require.ErrorIs(t, err, offload.ErrDamaged)
	require.ErrorContains(t, err, "written to the old bucket")
}

func TestUploadCountsOnlyWhatReadsBack(t *testing.T) {
	store := offloadtest.New()
	tier := newTier(t, store, offload.Options{})
	store.Intercept(func(_ context.Context, op offloadtest.Op, key string) error {
		if op == offloadtest.Answer {
			store.Change(key, offloadtest.Flip)
		}
		return nil
	})
	entries := entriesOf(3, sized(10))
	_, err := tryUpload(t, tier, topic, entries)
	require.ErrorIs(t, err, offload.ErrDamaged)
	store.Intercept(nil)
	_, err = tryUpload(t, tier, topic, [][]byte{entry.Head(entries[0])})
	require.ErrorContains(t, err, "cannot be read whole")
	s := tier.Stats()
	require.Equal(t, [3]uint64{0, 2, 1}, [3]uint64{s.Uploads.Done, s.Uploads.Failures, s.Damaged})
	require.Error(t, s.Uploads.Err)

	o := upload(t, tier, topic, entries)
	s = tier.Stats()
	require.Equal(t, [2]uint64{1, uint64(o.Size)}, [2]uint64{s.Uploads.Done, s.Uploads.Bytes})
	require.NoError(t, s.Uploads.Err)
}

func TestScanReadsAheadAndSearchReadsOnlyHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency, blocks = 100 * time.Millisecond, 100
		store, entries := offloadtest.New(), entriesOf(10*blocks, sized(1000))
		tier := newTier(t, store, offload.Options{BlockBytes: 10_000, ReadAheadBytes: 100_000})
		o := upload(t, tier, topic, entries)
		store.Intercept(func(context.Context, offloadtest.Op, string) error { time.Sleep(latency); return nil })

		for _, at := range []int64{500, 250, 375} {
			_, err := tier.Read(t.Context(), o, ledger.Range{First: at, Last: at, HeadersOnly: true})
			require.NoError(t, err)
		}
		time.Sleep(time.Minute)
		searched := tier.Stats().Reads
		require.EqualValues(t, 1+3, searched.Done)
		require.Less(t, searched.Bytes-uint64(o.Tail), uint64(3*1000))

		began := time.Now()
		for i := range entries { // one at a time, as for a consumer with one permit
			read, err := tier.Read(t.Context(), o, ledger.Range{First: int64(i), Last: int64(i)})
			require.NoError(t, err)
			require.Equal(t, entries[i:i+1], read)
		}
		require.EqualValues(t, blocks, tier.Stats().Reads.Done-searched.Done, "each block is fetched once")
		require.Less(t, time.Since(began), blocks*latency/5)
	})
}

func TestReadersShareABoundedCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 50_000
		store, entries := offloadtest.New(), entriesOf(100, sized(1000))
		tier := newTier(t, store, offload.Options{BlockBytes: 10_000, CacheBytes: limit})
		var objects []offload.Object
		for range 20 {
			objects = append(objects, upload(t, tier, topic, entries))
		}
		var asked atomic.Int64
		store.Intercept(func(context.Context, offloadtest.Op, string) error {
			defer asked.Add(-1)
			assert.LessOrEqual(t, asked.Add(1), int64(20+limit/10_000), "indexes and blocks")
			assert.LessOrEqual(t, tier.Stats().CacheBytes, int64(limit))
			time.Sleep(time.Millisecond)
			return nil
		})
		var readers sync.WaitGroup
		for _, o := range slices.Concat(objects, objects) {
			readers.Go(func() {
				read, err := readAll(t.Context(), tier, o, len(entries))
				assert.NoError(t, err)
				assert.Equal(t, entries, read)
			})
		}
		readers.Wait()
	})
}

func TestStoreThatHangsHoldsUpOneReadAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, entries := offloadtest.New(), entriesOf(3, sized(10))
		tier := newTier(t, store, offload.Options{Timeout: 10 * time.Second})
		o, other := upload(t, tier, topic, entries), upload(t, tier, topic, entries)
		waited := func(o offload.Object) time.Duration {
			began := time.Now()
			_, err := tier.Read(t.Context(), o, from(0))
			assert.ErrorContains(t, err, "no answer in 10s")
			assert.NotErrorIs(t, err, offload.ErrDamaged)
			return time.Since(began)
		}
		lost := make(chan struct{})
		store.Intercept(func(context.Context, offloadtest.Op, string) error { <-lost; return offloadtest.ErrDown }) // whatever the context says
		for range 3 {
			require.Equal(t, 10*time.Second, waited(o))
		}
		require.Zero(t, waited(o))
		time.Sleep(time.Second)
		var trial sync.WaitGroup
		trial.Go(func() { assert.Equal(t, 10*time.Second, waited(o)) })
		synctest.Wait()
		require.Zero(t, waited(other))
		trial.Wait()
		require.EqualValues(t, 4, tier.Stats().Reads.Failures)
		_, err := tryUpload(t, tier, topic, entries)
		require.ErrorContains(t, err, "no answer in 40s")

		close(lost)
		store.Intercept(nil)
		time.Sleep(time.Second)
		read, err := readAll(t.Context(), tier, o, 3)
		require.NoError(t, err)
		require.Equal(t, entries, read)
	})
}

func TestFindGivesOnlyTheRegionsWholeObjects(t *testing.T) {
	store, entries := offloadtest.New(), entriesOf(3, sized(10))
	tier := newTier(t, store, offload.Options{})
	o := upload(t, tier, topic, entries)
	for _, region := range []topology.Region{{Name: "west", Identity: "ONE2"}, {Name: "west2", Identity: "ONE"}} {
		upload(t, newTier(t, store, offload.Options{Region: region}), topic, entries)
	}
	store.Change(offload.Folder(o.Key)+"notes.txt", func([]byte) []byte { return []byte("somebody's") })
	store.Change(upload(t, tier, topic, entries).Key, func(b []byte) []byte { return b[:len(b)-1] })
	store.Intercept(func(_ context.Context, op offloadtest.Op, _ string) error {
		if op == offloadtest.Complete {
			return offloadtest.ErrDown
		}
		return nil
	})
	_, err := tryUpload(t, tier, topic, entries)
	require.ErrorIs(t, err, offloadtest.ErrDown)

	items, err := tier.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, items, 3, "the whole, the cut and the unfinished")
	items, err = tier.List(t.Context(), "west/ONE2/")
	require.NoError(t, err)
	require.Empty(t, items)
	found, err := tier.Find(t.Context())
	require.NoError(t, err)
	want := describe(topic, 3)
	want.Region = west
	require.Equal(t, []offload.Found{{Description: want, Object: o}}, found)
	require.Equal(t, topic, found[0].Topic())

	store.Intercept(func(_ context.Context, op offloadtest.Op, _ string) error {
		if op == offloadtest.Get {
			return offloadtest.ErrDown
		}
		return nil
	})
	_, err = tier.Find(t.Context())
	require.ErrorIs(t, err, offloadtest.ErrDown, "an object that cannot be read is not passed over")
}

func TestAnyNameIsTextInItsKey(t *testing.T) {
	for kind, store := range stores(t) {
		long := strings.Repeat("é", 127)
		tier := newTier(t, store, offload.Options{Region: topology.Region{Name: strings.Repeat(".", 255), Identity: "ONE"}})
		folders := map[string]bool{}
		for _, local := range []string{"t", "T", "..", "../../x", "a/b", "a b?c#d%2F+&", "t.part-1", "\x01<x>", long + long + "1", long + long + "2"} {
			name := names.Topic{Domain: names.Persistent, Namespace: names.Namespace{Tenant: long, Name: ".." + long[2:]}, Local: local}
			o := upload(t, tier, name, entriesOf(1, sized(1)))
			require.LessOrEqual(t, len(o.Key), 1024-offload.MaxPrefixLen-1)
			require.Equal(t, 5, strings.Count(o.Key, "/"))
			folders[strings.ToLower(offload.Folder(o.Key))] = true
			items, err := tier.List(t.Context(), offload.Folder(o.Key))
			require.NoError(t, err, kind)
			require.Equal(t, []offload.Item{{Key: o.Key, Size: o.Size}}, items, kind)
		}
		require.Len(t, folders, 10)
	}
}
