package topology_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/topology"
	"parallax/topology/storetest"
)

const (
	dir = "data/metadata"
	// With this variable set, the test binary only tries to open the directory that it names.
	openOnlyVariable = "TOPOLOGY_TEST_OPEN"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(openOnlyVariable); path != "" {
		_, err := topology.OpenEmbedded(vfs.Default, path, nil)
		fmt.Print(err)
		return
	}
	goleak.VerifyTestMain(m)
}

func open(t testing.TB, fs vfs.FS) *topology.Embedded {
	t.Helper()
	s, err := topology.OpenEmbedded(fs, dir, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func commit(t testing.TB, s topology.Store, ops ...topology.Op) topology.Version {
	t.Helper()
	version, err := s.Commit(t.Context(), ops...)
	require.NoError(t, err)
	return version
}

func get(t testing.TB, s topology.Store, key string) topology.Record {
	t.Helper()
	r, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	return r
}

func TestEmbeddedMeetsTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Opener {
		fs := vfs.NewMem()
		return func() (topology.Store, error) { return topology.OpenEmbedded(fs, dir, nil) }
	})
}

func TestWaitingCommitsShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		s := open(t, fs)
		syncs, release := fs.HoldSyncs(nil)
		var commits sync.WaitGroup
		var won, lost atomic.Int32
		for i := range 101 {
			commits.Go(func() {
				// All but the first have a rival for their key.
				if _, err := s.Commit(t.Context(), topology.Put(fmt.Sprint((i+1)/2), nil, 0)); err == nil {
					won.Add(1)
				} else if assert.ErrorIs(t, err, topology.ErrConflict) {
					lost.Add(1)
				}
			})
			synctest.Wait()
		}
		release()
		commits.Wait()
		require.EqualValues(t, 2, syncs.Load())
		require.EqualValues(t, 51, won.Load())
		require.EqualValues(t, 50, lost.Load())
	})
}

func TestNothingIsVisibleBeforeItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := crashfs.New()
		s := open(t, fs)
		_, release := fs.HoldSyncs(nil)
		go func() {
			_, err := s.Commit(t.Context(), topology.Put("k", nil, 0))
			assert.NoError(t, err)
		}()
		synctest.Wait()
		watch := s.Watch(t.Context(), "")
		assert.Empty(t, <-watch)
		assert.Zero(t, get(t, s, "k").Version)
		release()
		require.Len(t, <-watch, 1)
	})
}

func TestDirectoryInUseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metadata")
	s, err := topology.OpenEmbedded(vfs.Default, path, nil)
	require.NoError(t, err)
	version := commit(t, s, topology.Put("k", nil, 0))

	_, err = topology.OpenEmbedded(vfs.Default, path, nil)
	require.ErrorContains(t, err, path+": in use")
	require.Equal(t, fault.Precondition, fault.KindOf(err))

	other := exec.CommandContext(t.Context(), os.Args[0])
	other.Env = append(os.Environ(), openOnlyVariable+"="+path)
	said, err := other.Output()
	require.NoError(t, err)
	require.Contains(t, string(said), path+": in use by another process")

	version = commit(t, s, topology.Put("k", nil, version))
	require.NoError(t, s.Close())
	s, err = topology.OpenEmbedded(vfs.Default, path, nil)
	require.NoError(t, err)
	require.Equal(t, version, get(t, s, "k").Version)
	require.NoError(t, s.Close())
}

func TestFileInPlaceOfTheDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metadata")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := topology.OpenEmbedded(vfs.Default, path, nil)
	require.ErrorContains(t, err, path)
	require.ErrorContains(t, err, "not a directory")
}

type testLog struct{ *testing.T }

func (l testLog) Infof(format string, args ...any) { l.Logf(format, args...) }

func TestStoredLayout(t *testing.T) {
	fs := vfs.NewMem()
	s := open(t, fs)
	commit(t, s, topology.Put("plain", []byte("p"), 0))
	commit(t, s, topology.PutLive("live", []byte("l")))
	require.NoError(t, s.Close())

	db, err := pebble.Open(dir, &pebble.Options{FS: fs, Logger: testLog{t}})
	require.NoError(t, err)
	require.Equal(t, pebble.FormatValueSeparation, db.FormatMajorVersion())
	for key, want := range map[string]string{
		"h":      "\x01\x00\x00\x00\x00\x00\x00\x00\x02",
		"rplain": "\x00\x00\x00\x00\x00\x00\x00\x01\x00p",
		"rlive":  "\x00\x00\x00\x00\x00\x00\x00\x02\x01l",
	} {
		value, closer, err := db.Get([]byte(key))
		require.NoError(t, err)
		require.Equal(t, want, string(value))
		require.NoError(t, closer.Close())
	}
	require.NoError(t, db.Set([]byte("h"), []byte{2}, pebble.Sync))
	require.NoError(t, db.Close())

	for range 2 { // a refusal gives the lock back
		_, err = topology.OpenEmbedded(fs, dir, nil)
		require.ErrorContains(t, err, "format 2 was written by a newer Parallax")
	}
}

func BenchmarkOpen(b *testing.B) {
	path := b.TempDir()
	for b.Loop() {
		s, err := topology.OpenEmbedded(vfs.Default, path, nil)
		require.NoError(b, err)
		require.NoError(b, s.Close())
	}
}

func BenchmarkConcurrentCommits(b *testing.B) {
	s, err := topology.OpenEmbedded(vfs.Default, b.TempDir(), nil)
	require.NoError(b, err)
	defer s.Close()
	var keys atomic.Int64
	value := make([]byte, 256)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		key := fmt.Sprint(keys.Add(1))
		var version topology.Version
		for err := error(nil); pb.Next() && assert.NoError(b, err); {
			version, err = s.Commit(b.Context(), topology.Put(key, value, version))
		}
	})
}
