package ledger

import (
	"math"
	"slices"
)

// Bookies returns every member of any of the ledger's fragments, sorted.
func (m Metadata) Bookies() (ids []string) {
	for _, f := range m.Fragments {
		ids = append(ids, f.Bookies...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Whole reports whether no member has a Lack.
func (m Metadata) Whole() bool {
	return !slices.ContainsFunc(m.Fragments, func(f Fragment) bool { return len(f.Lacks) > 0 })
}

// Cut returns a Closed ledger with only its first entries.
func (m Metadata) Cut(entries int64) Metadata { return m.closedAt(min(entries, m.Entries)) }

// Degraded reports whether the last fragment has a Lack. Entries that are added
// to such a ledger may get fewer copies than its write quorum.
func (m Metadata) Degraded() bool { return len(m.lastFragment().Lacks) > 0 }

// lacks reports whether a member may lack an entry of the fragment.
func (f Fragment) lacks(id string, entry int64) bool {
	return slices.ContainsFunc(f.Lacks, func(l Lack) bool { return l.Bookie == id && l.From <= entry })
}

// lacksFrom returns the first entry that a member may lack, if it has a Lack.
func (f Fragment) lacksFrom(id string) (from int64, lacks bool) {
	for _, lack := range f.Lacks {
		if lack.Bookie == id {
			return lack.From, true
		}
	}
	return 0, false
}

// fragmentOf returns the index of the fragment that holds an entry.
func (m Metadata) fragmentOf(entry int64) int {
	i := len(m.Fragments) - 1
	for m.Fragments[i].First > entry {
		i--
	}
	return i
}

// fragmentEnd returns the first entry after fragment i. The last has no end.
func (m Metadata) fragmentEnd(i int) int64 {
	if i == len(m.Fragments)-1 {
		return math.MaxInt64
	}
	return m.Fragments[i+1].First
}

// withLack returns the metadata of a ledger in which a bookie may lack its share
// of the entries [from, end), and whether that is news.
func (m Metadata) withLack(id string, from, end int64) (Metadata, bool) {
	news := false
	for i, f := range m.Fragments {
		position, first := slices.Index(f.Bookies, id), max(from, f.First)
		if position < 0 || f.lacks(id, first) || !m.Quorum.orDefault().hasShare(position, first, min(end, m.fragmentEnd(i))) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(f.Lacks), func(l Lack) bool { return l.Bookie == id })
		m.Fragments, news = slices.Clone(m.Fragments), true
		m.Fragments[i].Lacks = append(others, Lack{id, first})
	}
	return m, news
}

// withFragment returns the metadata with f as its last fragment, in place of one
// that starts at the same entry. The same ensemble needs no new fragment.
func (m Metadata) withFragment(f Fragment) Metadata {
	if !slices.Equal(f.Bookies, m.lastFragment().Bookies) {
		m.Fragments = append(m.fragmentsBelow(f.First), f)
	}
	return m
}

// closedAt returns the ledger as Closed with so many entries.
func (m Metadata) closedAt(entries int64) Metadata {
	fragments := m.fragmentsBelow(entries)
	if entries == 0 {
		fragments = []Fragment{{Bookies: m.Fragments[0].Bookies}}
	}
	m.State, m.Entries, m.Fragments = Closed, entries, fragments
	return m
}

// fragmentsBelow returns a copy of the fragments and Lacks that concern entries below end.
func (m Metadata) fragmentsBelow(end int64) (fragments []Fragment) {
	for i, f := range m.Fragments {
		if f.First >= end {
			break
		}
		kept := Fragment{First: f.First, Bookies: f.Bookies}
		for _, l := range f.Lacks {
			if m.Quorum.orDefault().hasShare(slices.Index(f.Bookies, l.Bookie), l.From, min(end, m.fragmentEnd(i))) {
				kept.Lacks = append(kept.Lacks, l)
			}
		}
		fragments = append(fragments, kept)
	}
	return fragments
}
