package replicator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"parallax/federation"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// askAgainWaits are the pauses before a region is asked again whether a third one's
// entries have reached it. The first also follows a failure: the topic may have just changed brokers there.
var askAgainWaits = [...]time.Duration{200 * time.Millisecond, 800 * time.Millisecond}

// Protection asks a region what it holds, and judges by that each replicated
// subscription that has one of these cursors. It reads the headers of the
// backlog, here and there. What cannot be found out is unprotected. A region
// that has deleted the topic is given it again, as it would be by a switchover.
func (s *Set) Protection(ctx context.Context, remote string, cursors []*topiclog.Cursor) []federation.Protection {
	l := s.linkNow(remote)
	if l == nil {
		return s.unlinked(remote, cursors)
	}
	if s.service.opts.Federation.View().IsPulsar(remote) {
		return s.inPulsar(remote, cursors)
	}
	return l.withPendingAcks(l.check(ctx, cursors, true))
}

func (s *Set) unlinked(remote string, cursors []*topiclog.Cursor) []federation.Protection {
	return s.verdicts(remote, cursors, federation.ExposedTopicLocal, fmt.Sprintf("the topic is not replicated from %s to %s", s.local, remote))
}

// verdicts says the same of each subscription. Without a cause, they are protected.
func (s *Set) verdicts(remote string, cursors []*topiclog.Cursor, cause federation.Exposure, reason string) []federation.Protection {
	all := make([]federation.Protection, len(cursors))
	for i, c := range cursors {
		all[i] = federation.Protection{
			Topic: s.topic, Subscription: c.Name(), Region: remote,
			Protected: cause == "", Cause: cause, Reason: reason, Checked: time.Now(),
		}
	}
	return all
}

// check remembers its verdicts for KnownProtection. It takes Set.mu itself.
func (l *link) check(ctx context.Context, cursors []*topiclog.Cursor, create bool) []federation.Protection {
	if len(cursors) == 0 {
		return nil
	}
	began, basis := time.Now(), l.basis()
	_, end := l.set.log.Bounds()
	all, err := l.judge(ctx, cursors, end, create)
	for i, wait := range askAgainWaits {
		awaited := slices.ContainsFunc(all, func(p federation.Protection) bool { return p.Cause == federation.ExposedAwaitingThird })
		if err == nil && !awaited || err != nil && i > 0 {
			break
		}
		select {
		case <-time.After(wait):
			all, err = l.judge(ctx, cursors, end, create)
		case <-ctx.Done():
		}
	}
	if err != nil {
		all = l.unknown(cursors, err)
	}
	if ctx.Err() == nil {
		basis.identity = l.courier.toldIdentity() // the check itself may have been the first to tell it
		l.remember(cursors, all, basis, began)
	}
	return all
}

func (l *link) unknown(cursors []*topiclog.Cursor, cause error) []federation.Protection {
	return l.set.verdicts(l.remote, cursors, federation.ExposedUnknown, fmt.Sprintf("what %s has of it is not known: %v", l.remote, cause))
}

func (l *link) topicAbsent(cursors []*topiclog.Cursor) []federation.Protection {
	return l.set.verdicts(l.remote, cursors, federation.ExposedMissing, l.remote+" has deleted the topic, and gets it again with the next message or ack")
}

