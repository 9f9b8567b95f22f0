package federation

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"parallax/federation/policy"
	"parallax/topology"
)

// Keyed is a record as regions exchange it.
type Keyed struct {
	Key    string        `json:"key"`
	Record policy.Record `json:"record"`
}

// Shared returns the records that other regions should have and that changed
// after since, which is 0 or an earlier upTo of any Config on this store. A peer
// must merge them in the order given, if not all at once.
func (c *Config) Shared(since uint64) (records []Keyed, upTo uint64, err error) {
	var stored []topology.Record
	c.mu.Lock()
	for key := range c.digests {
		if r := c.records[key]; uint64(r.Version) > since {
			stored = append(stored, r)
		}
	}
	upTo = uint64(c.head.version)
	c.mu.Unlock()
	records, err = decodeAll(stored)
	return records, upTo, err
}

// SharedAt is Shared for those of the keys that have a record.
func (c *Config) SharedAt(keys []string) ([]Keyed, error) {
	var stored []topology.Record
	c.mu.Lock()
	for _, key := range keys {
		if _, shared := c.digests[key]; shared {
			stored = append(stored, c.records[key])
		}
	}
	c.mu.Unlock()
	return decodeAll(stored)
}

func decodeAll(stored []topology.Record) ([]Keyed, error) {
	records := make([]Keyed, len(stored))
	for i, s := range stored {
		r, err := recordFormat.Decode(s)
		if err != nil {
			return nil, err
		}
		records[i] = Keyed{s.Key, r}
	}
	slices.SortFunc(records, compareKeyed)
	return records, nil
}

// Digests returns a hash of each shared record, by key. Two regions that have
// merged each other's copies of a record have the same.
func (c *Config) Digests() map[string]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.digests)
}

// Digest sums up Digests.
func (c *Config) Digest() (sum uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, digest := range c.digests {
		sum += digest
	}
	return sum
}

func digestOf(r topology.Record) uint64 {
	sum := sha256.Sum256(append([]byte(r.Key+"\n"), r.Value...))
	return binary.BigEndian.Uint64(sum[:])
}
