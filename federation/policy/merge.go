package policy

import (
	"cmp"
	"maps"
	"slices"
)

// Merge returns the record that knows all that a and b know. It is commutative,
// associative and idempotent, so regions agree whatever order they meet in.
//
// It keeps each region's last edit of each cell. Of those the latest is in
// force, or of a count the highest. A deletion ends every life of the record that
// began before it, with all its edits, earlier or later. Lives that began after it
// are one life: two regions that each create a name share the record.
func Merge(a, b Record) Record {
	deleted := a.Deleted().Later(b.Deleted())
	merged := Record{Exists: Cell[bool]{Stamp: deleted}, Buried: maps.Clone(a.Buried)}
	for region, micros := range b.Buried {
		merged.Buried = bury(merged.Buried, region, micros)
	}
	for _, r := range []Record{a, b} {
		if !r.Live() && r.Exists.Stamp == deleted {
			merged.Exists.Replaced = merged.Exists.Replaced.Later(r.Exists.Replaced)
		}
	}

	edits := slices.DeleteFunc(append(a.edits(), b.edits()...), func(e Edit) bool {
		return !e.outlives(deleted) && e.Stamp.Micros <= merged.Buried[e.Stamp.Region]
	})
	slices.SortFunc(edits, func(x, y Edit) int { return cmp.Or(compareEdits(x, y), supersedes(y, x, deleted)) })
	edits = slices.CompactFunc(edits, func(x, y Edit) bool { return compareEdits(x, y) == 0 })

	winners := map[Place]Edit{}
	for _, e := range edits {
		if best, has := winners[e.Place]; e.outlives(deleted) && (!has || beats(e, best) > 0) {
			winners[e.Place] = e
		}
	}
	if creation, live := winners[Place{Kind: TheCreation}]; live {
		merged.Exists = Cell[bool]{Value: true, Stamp: creation.Stamp, Replaced: deleted, Fate: creation.Fate}
	}
	for _, e := range edits {
		if merged.Live() && winners[e.Place] == e {
			merged.put(e)
		} else {
			merged.Rivals = append(merged.Rivals, e)
		}
	}
	return merged
}

// Deleted returns the stamp of the record's last deletion, which is zero if it had none.
func (r Record) Deleted() Stamp {
	if r.Live() {
		return r.Exists.Replaced
	}
	return r.Exists.Stamp
}

// EndedIn reports whether r is live, and a later state of it has deleted that life.
func (r Record) EndedIn(later Record) bool {
	return r.Live() && r.Exists.Stamp.Compare(later.Deleted()) <= 0
}

func (e Edit) outlives(deletion Stamp) bool { return e.Life.Compare(deletion) > 0 }

// beats orders the edits of one cell that no deletion has ended.
func beats(x, y Edit) int {
	if x.Kind == ACount && x.count() != y.count() {
		return cmp.Compare(x.count(), y.count())
	}
	return x.Stamp.Compare(y.Stamp)
}

// supersedes orders one region's edits of one cell. Its latest is also its
// highest count, unless the region was wiped in between.
func supersedes(x, y Edit, deleted Stamp) int {
	order := x.Stamp.Compare(y.Stamp)
	if x.outlives(deleted) && y.outlives(deleted) {
		order = beats(x, y)
	}
	return cmp.Or(order, cmp.Compare(x.Fate, y.Fate), cmp.Compare(x.Value, y.Value), x.Life.Compare(y.Life), x.Replaced.Compare(y.Replaced))
}

// put sets a cell of a record whose maps nobody shares yet.
func (r *Record) put(e Edit) {
	if e.Life == r.Exists.Stamp {
		e.Life = Stamp{}
	}
	switch e.Kind {
	case AField:
		r.Fields = into(r.Fields, e.Name, e.Cell)
	case ACount:
		r.Counts = into(r.Counts, e.Name, recast(e.Cell, e.count()))
	case AMember:
		r.Lists = into(r.Lists, e.Name, into(r.Lists[e.Name], e.Member, recast(e.Cell, e.Value == "true")))
	case TheCreation: // is in Exists
	}
}

func into[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// Restore undoes the deletion of an earlier life: the record is live again, and
// has that life's value in each field, count and list that it has no cell of.
func (r Record) Restore(earlier Record, at Stamp) Record {
	r = r.Create(at)
	for name, cell := range earlier.Fields {
		if _, has := r.Fields[name]; !has {
			r = r.SetField(name, cell.Value, at)
		}
	}
	for name, cell := range earlier.Counts {
		r = r.Grow(name, cell.Value, at)
	}
	for list := range earlier.Lists {
		if _, has := r.Lists[list]; !has {
			r = r.SetMembers(list, earlier.Members(list), at)
		}
	}
	return r
}

// Loss is an edit that is not in force, though nobody who knew of it decided so.
type Loss struct {
	Lost Edit
	// To is the edit in force. If a deletion won, it has only that one's stamp.
	To        Edit
	ToDeleted bool
}

// Losses lists the edits that lost unseen to another value, or to a deletion. A
// count that a higher one beat has lost nothing.
func (r Record) Losses() []Loss {
	if len(r.Rivals) == 0 {
		return nil
	}
	winners := map[Place]Edit{}
	for _, e := range r.inForce() {
		winners[e.Place] = e
	}
	var losses []Loss
	for _, e := range r.Rivals {
		switch winner, has := winners[e.Place]; {
		case e.Fate != Unseen, has && (winner.Value == e.Value || e.Kind == ACount && winner.count() > e.count()):
		case e.outlives(r.Deleted()):
			losses = append(losses, Loss{Lost: e, To: winner})
		case has || !e.removes(): // a deletion agrees with a removal
			losses = append(losses, Loss{e, Edit{Cell: Cell[string]{Stamp: r.Deleted()}}, true})
		}
	}
	return losses
}

// Dismiss takes an edit off the record's Losses, in every region that learns of it.
func (r Record) Dismiss(lost Edit) Record {
	if at := slices.Index(r.Rivals, lost); at >= 0 && lost.Fate == Unseen {
		r.Rivals = slices.Clone(r.Rivals)
		r.Rivals[at].Fate = Dismissed
	}
	return r
}
