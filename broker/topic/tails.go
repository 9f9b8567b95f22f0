package topic

import (
	"slices"
	"time"

	"parallax/broker/subscription"
	"parallax/federation/policy"
	"parallax/internal/entry"
)

// A reader that began at the latest message and has had none has no id to bring:
// it asks for the latest again, and would miss what was published during the
// move. It keeps its name, so its start travels under that, with the bookmarks.
const (
	maxTails = 1024
	// tailPatience is for how long after a move a reader of such a name counts as that one.
	tailPatience = 2 * time.Minute
)

// addTail keeps the start that a reader has brought, which is more exact than
// its place here, if other regions can tell whose it is. It needs Topic.mu held.
func (t *Topic) addTail(name string, start entry.Offset, began *subscription.Foreign) {
	if began == nil || began.Move == 0 {
		began = &subscription.Foreign{Move: t.post.Move, ID: t.log.IDBefore(start)}
		began.ID.Entry++
	}
	tails := slices.DeleteFunc(t.liveTails(), func(other *Tail) bool { return other.Name == name })
	t.trail.tails = append(tails[max(len(tails)+1-maxTails, 0):],
		&Tail{Name: name, Ledger: began.ID.Ledger, Entry: began.ID.Entry, Number: uint32(began.Move), LastMove: uint32(t.move)})
}

// liveTails returns a copy without the readers that left of their own accord, or long ago. It needs Topic.mu held.
func (t *Topic) liveTails() []*Tail {
	if len(t.trail.tails) == 0 {
		return nil
	}
	present, recent := t.subscriptions.Names(), t.movedLately()
	return slices.DeleteFunc(slices.Clone(t.trail.tails), func(tail *Tail) bool {
		_, here := slices.BinarySearch(present, tail.Name)
		return !here && (tail.LastMove == uint32(t.move) || !recent)
	})
}

func (t *Topic) movedLately() bool {
	return time.Since(t.view.LastMove(t.name.Namespace).Time) < tailPatience
}

func (r readers) Began(name string) *subscription.Foreign {
	t := r.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.movedLately() {
		return nil
	}
	var latest *Tail
	consider := func(tails []*Tail) {
		for _, tail := range tails {
			if tail.Name == name && tail.LastMove >= latest.GetLastMove() {
				latest = tail
			}
		}
	}
	consider(t.trail.tails)
	for _, b := range t.trail.Bookmarks {
		consider(b.Tails)
	}
	if latest == nil || latest.LastMove >= uint32(t.move) {
		return nil
	}
	return &subscription.Foreign{Move: policy.MoveNumber(latest.Number), ID: entry.ID{Ledger: latest.Ledger, Entry: latest.Entry}}
}
