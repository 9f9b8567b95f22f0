package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"parallax/bookie"
)

// A repair reads and writes at most this much at a time, or one entry.
const (
	repairEntries = 4096
	repairBytes   = 1 << 20
)

// ErrDataLost is in the error of a Copy that met an entry which no bookie has.
// A ledger that was deleted meanwhile looks the same.
var ErrDataLost = errors.New("no bookie has it")

// Condition is what can be expected of a bookie. The zero value is one that is
// away, and may yet return.
type Condition struct {
	Answers bool // it serves reads and fences
	Takes   bool // it is Active and takes messages too
	Leaves  bool // its copies are to move to others
	Lost    bool // it has no copies any more; implies Leaves
}

// Conditions gives the Condition of a bookie by its id.
type Conditions func(id string) Condition

// Mend is the copying that makes one position of one fragment whole.
type Mend struct {
	Fragment, Position int
	// Target is the position's member, or its replacement.
	Target string
	// From is the first entry that Target may lack.
	From int64
}

// Diagnosis is what a ledger needs to have all its copies.
type Diagnosis struct {
	// Mends can be made in any order. Only a Closed ledger has any.
	Mends []Mend
	// Roll says that the ledger is not Closed, and that it is worth ending so that
	// it can be mended.
	Roll bool
	// Blocked says that some of what it needs must wait for a bookie.
	Blocked bool
}

// Diagnose finds the members that have a Lack or are leaving, and chooses where
// their copies go. It sends no request, and allocates nothing for a sound ledger.
func (c *Client) Diagnose(m Metadata, of Conditions) Diagnosis {
	var d Diagnosis
	leaves := false
	for i, f := range m.Fragments {
		ensemble := f.Bookies // with the replacements chosen so far
		for position, id := range f.Bookies {
			from, lacks := f.lacksFrom(id)
			member := of(id)
			if !lacks && !member.Leaves {
				continue
			}
			if member.Takes {
				d.Mends = append(d.Mends, Mend{i, position, id, max(from, f.First)})
				continue
			}
			spare, ok := c.replacement(ensemble, position, false, func(id string) bool { return !of(id).Takes })
			if !ok {
				d.Blocked = true
				continue
			}
			ensemble = slices.Clone(ensemble)
			ensemble[position], leaves = spare, leaves || member.Leaves
			d.Mends = append(d.Mends, Mend{i, position, spare, f.First})
		}
	}
	if m.State == Closed || len(d.Mends) == 0 {
		return d
	}
	// A Lack alone is not worth a successor that would have one too.
	roll := c.CanPlanWhole(m.Quorum, false) || leaves && len(c.candidates(false)) >= m.Quorum.orDefault().Ensemble
	return Diagnosis{Roll: roll, Blocked: !roll}
}

// fixedEnd returns the entry after a fragment's last, unless the fragment may still grow.
func (m Metadata) fixedEnd(fragment int) (end int64, fixed bool) {
	if m.State == Closed {
		return min(m.fragmentEnd(fragment), m.Entries), true
	}
	return m.fragmentEnd(fragment), fragment < len(m.Fragments)-1
}

// CopyOptions configure a Copy.
type CopyOptions struct {
	// Owner is the metadata key of the record that embeds the ledger.
	Owner      string
	Conditions Conditions
	// Pace is called before each add, with its size. It may wait, and its error ends the Copy.
	Pace func(bytes int) error
}

// Copy gives a Mend's target its share of a Closed ledger's fragment, and returns
// the ledger with the target in place, for the owner to store. Until that is
// stored the copy counts for nothing, so Copy may be interrupted or repeated.
func (c *Client) Copy(ctx context.Context, m Metadata, mend Mend, o CopyOptions) (Metadata, error) {
	if err := m.Check(); err != nil {
		return Metadata{}, err
	}
	if m.State != Closed {
		return Metadata{}, fmt.Errorf("repair ledger %d: it must be closed first", m.ID)
	}
	if err := c.copyShare(ctx, m, mend, o); err != nil {
		return Metadata{}, fmt.Errorf("repair ledger %d: %w", m.ID, err)
	}
	// Once a leaving bookie is named by no record, it is retired.
	if o.Conditions(mend.Target).Leaves {
		return Metadata{}, fmt.Errorf("repair ledger %d: bookie %s, which took the copy, is leaving", m.ID, mend.Target)
	}
	m.Fragments = slices.Clone(m.Fragments)
	f := &m.Fragments[mend.Fragment]
	old := f.Bookies[mend.Position]
	f.Lacks = slices.DeleteFunc(slices.Clone(f.Lacks), func(lack Lack) bool { return lack.Bookie == old })
	f.Bookies = slices.Clone(f.Bookies)
	f.Bookies[mend.Position] = mend.Target
	return m, nil
}

func (c *Client) copyShare(ctx context.Context, m Metadata, mend Mend, o CopyOptions) error {
	label, err := m.label(o.Owner)
	if err != nil {
		return err
	}
	f := m.Fragments[mend.Fragment]
	end, _ := m.fixedEnd(mend.Fragment)
	for next := mend.From; next < end; {
		holders, setEnd := m.holders(next)
		if !slices.Contains(holders, f.Bookies[mend.Position]) {
			next = setEnd
			continue
		}
		request := bookie.Read{Ledger: m.ID, First: next, Last: min(end, setEnd, next+repairEntries) - 1, MaxBytes: repairBytes}
		entries, err := c.readForCopy(ctx, f, holders, request, o.Conditions)
		if err != nil {
			return fmt.Errorf("read entry %d: %w", next, err)
		}
		// A recovery add passes a fence. It tells of no LAC, since the record may
		// not have the ledger as Closed yet.
		add := bookie.Add{Ledger: m.ID, First: next, LAC: -1, Label: label, Recovery: true, Entries: entries}
		if err := c.addCopy(ctx, mend.Target, add, o.Pace); err != nil {
			return err
		}
		next += int64(len(entries))
	}
	return nil
}

// readForCopy asks every holder whose disks exist, if need be. One that is only
// away may have the entry, so then the outcome is unknown and not a loss.
func (c *Client) readForCopy(ctx context.Context, f Fragment, holders []string, r bookie.Read, of Conditions) ([][]byte, error) {
	sources := slices.DeleteFunc(slices.Clone(holders), func(id string) bool { return of(id).Lost })
	if len(sources) == 0 {
		return nil, fmt.Errorf("%w: the disks of %v are lost", ErrDataLost, holders)
	}
	entries, err := c.readAny(ctx, c.byPreference(sources, f, r.First), r)
	if errors.Is(err, bookie.ErrAbsent) {
		return nil, fmt.Errorf("%w: it was written to %v", ErrDataLost, holders)
	}
	return entries, err
}

func (c *Client) addCopy(ctx context.Context, target string, add bookie.Add, pace func(bytes int) error) error {
	size := 0
	for _, e := range add.Entries {
		size += len(e)
	}
	if err := pace(size); err != nil {
		return err
	}
	added, client := make(chan error, 1), c.bookie(target)
	// A recovery add would be let into a full disk's reserve, which takeovers need.
	if err := client.Writable(); err != nil {
		added <- err
	} else {
		client.Add(add, func(err error) { added <- err })
	}
	select {
	case err := <-added:
		if err != nil {
			return fmt.Errorf("write entry %d to bookie %s: %w", add.First, target, err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
