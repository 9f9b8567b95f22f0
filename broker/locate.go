package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"parallax/internal/fault"
	"parallax/internal/names"
)

// trustOwnerAfter is how long a request waits for an owner that the metadata
// calls alive and this broker cannot reach. Longer than liveness takes to lapse,
// it means that the fault is between the two brokers, and need not be the client's.
const trustOwnerAfter = 5 * time.Second

// point is a place in a namespace's hashes.
type point struct {
	namespace names.Namespace
	hash      uint32
}

func pointOf(t names.Topic) point { return point{t.Namespace, t.Hash()} }

// owner is where a bundle is served. Exactly one field is set.
type owner struct {
	here      *bundle // the caller is among its users, and calls users.Done
	elsewhere *report
}

// locate waits until the bundle at a point is served, here or by a broker that
// answers. Stock clients double their pause after each failure, so it is
// quicker to keep them waiting than to send them to an owner that is dead or
// moving. The error is an unopened one if the bundle is ours and cannot be served.
func (b *Broker) locate(ctx context.Context, at point) (owner, error) {
	began := time.Now()
	for {
		if err := b.checkNamespace(ctx, at.namespace); err != nil {
			return owner{}, err
		}
		b.mu.Lock()
		found, err := b.ownerOf(at, began)
		changed, divided := b.changed, b.divisions[at.namespace] != nil
		b.mu.Unlock()

		var later <-chan time.Time
		switch {
		case err != nil || found.here != nil:
			return found, err
		case found.elsewhere != nil:
			if b.peers.answers(ctx, found.elsewhere.Member) || time.Since(began) >= trustOwnerAfter {
				return found, nil
			}
			later = time.After(recheck)
		case !divided:
			if _, err := b.ownership.Bundles(ctx, at.namespace); err != nil {
				return owner{}, err
			}
		default:
			later = time.After(trustOwnerAfter)
		}
		select {
		case <-changed:
		case <-later:
		case <-b.life.Done():
			return owner{}, errShuttingDown
		case <-ctx.Done():
			return owner{}, fault.New(fault.Unavailable, "no broker serves that part of namespace %s yet: %w", at.namespace, ctx.Err())
		}
	}
}

// ownerOf returns the zero owner if a request that began at that time should wait. It needs mu held.
func (b *Broker) ownerOf(at point, began time.Time) (owner, error) {
	if bun := b.heldFor(at); bun != nil {
		bun.users.Add(1)
		return owner{here: bun}, nil
	}
	bundles := b.divisions[at.namespace]
	i := slices.IndexFunc(bundles, func(name names.Bundle) bool { return name.Spans(at.hash) })
	if i < 0 {
		return owner{}, nil
	}
	name := bundles[i]
	// A failure from before the request may have passed, so that waits for the next attempt.
	if s := b.setbacks[name]; (s.claimed || b.opts.Alone) && s.at.After(began) {
		return owner{}, unopened{s.err}
	}
	if b.moving[name] {
		return owner{}, nil
	}
	if member, live := b.members[b.owners.Claims[name].Owner]; live && member.Name != b.opts.Name {
		return owner{elsewhere: &member}, nil
	}
	if len(b.eligible(at.namespace, true)) == 0 {
		if b.self.Draining {
			return owner{}, errShuttingDown
		}
		if time.Since(began) >= trustOwnerAfter && len(b.members) > 0 {
			return owner{}, noEligibleBroker(fault.Unavailable, at.namespace)
		}
	}
	return owner{}, nil
}

func noEligibleBroker(kind fault.Kind, ns names.Namespace) error {
	return fault.New(kind, "no live broker may take namespace %s: start one that its isolation policy names, or change the policy", ns)
}

// heldFor needs mu held.
func (b *Broker) heldFor(at point) *bundle {
	for _, bun := range b.held[at.namespace] {
		if bun.name.Spans(at.hash) {
			return bun
		}
	}
	return nil
}

// withTopicSlot calls f in the turn of a topic that this broker owns. For one
// that is elsewhere it returns an error, after which a client looks it up again.
func (b *Broker) withTopicSlot(ctx context.Context, name names.Topic, f func(*slot) error) error {
	for {
		found, err := b.locate(ctx, pointOf(name))
		if err != nil {
			return err
		}
		if found.here == nil {
			return fault.New(fault.Unavailable, "topic %s is served by broker %s", name, found.elsewhere.Name)
		}
		err = found.here.withSlot(ctx, name, f)
		found.here.users.Done()
		if !errors.Is(err, errMoved) {
			return err
		}
	}
}
