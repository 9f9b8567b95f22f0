package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"parallax/broker/restore"
	"parallax/federation/policy"
	"parallax/internal/config"
	"parallax/internal/node"
	"parallax/internal/prose"
	"parallax/topology"
	"parallax/topology/backup"
)

// restoring is the command that restores a region's metadata.
type restoring struct {
	server
	node.RestoreOptions
	fromStore bool
}

func (a *admin) restoreMetadata() *cobra.Command {
	var r restoring
	cmd := command("restore FILE", "Restore a stopped region's metadata from a backup, and find what was stored since",
		"admin metadata restore us-west.backup --cluster us-west --consul 127.0.0.1:8500 --bookies 3",
		func(cmd *cobra.Command, args []string) error {
			return r.run(cmd, args[0], call{out: cmd.OutOrStdout(), asJSON: a.asJSON})
		})
	cmd.Long = cmd.Short + `.

It works on Consul, or with --data on the directory of a standalone region, and
calls no broker: stop them first. Give it the brokers' settings, by which it
reaches bookies, peers and tiered storage. In Consul it loads the backup and then
waits for the bookies, which must be started again.

The region gets a new identity, and deletes nothing until "metadata collect". If
the command is interrupted, no broker starts until it has been run again.

If all that is left is a snapshot of Consul or an older metadata directory, put
that back and give --from-store, which first makes FILE out of it.

` + precedence
	r.addFlags(cmd, slog.LevelError)
	flags := cmd.Flags()
	flags.StringVarP(&r.file, "config", "c", "", "the brokers' settings file")
	r.setting(cmd, config.KeyCluster, "cluster", "", "", "the region's `name`, which must be the backup's")
	r.setting(cmd, config.KeyMetadataURL, "consul", "", "", consulUsage)
	flags.StringVar(&r.dir, "data", "", "the data `directory` of a region in one process, in place of Consul")
	flags.IntVar(&r.Bookies, "bookies", 0, "how many bookies the region has now, those added since the backup included (required with Consul)")
	flags.DurationVar(&r.Patience, "wait", 10*time.Minute, "how long to wait for them")
	flags.StringArrayVar(&r.Peers, "peer", nil, "the web `URL` of a region that has joined or moved since the backup; may be repeated")
	flags.BoolVar(&r.WithoutPeers, "without-peers", false, "go on with the backup's configuration if no peer answers")
	flags.BoolVar(&r.Overwrite, "overwrite", false, "replace metadata that is still there")
	flags.BoolVar(&r.fromStore, "from-store", false, "first write FILE, which must be new, from the metadata that is there; implies --overwrite")
	flags.BoolVar(&r.Finalize, "finalize", false, "raise a backup of an older format level, which ends rolling back")
	flags.BoolVar(&r.AcceptLoss, "accept-loss", false, "finish although messages or state that a topic needs were not found")
	flags.BoolVar(&r.DryRun, "dry-run", false, "only check the file and the store")
	cmd.MarkFlagsMutuallyExclusive("data", "consul")
	cmd.MarkFlagsMutuallyExclusive("data", "bookies")
	return cmd
}

func (r *restoring) check(cmd *cobra.Command) error {
	for _, name := range []string{"admin-url", "region"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("a restore calls no broker, so it takes no --%s: give --consul or --data", name)
		}
	}
	for _, url := range r.Peers {
		if err := policy.CheckServiceURL(url); err != nil && policy.CheckServiceURLTLS(url) != nil {
			return fmt.Errorf("--peer: %w", err)
		}
	}
	if r.dir == "" && r.Bookies < 1 {
		return errors.New("give --bookies with the number of the region's bookies, or --data for a region in one process")
	}
	return nil
}

func (r *restoring) run(cmd *cobra.Command, path string, c call) error {
	if err := r.check(cmd); err != nil {
		return usageError(cmd, err)
	}
	if err := r.readFile(path); err != nil {
		return err
	}
	if r.dir == "" {
		r.role = config.Broker
	}
	o, err := r.options(cmd)
	if err == nil && r.dir != "" {
		err = r.setDir(&o, "")
	}
	if err != nil {
		return err
	}
	r.Cluster, r.Progress = o.Config.Cluster, func(text string) { note(cmd, "%s", text) }
	if r.fromStore {
		if err := r.takeFromStore(cmd.Context(), o, path); err != nil {
			return err
		}
	}
	report, err := node.Restore(cmd.Context(), o, r.RestoreOptions)
	switch {
	case errors.Is(err, restore.ErrLoss):
		return errors.Join(c.report(report, findingLines(report)), err)
	case err != nil:
		return err
	case r.DryRun && r.fromStore:
		return c.report(summarize(path, r.Backup), []string{fmt.Sprintf("%s can be restored from the metadata that is there. Nothing was changed.", r.Cluster)})
	case r.DryRun:
		return c.report(summarize(path, r.Backup), []string{fmt.Sprintf("%s is a whole backup of %s from %s, and can be restored. Nothing was changed.",
			path, r.Cluster, r.Backup.Taken.Format(time.RFC3339))})
	}
	return c.report(report, append(findingLines(report), "",
		fmt.Sprintf("%s is restored from its backup of %s, with the identity %s. Start its brokers.", r.Cluster, report.Taken.Format(time.RFC3339), report.Identity),
		fmt.Sprintf("Nothing is deleted until %q: once the topics are as they should be, see what would go with --dry-run.", topology.CollectCommand)))
}

