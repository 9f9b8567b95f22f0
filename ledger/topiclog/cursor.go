package topiclog

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"parallax/internal/ackset"
	"parallax/internal/entry"
	"parallax/internal/fault"
)

// Cursor is what one reader of a Log has acknowledged. The Log keeps every entry
// from its floor on, so the floor is never below the Log's start. It is safe for
// concurrent use.
type Cursor struct {
	log     *Log
	name    string
	durable bool

	savedFloor entry.Offset // the floor that a restart would bring back; guarded by Log.mu

	mu        sync.Mutex
	acks      *ackset.Set[entry.Offset]
	savedAcks []byte // what the state log has of acks; nil if that is nothing, or not known
	touched   bool   // acks may differ from savedAcks
	leaving   bool   // the next checkpoint deletes it; changed only with Log.mu held too

	note       []byte // as last restored or encoded; durable unless savedAcks is nil
	encodeNote NoteEncoder
	needed     func() entry.Offset // see KeepFrom

	properties map[string]string // replaced, never changed
	relabelled bool              // properties were replaced since a checkpoint last looked
}

// Cursors returns the durable cursors, sorted by name.
func (l *Log) Cursors() []*Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	cursors := slices.DeleteFunc(slices.Collect(maps.Values(l.cursors)), func(c *Cursor) bool { return c.leaving })
	slices.SortFunc(cursors, func(a, b *Cursor) int { return strings.Compare(a.name, b.name) })
	return cursors
}

// CreateCursor returns a new durable cursor, once it is checkpointed. start is
// clamped to the bounds. It is a fault.Conflict if the name is taken.
func (l *Log) CreateCursor(ctx context.Context, name string, start entry.Offset, properties map[string]string) (*Cursor, error) {
	return l.CreateNotedCursor(ctx, name, start, properties, nil)
}

// CreateNotedCursor is CreateCursor for one that has a note from its first checkpoint on.
func (l *Log) CreateNotedCursor(ctx context.Context, name string, start entry.Offset, properties map[string]string, note []byte) (*Cursor, error) {
	c := &Cursor{log: l, name: name, durable: true, properties: maps.Clone(properties), note: note}
	if err := l.addCursor(c, start); err != nil {
		return nil, err
	}
	if err := l.Checkpoint(ctx); err != nil {
		c.setLeaving(true) // the write may have gone through
		return nil, err
	}
	return c, nil
}

func (l *Log) addCursor(c *Cursor, start entry.Offset) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	if l.InMemory() {
		return l.name.NotStored("a subscription without a consumer")
	}
	if old := l.cursors[c.name]; old != nil && !old.leaving {
		return fault.New(fault.Conflict, "subscription %q of topic %s exists already", c.name, l.name)
	}
	start = l.clamp(start)
	c.acks, c.savedFloor = ackset.New(start), start
	l.cursors[c.name] = c
	return nil
}

// ReaderCursor returns a cursor that is kept only in memory, and holds trimming
// until its Delete. start is clamped to the bounds. Names need not be unique.
func (l *Log) ReaderCursor(name string, start entry.Offset) *Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.InMemory() { // what is still there was published before the reader came
		start = l.stored.Offset
	}
	c := &Cursor{log: l, name: name, acks: ackset.New(l.clamp(start))}
	if l.readers == nil {
		l.readers = map[*Cursor]struct{}{}
	}
	l.readers[c] = struct{}{}
	return c
}

// Name returns the cursor's name.
func (c *Cursor) Name() string { return c.name }

// Durable reports whether the cursor is checkpointed.
func (c *Cursor) Durable() bool { return c.durable }

// Properties returns a copy of the cursor's.
func (c *Cursor) Properties() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.properties)
}

// SetProperties replaces the cursor's, and checkpoints as Reset does.
func (c *Cursor) SetProperties(ctx context.Context, properties map[string]string) error {
	c.mu.Lock()
	c.properties, c.relabelled, c.touched = maps.Clone(properties), true, true
	c.mu.Unlock()
	if !c.durable {
		return nil
	}
	return c.log.Checkpoint(ctx)
}

