package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// Of the owner of Topic, which is the name that is given.
const (
	opRestore    op = "restore"     // a whole topic
	opCheckName  op = "check-name"  // whether a log can be restored here
	opRestoreLog op = "restore-log" // of one partition
)

// restoreTime is how long a restore that has begun is safe from the end of the period.
const restoreTime = 5 * time.Minute

// Restore asks for a deleted topic back.
type Restore struct {
	Topic names.Topic `json:"topic"`
	ID    string      `json:"id,omitzero"` // needed if the name was deleted more than once
	As    names.Topic `json:"as,omitzero"` // another name in the same namespace
	// Replace lets it take the place of a topic that has never had a message.
	Replace bool `json:"replace,omitzero"`
	DryRun  bool `json:"dryRun,omitzero"`
	// ByTenant is as in Deleted.
	ByTenant bool `json:"byTenant,omitzero"`
}

// restoreStep is a Restore, or its part for one log.
type restoreStep struct {
	Restore
	Log topiclog.Kept `json:"log,omitzero"`
	// Subscriptions are those of a topic that was replaced, with their properties.
	Subscriptions map[string]map[string]string `json:"subscriptions,omitempty"`
}

// RestoreTopic brings a deleted topic back in this region, with all but its grants,
// and returns what it was. One that fails part of the way can be repeated.
//
// A name that has had messages since cannot take it: their ids are above the
// restored ones, which the clients that saw them would drop.
func (b *Broker) RestoreTopic(ctx context.Context, r Restore) (DeletedTopic, error) {
	if r.As = cmp.Or(r.As, r.Topic); r.As != r.Topic {
		if _, index := r.As.Base(); index >= 0 || r.As.Namespace != r.Topic.Namespace || r.As.Domain != names.Persistent {
			return DeletedTopic{}, fault.New(fault.BadRequest, "%s can be restored only as a persistent topic of its own namespace, and not as a partition", r.Topic)
		}
		if err := r.As.CheckNotSystem(); err != nil {
			return DeletedTopic{}, err
		}
	}
	if r.Topic.Domain != names.Persistent {
		return DeletedTopic{}, r.Topic.NotStored("a restore")
	}
	if err := b.checkNamespace(ctx, r.Topic.Namespace); err != nil {
		return DeletedTopic{}, fmt.Errorf("%w: create it again before restoring its topics", err)
	}
	done, err := b.onTopic(ctx, r.As, call{Op: opRestore, Restore: &restoreStep{Restore: r}})
	if !r.DryRun {
		b.Spread(ctx)
		_ = b.refresh(ctx) // the watch brings the count otherwise
	}
	if err == nil && done.Restored.Partitions > 0 && !r.DryRun {
		b.replicator.Announce(ctx, r.As)
	}
	return done.Restored, err
}

func (b *Broker) performRestore(ctx context.Context, s *slot, c call) (r result, err error) {
	if c.Restore == nil {
		return r, fault.New(fault.BadRequest, "the call %q says nothing of what to restore", c.Op)
	}
	// It goes on without its caller, but must not hold up its bundle's move, for which its own calls may wait.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTime)
	defer cancel()
	defer context.AfterFunc(s.bundle.life, cancel)()
	switch err = b.catchUp(ctx); {
	case err != nil:
	case c.Op == opCheckName:
		err = b.checkName(s, c.Restore.Restore)
	case c.Op == opRestoreLog:
		err = b.restoreLog(ctx, s, *c.Restore)
	default:
		r.Restored, err = b.restore(ctx, s, c.Restore.Restore)
	}
	if err != nil && s.bundle.life.Err() != nil {
		err = fault.New(fault.Unavailable, "%s moved to another broker during its restore: repeat that", s.name)
	}
	return r, err
}

