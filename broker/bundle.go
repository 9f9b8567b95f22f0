package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"parallax/broker/topic"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// bundle is a bundle that this broker serves. It is in Broker.held from when
// its storage is open until the first step of giving it up.
type bundle struct {
	name names.Bundle
	logs *topiclog.Bundle
	// life ends when the bundle leaves held. users counts the requests and
	// loaders in it, and is added to only under Broker.mu while it is held.
	life  context.Context
	end   context.CancelFunc
	users sync.WaitGroup

	// Guarded by Broker.mu, and changed only by the move under way, but for doubted.
	claim     topology.Claim
	confirmed time.Time // when the claim was last known to stand
	doubted   bool      // somebody else may have had the bundle, until storage says otherwise
	shedAt    time.Time // when it came here to even out load; zero if it came otherwise

	mu    sync.Mutex
	slots map[names.Topic]*slot
}

// unopened is the failure to open the storage of a bundle whose claim is ours.
type unopened struct{ error }

func (u unopened) Unwrap() error { return u.error }

// holding needs mu held.
func (b *Broker) holding(name names.Bundle) *bundle {
	for _, bun := range b.held[name.Namespace] {
		if bun.name == name {
			return bun
		}
	}
	return nil
}

func (b *Broker) heldBundles() (all []*bundle) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bundles := range b.held {
		all = append(all, bundles...)
	}
	return all
}

// loadedTopics returns those of all the held bundles.
func (b *Broker) loadedTopics() (all []*topic.Topic) {
	for _, bun := range b.heldBundles() {
		all = append(all, bun.loaded()...)
	}
	return all
}

// move calls f as the bundle's only move, after any under way. It does nothing
// if the bundle has gone by then.
func (b *Broker) move(ctx context.Context, bun *bundle, f func() error) error {
	gone := false
	err := b.await(ctx, func() bool {
		if gone = bun.life.Err() != nil; gone || b.moving[bun.name] {
			return gone
		}
		b.moving[bun.name] = true
		return true
	})
	if err != nil || gone {
		return err
	}
	defer b.finishMove(bun.name, nil)
	return f()
}

func (b *Broker) finishMove(name names.Bundle, err error) {
	b.update(func() {
		last := b.setbacks[name]
		delete(b.moving, name)
		delete(b.setbacks, name)
		if err == nil || b.life.Err() != nil {
			return
		}
		if last.err == nil || last.err.Error() != err.Error() {
			b.opts.Log.Warn("a bundle's move failed; trying again", "bundle", name, "error", err)
		}
		_, claimed := errors.AsType[unopened](err)
		pause := min(max(2*last.pause, recheck), maxSetbackPause)
		b.setbacks[name] = setback{err, claimed, time.Now(), pause}
	})
}

// The methods below are moves.

// take claims a bundle, fences its last owner's state log and starts loading its topics.
func (b *Broker) take(ctx context.Context, name names.Bundle, shed bool, passOver []string) error {
	claim, err := b.ownership.Acquire(ctx, name, passOver...)
	if err != nil || claim.Owner != b.opts.Name {
		// Until the watch shows why, the keeper would only ask again.
		time.Sleep(recheck)
		return unlessNotFound(err)
	}
	// The last owner may have just made a name partitioned, or deleted the namespace.
	if err := b.catchUp(ctx); err != nil {
		return err
	}
	logs, err := b.opts.Logs.OpenBundle(ctx, name, claim.Guard())
	if errors.Is(err, topiclog.ErrTaken) {
		return err
	} else if err != nil {
		return unopened{fmt.Errorf("open bundle %s: %w", name, err)}
	}

	bun := &bundle{name: name, logs: logs, claim: claim, confirmed: time.Now(), slots: map[names.Topic]*slot{}}
	bun.life, bun.end = context.WithCancel(b.life)
	if shed {
		bun.shedAt = time.Now()
	}
	b.update(func() { b.held[name.Namespace] = append(slices.Clone(b.held[name.Namespace]), bun) })
	b.taken.Add(1)
	topics := logs.Topics()
	b.keepLoaded(bun, topics...)
	if !b.opts.Alone {
		b.opts.Log.Info("took a bundle", "bundle", name, "topics", len(topics), "epoch", claim.Epoch)
	}
	return nil
}

