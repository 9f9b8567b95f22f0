package sync

import (
	"encoding/json"
	"hash/crc32"

	"parallax/federation"
)

const (
	// messageBytes is about the most that one message carries. A larger record goes alone.
	messageBytes = 256 << 10
	// messageRecords keeps the work that one message causes within callPatience.
	messageRecords = 500
	// buckets is how many parts the keys are compared in, so that one difference lists only its own.
	buckets = 256
)

// firstPage returns as many of the records as one message holds, and at least one if there are any.
func firstPage(records []federation.Keyed) []federation.Keyed {
	return within(records[:min(len(records), messageRecords)], func(k federation.Keyed) int {
		encoded, _ := json.Marshal(k) // sending it reports the error
		return len(encoded)
	})
}

// firstKeys is firstPage for keys and their digests.
func firstKeys(keys []string) []string {
	const digestBytes = len(`"":18446744073709551615,`)
	return within(keys, func(key string) int { return len(key) + digestBytes })
}

func within[T any](items []T, size func(T) int) []T {
	total := 0
	for i, item := range items {
		if total += size(item); total > messageBytes && i > 0 {
			return items[:i]
		}
	}
	return items
}

func bucketOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % buckets) }

// bucketSums adds up the digests, each of which covers its key, by bucket.
func bucketSums(digests map[string]uint64) []uint64 {
	sums := make([]uint64, buckets)
	for key, digest := range digests {
		sums[bucketOf(key)] += digest
	}
	return sums
}
