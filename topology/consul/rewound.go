package consul

import (
	"context"
	"fmt"

	"github.com/hashicorp/consul/api"

	"parallax/internal/fault"
	"parallax/topology"
)

// A key's index never falls, unless Consul's data is replaced by an older copy. An
// anchored store knows the indexes of two keys that it has written: its witness,
// and anchoredKey, which shows a copy from before the process had a witness.

// anchoredKey is rewritten by each store as it is anchored. It is outside the alphabet of the store's keys.
const anchoredKey = ".anchored"

// fallen returns the evidence that a key which was read has a lower index than this process gave it before, or "".
func (s *Store) fallen(found api.KVPairs, a *anchor, witnessed uint64) string {
	for _, pair := range found {
		if pair.Key == s.writer.witness && pair.ModifyIndex < witnessed || pair.Key == s.root+anchoredKey && pair.ModifyIndex < a.index {
			return fmt.Sprintf("Consul has an older %s than a running process had written", pair.Key)
		}
	}
	return ""
}

// endRewound ends the process, and with new evidence first tells the region's others, as MarkRewound and Evict do.
func (s *Store) endRewound(ctx context.Context, a *anchor, region, restored topology.Record, evidence string) error {
	r, err := topology.DecodeRestoration(restored)
	if err != nil || r.Rewound == "" && evidence == "" {
		return err
	}
	if r.Rewound == "" {
		r.Rewound = evidence
		txn := translate(s.root, "", []topology.Op{r.Put(restored.Version), topology.Check(topology.RegionKey, region.Version)})
		// If this fails, another process has done it, or the bookies' tallies will.
		_, _ = s.apply(ctx, append(txn, s.eviction())...)
	}
	// Callers take it as Consul being away, and so leave everything as it is.
	err = fault.New(fault.Unavailable, "%w", r.CheckCurrent())
	a.superseded(err)
	return err
}
