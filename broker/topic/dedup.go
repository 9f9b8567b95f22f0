package topic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/internal/wire"
)

const (
	defaultRememberedProducers = 10_000
	defaultProducerMemory      = 6 * time.Hour
)

// Deduplication bounds what a topic remembers of producers that have left.
// Zero numbers take their defaults.
type Deduplication struct {
	Producers int           // past this many, those that left first are forgotten
	Memory    time.Duration // how long after it left a producer is forgotten
}

// sequence is how far the accepted sends of one producer name have come.
type sequence struct {
	last    int64    // the highest sequence id of a whole message, or -1
	partial *partial // a later message that lacks its last chunk, or nil
	used    int64    // when the producer last sent or left, in Unix milliseconds
	// finished says that the client closed the producer after its last send, and so will repeat none.
	finished bool
	// Of the last send: its publish time, and the namespace's last move before it.
	published int64
	move      policy.MoveNumber
}

// partial is a chunked message whose first chunks are accepted. A producer that
// starts again gives a new message the same sequence id and uuid, and only the
// publish time tells the two apart.
type partial struct {
	id, published    int64
	chunks, accepted int32
}

func (p *partial) isOf(id int64, m *wire.Metadata) bool {
	return p != nil && p.id == id && p.published == m.PublishTime && p.chunks == m.Chunks
}

// highest returns the last sequence id of a send. Only the Java client states it for a batch.
func highest(sequenceID, highestSequenceID uint64) int64 {
	return max(int64(sequenceID), int64(highestSequenceID))
}

// covers reports whether a send whose highest sequence id is id was accepted
// before. A batch that is only partly covered is not: it holds new messages.
//
// If the namespace has moved since the last send, the producer may have started
// its sequence again in another region. Then the id is not proof enough: a
// resend also keeps its publish time, and a new message has a later one.
func (s *sequence) covers(id int64, m *wire.Metadata, move policy.MoveNumber) bool {
	return id <= s.last && (s.move == move || m.PublishTime <= s.published) ||
		s.partial.isOf(id, m) && m.ChunkID < s.partial.accepted
}

func (s *sequence) accept(id int64, m *wire.Metadata, move policy.MoveNumber) {
	s.last, s.published, s.move = min(s.last, id-1), m.PublishTime, move
	switch {
	case m.Chunks <= 1 || m.ChunkID == m.Chunks-1:
		s.last, s.partial = id, nil
	case s.partial.isOf(id, m):
		s.partial.accepted = m.ChunkID + 1
	default:
		s.partial = &partial{id, m.PublishTime, m.Chunks, m.ChunkID + 1}
	}
}

// sequences is the table of deduplication. Like the marks of replication it runs
// ahead of the disk, and the last checkpoint with the entries after it rebuilds
// it. Topic.mu is held for the methods here, unless they take it.
type sequences struct {
	byName map[string]*sequence
	// No entry records that a name was forgotten. forgotten counts the occasions,
	// and a checkpoint is known to reflect the first of them, up to saved.
	forgotten, saved uint64
}

func (q *sequences) add(name string) *sequence {
	if q.byName == nil {
		q.byName = map[string]*sequence{}
	}
	s := &sequence{last: -1}
	q.byName[name] = s
	return s
}

func (q *sequences) decode(states []*SequenceState) {
	for _, state := range states {
		s := q.add(state.Producer)
		s.last, s.used, s.finished = state.Last, state.Used, state.Finished
		s.published, s.move = state.Published, policy.MoveNumber(state.Move)
		if p := state.Partial; p != nil {
			s.partial = &partial{p.SequenceId, p.PublishTime, p.Chunks, p.Accepted}
		}
	}
}

func (q *sequences) encode() []*SequenceState {
	states := make([]*SequenceState, 0, len(q.byName))
	for _, name := range slices.Sorted(maps.Keys(q.byName)) {
		s := q.byName[name]
		state := &SequenceState{Producer: name, Last: s.last, Used: s.used, Finished: s.finished, Published: s.published, Move: uint32(s.move)}
		if p := s.partial; p != nil {
			state.Partial = &PartialState{SequenceId: p.id, PublishTime: p.published, Chunks: p.chunks, Accepted: p.accepted}
		}
		states = append(states, state)
	}
	return states
}

// replay applies a whole entry that has the flag entry.Sequenced. move is the
// checkpoint's: if there was a later one, a duplicate may pass, but nothing is lost.
func (q *sequences) replay(e entry.Entry, move policy.MoveNumber) error {
	var m wire.Metadata
	if err := m.Decode(e.Body()); err != nil {
		return err
	}
	s := q.byName[string(m.Producer)]
	if s == nil {
		s = q.add(string(m.Producer))
	}
	s.accept(highest(m.SequenceID, m.HighestSequenceID), &m, move)
	s.used, s.finished = e.Time(), false
	return nil
}

