package broker

import (
	"cmp"
	"context"

	"parallax/broker/topic"
	"parallax/internal/entry"
	"parallax/internal/fault"
)

// answer makes a call that another broker has sent. It passes none on.
func (b *Broker) answer(ctx context.Context, c call) (result, error) {
	switch c.Op {
	case opPing:
		return result{}, nil
	case opRefresh:
		return result{}, b.takeUp(ctx)
	case opCheckQuotas:
		return result{}, b.checkQuotasHere(ctx)
	case opFootprint:
		return result{Footprint: b.footprintHere(ctx, c.Tenant, c.Force)}, nil
	case opSurvey:
		return result{Share: b.surveyHere(ctx, c.Scope)}, nil
	case opBeginHold:
		_, err := b.beginHold(ctx, c.Bundle.Namespace, c.Terms)
		return result{}, err
	case opRelease:
		return result{}, b.releaseHere(ctx, c.Bundle.Namespace, c.Terms.ID)
	case opForgetSchemas:
		b.schemas.Forget(c.Topic)
		return result{}, nil
	case opRepair:
		if b.opts.Repair == nil {
			return result{}, nil
		}
		return result{Repair: new(b.opts.Repair())}, nil
	}
	found, err := b.locate(ctx, c.point())
	if err != nil {
		return result{}, err
	}
	if found.here == nil {
		return result{}, errMoved
	}
	return b.perform(ctx, found.here, c)
}

// perform makes a call in a bundle whose user the caller is, and ends that use.
// errMoved means that nothing was done.
func (b *Broker) perform(ctx context.Context, bun *bundle, c call) (r result, err error) {
	if c.Op == opUnloadBundle || c.Op == opSplitBundle {
		bun.users.Done() // a move waits for the users
		return b.performMove(ctx, bun, c)
	}
	defer bun.users.Done()
	switch c.Op {
	case opHold, opDeliver, opBackfills, opStrandings:
		return b.performIn(ctx, bun, c)
	}
	var t *topic.Topic
	err = bun.withSlot(ctx, c.Topic, func(s *slot) (err error) {
		switch c.Op {
		case opCreateCount, opGrowCount, opAdoptCount, opDeleteCount:
			return b.changeCount(ctx, s, c)
		case opExists:
			r.Exists = bun.logs.Has(c.Topic)
			return nil
		case opCreate:
			return b.create(s)
		case opDelete:
			return b.delete(ctx, s, false, c.Keep)
		case opErase:
			r.Exists, err = b.erase(ctx, s, c.Order, c.Keep)
			return err
		case opRestore, opCheckName, opRestoreLog:
			r, err = b.performRestore(ctx, s, c)
			return err
		case opInactive:
			r = inactive(s)
			return nil
		case opCollect:
			r, err = b.collect(ctx, s)
			return err
		case opUnload:
			return b.unload(ctx, s)
		}
		t, err = b.load(s, c.Create)
		return err
	})
	if t == nil {
		return r, err
	}
	if r, err = b.performOn(ctx, t, c); err != nil && t.Retired() {
		return result{}, errMoved // the next attempt finds no topic, or makes a new one
	}
	return r, err
}

// performIn makes a call about all the topics of a bundle.
func (b *Broker) performIn(ctx context.Context, bun *bundle, c call) (result, error) {
	switch {
	case bun.name != c.Bundle:
		return result{}, fault.New(fault.Unavailable, "bundle %s has just been split", c.Bundle)
	case c.Op == opBackfills:
		return b.backfillsIn(ctx, bun)
	case c.Op == opStrandings:
		return b.strandingsIn(ctx, bun)
	}
	return b.holdIn(ctx, bun, c)
}

// performOn makes a call on a loaded topic.
func (b *Broker) performOn(ctx context.Context, t *topic.Topic, c call) (r result, err error) {
	subscriptions := t.Subscriptions()
	switch c.Op {
	case opCheckDeletable:
		return result{}, t.CheckDeletable()
	case opListStranded:
		return result{}, t.ListStranded(ctx, c.Survival)
	case opStrandedEntries:
		r.Stranded, err = t.StrandedEntries(ctx, c.Stranded)
	case opHolding:
		r.Holding = t.Holding()
	case opStats:
		stats, err := t.Stats(ctx)
		if err == nil && c.Detailed {
			err = t.DateBacklogs(ctx, &stats)
		}
		stats.OwnerBroker = b.opts.Name
		return result{Stats: &stats}, err
	case opSubscriptions:
		return result{Subscriptions: subscriptions.Names(), Durable: t.DurableSubscriptions(), Replicated: t.ReplicatedSubscriptions()}, nil
	case opReplicated:
		var on bool
		if on, err = subscriptions.Replicated(c.Subscription); on {
			r.Replicated = []string{c.Subscription}
		}
	case opSetReplicated:
		return result{}, subscriptions.SetReplicated(ctx, c.Subscription, c.Replicated)
	case opProtection:
		r.Protection = t.Protection(ctx, c.Destination)
	case opCreateSubscription:
		if c.Replicated {
			return result{}, subscriptions.CreateReplicated(ctx, c.Subscription, c.Start, c.Properties)
		}
		return result{}, subscriptions.Create(ctx, c.Subscription, c.Start, c.Properties)
	case opDeleteSubscription:
		return result{}, t.DeleteSubscription(ctx, c.Subscription, c.Force)
	case opSeek:
		return result{}, subscriptions.Seek(ctx, c.Subscription, c.Target)
	case opGiveUp:
		return result{}, subscriptions.GiveUp(ctx, c.Subscription, c.Cut)
	case opGiveUpAll:
		return result{}, subscriptions.GiveUpAll(ctx, c.Cut)
	case opCleared, opRewind, opForgetCleared:
		r.Cleared, err = performCleared(ctx, t, c)
	case opSetSubscriptionProperties:
		return result{}, subscriptions.SetProperties(ctx, c.Subscription, c.Properties)
	case opSubscriptionProperties:
		r.Properties, err = subscriptions.Properties(c.Subscription)
	case opInternalStats:
		r.Internal = new(topic.InternalStats)
		*r.Internal, err = t.InternalStats(ctx, c.Detailed)
	case opLook:
		r.Sighting, err = t.Look(ctx, c.Look)
	case opSkipEntry:
		r.Skipped, err = t.SkipEntry(ctx, c.Skip)
	case opTerminate:
		r.ID, err = t.Terminate(ctx)
	case opCompact:
		return result{}, t.Compact()
	case opCompactionStatus:
		r.Compaction = t.CompactionStatus()
	case opOffload:
		return result{}, t.Offload(ctx, *cmp.Or(c.Target.ID, new(entry.ID)))
	case opOffloadStatus:
		r.Offload = t.OffloadStatus()
	case opPeek:
		r.Peeked, err = subscriptions.Peek(ctx, c.Pick)
	case opLastMessage:
		r.Last, err = subscriptions.LastMessage(ctx)
	case opIDByTime:
		r.ID, err = subscriptions.IDByTime(ctx, c.Target.Time)
	default:
		err = fault.New(fault.Unsupported, "this broker does not know the call %.100q", c.Op)
	}
	return r, err
}
