package remote

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/bookie"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/topology"
)

// follower sees a roster only when OnChange says so.
func follower(roster *Roster) func() []bookie.Member {
	var seen atomic.Pointer[[]bookie.Member]
	seen.Store(new(roster.Members()))
	roster.OnChange(func() { seen.Store(new(roster.Members())) })
	return func() []bookie.Member { return *seen.Load() }
}

func TestRosterFollowsABookiesLife(t *testing.T) {
	t.Parallel()
	r, fs := newRegion(t), crashfs.New()
	roster := r.roster()
	members := follower(roster)
	await := func(condition func(bookie.Member) bool) bookie.Member {
		t.Helper()
		eventually(t, func() bool { return len(members()) == 1 && condition(members()[0]) })
		return members()[0]
	}

	h := r.host("one", fs, "/a")
	h.Rack, h.Zone = "r1", "z1"
	h.start()
	m := await(func(m bookie.Member) bool { return m.Live })
	require.Equal(t, bookie.Member{
		ID: h.ID(), Name: "one", Address: h.Address, Rack: "r1", Zone: "z1", Standing: bookie.Active, Live: true,
		UsedBytes: m.UsedBytes, TotalBytes: crashfs.DefaultCapacity, RoomBytes: m.RoomBytes,
	}, m)
	require.Positive(t, m.RoomBytes)
	require.Less(t, m.RoomBytes, m.TotalBytes-m.UsedBytes, "the reserve is not room")
	u := r.userOf(roster, h.ID())

	fs.SetCapacity(fs.Used() + 20<<20)
	require.Contains(t, await(func(m bookie.Member) bool { return m.ReadOnly != "" }).ReadOnly, "/a is full")
	fs.SetCapacity(crashfs.DefaultCapacity)
	await(func(m bookie.Member) bool { return m.ReadOnly == "" })

	require.NoError(t, SetStanding(ctx, r.meta, h.ID(), bookie.Decommissioning))
	h.stop()
	await(func(m bookie.Member) bool { return !m.Live })
	h.start()
	require.Equal(t, bookie.Decommissioning, await(func(m bookie.Member) bool { return m.Live }).Standing)
	u.awaitWritable(true)

	require.NoError(t, SetStanding(ctx, r.meta, h.ID(), bookie.Lost))
	await(func(m bookie.Member) bool { return m.Standing == bookie.Lost })
	for _, u := range []user{u, r.user(h)} {
		_, err := u.read(from(1, 0))
		requireUnreachable(t, err, "is lost")
	}

	require.NoError(t, SetStanding(ctx, r.meta, h.ID(), bookie.Retired))
	eventually(t, func() bool { return len(members()) == 0 })
	_, err := roster.Client(h.ID())
	require.ErrorContains(t, err, "no bookie with the ID")
}

func TestStandingOnlyMovesForwards(t *testing.T) {
	t.Parallel()
	r := newRegion(t)
	id := r.host("one", vfs.NewMem(), "/a").start().ID()
	for range 2 {
		require.NoError(t, SetStanding(ctx, r.meta, id, bookie.Retired))
	}
	require.Equal(t, fault.Precondition, fault.KindOf(SetStanding(ctx, r.meta, id, bookie.Active)))
	require.Equal(t, fault.NotFound, fault.KindOf(SetStanding(ctx, r.meta, "../x", bookie.Lost)))
	require.Equal(t, fault.BadRequest, fault.KindOf(SetStanding(ctx, r.meta, id, "asleep")))
}

// scripted is a store whose watches deliver only what the test sends.
type scripted struct {
	topology.Store
	snapshots chan []topology.Record
}

func (s scripted) Watch(ctx context.Context, _ string) <-chan []topology.Record {
	context.AfterFunc(ctx, func() { close(s.snapshots) })
	return s.snapshots
}

func TestRosterWorksWithoutTheMetadata(t *testing.T) {
	t.Parallel()
	r := newRegion(t)
	h := r.host("one", vfs.NewMem(), "/a").start()
	away := scripted{r.meta, make(chan []topology.Record)}
	r.meta = away
	roster := r.roster()
	u, before := r.userOf(roster, h.ID()), roster.Members()
	u.mustAdd(batch(1, 0, 1, 10))
	var writable atomic.Bool
	roster.OnChange(func() { writable.Store(u.Writable() == nil) })
	writable.Store(true)

	h.stop()
	eventually(t, func() bool { return !writable.Load() })
	require.Equal(t, before, roster.Members())
	h.start()
	eventually(t, writable.Load)

	// Neither a lapsed live key nor a record that cannot be read ends the connection.
	away.snapshots <- []topology.Record{{Key: instanceKey(h.ID()), Value: []byte(`{"format":2}`), Version: 99}}
	eventually(t, func() bool { return !roster.Members()[0].Live })
	u.mustAdd(batch(1, 1, 1, 10))

	roster.Close()
	requireUnreachable(t, u.add(batch(1, 2, 1, 10)), "closed")
	require.Equal(t, 1, r.logs.count("newer Parallax"))
}
