package broker

import (
	"context"
	"slices"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// DeleteNamespace deletes a namespace that has no topics. Like Pulsar with its
// default settings, it does not delete topics along with it, even with force.
func (b *Broker) DeleteNamespace(ctx context.Context, ns names.Namespace, force bool) error {
	if b.opts.Federation.DeletedElsewhere(federation.OfNamespace(ns)) {
		return nil
	}
	if err := b.deleteIfEmpty(ctx, ns, force); err != nil {
		return err
	}
	b.clearNamespace(ctx, ns)
	return nil
}

func (b *Broker) deleteIfEmpty(ctx context.Context, ns names.Namespace, force bool) error {
	b.creating.Lock()
	defer b.creating.Unlock()
	topics, err := b.Topics(ctx, ns)
	switch {
	case err != nil:
		return err
	case len(topics) > 0 && force:
		return fault.New(fault.Unsupported, "deleting a namespace with its topics is not supported: delete the %d topics of %s first",
			len(topics), ns)
	case len(topics) > 0:
		return fault.New(fault.Conflict, "namespace %s is not empty: it has %d topics, such as %s", ns, len(topics), topics[0])
	}
	return b.opts.Federation.DeleteNamespace(ctx, ns)
}

// ClearNamespaces removes what is left here of namespaces that another region has deleted.
func (b *Broker) ClearNamespaces(ctx context.Context, deleted []names.Namespace) {
	_ = each(deleted, func(ns names.Namespace) error { b.clearNamespace(ctx, ns); return nil })
}

// clearNamespace removes a deleted namespace's schemas and bundles.
func (b *Broker) clearNamespace(ctx context.Context, ns names.Namespace) {
	if err := b.schemas.DeleteNamespace(context.WithoutCancel(ctx), ns); err != nil {
		b.opts.Log.Warn("a deleted namespace's schemas remain, and are used if it is created again", "namespace", ns, "error", err)
	}
	// Each owner sees the deletion, and removes its bundles' state logs. The
	// division stays until then, so that no new one overlaps a bundle in use.
	b.Spread(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trustOwnerAfter)
	defer cancel()
	again := false
	err := b.await(ctx, func() bool {
		again = b.opts.Federation.View().HasNamespace(ns)
		return again || len(b.held[ns]) == 0 && !slices.ContainsFunc(b.divisions[ns], func(name names.Bundle) bool {
			return b.moving[name] || b.owners.Claims[name].Owner != ""
		})
	})
	if err == nil && !again {
		err = b.ownership.Forget(ctx, ns)
	}
	if err == nil && !again {
		err = b.await(ctx, func() bool { return b.divisions[ns] == nil })
	}
	if err != nil {
		b.opts.Log.Warn("a deleted namespace's bundles remain, and are used if it is created again", "namespace", ns, "error", err)
	}
}
