package replicator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"parallax/internal/ackset"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/ledger/topiclog"
)

const (
	// reportVersion is the newest Inquiry and Report that this build reads, and the one it writes.
	reportVersion = 1
	// maxReportBytes keeps a report within what a connection reads as one answer.
	maxReportBytes = 900 << 10
	// flushTimeout is how long a check of protection waits for acks that are on their way.
	flushTimeout = 5 * time.Second
	// maxScans is how many reads of a whole backlog a broker makes at once for such checks.
	maxScans = 4
)

var scanLimit = topiclog.Limit{Entries: 4096, Bytes: 1 << 20, HeadersOnly: true}

// Report answers a region's Inquiry about the subscriptions that have these
// cursors. appended returns, from within the append order, the log's next offset
// and the last number of each lane into this region.
func (s *Set) Report(ctx context.Context, asker string, inquiry []byte, cursors []*topiclog.Cursor,
	appended func() (entry.Offset, map[entry.LaneID]uint64, error)) ([]byte, error) {
	var q Inquiry
	if err := proto.Unmarshal(inquiry, &q); err != nil {
		return nil, fault.New(fault.BadRequest, "malformed inquiry from %s: %w", asker, err)
	}
	if q.Version > reportVersion {
		return nil, fault.New(fault.Unsupported, "inquiry format %d is from a newer Parallax; this one reads up to %d", q.Version, reportVersion)
	}

	end, last, err := appended()
	if err != nil {
		return nil, err
	}
	r := &Report{Version: reportVersion}
	for _, lane := range slices.Sorted(maps.Keys(last)) {
		r.Lanes = append(r.Lanes, &LaneReport{Id: uint64(lane), Mark: last[lane]})
	}
	back := s.linkNow(asker)
	if err := s.survey(ctx, r, cursors, end); err != nil {
		return nil, err
	}
	// The asker would take an entry that was acknowledged here a moment ago for one that is gone.
	if back != nil {
		_ = back.courier.flush(ctx, false) // and so it does if this fails, which errs on the safe side
	}
	if size := proto.Size(r); size > maxReportBytes {
		return nil, fault.New(fault.TooLarge, "what %s holds of %s takes %d bytes to describe, and the limit is %d", s.local, s.topic, size, maxReportBytes)
	}
	return proto.Marshal(r)
}

// survey adds to a report that has its marks what is held, and what each cursor lacks.
func (s *Set) survey(ctx context.Context, r *Report, cursors []*topiclog.Cursor, end entry.Offset) error {
	lanes := map[entry.LaneID]*LaneReport{}
	for _, lane := range r.Lanes {
		lanes[entry.LaneID(lane.Id)] = lane
	}
	for _, c := range cursors {
		r.Subscriptions = append(r.Subscriptions, &SubscriptionReport{Name: c.Name(), First: map[uint64]uint64{}})
	}
	if err := s.log.WaitStored(ctx, end); err != nil { // marks run ahead of the disk
		return err
	}
	return s.scanBacklog(ctx, cursors, end, func(e entry.Stored) {
		here := s.laneHere(e.Route())
		switch lane := lanes[here.ID]; {
		case lane == nil:
		case len(lane.Held) > 0 && lane.Held[len(lane.Held)-1]+1 == here.Number:
			lane.Held[len(lane.Held)-1]++
		case len(lane.Held) < maxReportBytes: // past that, the report is refused anyway
			lane.Held = append(lane.Held, here.Number, here.Number)
		}
	}, func(cursor int, e entry.Stored) {
		if here, first := s.laneHere(e.Route()), r.Subscriptions[cursor].First; first[uint64(here.ID)] == 0 {
			first[uint64(here.ID)] = here.Number
		}
	})
}

// scanBacklog reads the headers from the slowest cursor up to end. It calls
// stored for each, and unacked, under that cursor's lock, for each cursor that lacks it.
func (s *Set) scanBacklog(ctx context.Context, cursors []*topiclog.Cursor, end entry.Offset,
	stored func(entry.Stored), unacked func(cursor int, e entry.Stored)) error {
	from := end
	for _, c := range cursors {
		from = min(from, floorOf(c))
	}
	if from == end {
		return nil
	}
	select {
	case s.service.scans <- struct{}{}:
		defer func() { <-s.service.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var headers []entry.Stored
	for from < end {
		limit := scanLimit
		limit.Entries = min(limit.Entries, int(end-from))
		var err error
		headers, err = s.log.Read(ctx, from, limit, headers[:0])
		if start, _ := s.log.Bounds(); errors.Is(err, topiclog.ErrTrimmed) && start > from {
			from = start
			continue
		}
		if err != nil {
			return fmt.Errorf("read the backlog of %s: %w", s.topic, err)
		}
		for _, e := range headers {
			stored(e)
		}
		for i, c := range cursors {
			c.View(func(acks *ackset.Set[entry.Offset]) {
				for _, e := range headers {
					if !acks.Contains(e.Offset) {
						unacked(i, e)
					}
				}
			})
		}
		from += entry.Offset(len(headers))
	}
	return nil
}

func floorOf(c *topiclog.Cursor) (floor entry.Offset) {
	c.View(func(acks *ackset.Set[entry.Offset]) { floor = acks.Floor() })
	return floor
}

// holds reports whether a number is in one of the runs. The lane may be nil.
func (r *LaneReport) holds(number uint64) bool {
	i, found := slices.BinarySearch(r.GetHeld(), number)
	return found || i%2 == 1
}
