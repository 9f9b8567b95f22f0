package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parallax/bookie"
	"parallax/broker/schema"
	"parallax/federation"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/ledger"
	"parallax/ledger/offload"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

// Sources are what a region still has, beside its backup.
type Sources struct {
	// Bookies that are Live must answer.
	Bookies ledger.Bookies
	Tier    *offload.Tier // nil without tiered storage
	// AskPeers is nil in a region that does not sync.
	AskPeers func(context.Context, *federation.Config) []Answer
}

// Report says what a restore has found.
type Report struct {
	Cluster  string    `json:"cluster"`
	Identity string    `json:"identity"`
	Taken    time.Time `json:"backupTaken"`
	// Bookies answered. Away are those that the backup counts on and that did not.
	Bookies []string `json:"bookies"`
	Away    []string `json:"bookiesAway"`
	topiclog.Findings
	Peers []Peer `json:"peers"`
	// Partitioned lists the partitioned topics whose count was raised to cover the partitions found, or needs to be.
	Partitioned []Partitioned `json:"partitioned"`
	// MissingNamespaces have topics, and are in neither the backup nor a peer's configuration.
	MissingNamespaces []string `json:"missingNamespaces"`
	// LostSchemas were registered since the backup, and stored messages name them.
	LostSchemas []schema.Lost `json:"lostSchemas"`
}

// ErrLoss is in the error of a Rebuild that stopped because its Report has Losses.
var ErrLoss = errors.New("some of what the region stored was not found")

// Rebuild is the second stage. With ErrLoss it still returns a Report.
func (r *Restore) Rebuild(ctx context.Context, from Sources) (*Report, error) {
	report := &Report{
		Cluster: r.Region.Name, Identity: r.Region.Identity, Taken: r.backup.Taken,
		Bookies: []string{}, Away: []string{}, Peers: []Peer{}, Partitioned: []Partitioned{}, MissingNamespaces: []string{},
		LostSchemas: []schema.Lost{},
	}
	search := topiclog.RelinkOptions{Backup: r.backup.Records, Ledgers: ledger.NewClient(r.Region.Name, r.Meta(), from.Bookies), Tier: from.Tier}
	var named schema.Named
	search.WithSchema = func(t names.Topic, e entry.Entry) { named.Note(t, wire.SchemaVersion(e.Body())) }
	for _, m := range from.Bookies.Members() {
		if m.Live {
			search.Bookies, report.Bookies = append(search.Bookies, m.ID), append(report.Bookies, m.Name)
		} else if m.Standing != bookie.Lost {
			search.Away, report.Away = true, append(report.Away, m.Name)
		}
	}
	slices.Sort(report.Bookies)
	slices.Sort(report.Away)
	// The search can take long, so what would stop the restore after it is found out first.
	if err := r.withConfig(ctx, func(c *federation.Config) error { _, _, err := r.askPeers(ctx, c, from); return err }); err != nil {
		return nil, err
	}
	found, err := topiclog.Relink(ctx, search)
	if err != nil {
		return nil, fmt.Errorf("search for the region's ledgers: %w", err)
	}
	if report.Findings = found.Findings; len(found.Losses) > 0 && !r.options.AcceptLoss {
		return report, fault.New(fault.Precondition, "%w: start the bookies that are missing and run again, or do without it by --accept-loss", ErrLoss)
	}
	if err := r.replace(ctx, found.Records, func(key string) bool { return ownKey(key) || bookiesKey(key) }); err != nil {
		return nil, err
	}
	if report.LostSchemas, err = named.SetAside(ctx, r.Meta()); err != nil {
		return nil, fmt.Errorf("set aside the numbers of lost schemas: %w", err)
	}
	if err := found.Refill(ctx, r.Meta()); err != nil {
		return nil, err
	}
	if err := r.withConfig(ctx, func(c *federation.Config) error { return r.catchUp(ctx, c, from, found, report) }); err != nil {
		return nil, err
	}
	r.Record.Whole = len(found.Losses) == 0 && !search.Away
	return report, r.advance(ctx, topology.StageHeld)
}

func (r *Restore) withConfig(ctx context.Context, use func(*federation.Config) error) error {
	c, err := federation.Open(ctx, r.Meta(), r.Region.Name, nil)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}
