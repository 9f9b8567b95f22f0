package topic

import (
	"context"
	"errors"
	"slices"
	"sync"

	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// rejoinBytes is how much of a message is read before it is appended. One that is
// no larger has no other entry between its copies.
const rejoinBytes = 32 << 20

// rejoiner is the worker that appends split messages again, once they are complete.
type rejoiner struct {
	cancel  context.CancelFunc // nil unless it runs
	running sync.WaitGroup
}

// nextToRejoin needs Topic.mu held.
func (t *Topic) nextToRejoin() *OpenMessage {
	if i := slices.IndexFunc(t.chunks.Open, (*OpenMessage).complete); i >= 0 && !t.closed {
		return t.chunks.Open[i]
	}
	return nil
}

// startRejoining starts the worker if it has work. It needs Topic.mu held.
func (t *Topic) startRejoining() {
	r := &t.chunks.rejoiner
	if r.cancel != nil || t.nextToRejoin() == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	r.running.Go(func() {
		defer cancel()
		t.mu.Lock()
		defer t.mu.Unlock()
		for m := t.nextToRejoin(); m != nil; m = t.nextToRejoin() {
			t.mu.Unlock()
			err := t.rejoin(ctx, m)
			t.mu.Lock()
			if errors.Is(err, topiclog.ErrTrimmed) {
				t.abandonMessage(m, "a chunk has been trimmed")
				t.log.Changed()
			} else if err != nil && !t.closed {
				t.opts.Log.Error("cannot rejoin a chunked message; it will be tried again", "topic", t.name, "error", err)
				break
			}
		}
		r.cancel = nil
	})
}

// stopRejoining follows the closing of the topic.
func (t *Topic) stopRejoining() {
	r := &t.chunks.rejoiner
	t.mu.Lock()
	if r.cancel != nil {
		r.cancel()
	}
	t.mu.Unlock()
	r.running.Wait()
}

// rejoin copies a complete message, whose pieces no longer change. If it is cut
// short it starts again from the first chunk, and so does a consumer.
func (t *Topic) rejoin(ctx context.Context, m *OpenMessage) error {
	var (
		drafts    []entry.Draft
		bytes     int
		originals []entry.Offset
	)
	for i, piece := range m.Pieces {
		at := entry.Offset(piece.Offset)
		if err := t.log.WaitStored(ctx, at+1); err != nil {
			return err
		}
		read, err := t.log.Read(ctx, at, topiclog.Limit{Entries: 1}, nil)
		if err != nil {
			return err
		}
		e, last := read[0], i == len(m.Pieces)-1
		flags := e.Flags()&^(entry.Withheld|entry.Sequenced) | entry.Rejoined
		d := entry.Draft{Kind: e.Kind(), Flags: flags, Messages: uint32(e.Messages()), Local: true, Body: e.Body()}
		drafts, originals = append(drafts, d), append(originals, at)
		if bytes += len(d.Body); !last && bytes < rejoinBytes {
			continue
		}
		end, err := t.appendCopies(m, drafts, last)
		if err == nil {
			err = t.log.WaitStored(ctx, end)
		}
		if err != nil {
			return err
		}
		drafts, bytes = nil, 0
	}
	t.subscriptions.Supersede(originals)
	return nil
}

func (t *Topic) appendCopies(m *OpenMessage, drafts []entry.Draft, last bool) (end entry.Offset, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return 0, topiclog.ErrClosed
	}
	if err := t.log.Writable(); err != nil {
		return 0, err
	}
	for i := range drafts {
		drafts[i].Route = t.replication.AddressHere()
	}
	first, _, err := t.log.Append(drafts)
	if err != nil {
		t.fail(err)
		return 0, err
	}
	if last {
		t.chunks.finish(m.Key, &t.chunks.Rejoined, keptRejoined)
	}
	t.extendTrail(drafts, first, true)
	return first + entry.Offset(len(drafts)), nil
}
