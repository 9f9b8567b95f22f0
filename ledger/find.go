package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"parallax/bookie"
	"parallax/internal/fault"
)

// Sighting is a ledger as bookies list it, without its metadata.
type Sighting struct {
	ID int64
	// Label is zero if no copy has one that can be read.
	Label   Label
	Holders []string
}

// Sight lists, in id order, the ledgers on some bookies, each of which must answer.
func (c *Client) Sight(ctx context.Context, bookies []string) ([]Sighting, error) {
	byID := map[int64]Sighting{}
	for _, id := range bookies {
		infos, err := c.bookie(id).Ledgers(ctx)
		if err != nil {
			return nil, fmt.Errorf("list the ledgers of bookie %s: %w", id, err)
		}
		for _, info := range infos {
			s := byID[info.Ledger]
			if label, err := ParseLabel(info.Label); err == nil && label.Quorum.Check() == nil {
				s.Label = label
			}
			s.ID, s.Holders = info.Ledger, append(s.Holders, id)
			byID[s.ID] = s
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Sighting) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// Reconstruct fences a ledger whose metadata is lost, and works that out from what
// each of its holders has, reading every entry's header from each. The ledger is
// Closed before the first entry that none of them has. So it has every confirmed
// entry, if fewer bookies than its ack quorum were left out of the Sighting, and
// it may have more than its lost record counted. Missing copies are Lacks.
func (c *Client) Reconstruct(ctx context.Context, s Sighting) (Metadata, error) {
	q := s.Label.Quorum.orDefault()
	stretches, err := c.stretchesOf(ctx, s, q)
	if err != nil {
		return Metadata{}, fmt.Errorf("reconstruct ledger %d: %w", s.ID, err)
	}
	spares := slices.Clone(s.Holders)
	for _, member := range c.bookies.Members() {
		if member.Live {
			spares = append(spares, member.ID)
		}
	}
	return layOut(s.ID, q, stretches, spares), nil
}

// stretch is consecutive entries that have one write set and the same holders.
type stretch struct {
	first, end int64
	holders    []string
}

func (c *Client) stretchesOf(ctx context.Context, s Sighting, q Quorum) (all []stretch, _ error) {
	through := make([]int64, len(s.Holders)) // each is known to have the entries from next up to this
	for next := int64(0); ; {
		_, end := q.writeSetOf(next)
		here, damage := stretch{first: next, end: end}, error(nil)
		for i, id := range s.Holders {
			if through[i] <= next {
				n, err := c.countHeld(ctx, id, s.ID, next)
				if err != nil && (ctx.Err() != nil || fault.KindOf(err) == fault.Unavailable) {
					return nil, err
				}
				through[i], damage = next+n, cmp.Or(damage, err)
			}
			if through[i] > next {
				here.holders, here.end = append(here.holders, id), min(here.end, through[i])
			}
		}
		if len(here.holders) == 0 {
			return all, damage // an entry that cannot be read is not an end
		}
		all, next = append(all, here), here.end
	}
}

// countHeld returns how many consecutive entries a bookie gives from first on.
func (c *Client) countHeld(ctx context.Context, id string, ledger, first int64) (int64, error) {
	answers := make(chan answer, 1)
	c.askToRead(id, bookie.Read{
		Ledger: ledger, First: first, Last: first + recoveryEntries - 1, MaxBytes: recoveryBytes, HeadersOnly: true, Fence: first == 0,
	}, answers)
	a, err := await(ctx, answers)
	switch {
	case err != nil:
		return 0, err
	case a.err == nil:
		return int64(len(a.entries)), nil
	case errors.Is(a.err, bookie.ErrAbsent):
		return 0, nil
	}
	return 0, fmt.Errorf("entry %d: %w", first, a.cause())
}
