package policy_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"parallax/federation/policy"
)

var (
	regions   = rapid.SampledFrom([]string{"east", "west"})
	cellNames = []string{"a", "b"}
)

// plain is a record without its stamps.
type plain struct {
	live   bool
	fields map[string]string
	counts map[string]int
	lists  map[string][]string
}

func newPlain(live bool) plain {
	return plain{live, map[string]string{}, map[string]int{}, map[string][]string{}}
}

// step applies one random edit to both a record and its plain twin.
func step(t *rapid.T, r policy.Record, p *plain, at policy.Stamp) policy.Record {
	name := rapid.SampledFrom(cellNames).Draw(t, "name")
	switch op := rapid.IntRange(0, 9).Draw(t, "op"); {
	case op == 0:
		*p = newPlain(false)
		return r.Delete(at)
	case op == 1 || !p.live:
		p.live = true
		return r.Create(at)
	case op < 4:
		p.fields[name] = rapid.SampledFrom([]string{"", "x", "ü \"y\""}).Draw(t, "value")
		return r.SetField(name, p.fields[name], at)
	case op < 6:
		n := rapid.IntRange(0, 5).Draw(t, "count")
		p.counts[name] = max(p.counts[name], n)
		return r.Grow(name, n, at)
	}
	members := rapid.SliceOfN(rapid.SampledFrom([]string{"k", "l", "m"}), 0, 4).Draw(t, "members")
	if len(members) > 0 || p.lists[name] != nil {
		p.lists[name] = append([]string{}, slices.Compact(slices.Sorted(slices.Values(members)))...)
	}
	return r.SetMembers(name, members, at)
}

// histories calls check after each edit of a random history, made under clocks that jump about.
func histories(t *testing.T, check func(t *rapid.T, before, after policy.Record, want plain, at policy.Stamp)) {
	rapid.Check(t, func(t *rapid.T) {
		var r policy.Record
		p := newPlain(false)
		for range rapid.IntRange(1, 30).Draw(t, "edits") {
			at := r.Latest().Next(time.UnixMicro(rapid.Int64Range(0, 50).Draw(t, "now")), regions.Draw(t, "region"))
			frozen := encode(t, r)
			next := step(t, r, &p, at)
			require.Equal(t, frozen, encode(t, r), "the edit changed its receiver")
			check(t, r, next, p, at)
			r = next
		}
	})
}

func encode(t require.TestingT, r policy.Record) string {
	data, err := json.Marshal(r)
	require.NoError(t, err)
	return string(data)
}

func TestRecordReadsLikeItsPlainTwin(t *testing.T) {
	histories(t, func(t *rapid.T, _, r policy.Record, want plain, _ policy.Stamp) {
		require.Equal(t, want.live, r.Live())
		for _, name := range cellNames {
			require.Equal(t, want.fields[name], r.Field(name))
			require.Equal(t, want.counts[name], r.Count(name))
			require.Equal(t, want.lists[name], r.Members(name))
		}
	})
}

func TestEditStampsExactlyWhatItChanges(t *testing.T) {
	histories(t, func(t *rapid.T, before, after policy.Record, _ plain, at policy.Stamp) {
		require.Equal(t, encode(t, before) != encode(t, after), after.Latest() == at)
		if before.Live() != after.Live() {
			exists := policy.Cell[bool]{Value: after.Live(), Stamp: at, Replaced: before.Latest()}
			require.Equal(t, policy.Record{Exists: exists, Buried: after.Buried}, after)
			return
		}
		require.Equal(t, before.Exists, after.Exists)
		checkCells(t, before.Fields, after.Fields, at)
		checkCells(t, before.Counts, after.Counts, at)
		for _, name := range cellNames {
			checkCells(t, before.Lists[name], after.Lists[name], at)
		}
	})
}

func checkCells[T comparable](t *rapid.T, before, after map[string]policy.Cell[T], at policy.Stamp) {
	require.Subset(t, slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(before)), "a cell was forgotten")
	for name, cell := range after {
		want := before[name]
		if cell.Value != want.Value {
			want = policy.Cell[T]{Value: cell.Value, Stamp: at, Replaced: want.Stamp}
		}
		require.Equal(t, want, cell)
		require.Negative(t, cell.Replaced.Compare(cell.Stamp))
	}
}

func TestRecordSurvivesJSON(t *testing.T) {
	histories(t, func(t *rapid.T, _, r policy.Record, _ plain, _ policy.Stamp) {
		var back policy.Record
		require.NoError(t, json.Unmarshal([]byte(encode(t, r)), &back))
		require.Equal(t, r, back)
	})
}

func TestStampsAreTotallyOrderedAndNeverFall(t *testing.T) {
	stamps := rapid.Custom(func(t *rapid.T) policy.Stamp {
		return policy.Stamp{Micros: rapid.Int64Range(0, 4).Draw(t, "micros"), Region: regions.Draw(t, "region")}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := stamps.Draw(t, "a"), stamps.Draw(t, "b"), stamps.Draw(t, "c")
		require.Equal(t, a == b, a.Compare(b) == 0)
		require.Equal(t, a.Later(b), b.Later(a))
		require.Equal(t, a.Later(b).Later(c), a.Later(b.Later(c)))

		next := a.Next(time.UnixMicro(c.Micros), b.Region)
		require.Positive(t, next.Compare(a))
		require.GreaterOrEqual(t, next.Micros, c.Micros)
		require.Equal(t, b.Region, next.Region)
	})
}
