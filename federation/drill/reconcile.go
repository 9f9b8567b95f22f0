package drill

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/federation/drill/audit"
	"parallax/internal/prose"
)

// reconcile lets all come to rest, and reads every region's log. While entries
// are still owed it reads none, since those would pass for lost.
func (d *Drill) reconcile(ctx context.Context) error {
	d.diary.enter(stageReconcile)
	sides := d.canaries.all()
	for _, s := range sides {
		if err := d.finish(ctx, s); err != nil {
			return err
		}
		if err := d.canaries.refusals(s); err != nil {
			d.diary.say("%s", oneLine(err))
		}
	}
	for _, s := range sides[1:] {
		s.close()
	}
	if err := d.await(ctx, "the last canaries to cross", func(ctx context.Context) error { return d.links.drained(ctx, d.regions) }); err != nil {
		return err
	}
	if err := d.await(ctx, "the consumer to get the last canaries", d.consumed); err != nil {
		return err
	}
	d.canaries.close()

	d.diary.doing("reading every region's log")
	logs := make([]audit.Log, len(d.regions))
	err := d.atlas.each(d.regions, func(name string, r region) (err error) {
		log := &logs[slices.Index(d.regions, name)]
		log.Region, log.Topic = name, d.topic.String()
		if log.Records, err = d.readLog(ctx, r); err != nil {
			log.Error = oneLine(err)
		}
		return err
	})
	d.diary.edit(func(h *audit.History) { h.Logs = logs })
	if err != nil {
		return fmt.Errorf("reading the logs: %w", err)
	}
	var read []string
	for _, log := range logs {
		read = append(read, fmt.Sprintf("%d in %s", len(log.Records), log.Region))
	}
	d.diary.say("read every stored canary: %s", prose.List(read))
	return nil
}

func (d *Drill) consumed(ctx context.Context) error {
	state, err := d.stateAt(ctx, d.anyRegion()) // a scenario that failed may have missed a move
	if err != nil {
		return err
	}
	stats, err := d.links.stats(ctx, d.atlas.through(state.Active))
	switch s, has := stats.Subscriptions[subscription]; {
	case err != nil:
		return err
	case !has:
		return fmt.Errorf("%s does not have the subscription", state.Active)
	case s.Backlog > 0:
		return fmt.Errorf("%d are not acknowledged in %s", s.Backlog, state.Active)
	}
	return nil
}

// readLog reads up to the last id, and does not ask HasNext, which takes an error for the end.
func (d *Drill) readLog(ctx context.Context, r region) (records []audit.Record, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, d.o.Patience, fmt.Errorf("%v have passed", d.o.Patience))
	defer cancel()
	url, err := r.directURL(ctx)
	if err != nil {
		return nil, err
	}
	client, err := d.o.Connect(url, d.o.Patience)
	if err != nil {
		return nil, err
	}
	defer closeClient(client)
	reader, err := abandonable(ctx, func() (pulsar.Reader, error) {
		return client.CreateReader(pulsar.ReaderOptions{Topic: d.topic.String(), StartMessageID: pulsar.EarliestMessageID()})
	})
	if err != nil {
		return nil, fmt.Errorf("opening a reader at %s: %w", url, err)
	}
	last, err := abandonable(ctx, reader.GetLastMessageID)
	if err != nil {
		return nil, fmt.Errorf("asking for the last id: %w", err)
	}
	for done := last.EntryID() < 0; !done; {
		m, err := reader.Next(ctx)
		if err != nil {
			return records, fmt.Errorf("after %d messages, short of %s: %w", len(records), last, err)
		}
		records = append(records, audit.Record{Message: parsePayload(m.Payload()), From: m.GetReplicatedFrom()})
		done = m.ID().LedgerID() == last.LedgerID() && m.ID().EntryID() == last.EntryID()
	}
	return records, nil
}
