package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"parallax/broker/subscription"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// broadcastTimeout is how long a call to all the other brokers waits for a silent one.
const broadcastTimeout = time.Second

func (b *Broker) onTopic(ctx context.Context, name names.Topic, c call) (result, error) {
	c.Topic = name
	return b.atOwner(ctx, c)
}

// atOwner makes a call where its subject is served, following the subject if it moves first.
func (b *Broker) atOwner(ctx context.Context, c call) (result, error) {
	for {
		found, err := b.locate(ctx, c.point())
		if err != nil {
			return result{}, err
		}
		var r result
		if found.here != nil {
			r, err = b.perform(ctx, found.here, c)
		} else {
			r, err = b.peers.call(ctx, found.elsewhere.Member, c)
		}
		if !errors.Is(err, errMoved) {
			return r, err
		}
		if !clock.Sleep(ctx, recheck/4) {
			return result{}, err
		}
	}
}

// onParts makes a call on a topic, or on each of its partitions, and returns
// the results of those that took it. If none did, an error of the excused kind
// is the answer; otherwise it is passed over.
func (b *Broker) onParts(ctx context.Context, name names.Topic, c call, excused fault.Kind) (map[names.Topic]result, error) {
	n, err := b.Partitions(ctx, name, c.Create == always)
	if err != nil {
		return nil, err
	}
	parts := []names.Topic{name}
	if n > 0 {
		parts = partitionRange(name, 0, n)
	}
	if n > 1 && (subscription.NamesMessage(c.Start.ID) || subscription.NamesMessage(c.Target.ID)) { // it would be foreign to all partitions but one
		return nil, fault.New(fault.NotAllowed, "a message id belongs to one partition: name that partition of %s, or give a time", name)
	}
	if c.Create == never && b.checkServed(b.opts.Federation.View(), name) == nil {
		c.Create = ifPartition
	}

	var mu sync.Mutex
	var excuse error
	results := map[names.Topic]result{}
	err = each(parts, func(part names.Topic) error {
		r, err := b.onTopic(ctx, part, c)
		mu.Lock()
		defer mu.Unlock()
		switch kind := fault.KindOf(err); {
		case err == nil:
			results[part] = r
		case kind == fault.NotFound && n > 0: // a partition that was never used has no log
		case kind == excused && kind != fault.Internal:
			excuse = err
		default:
			return err
		}
		return nil
	})
	if err == nil && len(results) == 0 {
		err = excuse
	}
	return results, err
}

// noExcuse has onParts pass over no error.
const noExcuse = fault.Internal

// partsOf lists, in order, the names under which onParts may give results.
func (b *Broker) partsOf(name names.Topic) []names.Topic {
	return append(partitionRange(name, 0, b.opts.Federation.View().Partitions(name)), name)
}

// onOne makes a call that has no meaning across partitions. On a partitioned
// topic's name it is an error of the given kind, which begins with what.
func (b *Broker) onOne(ctx context.Context, name names.Topic, c call, what string, refusal fault.Kind) (result, error) {
	n, err := b.Partitions(ctx, name, false)
	if err != nil {
		return result{}, err
	}
	if n > 0 {
		return result{}, fault.New(refusal, "%s is not allowed on a partitioned topic: name one of its partitions, such as %s", what, name.Partition(0))
	}
	results, err := b.onParts(ctx, name, c, noExcuse)
	return results[name], err
}

// onLogs takes a step on those of the topics that have a log.
func (b *Broker) onLogs(ctx context.Context, topics []names.Topic, step call) error {
	return each(topics, func(name names.Topic) error {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		_, err := b.onTopic(ctx, name, step)
		return unlessNotFound(err)
	})
}

// onAllTopics makes a call on each topic that has a log, even if it fails on some.
// A topic without the call's subscription is passed over.
func (b *Broker) onAllTopics(ctx context.Context, ns names.Namespace, only *names.Bundle, c call) error {
	if err := b.checkNamespace(ctx, ns); err != nil {
		return err
	}
	if only != nil {
		if err := b.checkBundle(ctx, *only); err != nil {
			return err
		}
	}
	topics, err := b.opts.Logs.Topics(ctx, ns)
	if err != nil {
		return err
	}
	if c.Cut.All { // a non-persistent topic has no backlog to clear
		topics = names.Persistent.Filter(topics)
	}
	return each(topics, func(name names.Topic) error {
		if only != nil && !only.Contains(name) {
			return nil
		}
		_, err := b.onTopic(ctx, name, c)
		return unlessAbsent(name, err)
	})
}

// atBundles makes a call about each of the bundles, and returns their owners' results.
func (b *Broker) atBundles(ctx context.Context, bundles []BundleOwner, c call) ([]result, error) {
	return gather(bundles, func(o BundleOwner) ([]result, error) {
		c := c
		c.Bundle = o.Bundle
		r, err := b.atOwner(ctx, c)
		return []result{r}, err
	})
}

// callOthers makes a call at every other live broker, and returns the results that came in time.
func (b *Broker) callOthers(ctx context.Context, c call) map[string]result {
	return b.callOthersWithin(ctx, broadcastTimeout, c)
}

func (b *Broker) callOthersWithin(ctx context.Context, timeout time.Duration, c call) map[string]result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var mu sync.Mutex
	results := map[string]result{}
	err := each(b.Brokers(), func(m Member) error {
		if m.Name == b.opts.Name {
			return nil
		}
		r, err := b.peers.call(ctx, m, c)
		if err != nil {
			return fmt.Errorf("%s at %s: %w", c.Op, m.Name, err)
		}
		mu.Lock()
		defer mu.Unlock()
		results[m.Name] = r
		return nil
	})
	if err != nil {
		b.opts.Log.Debug("a broker did not answer", "error", err)
	}
	return results
}
