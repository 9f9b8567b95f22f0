package bookie

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/topology"
)

// tallied is a bookie's directory, and metadata whose commits can be of unknown outcome.
type tallied struct {
	topology.Store
	t                *testing.T
	options          TallyOptions
	doubtful, landed bool
	alarms           chan string
}

func withTally(t *testing.T, test func(*tallied)) {
	synctest.Test(t, func(t *testing.T) {
		meta, err := topology.OpenEmbedded(vfs.NewMem(), "metadata", nil)
		require.NoError(t, err)
		defer meta.Close()
		d := &tallied{Store: meta, t: t, alarms: make(chan string, 100)}
		d.options = TallyOptions{
			Meta: d, Region: topology.Region{Name: "west", Identity: "A"}, FS: vfs.NewMem(), Dirs: []string{testDir}, Log: slog.New(slog.DiscardHandler),
			Rewound: func(_ context.Context, evidence string) error { d.alarms <- evidence; return topology.ErrRewound },
		}
		require.NoError(t, d.options.FS.MkdirAll(testDir, 0o700))
		test(d)
	})
}

func (d *tallied) Commit(ctx context.Context, ops ...topology.Op) (version topology.Version, err error) {
	if !d.doubtful || d.landed {
		version, err = d.Store.Commit(ctx, ops...)
	}
	if d.doubtful {
		return 0, errors.Join(err, topology.ErrUnknown)
	}
	return version, err
}

func (d *tallied) start() *Tally {
	d.t.Helper()
	tally, err := OpenTally(d.t.Context(), d.options)
	require.NoError(d.t, err)
	tally.Raise(d.t.Context(), "b")
	return tally
}

func (d *tallied) record() topology.Record {
	r, err := d.Get(d.t.Context(), TalliesPrefix+"b")
	require.NoError(d.t, err)
	return r
}

func (d *tallied) putBack(old topology.Record) {
	_, err := d.Commit(d.t.Context(), topology.Put(old.Key, old.Value, d.record().Version))
	require.NoError(d.t, err)
}

func TestATallyFindsMetadataFromBeforeALedgerCameOrWent(t *testing.T) {
	for name, change := range map[string]func(node){
		"came": func(n node) { n.mustAdd(Add{Ledger: 1, LAC: -1, Label: []byte("label")}) },
		"came to one of two disks": func(n node) {
			r := rack{Array: NewArray(n.Bookie, n.Bookie)}
			defer r.router.queue.close()
			require.NoError(t, r.add(Add{Ledger: 1, LAC: -1, Label: []byte("label")}))
		},
		"went": func(n node) { require.NoError(t, n.Delete(context.Background(), []int64{1})) },
	} {
		t.Run(name, func(t *testing.T) {
			withTally(t, func(d *tallied) {
				ctx, tally := d.t.Context(), d.start()
				running, stop := context.WithCancel(ctx)
				defer stop()
				go tally.Run(running, "b")
				o := options(d.options.FS)
				o.Changed = tally.Note
				n, old := open(d.t, o), d.record()
				change(n)
				time.Sleep(tallyRest)
				synctest.Wait()
				require.NoError(d.t, tally.Check(ctx))

				d.putBack(old)
				require.Equal(d.t, "bookie b had counted to 2 in it, and it has 1", <-d.alarms)
				change(n)
				time.Sleep(2 * tallyRest)
				require.ErrorIs(d.t, tally.Check(ctx), topology.ErrRewound, "a raise must not cover it up")
				_, err := OpenTally(ctx, d.options)
				require.ErrorIs(d.t, err, topology.ErrRewound)

				d.options.Region.Identity = "restored"
				d.start()
				d.start()
			})
		})
	}
}

func TestWritesOfUnknownOutcomeRaiseNoAlarm(t *testing.T) {
	withTally(t, func(d *tallied) {
		for _, d.landed = range []bool{false, true, false} {
			d.doubtful = false
			tally := d.start()
			d.doubtful = true
			tally.Raise(d.t.Context(), "b")
			require.NoError(t, tally.Check(d.t.Context()))
			d.start()
		}
		require.Empty(t, d.alarms)
	})
}

func TestATallyBeginsWithItsLevel(t *testing.T) {
	withTally(t, func(d *tallied) {
		d.options.Formats = topology.NewGate(topology.Level1)
		running, stop := context.WithCancel(d.t.Context())
		defer stop()
		go d.start().Run(running, "b")
		time.Sleep(3 * tallyRest)
		require.Zero(t, d.record().Version)
		files, err := d.options.FS.List(testDir)
		require.NoError(t, err)
		require.Empty(t, files)

		d.options.Formats.Raise(topology.Level2)
		time.Sleep(2 * tallyRest)
		require.NotZero(t, d.record().Version)
	})
}