// sequence returns the record that filters a client's sends, or nil while deduplication is off.
func (p *Producer) sequence(now time.Time) *sequence {
	t := p.topic
	if !t.rules.Deduplication {
		return nil
	}
	s := t.sequences.byName[p.opts.Name]
	if s == nil {
		t.makeRoomForSequence()
		s = t.sequences.add(p.opts.Name)
	}
	s.used, s.finished = now.UnixMilli(), false
	return s
}

// deduplicate reports whether a send is new and, if so, takes note of it and
// returns the flags that have a replay do the same.
func (p *Producer) deduplicate(s *sequence, send *Send) (flags entry.Flags, fresh bool) {
	id, m := highest(send.SequenceID, send.HighestSequenceID), &send.Meta
	switch {
	case s == nil || int64(send.SequenceID) < 0: // a negative id has no place in a sequence
		return 0, true
	case s.covers(id, m, p.topic.move):
		p.topic.opts.Duplicates.Add(uint64(m.Messages))
		return 0, false
	}
	s.accept(id, m, p.topic.move)
	// Stock clients say the same in both places. If another does not, a replay
	// would move the wrong sequence, so only the next checkpoint records this send.
	if string(m.Producer) == p.opts.Name && highest(m.SequenceID, m.HighestSequenceID) == id {
		flags = entry.Sequenced
	}
	return flags, true
}

// resume finds the sequence id that a new producer continues after. The client
// skips what that covers, and may reuse any id above it, so it must hold after a crash.
func (p *Producer) resume(ctx context.Context) error {
	t := p.topic
	t.mu.Lock()
	q, next := &t.sequences, t.log.Next()
	s, forgotten, unsaved := q.byName[p.opts.Name], q.forgotten, q.saved < q.forgotten
	if s != nil {
		p.resumesAfter = s.last
	}
	t.mu.Unlock()

	switch {
	case unsaved:
		if err := t.log.Checkpoint(ctx); err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		q.saved = max(q.saved, forgotten)
	case s != nil:
		return t.log.WaitStored(ctx, next)
	}
	return nil
}

// LastSequenceID returns the highest sequence id that was stored under the
// producer's name when it came. That is -1 if none is remembered.
func (p *Producer) LastSequenceID() int64 { return p.resumesAfter }

// Finish is Drain for a producer that its client is closing, and that will therefore resend nothing.
func (p *Producer) Finish(ctx context.Context) error {
	if err := p.Drain(ctx); err != nil {
		return err
	}
	t := p.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.sequences.byName[p.opts.Name]; s != nil && !p.detached {
		s.finished = true
		t.log.Changed()
	}
	return nil
}

// expectsResends reports whether a producer that is remembered went away without being closed.
func (q *sequences) expectsResends() bool {
	for _, s := range q.byName {
		if !s.finished {
			return true
		}
	}
	return false
}

// forgetSequences forgets the names for which gone is true.
func (t *Topic) forgetSequences(gone func(name string, s *sequence) bool) {
	q := &t.sequences
	before := len(q.byName)
	if maps.DeleteFunc(q.byName, gone); len(q.byName) < before {
		q.forgotten++
		t.log.Changed()
	}
	if len(q.byName) == 0 {
		q.byName = nil
	}
}

// makeRoomForSequence keeps the table within its limit, as far as connected
// producers allow. It frees a tenth at once, so that few newcomers pay for the sorting.
func (t *Topic) makeRoomForSequence() {
	byName, limit := t.sequences.byName, cmp.Or(t.opts.Deduplication.Producers, defaultRememberedProducers)
	if len(byName) < limit {
		return
	}
	left := slices.DeleteFunc(slices.Collect(maps.Keys(byName)), func(name string) bool { return t.producers[name] != nil })
	slices.SortFunc(left, func(a, b string) int { return cmp.Compare(byName[a].used, byName[b].used) })
	oldest := map[string]bool{}
	for _, name := range left[:min(len(left), len(byName)-limit+1+limit/10)] {
		oldest[name] = true
	}
	t.forgetSequences(func(name string, _ *sequence) bool { return oldest[name] })
}

// forgetIdleProducers is a step of Sweep. The time for which the topic was not
// loaded does not count: producers could not have come back in it.
func (t *Topic) forgetIdleProducers(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	horizon := now.Add(-cmp.Or(t.opts.Deduplication.Memory, defaultProducerMemory))
	if t.loaded.Before(horizon) && !t.closed {
		t.forgetSequences(func(name string, s *sequence) bool { return s.used < horizon.UnixMilli() && t.producers[name] == nil })
	}
}
