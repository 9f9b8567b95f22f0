package topiclog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog/internal/cas"
	"parallax/ledger/topiclog/statelog"
	"parallax/topology"
)

// A deleted topic's log can be kept for a while. Its ledgers' labels name the
// topic's key, so all that accounts for them stays below that key, where one
// listing sees the topic and its kept forerunners at the same moment:
//
//	KEY/kept-DELETION       the record, with every ledger closed; its pages stay where they are
//	KEY/state-DELETION-N    its checkpoint and cursors: a statelog.Group, in parts
//	KEY/moved-INCARNATION   where it went, if it was restored under another name
//
// The cursors leave the state log, which goes with its namespace. So a kept log
// needs no bundle and has no owner: any broker may repair or purge it, and the
// version of its record decides between them. One commit keeps, restores or
// purges it, and writes its Kept, under keptPrefix, along with that.
const (
	keptPrefix = "kept/"

	keptInfix  = "/kept-"
	stateInfix = "/state-"
	movedInfix = "/moved-"

	keptFormat      = topology.Format[Kept](1)
	keptStateFormat = topology.Format[[]byte](1)
	movedFormat     = topology.Format[forwarding](1)

	statePartBytes = 128 << 10
	// maxKeptState is the most bytes of checkpoint and cursors that a kept log may have.
	maxKeptState = 16 << 20
)

// Keeping is the terms on which a log is kept.
type Keeping struct {
	// Deletion tells it from other kept logs of the same name. It has only letters and digits.
	Deletion string    `json:"deletion"`
	Until    time.Time `json:"until"`
}

// Kept describes a kept log.
type Kept struct {
	Topic names.Topic `json:"topic"`
	Keeping
	Entries uint64 `json:"entries"`
	Bytes   uint64 `json:"bytes"` // of their bodies, counting one copy
	Cursors int    `json:"cursors"`
	// Tiered of the Bytes are in tiered storage alone, and take no room on a bookie.
	Tiered uint64 `json:"tiered,omitzero"`

	Incarnation int64 `json:"incarnation"`
	StateParts  int   `json:"stateParts"`
	// Spent is set once the log is restored or purged, until Tidy has removed what that left.
	Spent *Leftovers `json:"spent,omitempty"`

	version topology.Version
}

// Leftovers is what a spent Kept leaves beside its state.
type Leftovers struct {
	// No record names the pages [FirstPage, NextPage) any more, and none ever will.
	FirstPage int  `json:"firstPage,omitzero"`
	NextPage  int  `json:"nextPage,omitzero"`
	Moved     bool `json:"moved,omitzero"` // there is a forwarding
}

func (k Kept) key() string {
	return keptPrefix + k.Topic.Namespace.Key() + "/" + names.KeySegment(k.Topic.Local) + "/" + k.Deletion
}

func (k Kept) recordKey() string { return topicKey(k.Topic) + keptInfix + k.Deletion }

func (k Kept) stateKey(part int) string {
	return fmt.Sprintf("%s%s%s-%d", topicKey(k.Topic), stateInfix, k.Deletion, part)
}

// Kept reads the kept logs of a namespace, or with the zero one, of the region. Spent ones are among them.
func (s *Store) Kept(ctx context.Context, ns names.Namespace) ([]Kept, error) {
	prefix := keptPrefix
	if ns != (names.Namespace{}) {
		prefix += ns.Key() + "/"
	}
	records, err := s.meta.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the deleted topics: %w", err)
	}
	all := make([]Kept, len(records))
	for i, r := range records {
		if all[i], err = keptFormat.Decode(r); err != nil {
			return nil, err
		}
		all[i].version = r.Version
	}
	return all, nil
}

// Keep is Delete, after which Bundle.Restore can bring the topic back as Close
// would have left it. The guard is OpenBundle's.
func (l *Log) Keep(ctx context.Context, remains []byte, terms Keeping, guard ...topology.Op) error {
	if l.InMemory() {
		return l.name.NotStored("keeping a deleted topic")
	}
	if !l.beginEnding() {
		return ErrClosed
	}
	defer l.halt()
	if err := l.keep(ctx, remains, Kept{Topic: l.name, Keeping: terms, Incarnation: l.incarnation}, guard); err != nil {
		return fmt.Errorf("delete topic %s: %w", l.name, err)
	}
	l.forgetState(ctx)
	return nil
}

