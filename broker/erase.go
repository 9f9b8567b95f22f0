package broker

import (
	"context"
	"slices"
	"sync"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
)

// Holdings describes every log that the region has in the namespaces, or only
// those that wanted passes. It asks each one's owner, so it leaves none out: a
// topic that is moving is waited for, and an owner that is silent is an error.
func (b *Broker) Holdings(ctx context.Context, namespaces []names.Namespace, wanted func(names.Topic) bool) ([]federation.Holding, error) {
	var logs []names.Topic
	for _, ns := range namespaces {
		more, err := b.opts.Logs.Topics(ctx, ns)
		if err != nil {
			return nil, err
		}
		logs = append(logs, more...)
	}
	all, err := gather(logs, func(name names.Topic) ([]federation.Holding, error) {
		if wanted != nil && !wanted(name) {
			return nil, nil
		}
		r, err := b.onTopic(ctx, name, call{Op: opHolding})
		if err != nil {
			return nil, unlessNotFound(err)
		}
		return []federation.Holding{r.Holding}, nil
	})
	slices.SortFunc(all, func(a, b federation.Holding) int { return a.Topic.Compare(b.Topic) })
	return all, err
}

// Erase deletes the logs that an order covers in this region, with their schemas.
// It leaves counts and rules, which regions share. It can be repeated, and does
// nothing once the order is recorded as finished.
func (b *Broker) Erase(ctx context.Context, o federation.Order) error {
	b.Spread(ctx) // from here on no broker creates what the listing would miss
	logs, err := b.opts.Logs.Topics(ctx, o.Namespace)
	if err != nil {
		return err
	}
	if !o.IsPurge() { // one that was being created has a turn that this waits for
		logs = append(append(logs, o.Topic), partitionRange(o.Topic, 0, o.Partitions)...)
	}
	logs = slices.DeleteFunc(logs, func(name names.Topic) bool { return !o.Covers(name) })
	slices.SortFunc(logs, names.Topic.Compare)
	keep, err := b.beginErasing(ctx, o)
	if err != nil {
		return err
	}

	var mu sync.Mutex
	spared := map[names.Topic]bool{} // by base name
	err = each(slices.Compact(logs), func(name names.Topic) error {
		r, err := b.onTopic(ctx, name, call{Op: opErase, Order: o.ID, Keep: keep})
		base, _ := name.Base()
		mu.Lock()
		defer mu.Unlock()
		spared[base] = spared[base] || r.Exists
		return unlessNotFound(err)
	})
	for base, kept := range spared {
		if err == nil && !kept {
			err = b.eraseSchemas(ctx, base, o.IsPurge())
		}
	}
	return err
}

// beginErasing is beginDeletion for an order. A purge is meant to leave nothing
// in the region, so it keeps nothing, and takes the topics deleted before it too.
func (b *Broker) beginErasing(ctx context.Context, o federation.Order) (keep topiclog.Keeping, err error) {
	view := b.opts.Federation.View()
	if _, due := view.OrderDue(o.ID); !due {
		return keep, nil
	}
	if !o.IsPurge() {
		return b.recordDeletion(ctx, deletionRecord{ID: deletionID(o.ID), Topic: o.Topic, Partitions: o.Partitions, Settings: o.Settings})
	}
	all, _, err := b.deletions(ctx, o.Namespace)
	for _, d := range all {
		if err == nil && !slices.Contains(view.TopicReplicas(d.Topic), b.opts.Region.Name) {
			err = b.purge(ctx, d, purgedByOperator)
		}
	}
	return keep, err
}

// eraseSchemas does not ask whether the topic has a count, as deleteSchemas
// does: a purged topic keeps its own, and a deleted one may have its successor's.
func (b *Broker) eraseSchemas(ctx context.Context, base names.Topic, purge bool) error {
	if some, err := b.schemas.Exists(ctx, base); !some || err != nil {
		return err
	}
	if used, err := b.schemasHaveLogs(ctx, base); used || err != nil {
		return err
	}
	_, err := b.DeleteSchema(ctx, base, purge)
	return err
}

// erase answers opErase, and says whether the log is spared.
func (b *Broker) erase(ctx context.Context, s *slot, id string, keep topiclog.Keeping) (spared bool, err error) {
	if err := b.catchUp(ctx); err != nil {
		return false, err
	}
	view, local := b.opts.Federation.View(), b.opts.Region.Name
	o, due := view.OrderDue(id)
	if !due || o.IsPurge() && slices.Contains(view.TopicReplicas(s.name), local) {
		return true, nil
	}
	if s.bundle.logs.Has(s.name) {
		t, err := b.load(s, never)
		if err != nil {
			return false, err
		}
		if !o.IsPurge() && t.Born().After(o.Given) {
			b.opts.Log.Info("keeping a topic that was created after its name was deleted everywhere", "topic", s.name)
			return true, nil
		}
		// The region may have been on the topic's list still when it looked for debts.
		if o.IsPurge() && !o.Force && len(t.Holding().Debts) > 0 {
			return false, fault.New(fault.Unavailable, "topic %s is not purged while it owes other regions entries", s.name)
		}
		if err := b.deleteLog(ctx, s, keep); err != nil {
			return false, err
		}
		b.opts.Log.Info("deleted a topic by order", "topic", s.name, "from", o.Stamp.Region, "purge", o.IsPurge())
	}
	// No sender will come to release the marks, and a backfill would pass over what they cover.
	if s.bundle.logs.Remains(s.name) == nil {
		return false, nil
	}
	return false, s.bundle.logs.SetRemains(ctx, s.name, nil)
}
