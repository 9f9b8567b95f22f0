package sync

import (
	"context"
	"errors"
	"maps"
	"slices"

	"parallax/federation"
)

// reconcile takes the peer's records that differ from ours, and returns ours that differ still.
func (l *link) reconcile(ctx context.Context) (lacking []federation.Keyed, untaken []federation.Refusal, err error) {
	ours := l.config.Digests()
	theirs, differing, err := l.listDiffering(ctx, bucketSums(ours))
	if err != nil {
		return nil, nil, err
	}
	records, err := l.fetch(ctx, keysAfter(theirs, "", func(key string) bool { return theirs[key] != ours[key] }))
	if err != nil {
		return nil, nil, err
	}
	if len(records) > 0 {
		if untaken, err = l.take(ctx, l.region, records); err != nil {
			return nil, nil, err
		}
		l.broker.Spread(ctx)
		ours = l.config.Digests()
	}
	lacking, err = l.config.SharedAt(keysAfter(ours, "", func(key string) bool { return differing[bucketOf(key)] && theirs[key] != ours[key] }))
	return lacking, untaken, err
}

// listDiffering returns the peer's digests in the buckets whose sums are not ours, and those buckets.
func (l *link) listDiffering(ctx context.Context, sums []uint64) (digests map[string]uint64, differing map[int]bool, err error) {
	digests, differing = map[string]uint64{}, map[int]bool{}
	for after := ""; ; {
		answer, err := call(ctx, l, listCall, comparison{l.to, sums, after})
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(digests, answer.Digests)
		for _, bucket := range answer.Buckets {
			differing[bucket] = true
		}
		if answer.Last <= after {
			return digests, differing, nil
		}
		after = answer.Last
	}
}

func (l *link) fetch(ctx context.Context, keys []string) (records []federation.Keyed, err error) {
	for len(keys) > 0 {
		asked := firstKeys(keys[:min(len(keys), messageRecords)])
		p, err := call(ctx, l, fetchCall, wish{l.to, asked})
		if err != nil {
			return nil, err
		}
		records = append(records, p.Records...)
		if !p.More {
			keys = keys[len(asked):]
			continue
		}
		left := len(keys)
		keys = slices.DeleteFunc(keys, func(key string) bool {
			return slices.ContainsFunc(p.Records, func(k federation.Keyed) bool { return k.Key == key })
		})
		if len(keys) == left {
			return nil, errors.New("the peer answers with none of the records that it is asked for")
		}
	}
	return records, nil
}
