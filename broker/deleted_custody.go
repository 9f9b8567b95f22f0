package broker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"parallax/broker/topic"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// custodyPause is how soon a full disk is noticed. It leaves the collector time to free what was last given up.
const custodyPause = 2 * time.Second

var (
	deletedTopics  = telemetry.Metric{Name: "parallax_deleted_topics", Help: "Deleted topics that can be restored. One broker of a region reports them all."}
	deletedBytes   = telemetry.Metric{Name: "parallax_deleted_topics_bytes", Help: "Bytes that deleted topics keep, counting one copy. One broker of a region reports them all."}
	deletedPurged  = telemetry.Metric{Name: "parallax_deleted_topics_purged_total", Help: "Deleted topics that were given up for good, by reason."}
	clearedEntries = telemetry.Metric{Name: "parallax_cleared_backlog_entries", Help: "Entries that subscriptions have had cleared, and that a rewind can bring back."}
)

// purgeReason is why a deleted topic is given up.
type purgeReason uint8

const (
	purgedByTime purgeReason = iota
	purgedByOperator
	purgedForSpace
)

var purgeReasons = [...]string{"expired", "operator", "disk_full"}

// custody is the care of the region's deleted topics: their expiry, and the repair
// of their ledgers. They may have no namespace, and so no bundle. It falls to the
// Leader, and it does no harm if two take themselves for that.
type custody struct {
	stale         atomic.Bool // this broker has changed them since its last round
	topics, bytes atomic.Uint64
	purged        [len(purgeReasons)]atomic.Uint64
}

// keepCustody also has cleared backlogs give way to a full disk, until the broker stops.
func (b *Broker) keepCustody() {
	ticker := time.NewTicker(min(custodyPause, b.opts.SweepInterval))
	defer ticker.Stop()
	for last, failing := (time.Time{}), false; ; {
		select {
		case <-ticker.C:
		case <-b.life.Done():
			return
		}
		full := b.diskFull()
		if full {
			for _, t := range b.loadedTopics() {
				t.ForgetCleared("the disk is full")
			}
		}
		if !b.custody.stale.Swap(false) && !full && time.Since(last) < b.opts.SweepInterval {
			continue
		}
		last = time.Now()
		err := b.tendDeleted(full)
		if err != nil && !failing && b.life.Err() == nil {
			b.opts.Log.Warn("cannot look after the deleted topics; will try again", "error", err)
		}
		failing = err != nil
	}
}

// tendDeleted is one round. On a full disk it gives up the older half of the bytes that bookies keep.
func (b *Broker) tendDeleted(diskFull bool) (err error) {
	ctx, cancel := context.WithTimeout(b.life, stepTimeout)
	defer cancel()
	var all []*deletion
	var rest, kept []topiclog.Kept
	if leader, known := b.Leader(); known && leader.Name == b.opts.Name {
		if all, rest, err = b.deletions(ctx, names.Namespace{}); err != nil {
			return err
		}
	}
	var topics, bytes, onDisk, freed uint64
	for _, d := range all {
		onDisk += d.onDisk()
	}
	for _, d := range all {
		size, why := d.onDisk(), purgedByTime
		if time.Now().Before(d.Until) {
			why = purgedForSpace
		}
		if why == purgedByTime || diskFull && size > 0 && 2*freed < onDisk {
			failure := b.purge(ctx, d, why)
			if err = errors.Join(err, failure); failure == nil {
				freed += size
				continue
			}
		}
		bytes += d.describe().Bytes
		if kept = append(kept, d.logs...); d.restorable(b.opts.Federation.View()) {
			topics++
		}
	}
	b.custody.topics.Store(topics)
	b.custody.bytes.Store(bytes)
	return errors.Join(err, b.opts.Logs.LookAfter(ctx, kept), each(rest, func(k topiclog.Kept) error { return b.tidyKept(ctx, k) }))
}

// onDisk returns the bytes that purging it would free on bookies, counting one copy.
func (d *deletion) onDisk() (n uint64) {
	for _, k := range d.logs {
		n += k.Bytes - min(k.Tiered, k.Bytes)
	}
	return n
}

// tidyKept removes a log that no deletion has any more.
func (b *Broker) tidyKept(ctx context.Context, k topiclog.Kept) (err error) {
	if k.Spent == nil {
		_, err = b.opts.Logs.Purge(ctx, k)
	} else if err = b.opts.Logs.Tidy(ctx, k); errors.Is(err, topology.ErrConflict) {
		return nil // another broker is at it
	}
	return err
}

// purge gives up a deletion. Its period ends first, so that one cut short is not restored in part.
func (b *Broker) purge(ctx context.Context, d *deletion, why purgeReason) error {
	d.Until = time.Time{}
	if err := b.rewriteDeletion(ctx, d); err != nil {
		return err
	}
	err := each(d.logs, func(k topiclog.Kept) error {
		_, err := b.opts.Logs.Purge(ctx, k)
		return err
	})
	if err == nil {
		err = b.endDeletion(ctx, d)
	}
	if err != nil || len(d.logs) == 0 {
		return err
	}
	level, t := slog.LevelInfo, d.describe()
	if why == purgedForSpace {
		level = slog.LevelWarn
	}
	b.custody.purged[why].Add(1)
	b.opts.Log.Log(ctx, level, "a deleted topic can no longer be restored", "topic", d.Topic, "id", d.ID, "entries", t.Entries, "bytes", t.Bytes, "why", purgeReasons[why])
	return nil
}

func (b *Broker) collectUndo(s *telemetry.Scrape, topics []*topic.Topic) {
	var cleared uint64
	for _, t := range topics {
		for _, c := range t.Subscriptions().Cleared() {
			cleared += c.Entries
		}
	}
	s.Gauge(&clearedEntries, s.Labels(), float64(cleared))
	s.Gauge(&deletedTopics, s.Labels(), float64(b.custody.topics.Load()))
	s.Gauge(&deletedBytes, s.Labels(), float64(b.custody.bytes.Load()))
	for why, reason := range purgeReasons {
		s.Counter(&deletedPurged, s.Labels("reason", reason), float64(b.custody.purged[why].Load()))
	}
}
