package regions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// move is a region's word on a namespace's last move. It is zero if there was none.
type move struct {
	Region   string
	Number   policy.MoveNumber
	Governed bool // the namespace has a failover policy, so Region is the active one
}

// lastMove returns the highest move that any region has told of. Of those that
// tell of it, the one most likely to be up to date says whether it still governs.
func (s sight) lastMove() move {
	weight := func(r seen) int {
		switch {
		case !r.current(r.namespace):
			return 0
		case r.name != s.local:
			return 1
		}
		return 2
	}
	return slices.MaxFunc(s.regions, func(a, b seen) int {
		x, y := a.namespace.move, b.namespace.move
		return cmp.Or(cmp.Compare(x.Number, y.Number), cmp.Compare(x.Region, y.Region), cmp.Compare(weight(a), weight(b)))
	}).namespace.move
}

// active returns the one among the holders to which a failover policy sends all
// clients. There is none for a topic whose own clusters have never been active.
func (s sight) active(holders []seen) (seen, bool) {
	if m := s.lastMove(); m.Governed {
		return named(holders, m.Region)
	}
	return seen{}, false
}

// followActive is choose for a namespace with a failover policy. Only a move takes its clients elsewhere.
func (s sight) followActive(active seen, holders []seen, p Purpose) (seen, error) {
	if active.state != down {
		return active, nil
	}
	if other, ok := best(holders, s.local); ok && p == Asking {
		return other, nil
	}
	return active, fault.New(fault.Unavailable,
		"namespace %s is active in region %s, which cannot be reached; its clients wait for that, or for `parallax failover`: %w", s.ns, active.name, active.why)
}

// checkActiveKept refuses consumers while a namespace's clusters lack its active region, as
// edits in two regions can leave it. Elsewhere their ids would fall, and they would discard messages.
func (s sight) checkActiveKept(holders []seen) error {
	m := s.lastMove()
	if !m.Governed || !slices.ContainsFunc(holders, func(r seen) bool { return r.namespace.move == m && !r.namespace.ofTopic }) {
		return nil
	}
	return fault.New(fault.Unavailable,
		"namespace %s is active in region %s, which is not among its clusters; its consumers wait for `parallax failover --from %[2]s`", s.ns, m.Region)
}

// inquireOfActive is inquire's part for a namespace with a failover policy. Any
// of its regions may be the first to know of a move, so all are kept under watch.
// A route waits only for the active one, and for each region's first word.
func (d *Directory) inquireOfActive(ctx context.Context, s sight, active string, lately time.Time, subjects []subject) {
	var awaited []*region
	for _, r := range d.concerned(s) {
		if word, _ := named(s.regions, r.name); r.name == active || !word.namespace.answered {
			awaited = append(awaited, r)
		}
		d.mu.Lock()
		for _, about := range subjects {
			r.record(about)
		}
		d.mu.Unlock()
	}
	d.consult(ctx, awaited, freshness{lately, lately}, subjects...)
}

// Active returns, from memory, the region to which a failover policy sends a topic's clients.
func (d *Directory) Active(t names.Topic) (region string, governed bool) {
	s := d.look(subjectOfTopic(t))
	active, governed := s.active(s.holders())
	return active.name, governed
}

// Doubt has the next route read a namespace's records again, as after a broker has turned a client away.
func (d *Directory) Doubt(ns names.Namespace) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	for _, r := range d.regions {
		if rec := r.records[subjectOf(ns)]; rec != nil {
			rec.doubted = now
		}
	}
}
