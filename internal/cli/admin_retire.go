package cli

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"parallax/federation"
	"parallax/federation/membership"
	"parallax/internal/prose"
)

func memberPath(cluster string) string { return "/admin/v2/federation/clusters/" + cluster }

func (a *admin) retireCluster() *cobra.Command {
	var lost, dryRun, cancel bool
	cmd := adminAction(a, "retire CLUSTER", "Drain a region both ways, take it off every list, and remove it from the federation",
		"clusters retire us-east", parseCluster, func(c call, cluster string) error {
			if cancel {
				return c.cancelRetirement(cluster)
			}
			return c.retire(cluster, lost, dryRun)
		})
	cmd.Long = cmd.Short + `.

The region refuses producers from the start; its consumers go on. The command can
be given to any region, interrupted, and run again. A retired region keeps its
data, and is refused by the others until it uses "clusters join".

An Apache Pulsar peer is sent what it is owed, and is then forgotten. Nothing stops
its producers, or knows what it has yet to send: --dry-run says what to check first.`
	cmd.Flags().BoolVar(&lost, "lost", false, "do not drain: give up what it is owed, and what only it has")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what is owed, and which lists name it")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "let a region whose retirement was interrupted take messages again")
	cmd.MarkFlagsMutuallyExclusive("cancel", "lost")
	cmd.MarkFlagsMutuallyExclusive("cancel", "dry-run")
	return cmd
}

func (c call) retire(cluster string, lost, dryRun bool) error {
	body := membership.Retire{Lost: lost, DryRun: dryRun, Run: rand.Text()}
	var r membership.Retirement
	var lists []federation.Listing
	var onPulsar []string
	err := c.follow(fmt.Sprintf("%s may be taking no messages; run this command again to go on, or with --cancel", cluster), func() (waits []string, done bool, err error) {
		r = membership.Retirement{}
		if err := c.ask(memberPath(cluster)+"/retirement", body, &r); err != nil {
			return nil, false, err
		}
		if len(r.Lists) > len(lists) {
			lists = r.Lists
		}
		if r.OnPulsar != nil { // it rests on the lists
			onPulsar = r.OnPulsar
		}
		if r.State == federation.Retiring {
			waits = []string{cluster + " takes no new messages"}
		}
		return append(waits, describeProgress(r.Progress, "owes")...), r.Done || dryRun, nil
	})
	if err != nil {
		return err
	}
	r.Lists, r.OnPulsar = lists, onPulsar
	return c.report(r, describeRetirement(r, lost))
}

func describeRetirement(r membership.Retirement, lost bool) (lines []string) {
	if !r.Done {
		for _, l := range r.Lists {
			lines = append(lines, describeListing(r.Cluster, l, "would be taken off"))
		}
		verb := "would first deliver to"
		if lost {
			verb = "would give up what it owes"
		}
		return slices.Concat(lines, describeProgress(r.Progress, verb), r.OnPulsar, []string{"Nothing was changed."})
	}
	for _, l := range r.Lists {
		lines = append(lines, describeListing(r.Cluster, l, "is off"))
	}
	lines = append(lines, describeProgress(membership.Progress{Owed: r.Owed}, "gave up what it owed")...)
	for _, s := range r.Silent {
		lines = append(lines, fmt.Sprintf("%s follows when it is reached, and counts what it gives up then: %s", s.Region, s.Reason))
	}
	if lines = append(lines, r.OnPulsar...); r.Pulsar {
		return append(lines, r.Cluster+" is removed. `clusters create` registers it again.")
	}
	if r.State == federation.Lost {
		return append(lines, r.Cluster+" is given up as lost. If it returns, it is refused until it joins anew.")
	}
	return append(lines, r.Cluster+" is retired, and owes nothing. Stop it once its consumers have finished.")
}

func describeListing(cluster string, l federation.Listing, verb string) string {
	if l.Only {
		return fmt.Sprintf("%s is alone in %s, which cannot be empty: delete that, or give it other clusters", cluster, l)
	}
	return fmt.Sprintf("%s %s %s", cluster, verb, l)
}

func describeProgress(p membership.Progress, verb string) (lines []string) {
	for _, o := range p.Owed {
		line := fmt.Sprintf("%s %s %s: %s in %s", o.From, verb, o.To, prose.Count(o.Entries, "entry", "entries"), prose.Count(o.Topics, "topic", "topics"))
		if o.Reason != "" {
			line += " (" + o.Reason + ")"
		}
		lines = append(lines, line)
	}
	for _, s := range p.Silent {
		lines = append(lines, fmt.Sprintf("%s is not heard from (%s)", s.Region, s.Reason))
	}
	return lines
}

func (c call) cancelRetirement(cluster string) error {
	if err := c.delete(memberPath(cluster)+"/retirement", nil); err != nil {
		return err
	}
	return c.reportApplied()
}

// deleteCluster succeeds while lists name the cluster, as in Pulsar, but says what that leaves behind.
func (c call) deleteCluster(cluster string) error {
	if err := c.delete(clustersPath+"/"+cluster, nil); err != nil {
		return err
	}
	var lists []federation.Listing
	if c.get(memberPath(cluster)+"/lists", nil, &lists) == nil && len(lists) > 0 { // Apache Pulsar lacks the route
		fmt.Fprintf(c.notes, "%d lists still name %s, such as %s, so what it is owed is kept. `clusters retire %[2]s --lost` gives that up; "+
			"to deliver it, register %[2]s again and use `clusters retire %[2]s`.\n", len(lists), cluster, printable(lists[0].String()))
	}
	return nil
}