// NoteEncoder returns what a cursor's user wants kept with it. It runs as View's f does.
type NoteEncoder func(*ackset.Set[entry.Offset]) ([]byte, error)

// KeepNote has the checkpoint that follows each Update write what encode
// returns, atomically with the acknowledgements.
func (c *Cursor) KeepNote(encode NoteEncoder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.encodeNote = encode
}

// KeepFrom has the Log keep the entries from the offset that needed returns, even
// below the floor. It runs as View's f does, and its answer changes only in an Update.
func (c *Cursor) KeepFrom(needed func() entry.Offset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.needed = needed
}

// Note returns the latest note, which nobody may change.
func (c *Cursor) Note() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.note
}

// View lets f read the acknowledgements. f runs under the cursor's lock, and
// must neither call the Log nor keep the set.
func (c *Cursor) View(f func(*ackset.Set[entry.Offset])) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f(c.acks)
}

// Update is View for an f that acknowledges stored entries. A durable cursor is
// then checkpointed within CheckpointDelay.
func (c *Cursor) Update(f func(*ackset.Set[entry.Offset])) {
	c.mu.Lock()
	f(c.acks)
	c.touched = true
	c.mu.Unlock()
	if c.durable {
		c.log.Changed()
	}
}

// Rewrite is Update for an f that may take acknowledgements back. What has been
// trimmed stays acknowledged.
func (c *Cursor) Rewrite(f func(*ackset.Set[entry.Offset])) error {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	l.scheduleCheckpoint()
	c.mu.Lock()
	defer c.mu.Unlock()
	f(c.acks)
	c.acks.AddBelow(l.start())
	c.touched = true
	return nil
}

// floor returns the first entry that the cursor holds from trimming.
func (c *Cursor) floor() entry.Offset {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.firstHeld()
}

// firstHeld needs mu held.
func (c *Cursor) firstHeld() entry.Offset {
	if c.needed == nil {
		return c.acks.Floor()
	}
	return min(c.acks.Floor(), c.needed())
}

// Reset forgets every acknowledgement and acknowledges what lies before to,
// which is clamped to the bounds. Of the batch at to, only a remainder that is
// not nil stays unacknowledged. A durable cursor is checkpointed before Reset
// returns; if only that fails, the cursor has still moved.
func (c *Cursor) Reset(ctx context.Context, to entry.Offset, remainder ackset.Remainder) error {
	return c.ResetWith(ctx, to, remainder, func(*ackset.Set[entry.Offset]) {})
}

// ResetWith is Reset, and atomically with it runs then as Update's f.
func (c *Cursor) ResetWith(ctx context.Context, to entry.Offset, remainder ackset.Remainder, then func(*ackset.Set[entry.Offset])) error {
	if err := c.move(to, remainder, then); err != nil || !c.durable {
		return err
	}
	return c.log.Checkpoint(ctx)
}

func (c *Cursor) move(to entry.Offset, remainder ackset.Remainder, then func(*ackset.Set[entry.Offset])) error {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	acks := ackset.New(l.clamp(to))
	if remainder != nil && acks.Floor() == to && to < l.stored.Offset {
		acks.AddPart(to, remainder)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acks, c.touched = acks, true
	then(acks)
	return nil
}

// Delete removes the cursor, durably if it is durable. After an error the cursor
// goes on as before.
func (c *Cursor) Delete(ctx context.Context) error {
	l := c.log
	if !c.durable {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.readers, c)
		return nil
	}
	if !c.setLeaving(true) {
		return nil
	}
	if err := l.Checkpoint(ctx); err != nil && c.setLeaving(false) {
		return err
	}
	return nil
}

// setLeaving reports false, and does nothing, if the cursor is gone already.
func (c *Cursor) setLeaving(leaving bool) bool {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cursors[c.name] != c {
		return false
	}
	l.scheduleCheckpoint()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaving = leaving
	return true
}