// judge looks at the entries before end, which were stored before the peer is asked.
func (l *link) judge(ctx context.Context, cursors []*topiclog.Cursor, end entry.Offset, create bool) ([]federation.Protection, error) {
	set := l.set
	if err := l.courier.flush(ctx, create); err != nil {
		return nil, err
	}
	// What is confirmed after this may be missing from the report, and is still safe.
	set.mu.Lock()
	v := viewpoint{local: set.local, remote: l.remote, lane: l.id, settled: l.settled(), backfilling: l.history != nil}
	set.mu.Unlock()
	report, err := l.inquire(ctx)
	if report == nil {
		return l.topicAbsent(cursors), err
	}
	set.mu.Lock()
	if v.settled = max(v.settled, l.expired); l.diverged {
		v.settled = l.last
	}
	set.mu.Unlock()

	v.lanes = map[entry.LaneID]*LaneReport{}
	for _, lane := range report.GetLanes() {
		v.lanes[entry.LaneID(lane.Id)] = lane
	}
	byName := map[string]*SubscriptionReport{}
	for _, sub := range report.GetSubscriptions() {
		byName[sub.Name] = sub
	}
	all, theirs := set.verdicts(l.remote, cursors, "", ""), make([]*SubscriptionReport, len(cursors))
	for i, c := range cursors {
		if theirs[i] = byName[c.Name()]; theirs[i] == nil {
			all[i].Protected, all[i].Cause = false, federation.ExposedMissing
			all[i].Reason = l.remote + " has the topic, and no replicated subscription of this name"
		}
	}
	err = set.scanBacklog(ctx, cursors, end, func(entry.Stored) {}, func(i int, e entry.Stored) {
		p := &all[i]
		cause := v.exposure(e.Route(), theirs[i])
		// Each region puts a split message together for itself, from the chunks as they came.
		if cause == "" || p.Cause == federation.ExposedMissing || e.Has(entry.Withheld) || e.Has(entry.Rejoined) {
			return
		}
		// A cause that waiting cannot lift goes before one that it can.
		if p.Entries++; p.Protected || passing(p.Cause) && !passing(cause) {
			p.Protected, p.Cause, p.Reason = false, cause, v.explain(cause, e)
		}
	})
	return all, err
}

// inquire returns the peer's report, or nil if it lacks the topic.
func (l *link) inquire(ctx context.Context) (*Report, error) {
	inquiry, err := proto.Marshal(&Inquiry{Version: reportVersion})
	if err != nil {
		return nil, err
	}
	answer, absent, err := l.set.Ask(ctx, l.remote, inquiry)
	if err != nil || absent {
		return nil, err
	}
	report := new(Report)
	if err := proto.Unmarshal(answer, report); err != nil {
		return nil, fmt.Errorf("its report is malformed: %w", err)
	}
	if report.Version > reportVersion {
		return nil, fmt.Errorf("its report has format %d, from a newer Parallax; this one reads up to %d", report.Version, reportVersion)
	}
	return report, nil
}

// viewpoint is what one region knows of another at one check.
type viewpoint struct {
	local, remote string
	lane          entry.LaneID // of the link between them
	settled       uint64       // the link owes no number through this one
	backfilling   bool
	lanes         map[entry.LaneID]*LaneReport
}

// exposure says why the remote region's subscription would never deliver an entry, or "" if it would.
func (v *viewpoint) exposure(route entry.Route, sub *SubscriptionReport) federation.Exposure {
	live, own := route.Into(v.remote), route.Into(string(route.Origin()))
	for _, in := range [...]entry.Lane{live, own} { // a backfill brings it under the second
		if v.lanes[in.ID].holds(in.Number) {
			if first := sub.GetFirst()[uint64(in.ID)]; first == 0 || in.Number < first {
				return federation.ExposedGone
			}
			return ""
		}
	}
	ours, theirs := string(route.Origin()) == v.local, string(route.Origin()) == v.remote
	awaited := live.Number > v.lanes[live.ID].GetMark()
	switch {
	case ours && awaited && live.ID == v.lane && live.Number > v.settled:
		return ""
	case ours && v.backfilling && live.ID != v.lane && own.Number > v.lanes[own.ID].GetMark():
		return federation.ExposedBackfilling
	case live.Number == 0:
		return federation.ExposedElsewhere
	case awaited && !ours && !theirs:
		return federation.ExposedAwaitingThird
	}
	return federation.ExposedGone
}

func passing(cause federation.Exposure) bool {
	return cause == federation.ExposedBackfilling || cause == federation.ExposedAwaitingThird
}

func (v *viewpoint) explain(cause federation.Exposure, e entry.Stored) string {
	var why string
	switch cause {
	case federation.ExposedElsewhere:
		why = "was not addressed to %s, and is not kept there from a backfill"
	case federation.ExposedBackfilling:
		why = "is history that the backfill of %s has not reached"
	case federation.ExposedAwaitingThird:
		return fmt.Sprintf("the unacknowledged entry %s has not reached %s from its origin, %s", e.ID, v.remote, e.Route().Origin())
	default:
		why = "is neither waiting in %s nor owed to it: it was trimmed, wiped, expired or skipped there, or given up on the way"
	}
	return fmt.Sprintf("the unacknowledged entry %s "+why, e.ID, v.remote)
}