// restore runs in the turn of the name that is given, so no client can create a topic under it meanwhile.
func (b *Broker) restore(ctx context.Context, s *slot, r Restore) (DeletedTopic, error) {
	d, err := b.chooseDeletion(ctx, r)
	if err != nil {
		return DeletedTopic{}, err
	}
	was := d.describe()
	if err := b.checkRestore(ctx, s, d, r); err != nil || r.DryRun {
		return was, err
	}
	if d.Restoring, d.Partitions = r.As, was.Partitions; time.Until(d.Until) < restoreTime {
		d.Until = time.Now().UTC().Add(restoreTime)
	}
	if err := b.rewriteDeletion(ctx, d); err != nil {
		return was, err
	}
	if err := b.restoreParts(ctx, s, d, r); err != nil {
		return was, fmt.Errorf("the restore of %s is not finished, and what it has not restored is still kept: %w", r.Topic, err)
	}
	b.opts.Log.Info("restored a deleted topic", "topic", r.Topic, "as", r.As, "id", d.ID, "entries", was.Entries)
	if err := b.endRestored(ctx, d); err != nil {
		b.opts.Log.Warn("the record of a restored topic's deletion stays until its period ends", "topic", r.Topic, "error", err)
	}
	return was, nil
}

// endRestored ends a deletion whose logs are back. A partition that had none may still
// be on its way to being kept, so then the record stays for it, with no count left to restore.
func (b *Broker) endRestored(ctx context.Context, d *deletion) error {
	if len(d.logs) >= d.Partitions {
		return b.endDeletion(ctx, d)
	}
	defer b.custody.stale.Store(true)
	d.Partitions = 0
	return b.rewriteDeletion(ctx, d)
}

func (b *Broker) chooseDeletion(ctx context.Context, r Restore) (*deletion, error) {
	which := Deleted{r.Topic.Namespace, r.Topic, r.ID, r.ByTenant}
	found, err := b.restorable(ctx, which)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		if off := b.Formats().Require(topology.Level2, "keeping deleted topics"); off != nil {
			return nil, fault.New(fault.NotFound, "%s cannot be restored: %w", r.Topic, off)
		}
		return nil, which.errNone()
	case len(found) == 1:
		return found[0], nil
	}
	var choices []string
	for _, d := range found[:min(len(found), 10)] {
		choices = append(choices, fmt.Sprintf("%s (deleted %s, %d entries)", d.ID, d.At.Format(time.RFC3339), d.describe().Entries))
	}
	return nil, fault.New(fault.Conflict, "%d deleted topics have the name %s: choose one with --id, such as %s", len(found), r.Topic, strings.Join(choices, ", "))
}

// nameFor returns the name that a kept log gets.
func (r Restore) nameFor(k topiclog.Kept) names.Topic {
	if _, index := k.Topic.Base(); k.Topic != r.Topic {
		return r.As.Partition(index)
	}
	return r.As
}

const adviceAs = "restore the deleted one beside it with --as NEW-NAME, which loses nothing"

// checkRestore looks at every name, so that if one stands in the way, nothing changes.
func (b *Broker) checkRestore(ctx context.Context, s *slot, d *deletion, r Restore) error {
	view, n, resumed := b.opts.Federation.View(), d.partitions(), d.Restoring == r.As
	count := view.Partitions(r.As)
	switch {
	case len(d.logs) == 0 && !resumed && d.Restoring != (names.Topic{}):
		return fault.New(fault.Conflict, "the partitions of %s have been restored as %s: finish that with --as %s", r.Topic, d.Restoring, d.Restoring.Local)
	case count > 0 && (n == 0 || r.As != r.Topic && !resumed && !r.Replace):
		return fault.New(fault.Conflict, "%s exists as a partitioned topic: %s", r.As, adviceAs)
	}
	if err := cmp.Or(view.CheckNoDeletionDue(r.As, b.opts.Region.Name), view.CheckTopicSettings(r.As, d.Settings), b.checkName(s, r)); err != nil {
		return err
	}
	if err := b.schemas.CheckRestore(ctx, r.As, d.Schemas); fault.KindOf(err) == fault.Conflict {
		return fmt.Errorf("%w: %s", err, adviceAs)
	} else if err != nil {
		return err
	}
	more := max(n, 1) - count
	if s.bundle.logs.Has(s.name) || isPartition(view, r.As) {
		more--
	}
	if n == 0 {
		if err := b.checkLoggable(view, r.As); err != nil {
			return fault.New(fault.Conflict, "%w: %s", err, adviceAs)
		}
	}
	if resumed && n > 0 { // its partitions are counted already
		more = 0
	}
	if err := b.withinTopicLimit(ctx, r.As.Namespace, more, func() error { return nil }); err != nil {
		return err
	}
	return each(d.logs, func(k topiclog.Kept) (err error) {
		if name := r.nameFor(k); name != s.name {
			_, err = b.onTopic(ctx, name, call{Op: opCheckName, Restore: &restoreStep{Restore: r}})
		}
		return err
	})
}

