package broker

import (
	"context"
	"slices"
	"sync"
	"time"

	"parallax/federation"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// settleStep is how often a hold looks at the topics that have not come to
// rest. It is not told, so that acks and receipts pay nothing for it.
const settleStep = 5 * time.Millisecond

// Hold keeps a namespace's persistent topics still in the whole region, also those
// that are loaded later. Chunked messages finish, further sends wait, receipts
// finish, dispatch stops, and acks are awaited. A repeat under the same ID renews
// the lease, or begins again if that has lapsed. After an error a part of the
// region may be held, until Release or the end of the lease.
func (b *Broker) Hold(ctx context.Context, ns names.Namespace, terms federation.HoldTerms) (federation.Held, error) {
	if terms.ID == "" || terms.Lease <= 0 || terms.AckWait < 0 || terms.AckWait >= MaxHold {
		return federation.Held{}, fault.New(fault.BadRequest,
			"a hold needs an id, a lease, and a wait for acknowledgments of less than %v; it has %q, %v and %v", MaxHold, terms.ID, terms.Lease, terms.AckWait)
	}
	if err := b.checkNamespace(ctx, ns); err != nil {
		return federation.Held{}, err
	}
	if _, err := b.beginHold(ctx, ns, terms); err != nil {
		return federation.Held{}, err
	}
	// A broker that has none of the bundles may be about to take one.
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { b.callOthers(ctx, call{Op: opBeginHold, Bundle: names.Bundle{Namespace: ns}, Terms: terms}) })
	return b.atEveryOwner(ctx, ns, call{Op: opHold, Terms: terms})
}

// Deliver returns once a region has confirmed all that a held namespace owes it:
// entries, and the state of subscriptions. It fails with a fault.Precondition
// unless the hold lasts throughout, at every broker that has a part of the namespace.
func (b *Broker) Deliver(ctx context.Context, ns names.Namespace, id, to string) error {
	_, err := b.atEveryOwner(ctx, ns, call{Op: opDeliver, Terms: federation.HoldTerms{ID: id}, Destination: to})
	return err
}

// Release ends a hold, unless it has ended. The held sends go on, but for those
// of clients that a move has closed, so a move must be in this region's metadata
// first. At a broker that does not answer, the hold lapses.
func (b *Broker) Release(ctx context.Context, ns names.Namespace, id string) error {
	c := call{Op: opRelease, Bundle: names.Bundle{Namespace: ns}, Terms: federation.HoldTerms{ID: id}}
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { b.callOthersWithin(ctx, spreadTimeout, c) })
	return b.releaseHere(ctx, ns, id)
}

func (b *Broker) releaseHere(ctx context.Context, ns names.Namespace, id string) error {
	h := b.holds.of(ns)
	if h == nil || h.ID != id {
		return nil
	}
	if err := b.catchUp(ctx); err != nil {
		return err
	}
	b.endHold(h)
	return nil
}

// atEveryOwner makes a call about a hold for each of a namespace's bundles, and sums what they find.
func (b *Broker) atEveryOwner(ctx context.Context, ns names.Namespace, c call) (sum federation.Held, _ error) {
	bundles, err := b.Bundles(ctx, ns)
	for err == nil {
		results, failure := b.atBundles(ctx, bundles, c)
		if failure == nil {
			for _, r := range results {
				sum.Add(r.Held)
			}
			return sum, nil
		}
		tried := bundles
		bundles, err = b.Bundles(ctx, ns)
		split := !slices.EqualFunc(bundles, tried, func(x, y BundleOwner) bool { return x.Bundle == y.Bundle })
		if err != nil || !split {
			return sum, failure
		}
	}
	return sum, err
}

// holdIn answers opHold and opDeliver.
func (b *Broker) holdIn(ctx context.Context, bun *bundle, c call) (r result, err error) {
	ns := bun.name.Namespace
	h := b.holds.of(ns)
	if c.Op == opHold {
		if h, err = b.beginHold(ctx, ns, c.Terms); err != nil {
			return r, err
		}
	} else if h == nil || h.ID != c.Terms.ID {
		return r, errNotHeld(ns)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()
	defer context.AfterFunc(bun.life, cancel)() // giving the bundle up waits for this call
	// Deliver settles too, since the bundle may have come here after Hold.
	if r.Held, err = b.settle(ctx, bun, h); err == nil && c.Op == opDeliver {
		err = each(persistentTopics(bun), func(name names.Topic) error { return b.deliver(ctx, bun, name, c.Destination) })
	}
	switch {
	case bun.life.Err() != nil:
		return result{}, errMoved
	case h.life.Err() != nil:
		return result{}, errNotHeld(ns)
	}
	return r, err
}

func persistentTopics(bun *bundle) []names.Topic { return names.Persistent.Filter(bun.logs.Topics()) }

// settle returns once the bundle's topics have come to rest.
func (b *Broker) settle(ctx context.Context, bun *bundle, h *hold) (sum federation.Held, _ error) {
	for left := persistentTopics(bun); ; {
		overdue, restless := !time.Now().Before(h.deadline()), left[:0]
		for _, name := range left {
			t, err := b.loadedIn(ctx, bun, name)
			if err != nil {
				return sum, err
			} else if t == nil {
				continue
			}
			if found, settled := t.Settle(overdue); settled {
				sum.Add(found)
			} else {
				restless = append(restless, name)
			}
		}
		if left = restless; len(left) == 0 {
			return sum, nil
		}
		if !clock.Sleep(ctx, settleStep) {
			return sum, fault.New(fault.Unavailable, "%d topics have not come to rest, such as %s: %w", len(left), left[0], ctx.Err())
		}
	}
}

// deliver is Topic.AwaitDelivered for a topic that may be loaded again meanwhile.
func (b *Broker) deliver(ctx context.Context, bun *bundle, name names.Topic, to string) error {
	for {
		t, err := b.loadedIn(ctx, bun, name)
		if t == nil {
			return err
		}
		// A closed topic has no links, and so would seem to owe nothing.
		if err = t.AwaitDelivered(ctx, to); !t.Closed() {
			return err
		}
		if !clock.Sleep(ctx, settleStep) {
			return fault.New(fault.Unavailable, "topic %s is being loaded again: %w", name, ctx.Err())
		}
	}
}