// readFile reads the backup, or with --from-store makes sure that there is none to write over.
func (r *restoring) readFile(path string) error {
	if r.fromStore {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists: name a new file, or to restore from this one, give --overwrite in place of --from-store", path)
		}
		return checkReplaceable(path)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if r.Backup, err = backup.Decode(file); err != nil {
		return fmt.Errorf("%s cannot be restored: %w", path, err)
	}
	return nil
}

// takeFromStore makes the backup out of the metadata that the restore replaces. An interrupted one then has only the file.
func (r *restoring) takeFromStore(ctx context.Context, o node.Options, path string) error {
	taken, err := node.ReadStore(ctx, o)
	if err != nil {
		return fmt.Errorf("--from-store: %w", err)
	}
	file, err := taken.Encode()
	if err != nil {
		return err
	}
	if r.Backup, err = backup.Decode(file); err != nil { // for its checksum
		return err
	}
	r.Overwrite = true
	trial := r.RestoreOptions
	trial.DryRun = true
	if _, err := node.Restore(ctx, o, trial); err != nil || r.DryRun {
		return err
	}
	if err := writePrivately(path, file); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	r.Progress(fmt.Sprintf("Wrote %s, which holds secrets. To run this restore again, give that file, and --overwrite in place of --from-store.", path))
	return nil
}

// namedInReport is how many topics a line spells out. JSON has them all.
const namedInReport = 10

func someOf(names []string) string {
	if len(names) > namedInReport {
		names = append(names[:namedInReport:namedInReport], fmt.Sprintf("%d more", len(names)-namedInReport))
	}
	return prose.List(names)
}

func findingLines(r *restore.Report) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	add("Searched %s: %s", prose.Count(len(r.Bookies), "bookie", "bookies"), prose.List(r.Bookies))
	if len(r.Away) > 0 {
		add("In the backup, and not searched: %s. Start each, or decommission it if it is gone", prose.List(r.Away))
	}
	add("Found %s and %s", prose.Count(r.Topics, "topic", "topics"), prose.Count(r.StateLogs, "state log", "state logs"))
	add("Ledgers: %d, of which %d newer than the backup, %d offloaded and %d compacted; %d trimmed since", r.Ledgers, r.Newer, r.Offloaded, r.Compacted, r.Trimmed)
	if len(r.Created) > 0 {
		add("Created since the backup: %s", someOf(r.Created))
	}
	if len(r.Deleted) > 0 {
		add("Deleted since the backup: %s", someOf(r.Deleted))
	}
	for _, p := range r.Peers {
		if p.Problem == "" {
			add("Configuration from %s: %s newer", p.Name, prose.Count(p.Changed, "record was", "records were"))
		} else {
			add("Configuration from %s: %s", p.Name, p.Problem)
		}
	}
	for _, ns := range r.MissingNamespaces {
		add("Namespace %s has topics and no record: create it, and its tenant, to have them served", ns)
	}
	for _, p := range r.Partitioned {
		if p.Recorded {
			add("%s now counts the %d partitions found: raise that if it had more", p.Topic, p.Partitions)
		} else {
			add("%s has at least %d partitions: once its namespace exists, run topics create-partitioned-topic", p.Topic, p.Partitions)
		}
	}
	for _, s := range r.LostSchemas {
		add("Schemas: messages of %s name the versions %v, which the backup lacks: upload each, in that order, with schemas upload", s.Topic, s.Versions)
	}
	for _, u := range r.Unplaced {
		add("Not placed: %s of %s: %s", prose.Count(len(u.Ledgers), "ledger", "ledgers"), u.Owner, u.Reason)
	}
	for _, l := range r.Losses {
		add("LOST: %s: %s", l.Owner, l.Reason)
	}
	return lines
}