// checkName refuses a name whose log the restore cannot replace.
func (b *Broker) checkName(s *slot, r Restore) error {
	if !s.bundle.logs.Has(s.name) {
		return nil
	}
	t, err := b.load(s, never)
	switch {
	case err != nil:
		return err
	case !t.Unused():
		return errNameUsed(s.name)
	case !r.Replace:
		return fault.New(fault.Conflict, "%s exists again, and has had no message yet: let the deleted topic take its place with --replace, or %s", s.name, adviceAs)
	}
	return nil
}

func errNameUsed(name names.Topic) error {
	return fault.New(fault.Conflict, "%s exists again, and has had messages: %s", name, adviceAs)
}

// restoreParts takes the steps in an order that a crash can cut anywhere. Rules
// come before logs, which would be trimmed without their retention. The count is
// last, since with it clients would create the partitions.
func (b *Broker) restoreParts(ctx context.Context, s *slot, d *deletion, r Restore) error {
	config, step := b.opts.Federation, restoreStep{Restore: r}
	if d.Partitions > 0 && s.bundle.logs.Has(s.name) { // a client has made it a plain topic
		var err error
		if step.Subscriptions, err = b.vacateName(ctx, s, r); err != nil {
			return err
		}
		if err := b.forgetDeleted(ctx, s.name, true); err != nil {
			return err
		}
	}
	if CheckWhole(r.As) == nil {
		if err := config.RestoreTopicSettings(ctx, r.As, d.Settings); err != nil {
			return err
		}
	}
	if err := b.schemas.Restore(ctx, r.As, d.Schemas, d.ID); err != nil {
		return err
	}
	err := each(d.logs, func(k topiclog.Kept) error {
		step := step
		if step.Log = k; r.nameFor(k) == s.name {
			return b.restoreLog(ctx, s, step)
		}
		_, err := b.onTopic(ctx, r.nameFor(k), call{Op: opRestoreLog, Restore: &step})
		return err
	})
	// Also after an error, or those that were restored would be stray topics.
	switch have := config.View().Partitions(r.As); {
	case have >= d.Partitions:
	case have == 0:
		err = errors.Join(err, config.CreatePartitioned(ctx, r.As, d.Partitions))
	default:
		err = errors.Join(err, config.GrowPartitioned(ctx, r.As, d.Partitions))
	}
	return err
}

// vacateName deletes the unused log that has a name, if any, and returns its subscriptions.
func (b *Broker) vacateName(ctx context.Context, s *slot, r Restore) (map[string]map[string]string, error) {
	if err := b.checkName(s, r); err != nil || !s.bundle.logs.Has(s.name) {
		return nil, err
	}
	t := s.topic.Load()
	if !t.RetireUnused() {
		return nil, errNameUsed(s.name)
	}
	return t.DurableSubscriptions(), b.deleteLog(ctx, s, topiclog.Keeping{})
}

func (b *Broker) restoreLog(ctx context.Context, s *slot, step restoreStep) error {
	replaced, err := b.vacateName(ctx, s, step.Restore)
	if err != nil {
		return err
	}
	b.creating.RLock()
	if err = b.checkCreatable(b.opts.Federation.View(), s.name, aheadOfCount); err == nil {
		err = s.bundle.logs.Restore(ctx, step.Log, s.name, topic.Revive, b.guardOf(s.bundle))
	}
	b.creating.RUnlock()
	defer b.keepLoaded(s.bundle, s.name)
	if err != nil {
		return err
	}
	t, err := b.load(s, never)
	if err != nil {
		return err
	}
	// Before any producer comes, so that their consumers miss nothing.
	for _, subscriptions := range []map[string]map[string]string{replaced, step.Subscriptions} {
		for name, properties := range subscriptions {
			if err := t.Subscriptions().Create(ctx, name, subscription.Start{}, properties); err != nil && fault.KindOf(err) != fault.Conflict {
				return err
			}
		}
	}
	return nil
}

// guardOf makes a commit depend on a bundle being this broker's still.
func (b *Broker) guardOf(bun *bundle) topology.Op {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bun.claim.Guard()
}
