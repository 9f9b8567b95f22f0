package topiclog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog/statelog"
	"parallax/topology"
)

// Reviser returns the owner's state for a topic that is being restored, from
// its last checkpoint's and the remains of the name that it gets.
type Reviser func(state, remains []byte) ([]byte, error)

// keptLog is a kept log as read at one moment.
type keptLog struct {
	Kept
	listing listing
	stored  topology.Record
	chain   ownedChain
}

// readKept is a fault.NotFound once the log is restored or purged.
func (s *Store) readKept(ctx context.Context, k Kept) (l keptLog, err error) {
	// The Kept first: it changes with every commit that ends the record.
	current, version, err := keptFormat.Get(ctx, s.meta, k.key())
	if err != nil {
		return l, err
	}
	if l.listing, err = fetchAll(ctx, s.meta, topicKey(k.Topic)); err != nil {
		return l, err
	}
	if l.stored = l.listing.pages[k.recordKey()]; version == 0 || l.stored.Version == 0 {
		return l, fault.New(fault.NotFound, "deleted topic %s is no longer kept", k.Topic)
	}
	l.Kept, l.version = current, version
	if l.chain.record, err = recordFormat.Decode(l.stored); err == nil {
		l.chain.links, err = l.listing.chain(l.chain.record)
	}
	return l, err
}

// spend returns the operations that end a kept log.
func (l keptLog) spend(left Leftovers) []topology.Op {
	l.Spent = &left
	return []topology.Op{topology.Delete(l.stored.Key, l.stored.Version), keptFormat.Put(l.key(), l.Kept, l.version)}
}

func (l keptLog) state() ([]*statelog.Record, error) {
	var state []byte
	for n := range l.StateParts {
		stored, ok := l.listing.pages[l.stateKey(n)]
		if !ok {
			return nil, fmt.Errorf("metadata record %q is missing", l.stateKey(n))
		}
		part, err := keptStateFormat.Decode(stored)
		if err != nil {
			return nil, err
		}
		state = append(state, part...)
	}
	var group statelog.Group
	if err := proto.Unmarshal(state, &group); err != nil || len(group.Records) == 0 || group.Records[0].GetCheckpoint() == nil {
		return nil, errors.Join(fmt.Errorf("metadata record %q is damaged", l.stateKey(0)), err)
	}
	return group.Records, nil
}

// Restore makes a kept log a topic of this bundle again, under its own name or
// another, for the caller to Open. It is a fault.Conflict if the name has a topic.
// After any error the log is either still kept, or restored whole. The guard is OpenBundle's.
func (b *Bundle) Restore(ctx context.Context, k Kept, name names.Topic, revise Reviser, guard ...topology.Op) error {
	if err := b.checkName(name); err != nil {
		return err
	}
	err := topology.Retry(ctx, func() error { return b.restore(ctx, k, name, revise, guard) })
	if err == nil {
		b.setExists(name, true)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if exists, _ := b.store.Exists(ctx, name); exists { // otherwise the next Open finds out
		b.setExists(name, true)
	}
	return fmt.Errorf("restore topic %s: %w", k.Topic, err)
}

func (b *Bundle) restore(ctx context.Context, k Kept, name names.Topic, revise Reviser, guard []topology.Op) error {
	target, err := b.find(ctx, name)
	if err != nil {
		return err
	}
	if target.record.Version != 0 {
		return fault.New(fault.Conflict, "topic %s exists", name)
	}
	l, err := b.store.readKept(ctx, k)
	if err != nil {
		return err
	}
	if err := b.restoreState(ctx, l, name, revise); err != nil {
		return err
	}
	r, ops := l.chain.record, l.spend(Leftovers{})
	if name != k.Topic {
		if r, ops, err = b.store.move(ctx, l, target.record.Key); err != nil {
			return err
		}
	}
	r.Token = rand.Text()
	err = b.store.putRecord(ctx, target.record, r, append(ops, guard...))
	if errors.Is(err, topology.ErrConflict) && broken(ctx, b.store.meta, guard) {
		return ErrTaken
	}
	return err
}

// restoreState goes before the record, as it counts for nothing without one. The name's remains outlast it.
func (b *Bundle) restoreState(ctx context.Context, l keptLog, name names.Topic, revise Reviser) error {
	records, err := l.state()
	if err == nil {
		err = b.state.Settle(ctx, name.Local)
	}
	if err != nil {
		return err
	}
	remains, checkpoint := b.state.State(name.Local).Remains, records[0].GetCheckpoint()
	if checkpoint.State, err = revise(checkpoint.State, remains); err != nil {
		return err
	}
	for _, r := range records {
		r.Topic = name.Local
	}
	records = slices.Insert(records, 0, forgetRecord(name.Local, l.Incarnation))
	return b.state.Submit(append(records, remainsRecord(name.Local, remains))...).Wait(ctx)
}

// move copies a kept log's pages below another key, and returns its record for
// there and the rest of the commit. The copies get numbers that the log has never
// used, so that a late Tidy of its old pages cannot meet them if it ever returns.
func (s *Store) move(ctx context.Context, l keptLog, to string) (record, []topology.Op, error) {
	r, from := l.chain.record, topicKey(l.Topic)
	ops := l.spend(Leftovers{FirstPage: r.FirstPage, NextPage: r.NextPage, Moved: true})
	pages := r.NextPage - r.FirstPage
	for n := r.FirstPage; n < r.NextPage; n++ {
		page, err := pageFormat.Decode(l.listing.pages[pageKey(from, r.Incarnation, n)])
		if err == nil {
			err = overwrite(ctx, s.meta, formatOfPage(page), pageKey(to, r.Incarnation, n+pages), page, topology.Check(l.stored.Key, l.stored.Version))
		}
		if err != nil {
			return r, nil, err
		}
	}
	r.FirstPage, r.NextPage = r.FirstPage+pages, r.NextPage+pages
	if err := s.clearPagesAhead(ctx, to, r, topology.Check(l.stored.Key, l.stored.Version)); err != nil {
		return r, nil, err
	}

	back, err := s.meta.Get(ctx, movedKey(to, r.Incarnation))
	if back.Version != 0 {
		ops = append(ops, topology.Delete(movedKey(to, r.Incarnation), back.Version))
	}
	f := forwarding{Incarnation: r.Incarnation, To: to, Last: slices.Max(append(l.chain.ids(), 0))}
	return r, append(ops, movedFormat.Put(movedKey(from, r.Incarnation), f, 0)), err
}

// clearPagesAhead deletes the copies that a failed move to the same key has left
// where r's later pages will go. The guard is as for overwrite.
func (s *Store) clearPagesAhead(ctx context.Context, key string, r record, guard topology.Op) error {
	prefix := strings.TrimSuffix(pageKey(key, r.Incarnation, 0), "0")
	pages, err := s.meta.List(ctx, prefix)
	if err != nil {
		return err
	}
	for _, page := range pages {
		if n, err := strconv.Atoi(strings.TrimPrefix(page.Key, prefix)); err != nil || n < r.NextPage {
			continue
		}
		if _, err := s.meta.Commit(ctx, topology.Delete(page.Key, page.Version), guard); err != nil {
			return err
		}
	}
	return nil
}