func (l *Log) keep(ctx context.Context, remains []byte, k Kept, guard []topology.Op) error {
	err := l.drain(ctx)
	if err == nil {
		err = l.Checkpoint(ctx)
	}
	if err == nil {
		err = l.saveLast(ctx, remainsRecord(l.name.Local, remains))
	}
	if err == nil {
		err = l.closeLedger(ctx)
	}
	if err != nil {
		return err
	}
	r := l.recorder.record.Value()
	if slices.ContainsFunc(r.Ledgers, func(k link) bool { return !k.closed() }) {
		return ErrClosed // it has failed meanwhile
	}
	start, end := l.Bounds()
	k.Entries, k.Bytes, k.Cursors = uint64(end-start), l.Footprint().Bytes, len(l.Cursors())
	k.Tiered = l.tieredBytes()
	if k.StateParts, err = l.keepState(ctx, k); err != nil {
		return err
	}
	r.Token, r.Compaction.Draft = rand.Text(), nil
	ops := []topology.Op{topology.Delete(l.recorder.key, l.recorder.record.Version()), keptFormat.Put(k.key(), k, 0)}
	return l.store.putRecord(ctx, topology.Record{Key: k.recordKey()}, r, append(ops, guard...))
}

// keepState copies what the state log has of the topic. Until a Kept names the
// parts they count for nothing, and the bundle's next opening removes them.
func (l *Log) keepState(ctx context.Context, k Kept) (parts int, err error) {
	l.mu.Lock()
	group := &statelog.Group{Records: []*statelog.Record{l.checkpointRecord(l.saved)}}
	l.mu.Unlock()
	for _, c := range l.bundle.state.State(l.name.Local).Cursors {
		group.Records = append(group.Records, &statelog.Record{Incarnation: l.incarnation, Change: &statelog.Record_Cursor{Cursor: c}})
	}
	state, err := proto.Marshal(group)
	if err != nil {
		return 0, err
	}
	if len(state) > maxKeptState {
		return 0, fault.New(fault.TooLarge, "its subscriptions take %d bytes, and only %d can be kept: delete some of them first", len(state), maxKeptState)
	}
	unkept := []topology.Op{topology.Check(l.recorder.key, l.recorder.record.Version()), topology.Check(k.key(), 0)}
	for part := range slices.Chunk(state, statePartBytes) {
		if err := overwrite(ctx, l.store.meta, keptStateFormat, k.stateKey(parts), part, unkept...); err != nil {
			return 0, err
		}
		parts++
	}
	return parts, nil
}

// putRecord replaces what was read with a record that has a new token, atomically with also.
func (s *Store) putRecord(ctx context.Context, read topology.Record, r record, also []topology.Op) error {
	stored, err := cas.From(s.meta, recordFormat, read)
	if err != nil {
		return err
	}
	stored.FormatOf = record.format
	return stored.Update(ctx, func(record) (record, []topology.Op) { return r, also })
}

// overwrite sets a key that no record names yet, whatever an earlier attempt left
// in it. Another broker may have finished the job since, so the guard must cease to
// hold once a record does name the key. It is then a topology.ErrConflict.
func overwrite[T any](ctx context.Context, meta topology.Store, format topology.Format[T], key string, value T, guard ...topology.Op) error {
	var overtaken error
	err := topology.Retry(ctx, func() error {
		stored, err := meta.Get(ctx, key)
		if err == nil {
			_, err = meta.Commit(ctx, append([]topology.Op{format.Put(key, value, stored.Version)}, guard...)...)
		}
		if errors.Is(err, topology.ErrConflict) && broken(ctx, meta, guard) {
			overtaken, err = err, nil
		}
		return err
	})
	return cmp.Or(err, overtaken)
}

// broken tells a conflict that another attempt can get past from one that it cannot.
func broken(ctx context.Context, meta topology.Store, guard []topology.Op) bool {
	return slices.ContainsFunc(guard, func(op topology.Op) bool {
		stored, err := meta.Get(ctx, op.Key)
		return err == nil && stored.Version != op.Expect
	})
}

// keptRecords returns the records of the topic's kept forerunners, by key.
func (l listing) keptRecords() (map[string]record, error) {
	all := map[string]record{}
	for key, stored := range l.pages {
		if !strings.Contains(key[strings.LastIndexByte(key, '/'):], keptInfix) {
			continue
		}
		r, err := recordFormat.Decode(stored)
		if err != nil {
			return nil, err
		}
		all[key] = r
	}
	return all, nil
}

// spareKept takes out of unused, which has keys below the topic's, those that its forerunners need.
func (l listing) spareKept(unused map[string]topology.Record) {
	kept, err := l.keptRecords()
	if err != nil { // an unreadable record may account for anything
		clear(unused)
	}
	for key, r := range kept {
		delete(unused, key)
		for n := r.FirstPage; n < r.NextPage; n++ {
			delete(unused, pageKey(parentKey(key), r.Incarnation, n))
		}
	}
	for key := range unused {
		parent := parentKey(key)
		rest, isState := strings.CutPrefix(key, parent+stateInfix)
		deletion, _, _ := strings.Cut(rest, "-")
		if _, named := kept[parent+keptInfix+deletion]; isState && named || strings.HasPrefix(key, parent+movedInfix) {
			delete(unused, key)
		}
	}
}

func parentKey(key string) string { return key[:strings.LastIndexByte(key, '/')] }
