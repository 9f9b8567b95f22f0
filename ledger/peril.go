package ledger

import "slices"

// Peril says what could not be done with a ledger.
type Peril uint8

// The perils, the worst last.
const (
	NoPeril Peril = iota
	Unwritable
	Unrecoverable
	Unreadable
)

// String returns what could not be done, as a past participle.
func (p Peril) String() string {
	return [...]string{"", "written", "recovered", "read"}[p]
}

// PerilWith returns the worst that holds for the ledger when the bookies are as
// given, of which takers take messages. It goes by the metadata alone, so a
// member with a Lack counts as having nothing from there on.
func (m Metadata) PerilWith(of Conditions, takers int) Peril {
	for i := range m.Fragments {
		if end, fixed := m.fixedEnd(i); fixed && !m.readable(m.Fragments[i], end, of) {
			return Unreadable
		}
	}
	if m.State == Closed {
		return NoPeril
	}
	q, f := m.Quorum.orDefault(), m.lastFragment()
	answers := func(i int) bool { return of(f.Bookies[i]).Answers }
	follows := func(i int) bool { // it has all so far, and gets the next entry
		_, lacks := f.lacksFrom(f.Bookies[i])
		return !lacks && answers(i)
	}
	spares := takers
	for _, id := range f.Bookies {
		if of(id).Takes {
			spares--
		}
	}
	// Both a writer and a recovery put spares in the places of members that fail.
	switch {
	case !q.everyWriteSetHas(1, follows):
		return Unreadable
	case !q.covered(answers) || !q.confirmsWithSpares(answers, spares):
		return Unrecoverable
	case m.State == Open && !q.confirmsWithSpares(follows, spares):
		return Unwritable
	}
	return NoPeril
}

// readable reports whether each entry of a fragment is on a bookie that answers.
// A Lack runs to the fragment's end, so each write set's last entry decides.
func (m Metadata) readable(f Fragment, end int64, of Conditions) bool {
	for next := max(f.First, end-int64(len(f.Bookies))*stripe); next < end; {
		holders, setEnd := m.holders(next)
		next = min(setEnd, end)
		if !slices.ContainsFunc(holders, func(id string) bool { return of(id).Answers && !f.lacks(id, next-1) }) {
			return false
		}
	}
	return true
}

// confirmsWithSpares is canConfirm once spares have taken the first empty positions.
func (q Quorum) confirmsWithSpares(live func(position int) bool, spares int) bool {
	filled := 0
	for ; filled < q.Ensemble && spares > 0; filled++ {
		if !live(filled) {
			spares--
		}
	}
	return q.canConfirm(func(i int) bool { return i < filled || live(i) })
}
