package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/clock"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
)

const (
	// stepTimeout bounds a load, a close or a move that no caller is waiting for.
	stepTimeout = 30 * time.Second

	firstReloadPause = 100 * time.Millisecond
	maxReloadPause   = 2 * time.Second
)

// slot gives one topic name's loads, unloads and deletions their turns. So do
// changes of its partition count, which is why no name is ever both a plain and
// a partitioned topic. It exists while the topic is loaded or somebody wants a turn.
type slot struct {
	bundle *bundle
	name   names.Topic
	turn   chan struct{} // holds one value while a turn lasts
	users  int           // guarded by bundle.mu
	topic  atomic.Pointer[topic.Topic]
}

// withSlot calls f in the name's next turn. The caller is among the bundle's users.
func (bun *bundle) withSlot(ctx context.Context, name names.Topic, f func(*slot) error) error {
	bun.mu.Lock()
	s := bun.slots[name]
	if s == nil {
		s = &slot{bundle: bun, name: name, turn: make(chan struct{}, 1)}
		bun.slots[name] = s
	}
	s.users++
	bun.mu.Unlock()
	defer func() {
		bun.mu.Lock()
		defer bun.mu.Unlock()
		if s.users--; s.users == 0 && s.topic.Load() == nil {
			delete(bun.slots, name)
		}
	}()

	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return f(s)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (bun *bundle) loaded() []*topic.Topic {
	bun.mu.Lock()
	defer bun.mu.Unlock()
	topics := make([]*topic.Topic, 0, len(bun.slots))
	for _, s := range bun.slots {
		if t := s.topic.Load(); t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// creation says whether a topic that has no log gets one.
type creation uint8

const (
	never        creation = iota
	ifPartition           // it exists already, by its topic's count
	always                // unless the name cannot have a log
	aheadOfCount          // a partition that is about to be added
)

// load returns the slot's topic, loading or creating it if need be. It does not
// end with the client that asked, since the next one would only begin again.
func (b *Broker) load(s *slot, create creation) (t *topic.Topic, err error) {
	if create != always || s.topic.Load() != nil || s.bundle.logs.Has(s.name) || isPartition(b.opts.Federation.View(), s.name) {
		return b.loadBorn(s, create, time.Now())
	}
	ctx, cancel := context.WithTimeout(s.bundle.life, stepTimeout)
	defer cancel()
	err = b.withinTopicLimit(ctx, s.name.Namespace, 1, func() (err error) {
		t, err = b.loadBorn(s, create, time.Now())
		return err
	})
	return t, err
}

// loadBorn is load for a topic that, if it is created, is a copy of one created at another time.
func (b *Broker) loadBorn(s *slot, create creation, born time.Time) (*topic.Topic, error) {
	if t := s.topic.Load(); t != nil {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(s.bundle.life, stepTimeout)
	defer cancel()
	if !s.bundle.logs.Has(s.name) {
		if create == never {
			return nil, notFound(s.name)
		}
		_ = b.refresh(ctx) // without the metadata, creating fails too
		b.creating.RLock()
		defer b.creating.RUnlock()
		if err := b.checkCreatable(b.opts.Federation.View(), s.name, create); err != nil {
			return nil, err
		}
		if err := b.forgetEarlier(ctx, s.name); err != nil {
			return nil, err
		}
	}

	log, err := s.bundle.logs.OpenBorn(ctx, s.name, create != never, born)
	var t *topic.Topic
	if err == nil {
		if t, err = topic.Open(ctx, s.name, log, &b.topicOpts); err != nil {
			err = errors.Join(err, log.Close(ctx))
		}
	}
	switch {
	case err == nil:
		s.topic.Store(t)
		t.Reconfigure()     // followConfiguration could not see it until now
		t.FollowHold()      // nor could a hold
		b.metrics.Follow(t) // nothing of its backlog is cached
		return t, nil
	case s.bundle.life.Err() != nil:
		return nil, errMoved
	case errors.Is(err, topiclog.ErrTaken):
		b.update(func() { s.bundle.doubted = true })
	}
	return nil, fmt.Errorf("load topic %s: %w", s.name, err)
}

// loadedIn returns a topic of the bundle, or nil if it has been deleted.
func (b *Broker) loadedIn(ctx context.Context, bun *bundle, name names.Topic) (t *topic.Topic, err error) {
	err = bun.withSlot(ctx, name, func(s *slot) (err error) {
		t, err = b.load(s, never)
		return unlessNotFound(err)
	})
	return t, err
}

func (b *Broker) checkCreatable(v *federation.View, name names.Topic, create creation) error {
	if err := v.CheckNoDeletionDue(name, b.opts.Region.Name); err != nil {
		return err
	}
	if err := name.CheckNotSystem(); err != nil && create == always {
		return err
	}
	if create == aheadOfCount { // also in a region that was dropped, whose subscriptions may be needed again
		return v.CheckNamespace(name.Namespace)
	}
	if err := b.checkLoggable(v, name); err != nil {
		return err
	}
	if create == ifPartition && !isPartition(v, name) {
		return notFound(name)
	}
	return b.checkServed(v, name)
}

func (s *slot) unload(ctx context.Context) error {
	if t := s.topic.Swap(nil); t != nil {
		return t.Close(ctx)
	}
	return nil
}

// spawnIn runs f in the background as one of a bundle's users, if the bundle is still held.
func (b *Broker) spawnIn(bun *bundle, f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bun != nil && bun.life.Err() == nil {
		bun.users.Add(1)
		b.background.Go(func() {
			defer bun.users.Done()
			f()
		})
	}
}

// topicFailed replaces a topic whose log has failed by a recovered one.
func (b *Broker) topicFailed(t *topic.Topic, cause error) {
	b.mu.Lock()
	bun := b.heldFor(pointOf(t.Name()))
	b.mu.Unlock()
	b.spawnIn(bun, func() {
		b.opts.Log.Error("a write to the topic failed; reloading it", "topic", t.Name(), "error", cause)
		ctx, cancel := context.WithTimeout(bun.life, stepTimeout)
		defer cancel()
		// Closing can only repeat the failure, and recovery does not need it to succeed.
		_ = bun.withSlot(bun.life, t.Name(), func(s *slot) error {
			if s.topic.Load() != t {
				return nil
			}
			return s.unload(ctx)
		})
		b.keepLoaded(bun, t.Name())
	})
}

// keepLoaded loads topics in the background, and keeps trying those that fail
// until they are loaded or deleted, or the bundle goes.
func (b *Broker) keepLoaded(bun *bundle, topics ...names.Topic) {
	b.spawnIn(bun, func() {
		for pause := firstReloadPause; ; pause = min(2*pause, maxReloadPause) {
			var err error
			if topics, err = b.loadAll(bun, topics); err == nil || bun.life.Err() != nil {
				return
			}
			if pause < maxReloadPause {
				b.opts.Log.Error("topics failed to load; trying again", "bundle", bun.name, "topics", len(topics), "error", err)
			}
			if !clock.Sleep(bun.life, pause) {
				return
			}
		}
	})
}

// loadAll returns the topics that exist and did not load, and why one of them did not.
func (b *Broker) loadAll(bun *bundle, topics []names.Topic) (failed []names.Topic, err error) {
	var mu sync.Mutex
	atOnce := parallelTopics
	if b.opts.Alone {
		atOnce = parallelLoadsAlone
	}
	err = eachUpTo(atOnce, topics, func(name names.Topic) error {
		_, err := b.loadedIn(bun.life, bun, name)
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			failed = append(failed, name)
		}
		return err
	})
	return failed, err
}
