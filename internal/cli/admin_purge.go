package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"parallax/federation/membership"
	"parallax/internal/prose"
)

func (a *admin) purgeNamespace() *cobra.Command {
	var body struct {
		Cluster string `json:"cluster"`
		membership.Terms
	}
	cmd := a.onNamespace("purge", "Delete a namespace's topics in a region that has been taken off its clusters", " --cluster us-east",
		func(c call, ns namespaceName) error {
			return c.order(ns.path(namespacesRoot)+"/purge", body, body.DryRun)
		})
	cmd.Long = cmd.Short + `.

A region that is down does it when it returns, once it has sent what it owes.`
	cmd.Flags().StringVar(&body.Cluster, "cluster", "", "the region whose copy goes")
	cmd.Flags().BoolVarP(&body.Force, "force", "f", false, "close its consumers, and give up what it has yet to send to the others")
	cmd.Flags().BoolVar(&body.DryRun, "dry-run", false, "only say what would go")
	mandatory(cmd, "cluster")
	return cmd
}

// topicDeletion is the flags of the commands that delete a topic.
type topicDeletion struct {
	Partitioned bool `json:"partitioned"`
	membership.Terms
	everywhere bool
}

func (d *topicDeletion) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&d.everywhere, "everywhere", false, "delete it in every region, with what is not replicated yet; one that is down does so when it returns")
	cmd.Flags().BoolVar(&d.DryRun, "dry-run", false, "with --everywhere, only say what would go")
}

// run deletes a topic, which path does in one region.
func (d *topicDeletion) run(c call, t topicName, path string) error {
	switch {
	case d.everywhere && d.DryRun:
		return c.order(t.path()+"/deleteEverywhere", d, true)
	case d.everywhere:
		return c.deleting(t, true, func() error { return c.order(t.path()+"/deleteEverywhere", d, false) })
	case d.DryRun:
		return errors.New("--dry-run needs --everywhere")
	}
	return c.deleting(t, false, func() error { return c.delete(path, query{"force": d.Force}) })
}

// order asks for a deletion in some regions, and says how it went in each.
func (c call) order(path string, body any, dryRun bool) error {
	var report membership.Deletion
	if err := c.ask(path, body, &report); err != nil {
		return err
	}
	var lines []string
	for _, r := range report.Regions {
		lines = append(lines, r.Region+": "+describeDeleted(r, dryRun))
	}
	if lines = append(lines, report.OnPulsar...); dryRun {
		lines = append(lines, "Nothing was changed.")
	}
	return c.report(report, lines)
}

func describeDeleted(r membership.Deleted, dryRun bool) string {
	switch {
	case r.Stored == nil && r.Done:
		return "deleted"
	case r.Stored == nil && dryRun:
		return "does not answer, and would delete when it returns (" + r.Reason + ")"
	case r.Stored == nil:
		return "does not answer, and deletes when it returns (" + r.Reason + ")"
	}
	what := fmt.Sprintf("%s with %s of %d bytes", prose.Count(r.Stored.Topics, "topic", "topics"), prose.Count(r.Stored.Entries, "entry", "entries"), r.Stored.Bytes)
	if r.Stored.Owed > 0 {
		what += fmt.Sprintf(", %s owed to other regions", prose.Count(r.Stored.Owed, "entry", "entries"))
	}
	if r.Stored.Clients > 0 {
		what += fmt.Sprintf(", %s connected", prose.Count(r.Stored.Clients, "client", "clients"))
	}
	switch {
	case dryRun:
		return "would delete " + what
	case r.Done:
		return "deleted " + what
	}
	return "has yet to delete " + what + ", and goes on by itself"
}
