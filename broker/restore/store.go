package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"parallax/bookie"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// bookiesPrefix begins the keys that bookies write as they join.
const bookiesPrefix = "bookies/"

// undoPrefixes begin what brokers keep beside a deleted topic's log, which topiclog.Relink does not carry over.
var undoPrefixes = []string{"deleted/", "deleted-schemas/"}

// guarded is a store whose commits depend on the version of the Restoration.
type guarded struct {
	topology.Store
	version topology.Version
}

// Commit leaves the guard out of a commit that has no room for it.
func (g *guarded) Commit(ctx context.Context, ops ...topology.Op) (topology.Version, error) {
	all := append(slices.Clip(ops), topology.Check(topology.RestorationKey, g.version))
	if topology.CheckOps(all) != nil {
		all = ops
	}
	version, err := g.Store.Commit(ctx, all...)
	if errors.Is(err, topology.ErrConflict) {
		// Callers try again after a conflict, which they must not after this one.
		if now, unread := g.Get(ctx, topology.RestorationKey); unread == nil && now.Version != g.version {
			return 0, errOvertaken
		}
	}
	return version, err
}

var errOvertaken = errors.New("another restore, or a broker, has changed the metadata meanwhile")

func overtaken(err error) error {
	if errors.Is(err, topology.ErrConflict) {
		return errOvertaken
	}
	return err
}

func ownKey(key string) bool { return key == topology.RegionKey || key == topology.RestorationKey }

// bookiesKey reports whether a bookie that has joined the restored region may have written the key.
func bookiesKey(key string) bool {
	return strings.HasPrefix(key, bookiesPrefix) || strings.HasPrefix(key, bookie.TalliesPrefix)
}

func carriedOver(key string) bool {
	return !topiclog.Relinks(key) && !slices.ContainsFunc(undoPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// replace makes the store hold the records that the backup carries over and these, and leaves the spared keys alone.
func (r *Restore) replace(ctx context.Context, more []topology.Record, spared func(key string) bool) error {
	wanted := slices.DeleteFunc(slices.Clone(r.backup.Records), func(k topology.Record) bool { return !carriedOver(k.Key) || spared(k.Key) })
	wanted = append(wanted, more...)
	// A process that is being cut off may still lose a live key, which is a conflict.
	err := topology.Retry(ctx, func() error {
		stored, err := r.meta.List(ctx, "")
		if err != nil {
			return err
		}
		return r.commitAll(ctx, differences(slices.DeleteFunc(stored, func(k topology.Record) bool { return spared(k.Key) }), wanted))
	})
	if err != nil {
		return fmt.Errorf("write the metadata: %w", err)
	}
	return nil
}

func differences(stored, wanted []topology.Record) (ops []topology.Op) {
	left := map[string]topology.Record{}
	for _, k := range stored {
		left[k.Key] = k
	}
	for _, k := range wanted {
		if old := left[k.Key]; old.Version == 0 || !bytes.Equal(old.Value, k.Value) {
			ops = append(ops, topology.Put(k.Key, k.Value, old.Version))
		}
		delete(left, k.Key)
	}
	for _, k := range stored {
		if _, unwanted := left[k.Key]; unwanted {
			ops = append(ops, topology.Delete(k.Key, k.Version))
		}
	}
	return ops
}

// commitAll leaves room for the guard in each commit.
func (r *Restore) commitAll(ctx context.Context, ops []topology.Op) error {
	for len(ops) > 0 {
		n, size := 1, ops[0].Size()
		for ; n < min(len(ops), topology.MaxOps-1) && size+ops[n].Size() <= topology.MaxValueSize; n++ {
			size += ops[n].Size()
		}
		if _, err := r.meta.Commit(ctx, ops[:n]...); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}
