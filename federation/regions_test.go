package federation_test

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/names"
	"parallax/topology"
)

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// epoch is later than the machine's clock, so that tests alone decide the stamps.
var epoch = time.Date(2500, 1, 1, 0, 0, 0, 0, time.UTC)

// region is a Config on a store of its own, with the names of the logs that it holds.
type region struct {
	*federation.Config
	t    tester
	logs map[names.Topic]bool
}

func newRegion(t tester, name string, knows ...string) *region {
	s, err := topology.OpenEmbedded(vfs.NewMem(), "meta", nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	c, err := federation.Open(t.Context(), deaf(s), name, nil)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	r := &region{c, t, map[names.Topic]bool{}}
	c.UseStorage(r)
	r.at(0)
	for _, cluster := range knows {
		r.must(c.CreateCluster(t.Context(), federation.Cluster{Name: cluster}))
	}
	return r
}

func (r *region) Logs(_ context.Context, ns names.Namespace) ([]names.Topic, error) {
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.logs)), func(t names.Topic) bool { return t.Namespace != ns }), nil
}

func (r *region) Extend(context.Context, names.Topic, int) error { return nil }

func (r *region) must(err error) { require.NoError(r.t, err) }

// at sets the region's clock.
func (r *region) at(second int) *region {
	r.ShowTime(epoch.Add(time.Duration(second) * time.Second))
	return r
}

func (r *region) records() []federation.Keyed {
	records, _, err := r.Shared(0)
	r.must(err)
	return records
}

// take merges records, and reports whether that changed anything.
func (r *region) take(records []federation.Keyed) bool {
	merged, err := r.Merge(r.t.Context(), "a peer", records)
	r.must(err)
	require.Empty(r.t, merged.Refused)
	return merged.Changed > 0
}

// pull takes those of another region's records that differ.
func (r *region) pull(from *region) bool {
	ours, theirs := r.Digests(), from.Digests()
	maps.DeleteFunc(theirs, func(key string, digest uint64) bool { return ours[key] == digest })
	records, err := from.SharedAt(slices.Collect(maps.Keys(theirs)))
	r.must(err)
	return r.take(records)
}

// heal lets the regions exchange records until none has news, and requires that they then agree.
func heal(regions ...*region) {
	t := regions[0].t
	for round, news := 0, true; news; round++ {
		require.Less(t, round, 10, "the regions keep answering each other's writes")
		news = false
		for i, r := range regions {
			news = r.pull(regions[(i+1)%len(regions)]) || news
		}
	}
	for _, r := range regions[1:] {
		require.Equal(t, regions[0].Digests(), r.Digests())
		require.Equal(t, regions[0].conflicts(), r.conflicts())
	}
}

// conflicts returns the region's conflicts in a form that can be compared.
func (r *region) conflicts() (all []federation.Conflict) {
	for _, c := range r.Conflicts() {
		all = append(all, federation.Conflict{ID: c.ID, Kind: c.Kind, Object: c.Object, Field: c.Field, Won: c.Won, Lost: c.Lost})
	}
	return all
}
