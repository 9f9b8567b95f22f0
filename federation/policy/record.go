package policy

import (
	"maps"
	"slices"
)

// Cell is the unit that regions agree on: one value and its history.
type Cell[T comparable] struct {
	Value T     `json:"value"`
	Stamp Stamp `json:"stamp"`
	// Replaced is what the writer saw here. Replaced < Stamp.
	Replaced Stamp `json:"replaced,omitzero"`
	// Life is the creation of the record that the writer knew of. It is zero
	// where that is the record's own, which is wherever only one region created it.
	Life Stamp `json:"life,omitzero"`
	// Fate matters for as long as another edit beats this one.
	Fate Fate `json:"fate,omitzero"`
}

func (c Cell[T]) next(value T, at Stamp) Cell[T] {
	return Cell[T]{Value: value, Stamp: at, Replaced: c.Stamp}
}

// Record is a cluster, a tenant, a namespace or a partitioned topic.
//
// Each field and each member of a list is stamped apart. One stamp for the
// whole record would be simpler, but two regions that each added a cluster to
// one list would then lose one of the two. Cells are found by name, so those
// that only a newer release knows pass through every edit untouched.
//
// A Record is a value: an edit returns a new one, stamping only what it
// changes. The stamp that it is given must be later than Latest. The zero
// Record has never existed.
type Record struct {
	// Exists is false in a tombstone, which has no other cell. In a record that
	// was created again, Exists.Replaced is the stamp of the tombstone.
	Exists Cell[bool] `json:"exists"`
	// Fields are won by the latest stamp.
	Fields map[string]Cell[string] `json:"fields,omitempty"`
	// Counts are won by the highest value.
	Counts map[string]Cell[int] `json:"counts,omitempty"`
	// Lists keep a removed member as a false cell. No list here is without cells.
	Lists map[string]map[string]Cell[bool] `json:"lists,omitempty"`

	// Rivals has each region's last edit of each cell, where that is not the one
	// in force, sorted by place and region.
	Rivals []Edit `json:"rivals,omitempty"`
	// Buried has, by region, the time of the last edit that a deletion knew of.
	Buried map[string]int64 `json:"buried,omitempty"`
}

// Live reports whether the record was created and not deleted since.
func (r Record) Live() bool { return r.Exists.Value }

// Latest returns the stamp of the last change.
func (r Record) Latest() Stamp {
	latest := r.Exists.Stamp.Later(latestOf(r.Fields)).Later(latestOf(r.Counts))
	for _, list := range r.Lists {
		latest = latest.Later(latestOf(list))
	}
	for _, rival := range r.Rivals {
		latest = latest.Later(rival.Stamp)
	}
	return latest
}

// Create begins a life that inherits nothing. It leaves a live record alone.
func (r Record) Create(at Stamp) Record {
	if r.Live() {
		return r
	}
	return Record{Exists: Cell[bool]{Value: true, Stamp: at, Replaced: r.Exists.Stamp}, Buried: r.buryAll()}
}

// Delete turns a live record into a tombstone, which replaces all of it.
func (r Record) Delete(at Stamp) Record {
	if !r.Live() {
		return r
	}
	return Record{Exists: Cell[bool]{Stamp: at, Replaced: r.Latest()}, Buried: r.buryAll()}
}

// Field returns a field's value, or "" if it was never set.
func (r Record) Field(name string) string { return r.Fields[name].Value }

// SetField gives a field of a live record a value.
func (r Record) SetField(name, value string, at Stamp) Record {
	if old := r.Fields[name]; old.Value != value {
		r.Rivals = r.overwrite(editOf(Place{Kind: AField, Name: name}, old), at)
		r.Fields = with(r.Fields, name, old.next(value, at))
	}
	return r
}

// Count returns a count, or 0 if it never grew.
func (r Record) Count(name string) int { return r.Counts[name].Value }

// Grow raises a count of a live record to n, unless it is that high already.
func (r Record) Grow(name string, n int, at Stamp) Record {
	if old := r.Counts[name]; old.Value < n {
		r.Rivals = r.overwrite(editOf(Place{Kind: ACount, Name: name}, old), at)
		r.Counts = with(r.Counts, name, old.next(n, at))
	}
	return r
}

// Members returns a list's members in order, or nil if it never had any.
func (r Record) Members(list string) []string {
	cells, set := r.Lists[list]
	if !set {
		return nil
	}
	members := make([]string, 0, len(cells))
	for name, cell := range cells {
		if cell.Value {
			members = append(members, name)
		}
	}
	slices.Sort(members)
	return members
}

// MembersOrLast is Members for a list that no write leaves empty. Where removals
// in several regions have done so between them, the latest is ignored, and its
// stamp is returned too.
func (r Record) MembersOrLast(list string) (members []string, ignored Stamp) {
	if members = r.Members(list); members == nil || len(members) > 0 {
		return members, Stamp{}
	}
	ignored = latestOf(r.Lists[list])
	for name, cell := range r.Lists[list] {
		if cell.Stamp == ignored {
			members = append(members, name)
		}
	}
	slices.Sort(members)
	// Ignoring one removal brings back no member that another region has removed too.
	if left := slices.DeleteFunc(slices.Clone(members), func(name string) bool {
		return slices.ContainsFunc(r.Rivals, func(e Edit) bool {
			return e.Place == Place{AMember, list, name} && e.removes() && e.Fate == Unseen && e.outlives(r.Deleted())
		})
	}); len(left) > 0 {
		members = left
	}
	return members, ignored
}

// SetMembers makes a list of a live record hold exactly these members.
func (r Record) SetMembers(list string, members []string, at Stamp) Record {
	wanted := make(map[string]bool, len(members))
	for name := range r.Lists[list] {
		wanted[name] = false
	}
	for _, name := range members {
		wanted[name] = true
	}
	cells := make(map[string]Cell[bool], len(wanted))
	for name, in := range wanted {
		cell := r.Lists[list][name]
		if cell.Value != in {
			r.Rivals = r.overwrite(editOf(Place{AMember, list, name}, cell), at)
			cell = cell.next(in, at)
		}
		cells[name] = cell
	}
	if len(cells) > 0 {
		r.Lists = with(r.Lists, list, cells)
	}
	return r
}

func latestOf[T comparable](cells map[string]Cell[T]) (latest Stamp) {
	for _, cell := range cells {
		latest = latest.Later(cell.Stamp)
	}
	return latest
}

// with returns a copy of m in which key has the value.
func with[V any](m map[string]V, key string, value V) map[string]V {
	c := make(map[string]V, len(m)+1)
	maps.Copy(c, m)
	c[key] = value
	return c
}
