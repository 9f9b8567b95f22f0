package federation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/names"
)

// Merged is what came of a Merge.
type Merged struct {
	Changed int       // records that were stored
	Refused []Refusal // the others are merged all the same
}

// Refusal names a record that is malformed, or that cannot be taken just now.
type Refusal struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// Merge takes in records that the region named from has shared. Merging the same
// again changes nothing, so after an error the caller can simply repeat it.
//
// Where a deletion arrives for something that is still in use here, Merge keeps
// it by a write of its own, which the other regions then need to hear of.
func (c *Config) Merge(ctx context.Context, from string, records []Keyed) (Merged, error) {
	m := merger{refused: map[string]error{}, storage: newInquiry(c.storage.Load())}
	for _, k := range records {
		if err := k.check(c.local); err != nil {
			m.refused[k.Key] = err
		}
	}
	var result Merged
	for {
		err := c.transact(ctx, func(d *draft) error {
			err := m.merge(d, records)
			result.Changed = len(d.staged)
			return err
		})
		if err == nil {
			break
		}
		// The brokers are asked between two attempts, since they may write too.
		if !errors.Is(err, errAgain) {
			return Merged{}, fmt.Errorf("merging the configuration of %s: %w", from, err)
		}
		m.storage.ask(ctx)
	}
	for _, k := range records {
		if err := m.refused[k.Key]; err != nil {
			result.Refused = append(result.Refused, Refusal{k.Key, err.Error()})
		}
	}
	return result, nil
}

var errAgain = errors.New("the merge must begin again")

// merger is the state of one call of Merge.
type merger struct {
	refused map[string]error
	storage *inquiry
}

// arrival is a record that a merge has changed.
type arrival struct {
	key, kind     string
	name          []string
	before, after policy.Record
}

func (m *merger) merge(d *draft, records []Keyed) error {
	if err := d.registerEarlier(); err != nil {
		return err
	}
	was, refusals := d.view(), len(m.refused)
	arrivals, err := d.mergeAll(records, m.refused)
	if err != nil {
		return err
	}
	// Children come first, since what is kept of them decides about their parents.
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return lineage[a.kind] - lineage[b.kind] })
	k := keeper{draft: d, was: was, storage: m.storage}
	for _, a := range arrivals {
		if err := k.settle(a); err != nil {
			m.refused[a.key] = err
		}
	}
	if m.storage.pending() || len(m.refused) > refusals {
		return errAgain
	}
	return nil
}

// mergeAll stages the plain merge of the records, and adds to those refused.
func (d *draft) mergeAll(records []Keyed, refused map[string]error) (arrivals []arrival, _ error) {
	for _, k := range records {
		if refused[k.Key] != nil {
			continue
		}
		before, err := d.record(k.Key)
		if err != nil {
			return nil, err
		}
		after := policy.Merge(before, k.Record)
		if reflect.DeepEqual(after, before) {
			continue
		}
		// A rival that the merge has put in force is read here for the first time.
		if err = (Keyed{k.Key, after}).checkValues(d.config.local); err == nil {
			err = d.put(k.Key, after)
		}
		if err != nil {
			refused[k.Key] = err
			continue
		}
		kind, name, _ := parseKey(k.Key)
		arrivals = append(arrivals, arrival{k.Key, kind, name, before, after})
	}
	return arrivals, nil
}

// FirstExchange returns the namespaces that both regions have, and in which
// merging their records would change, for either, the clusters that the namespace
// or one of its topics is in. It stores nothing, and passes over malformed records.
func (c *Config) FirstExchange(peer string, theirs []Keyed) ([]names.Namespace, error) {
	ours, _, err := c.Shared(0)
	if err != nil {
		return nil, err
	}
	theirs = slices.DeleteFunc(slices.Clone(theirs), func(k Keyed) bool { return k.check(c.local) != nil })
	both := slices.Concat(ours, theirs)
	here, there := viewOf(c.local, ours), viewOf(peer, theirs)
	var changed []names.Namespace
	for _, before := range []*View{here, there} {
		after := viewOf(before.local, both)
		scopes := after.ownClusterTopics()
		for _, ns := range here.AllNamespaces() {
			scopes = append(scopes, names.Topic{Namespace: ns})
		}
		for _, t := range append(scopes, before.ownClusterTopics()...) {
			ns := t.Namespace
			if here.HasNamespace(ns) && there.HasNamespace(ns) && !slices.Equal(before.TopicReplicas(t), after.TopicReplicas(t)) {
				changed = append(changed, ns)
			}
		}
	}
	slices.SortFunc(changed, compareNamespaces)
	return slices.Compact(changed), nil
}

// viewOf returns what a region would read in the plain merge of the records.
func viewOf(region string, records []Keyed) *View {
	merged := map[string]policy.Record{}
	for _, k := range records {
		merged[k.Key] = policy.Merge(merged[k.Key], k.Record)
	}
	b := newBuilder(emptyView(region))
	for key, r := range merged {
		_ = b.applyRecord(key, r) // Merge would refuse it, so it changes nothing
	}
	v, _ := b.finish()
	return v
}
