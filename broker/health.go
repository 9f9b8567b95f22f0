package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"parallax/internal/entry"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/ledger/upkeep"
)

const healthTimeout = 10 * time.Second

// HealthCheck writes an entry to a new topic, reads it back from the bookies and
// deletes the topic. So it needs the metadata too. Concurrent calls share one check.
func (b *Broker) HealthCheck(ctx context.Context) error {
	if err := b.Ready(); err != nil {
		return err
	}
	_, err, _ := b.health.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), healthTimeout)
		defer cancel()
		return nil, b.writeAndRead(ctx)
	})
	if err != nil {
		return fmt.Errorf("health check: %w", err)
	}
	return nil
}

func (b *Broker) writeAndRead(ctx context.Context) error {
	// No tenant can have this name, so no client can reach the namespace.
	ns := names.Namespace{Tenant: "health check", Name: b.opts.Name}
	name := names.Topic{Domain: names.Persistent, Namespace: ns, Local: "probe"}
	logs, err := b.opts.Logs.OpenBundle(ctx, names.EvenBundles(ns, 1)[0])
	if err != nil {
		return err
	}
	if err := b.probe(ctx, logs, name); err != nil {
		return errors.Join(err, logs.Close(ctx)) // the next check removes what this one left
	}
	return logs.Delete(ctx)
}

func (b *Broker) probe(ctx context.Context, logs *topiclog.Bundle, name names.Topic) error {
	log, err := logs.Open(ctx, name, true)
	if err != nil {
		return err
	}
	body := []byte(rand.Text())
	at, _, err := log.Append([]entry.Draft{{Messages: 1, Local: true, Route: entry.AppendOrigin(nil, b.opts.Region.Name), Body: body}})
	if err == nil {
		err = log.WaitStored(ctx, at+1)
	}
	if err = errors.Join(err, log.Close(ctx)); err != nil {
		return err
	}

	// Opened again, the topic has nothing in the cache.
	if log, err = logs.Open(ctx, name, false); err != nil {
		return err
	}
	read, err := log.Read(ctx, at, topiclog.Limit{Entries: 1}, nil)
	if err == nil && (len(read) != 1 || !bytes.Equal(read[0].Body(), body)) {
		err = errors.New("the entry that was written did not come back")
	}
	return errors.Join(err, log.Delete(ctx, nil))
}

// RepairProgress returns the repair work of each broker that answers, by its name.
func (b *Broker) RepairProgress(ctx context.Context) map[string]upkeep.Progress {
	results := b.callOthers(ctx, call{Op: opRepair})
	results[b.opts.Name], _ = b.answer(ctx, call{Op: opRepair})
	all := map[string]upkeep.Progress{}
	for name, r := range results {
		if r.Repair != nil {
			all[name] = *r.Repair
		}
	}
	return all
}
