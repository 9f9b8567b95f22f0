package topic

import (
	"context"
	"slices"
	"time"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
	"parallax/replicator"
)

// strandedHold keeps what a failover may have stranded until it has been listed.
const strandedHold = "stranded"

// stranding finds out what a failover strands. Topic.mu guards it.
//
// Those entries are a stretch of the lane from the lost region to the target. The
// target knows where it begins: it keeps its mark as it hears of the move, in the
// append order. The lost region knows where it ends: it keeps the lane's last
// number as it hears of the move. Once it has the target's mark, it lists the ids.
//
// A region that returns delivers before it hears, and what has been delivered may
// be trimmed. So an active region holds what its links have confirmed of late.
type stranding struct {
	state *StrandingState // nil until the namespace has a move; its cuts, open lists and lists never change

	// Entries before kept were confirmed a TrimGrace ago, and those before next at since.
	kept, next entry.Offset
	since      time.Time
	lagging    bool // the last checkpoint held more than the links do

	changes, saved int // saved is how many of the changes a checkpoint is known to have
}

// replayCuts returns what replay calls before each entry. It makes up for a crash
// that came between a move and the next checkpoint, by the entries' times.
func (t *Topic) replayCuts() func(entry.Stored) {
	due := slices.DeleteFunc(slices.Clone(t.opts.Federation.View().Moves(t.name.Namespace)), func(m federation.Move) bool {
		return !m.Strands() || uint32(m.Number) <= t.stranding.state.GetHeard()
	})
	return func(e entry.Stored) {
		for ; len(due) > 0 && due[0].Time.UnixMilli() < e.Time(); due = due[1:] {
			t.cut(due[0])
		}
	}
}

// hearMoves notes the moves that are news to the topic.
func (t *Topic) hearMoves(view *federation.View, replicas []string) {
	last, local := view.LastMove(t.name.Namespace), t.opts.Federation.Local()
	if last.Number == 0 || t.log.InMemory() {
		return
	}
	s := t.stranding.begin()
	open := len(s.Open)
	s.Open = slices.DeleteFunc(s.Open, func(o *OpenListState) bool { return !slices.Contains(replicas, o.To) })
	if uint32(last.Number) <= s.Heard {
		if len(s.Open) < open {
			t.strandingChanged()
		}
		return
	}
	// A View has only the last move to each region, so the one that replaced this region may be gone from it.
	unexplained := s.Active
	for _, m := range view.Moves(t.name.Namespace) {
		if uint32(m.Number) <= s.Heard {
			continue
		}
		unexplained = unexplained && m.From != local
		if m.Strands() && m.From == local {
			t.openLists(func(to string) bool { return to == m.Region }, m.Number-1, m.Number)
		} else if m.Strands() {
			t.cut(m)
		}
	}
	if unexplained {
		t.openLists(func(string) bool { return true }, policy.MoveNumber(s.Heard), last.Number)
	}
	s.Heard, s.Active = uint32(last.Number), last.Region == local
	s.Cuts = slices.DeleteFunc(s.Cuts, func(c *CutState) bool { return len(c.Marks) == 0 })
	s.Cuts = latest(s.Cuts)
	t.strandingChanged()
}

func (s *stranding) begin() *StrandingState {
	if s.state == nil {
		s.state = new(StrandingState)
	}
	return s.state
}

func (t *Topic) strandingChanged() {
	t.stranding.changes++
	t.log.Changed()
}

func latest[T any](all []T) []T { return all[max(len(all)-federation.FailoversKept, 0):] }

func (t *Topic) cut(m federation.Move) {
	s := t.stranding.begin()
	if m.From == t.opts.Federation.Local() || slices.ContainsFunc(s.Cuts, func(c *CutState) bool { return c.Move.Number == uint32(m.Number) }) {
		return
	}
	c := &CutState{Move: encodeMove(m)}
	for _, k := range t.replication.MarksFrom(m.From) {
		c.Marks = append(c.Marks, encodeMark(k))
	}
	s.Cuts = append(s.Cuts, c)
}

func (t *Topic) openLists(wanted func(to string) bool, after, through policy.MoveNumber) {
	s := &t.stranding
	for _, end := range t.replication.LaneEnds() {
		if to := string(end.Destination); wanted(to) {
			s.state.Open = append(s.state.Open, &OpenListState{
				To: to, Lane: &replicator.LaneState{Id: uint64(end.ID), Last: end.Number},
				After: uint32(after), Through: uint32(through), From: uint64(s.kept), End: uint64(t.log.Next()),
			})
		}
	}
}

// holdStranded adds to the links' holds, for a checkpoint that covers the entries before next.
func (t *Topic) holdStranded(links []topiclog.Hold, next entry.Offset) []topiclog.Hold {
	s, confirmed := &t.stranding, next
	for _, h := range links {
		confirmed = min(confirmed, h.From)
	}
	if now := time.Now(); t.opts.TrimGrace == 0 {
		s.kept = confirmed
	} else if s.since.IsZero() || now.Sub(s.since) >= t.opts.TrimGrace {
		s.kept, s.next, s.since = min(s.next, confirmed), confirmed, now
	}
	from := confirmed
	if _, governed := t.opts.Federation.View().Active(t.name.Namespace); governed && s.state.GetActive() {
		from = min(from, s.kept)
	}
	s.lagging = from < confirmed
	for _, o := range s.state.GetOpen() {
		from = min(from, entry.Offset(o.From))
	}
	if from == confirmed {
		return links
	}
	return append(links, topiclog.Hold{Name: strandedHold, From: from})
}

// sweepStranded lets the hold of an idle topic catch up.
func (t *Topic) sweepStranded() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stranding.lagging {
		t.log.Changed()
	}
}

// Stranding returns what the topic remembers of failovers, by the current
// configuration, once that is durable. It reports false if there is nothing.
func (t *Topic) Stranding(ctx context.Context) (_ federation.Stranding, some bool, err error) {
	t.mu.Lock()
	t.reconfigure()
	s, changes, saved := t.stranding.state, t.stranding.changes, t.stranding.saved
	out := federation.Stranding{Topic: t.name}
	var origins []string
	for _, c := range s.GetCuts() {
		cut := federation.Cut{Move: decodeMove(c.Move)}
		for _, k := range c.Marks {
			cut.Marks = append(cut.Marks, decodeMark(k))
		}
		out.Cuts, origins = append(out.Cuts, cut), append(origins, c.Move.From)
	}
	for _, o := range s.GetOpen() {
		out.Open = append(out.Open, federation.OpenList{To: o.To, After: policy.MoveNumber(o.After), Through: policy.MoveNumber(o.Through)})
	}
	for _, l := range s.GetLists() {
		out.Lists = append(out.Lists, l.describe())
	}
	if slices.ContainsFunc(t.view.Moves(t.name.Namespace), federation.Move.Strands) { // it may have had nothing to cut
		origins = append(origins, t.view.TopicReplicas(t.name)...)
	}
	for _, origin := range slices.Compact(slices.Sorted(slices.Values(origins))) {
		out.Marks = append(out.Marks, t.replication.MarksFrom(origin)...)
	}
	closed := t.closed
	t.mu.Unlock()

	some = len(out.Cuts)+len(out.Open)+len(out.Lists)+len(out.Marks) > 0
	switch {
	case closed: // it has not heard of the latest moves
		return out, false, t.errUnloading()
	case !some || saved == changes:
		return out, some, nil
	}
	if err := t.log.Checkpoint(ctx); err != nil {
		return out, false, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stranding.saved = max(t.stranding.saved, changes)
	return out, true, nil
}
