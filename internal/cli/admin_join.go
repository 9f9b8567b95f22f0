package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"parallax/federation/membership"
	"parallax/federation/sync"
)

// ask posts a body, and decodes the answer.
func (a *restAPI) ask(path string, body, into any) error {
	return a.send(http.MethodPost, func() error { return a.client.PostWithObjWithContext(a.ctx, path, body, into) })
}

// report prints a result as JSON, or else as lines that may quote other regions.
func (c call) report(result any, lines []string) error {
	if c.asJSON {
		return printJSON(c.out, result)
	}
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	return printLines(c.out, lines)
}

func (a *admin) joinFederation() *cobra.Command {
	var q membership.Join
	cmd := adminAction(a, "join URL", "Add this region to the federation of the region at URL", "clusters join http://west:8080",
		func(url string) (string, error) { return url, nil },
		func(c call, url string) error {
			var joined membership.Joined
			q.URL = url
			if err := c.ask("/admin/v2/federation/join", q, &joined); err != nil {
				return err
			}
			return c.report(joined, describeJoin(joined, q.DryRun))
		})
	cmd.Long = cmd.Short + `.

Give the command to the new region. It registers both ways with every region of
that federation, after each that is up has checked that it can reach this one.
It starts and stops no replication, and can be run again.`
	cmd.Flags().StringVar(&q.ServiceURL, "advertised-url", "", "where the others reach this region's REST API, if not at the address in its own record")
	cmd.Flags().StringVar(&q.BrokerServiceURL, "advertised-broker-url", "", "the same for its binary protocol, pulsar://HOST:PORT")
	cmd.Flags().BoolVar(&q.DryRun, "dry-run", false, "make every check, and change nothing")
	return cmd
}

func describeJoin(joined membership.Joined, dryRun bool) (lines []string) {
	registered, replaced := "registered both ways", "has replaced"
	if dryRun {
		registered, replaced = "would be registered both ways", "would replace"
	}
	waits := false
	for _, r := range joined.Regions {
		line := r.Region + ": " + registered
		switch r.Outcome {
		case membership.AlreadyRegistered:
			line = r.Region + ": already registered"
		case membership.Absent:
			line = fmt.Sprintf("%s: does not answer, and hears of %s from the others when it returns (%s)", r.Region, joined.Cluster, r.Reason)
		}
		switch r.Sync {
		case "":
		case sync.InStep:
			line += "; configuration is in step"
		case sync.Waiting:
			line, waits = line+"; the first exchange of configuration waits: "+r.Reason, true
		default:
			line += fmt.Sprintf("; configuration is not in step (%s): %s", r.Sync, r.Reason)
		}
		lines = append(lines, line)
	}
	if joined.Rejoined {
		lines = append(lines, fmt.Sprintf("%s had been retired, so the federation's configuration %s its own.", joined.Cluster, replaced))
	}
	switch {
	case dryRun:
		return append(lines, "Nothing was changed.")
	case waits:
		return append(lines, "Next, settle the namespaces named above. The exchange then goes ahead by itself, as `parallax status` shows.")
	}
	return append(lines, fmt.Sprintf("%s is in the federation, and the join has changed no replication. To replicate a namespace to it:", joined.Cluster),
		"  parallax admin tenants update TENANT --allowed-clusters ...,"+joined.Cluster,
		"  parallax admin namespaces set-clusters TENANT/NAMESPACE --clusters ...,"+joined.Cluster+" --backfill")
}
