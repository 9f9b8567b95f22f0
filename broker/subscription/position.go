package subscription

import (
	"context"
	"errors"
	"math"
	"time"

	"parallax/internal/ackset"
	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// noMessage is what clients read as "the topic is empty".
var noMessage = entry.ID{Ledger: -1, Entry: -1}

// startOffset returns the first entry that a new subscription delivers.
func (s *Set) startOffset(ctx context.Context, start Start) (entry.Offset, error) {
	first, end := s.log.Bounds()
	switch {
	case start.Rollback > 0:
		return s.searchTime(ctx, time.Now().Add(-start.Rollback))
	case start.Foreign != nil && s.config.Readers != nil:
		return s.config.Readers.Resume(ctx, *start.Foreign)
	case start.ID != nil:
		o, _ := s.locate(*start.ID)
		return o, nil
	case start.Earliest:
		return first, nil
	}
	return end, nil
}

// locate returns the place that an id names as somewhere to start, and whether
// the entry there has that very id. Like any other foreign id, -1:-1 names the
// first retained entry.
func (s *Set) locate(id entry.ID) (o entry.Offset, exact bool) {
	if id.Ledger == math.MaxInt64 {
		_, end := s.log.Bounds()
		return end, false
	}
	o, place := s.log.Locate(id)
	return o, place == topiclog.Exact
}

// resolve returns the first entry to deliver after a seek, and which of its messages if not all.
func (s *Set) resolve(ctx context.Context, to Target) (entry.Offset, ackset.Remainder, error) {
	if to.ID == nil {
		o, err := s.searchTime(ctx, to.Time)
		return o, nil, err
	}
	if to.Foreign != nil && s.config.Readers != nil {
		o, err := s.config.Readers.Resume(ctx, *to.Foreign)
		return o, nil, err
	}
	o, exact := s.locate(*to.ID)
	switch {
	case exact && to.After:
		return o + 1, nil, nil
	case !exact || len(trim(to.Remainder)) == 0 && to.FromIndex == 0:
		return o, nil, nil
	}
	e, err := s.readOne(ctx, o, headerOnly)
	switch {
	case errors.Is(err, topiclog.ErrTrimmed):
		return o, nil, nil // the cursor clamps it
	case err != nil:
		return 0, nil, err
	}
	if to.FromIndex > 0 {
		to.Remainder = make(ackset.Remainder, (e.Messages()+63)/64)
		for i := to.FromIndex; i < e.Messages(); i++ {
			to.Remainder[i/64] |= 1 << (i % 64)
		}
	}
	if rest := clip(to.Remainder, e.Messages()); len(rest) > 0 {
		return o, rest, nil
	}
	return o + 1, nil, nil
}

// lastMessage returns the id and batch index of the last stored message that a consumer can be sent.
func (s *Set) lastMessage(ctx context.Context) (Last, error) {
	for _, end := s.log.Bounds(); ; {
		if first, _ := s.log.Bounds(); first >= end {
			return Last{ID: noMessage, BatchIndex: -1}, nil
		}
		e, err := s.readOne(ctx, end-1, headerOnly)
		switch {
		case errors.Is(err, topiclog.ErrTrimmed):
			_, end = s.log.Bounds()
			continue
		case err != nil:
			return Last{}, err
		case e.Has(entry.Withheld):
			end--
			continue
		case e.Has(entry.Batched):
			return Last{ID: e.ID, BatchIndex: int32(e.Messages() - 1)}, nil
		}
		return Last{ID: e.ID, BatchIndex: -1}, nil
	}
}

var (
	headerOnly = topiclog.Limit{Entries: 1, Bytes: readBytes, HeadersOnly: true}
	wholeEntry = topiclog.Limit{Entries: 1, Bytes: readBytes}
)

// readOne reads the entry at o, which is below the end of what is stored.
func (s *Set) readOne(ctx context.Context, o entry.Offset, limit topiclog.Limit) (entry.Stored, error) {
	read, err := s.log.Read(ctx, o, limit, nil)
	if err != nil {
		return entry.Stored{}, err
	}
	return read[0], nil
}
