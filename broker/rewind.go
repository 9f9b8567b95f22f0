package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// Backlogs chooses subscriptions: of a namespace, or only of one topic with its partitions, and of one name or all.
type Backlogs struct {
	Namespace    names.Namespace
	Topic        names.Topic
	Subscription string
}

// ClearedBacklog is what one request took from one subscription of a topic or a partition.
type ClearedBacklog struct {
	Topic string `json:"topic"`
	subscription.Cleared

	name names.Topic
}

// ClearedBacklogs lists what can be rewound, oldest first.
func (b *Broker) ClearedBacklogs(ctx context.Context, which Backlogs) ([]ClearedBacklog, error) {
	return b.onBacklogs(ctx, which, opCleared)
}

// PurgeCleared gives up what could be rewound, and returns it.
func (b *Broker) PurgeCleared(ctx context.Context, which Backlogs, dryRun bool) ([]ClearedBacklog, error) {
	if dryRun {
		return b.ClearedBacklogs(ctx, which)
	}
	return b.onBacklogs(ctx, which, opForgetCleared)
}

// Rewind takes back the latest request that cleared any of the backlogs, or with
// all, every one in the period. It returns what came back.
func (b *Broker) Rewind(ctx context.Context, which Backlogs, all, dryRun bool) ([]ClearedBacklog, error) {
	found, err := b.ClearedBacklogs(ctx, which)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		why := "nothing was cleared under that name, or its grace period has ended; `parallax admin namespaces cleared-backlogs` lists what is kept"
		if _, off := b.grace(); off != "" {
			why = off
		}
		return nil, fault.New(fault.NotFound, "there is no backlog to rewind in this cluster: %s", why)
	}
	since := found[len(found)-1].At
	if all {
		since = found[0].At
	}
	found = slices.DeleteFunc(found, func(c ClearedBacklog) bool { return c.At.Before(since) })
	if dryRun {
		return found, nil
	}
	type subject struct {
		topic        names.Topic
		subscription string
	}
	var calls []call
	seen := map[subject]bool{}
	for _, c := range found {
		if s := (subject{c.name, c.Subscription}); !seen[s] {
			seen[s], calls = true, append(calls, call{Op: opRewind, Topic: c.name, Subscription: c.Subscription, Cut: subscription.Cut{Asked: since}})
		}
	}
	return b.gatherCleared(ctx, calls)
}

func (b *Broker) onBacklogs(ctx context.Context, which Backlogs, step op) ([]ClearedBacklog, error) {
	var topics []names.Topic
	var err error
	switch {
	case which.Topic.Domain == names.NonPersistent:
		err = which.Topic.NotStored("a rewind")
	case which.Topic != names.Topic{}:
		var n int
		if n, err = b.Partitions(ctx, which.Topic, false); n == 0 {
			topics = append(topics, which.Topic)
		}
		topics = append(topics, partitionRange(which.Topic, 0, n)...)
	default:
		if err = b.checkNamespace(ctx, which.Namespace); err == nil {
			topics, err = b.opts.Logs.Topics(ctx, which.Namespace)
		}
	}
	if err != nil {
		return nil, err
	}
	var calls []call
	for _, name := range names.Persistent.Filter(topics) {
		calls = append(calls, call{Op: step, Topic: name, Subscription: which.Subscription})
	}
	return b.gatherCleared(ctx, calls)
}

// gatherCleared makes every call, even if some fail. A log or a subscription that is absent is passed over.
func (b *Broker) gatherCleared(ctx context.Context, calls []call) ([]ClearedBacklog, error) {
	var mu sync.Mutex
	all := []ClearedBacklog{}
	err := each(calls, func(c call) error {
		r, err := b.atOwner(ctx, c)
		if err := unlessAbsent(c.Topic, err); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, cleared := range r.Cleared {
			all = append(all, ClearedBacklog{c.Topic.String(), cleared, c.Topic})
		}
		return nil
	})
	slices.SortStableFunc(all, func(a, b ClearedBacklog) int {
		return cmp.Or(a.At.Compare(b.At), a.name.Compare(b.name), strings.Compare(a.Subscription, b.Subscription))
	})
	return all, err
}

func performCleared(ctx context.Context, t *topic.Topic, c call) ([]subscription.Cleared, error) {
	switch subscriptions := t.Subscriptions(); c.Op {
	case opRewind:
		return subscriptions.Rewind(ctx, c.Subscription, c.Cut.Asked)
	case opForgetCleared:
		return subscriptions.PurgeCleared(ctx, c.Subscription)
	default:
		return slices.DeleteFunc(subscriptions.Cleared(), func(cleared subscription.Cleared) bool {
			return c.Subscription != "" && cleared.Subscription != c.Subscription
		}), nil
	}
}

// asked returns the time of a request that can be undone, by which a rewind
// knows its parts on several topics. Each is later than the last.
func (b *Broker) asked() time.Time {
	for {
		last := b.lastAsked.Load()
		if now := max(time.Now().UnixMicro(), last+1); b.lastAsked.CompareAndSwap(last, now) {
			return time.UnixMicro(now)
		}
	}
}
