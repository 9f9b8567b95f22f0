package topiclog

import (
	"context"
	"fmt"
	"strings"

	"parallax/ledger"
	"parallax/ledger/topiclog/statelog"
	"parallax/topology"
)

// Ledgers reads, consistently, which ledgers the owner named in a ledger's label
// has on bookies. It returns none only if the owner is definitely gone or has none.
func Ledgers(ctx context.Context, meta topology.Store, owner string) ([]int64, error) {
	recorded, err := Recorded(ctx, meta, owner)
	return ledgerIDs(recorded), err
}

func ledgerIDs(ledgers []ledger.Metadata) (ids []int64) {
	for _, m := range ledgers {
		ids = append(ids, m.ID)
	}
	return ids
}

// Recorded is Ledgers with all their metadata.
func Recorded(ctx context.Context, meta topology.Store, owner string) ([]ledger.Metadata, error) {
	if strings.HasPrefix(owner, statelog.Prefix) {
		stored, err := meta.Get(ctx, owner)
		if err != nil {
			return nil, err
		}
		return statelog.LedgersIn(stored)
	}
	if !strings.HasPrefix(owner, topicsPrefix) {
		return nil, fmt.Errorf("ledger owner %q is neither a topic nor a state log", owner)
	}
	return ledgersOf(owned(ctx, meta, owner))
}

func ledgersOf(chains []ownedChain, err error) (ledgers []ledger.Metadata, _ error) {
	for _, c := range chains {
		ledgers = append(ledgers, c.ledgers()...)
	}
	return ledgers, err
}

// Listed is a topic's record, without its pages. A topic has the same ledgers for
// as long as its record has the same version.
type Listed topology.Record

// Ledgers returns ledgers that the topic had on bookies. It leaves out those in
// pages, and all if the record cannot be read, so it proves none to be gone.
func (l Listed) Ledgers() []int64 {
	r, err := recordFormat.Decode(topology.Record(l))
	if err != nil {
		return nil
	}
	return ledgerIDs(ownedChain{r, r.Ledgers}.ledgers())
}

// List reads, consistently, every topic's record, by its key. One that shares its
// key with a kept or a moved log is left out.
func List(ctx context.Context, meta topology.Store) (map[string]Listed, error) {
	records, err := meta.List(ctx, topicsPrefix)
	if err != nil {
		return nil, fmt.Errorf("list the region's topics: %w", err)
	}
	listed := make(map[string]Listed, len(records))
	for _, r := range records {
		listed[r.Key] = Listed(r)
	}
	for _, r := range records {
		if key := parentKey(r.Key); strings.HasPrefix(r.Key, key+keptInfix) || strings.HasPrefix(r.Key, key+movedInfix) {
			delete(listed, key)
		}
	}
	return listed, nil
}

// Inventory reads, consistently, every ledger of the region, by the key of its
// owner. One record that cannot be read is an error, since it may name any bookie.
func Inventory(ctx context.Context, meta topology.Store) (map[string][]ledger.Metadata, error) {
	topics, err := meta.List(ctx, topicsPrefix)
	if err != nil {
		return nil, fmt.Errorf("list the region's topics: %w", err)
	}
	states, err := meta.List(ctx, statelog.Prefix)
	if err != nil {
		return nil, fmt.Errorf("list the region's state logs: %w", err)
	}
	all := map[string][]ledger.Metadata{}
	for key, found := range byRecordKey(topics) {
		if all[key], err = ledgersOf(found.chains()); err != nil {
			return nil, err
		}
	}
	for _, stored := range states {
		if all[stored.Key], err = statelog.LedgersIn(stored); err != nil {
			return nil, err
		}
	}
	for key, ledgers := range all {
		for _, m := range ledgers {
			if err := m.Check(); err != nil {
				return nil, fmt.Errorf("metadata record %q: %w", key, err)
			}
		}
	}
	return all, nil
}

// byRecordKey sorts keys from under topicsPrefix by the record that they belong to.
func byRecordKey(records []topology.Record) map[string]listing {
	const slashes = 4 // in topics/TENANT/NAMESPACE/HASH/NAME
	topics := map[string]listing{}
	for _, r := range records {
		key := r.Key
		if strings.Count(key, "/") > slashes {
			key = key[:strings.LastIndexByte(key, '/')]
		}
		found := topics[key]
		if key == r.Key {
			found.record = r
		} else {
			found.addPage(r)
		}
		topics[key] = found
	}
	return topics
}
