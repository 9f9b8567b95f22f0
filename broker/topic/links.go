package topic

import (
	"context"
	"time"

	"parallax/federation"
	"parallax/internal/telemetry"
	"parallax/replicator"
)

// Outflow is a topic's replication, for status. It costs less than a Reading.
type Outflow struct {
	Published telemetry.Rate // by this region's clients
	Copies    float64        // that bookies keep of a byte
	Links     []replicator.Reading
	// Estimated says that some lag and owed bytes are upper bounds until Locate has run.
	Estimated bool
	// Dropped and Missed are by remote region, with or without a link.
	Dropped, Missed map[string]uint64
	// Refusals say why Apache Pulsar peers are held up, by name.
	Refusals map[string]string
}

// Outflow answers from memory, with its ages as of now.
func (t *Topic) Outflow(now time.Time) Outflow {
	links, exact := t.replication.Readings(now)
	o := Outflow{Links: links, Estimated: !exact, Dropped: t.replication.Dropped(), Missed: t.replication.Missed(), Refusals: t.replication.Refusals()}
	if u := t.log.Usage(); u.Bytes > 0 {
		o.Copies = float64(u.CopyBytes) / float64(u.Bytes)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	o.Published = t.published.Rate()
	return o
}

// AwaitDelivered returns once a region has confirmed the entries addressed to it
// so far, and the replicated subscriptions as they are now. It returns at once if
// the topic does not go there. If ctx ends first, the error says what is missing.
func (t *Topic) AwaitDelivered(ctx context.Context, to string) error {
	t.Reconfigure()
	return t.replication.AwaitDelivered(ctx, to)
}

// Backfills accounts for the topic's backfills by destination, those just ordered included.
func (t *Topic) Backfills() map[string]federation.BackfillReport {
	t.Reconfigure()
	return t.replication.Backfills()
}

// SkipEntry has one of the topic's links give up the oldest entry that it owes.
func (t *Topic) SkipEntry(ctx context.Context, q replicator.Skip) (federation.Skipped, error) {
	t.Reconfigure()
	return t.replication.Skip(ctx, q)
}