// confirm settles a doubt about a held bundle. A claim that merely lapsed is
// made again, and if nobody had the bundle meanwhile, its clients notice nothing.
func (b *Broker) confirm(ctx context.Context, bun *bundle) error {
	claim, err := b.ownership.Acquire(ctx, bun.name)
	ours := err == nil && claim.Owner == b.opts.Name
	if err = unlessNotFound(err); ours {
		// Once the watch shows the new claim, only the doubt has a failed Verify repeated.
		b.update(func() { bun.claim, bun.confirmed, bun.doubted = claim, time.Now(), true })
		if err = bun.logs.Verify(ctx); err == nil {
			b.update(func() { bun.doubted = false })
			return nil
		}
	}
	if err != nil && !errors.Is(err, topiclog.ErrTaken) {
		return err
	}
	b.opts.Log.Warn("lost a bundle to another broker", "bundle", bun.name)
	// The new owner has fenced what these closes would write, so their errors say nothing new.
	_ = b.vacate(ctx, bun)
	_ = bun.logs.Close(ctx)
	return b.ownership.Release(ctx, bun.claim, topology.Heir{})
}

// handOver closes a bundle cleanly and leaves it to an heir, or with none, to placement.
func (b *Broker) handOver(ctx context.Context, bun *bundle, heir topology.Heir, why string) error {
	if !b.opts.Alone {
		b.opts.Log.Info("handing a bundle over", "bundle", bun.name, "to", heir.Broker, "for", why)
	}
	return errors.Join(b.vacate(ctx, bun), bun.logs.Close(ctx), b.ownership.Release(ctx, bun.claim, heir))
}

// retire gives up a bundle of a deleted namespace, and removes its state log.
func (b *Broker) retire(ctx context.Context, bun *bundle) error {
	if err := b.catchUp(ctx); err != nil || b.opts.Federation.View().HasNamespace(bun.name.Namespace) {
		return err
	}
	err := b.vacate(ctx, bun)
	if topics := bun.logs.Topics(); len(topics) > 0 {
		b.opts.Log.Warn("topics were created while their namespace was deleted; they come back if it is created again",
			"bundle", bun.name, "topics", topics)
		err = errors.Join(err, bun.logs.Close(ctx))
	} else {
		err = errors.Join(err, bun.logs.Delete(ctx))
	}
	return errors.Join(err, b.ownership.Release(ctx, bun.claim, topology.Heir{}))
}

// letGo ends a claim that was never used.
func (b *Broker) letGo(ctx context.Context, claim topology.Claim) error {
	defer time.Sleep(recheck) // until the watch shows it, the keeper would only ask again
	return b.ownership.Release(ctx, claim, topology.Heir{})
}

// split cuts a bundle in two at a hash. Placement finds the halves their owners.
func (b *Broker) split(ctx context.Context, bun *bundle, at uint32) error {
	commit, err := b.ownership.Split(ctx, bun.claim, at)
	if err != nil {
		return err
	}
	b.opts.Log.Info("splitting a bundle", "bundle", bun.name, "at", fmt.Sprintf("0x%08x", at))
	if err = b.vacate(ctx, bun); err != nil {
		err = errors.Join(err, bun.logs.Close(ctx))
	} else {
		err = bun.logs.Split(ctx, at, commit...)
	}
	return errors.Join(err, b.ownership.Release(ctx, bun.claim, topology.Heir{}))
}

// vacate stops serving a bundle and closes its topics. Requests for them wait
// for the next owner from here on.
func (b *Broker) vacate(ctx context.Context, bun *bundle) error {
	b.update(func() {
		ns := bun.name.Namespace
		if b.held[ns] = slices.DeleteFunc(slices.Clone(b.held[ns]), func(other *bundle) bool { return other == bun }); len(b.held[ns]) == 0 {
			delete(b.held, ns)
		}
		bun.end()
	})
	b.vacated.Add(1)
	bun.users.Wait()
	return each(bun.loaded(), func(t *topic.Topic) error { return t.Close(ctx) })
}
