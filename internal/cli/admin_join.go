package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"parallax/federation/membership"
	"parallax/federation/sync"
	"parallax/internal/advice"
	"parallax/internal/auth"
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
		lines[i] = printable(advice.With(lines[i], c.addressFlags...))
	}
	return printLines(c.out, lines)
}

func (a *admin) joinFederation() *cobra.Command {
	var q membership.Join
	var peerTrust, ownTrust string
	cmd := adminAction(a, "join URL", "Add this region to the federation of the region at URL", "clusters join http://west:8080",
		func(url string) (string, error) { return url, nil },
		func(c call, url string) error {
			var joined membership.Joined
			q.URL = url
			if err := completeJoin(&q, peerTrust, ownTrust); err != nil {
				return err
			}
			if err := c.ask("/admin/v2/federation/join", q, &joined); err != nil {
				return err
			}
			if err := c.report(joined, describeJoin(joined, q.DryRun, c.sameRegion)); err != nil || q.DryRun {
				return err
			}
			return checkComplete(joined)
		})
	cmd.Long = cmd.Short + `.

Give the command to the new region. It registers both ways with every region of
that federation, after each that is up has checked that it can reach this one.
It starts and stops no replication, and can be run again.

With authentication on, it asks each side what the other's credentials authenticate
as, and records those roles. The flags for authorities and credentials concern only
the region at URL. A plug-in is token unless another is named.`
	cmd.Flags().StringVar(&q.ServiceURL, "advertised-url", "", "where the others reach this region's REST API, if not at the address in its own record")
	cmd.Flags().StringVar(&q.BrokerServiceURL, "advertised-broker-url", "", "the same for its binary protocol, pulsar://HOST:PORT")
	cmd.Flags().BoolVar(&q.DryRun, "dry-run", false, "make every check, and change nothing")
	cmd.Flags().StringVar(&peerTrust, "peer-trust-cert", "", "`file` with the authority of the region at URL, in PEM")
	cmd.Flags().StringVar(&ownTrust, "own-trust-cert", "", "`file` with this region's authority, for that one")
	credentials := func(name, whose string, plugin, params *string) {
		cmd.Flags().StringVar(params, name+"-auth-params", "", whose)
		cmd.Flags().StringVar(plugin, name+"-auth-plugin", "", "the plug-in for --"+name+"-auth-params")
	}
	credentials("peer-admin", "credentials of a superuser there, such as token:TOKEN; used for this command and not stored", &q.AdminPlugin, &q.AdminParameters)
	credentials("outbound", "what this region is to present there, if not its brokerClient credentials", &q.OutboundPlugin, &q.OutboundParameters)
	credentials("inbound", "what that region is to present here, likewise", &q.InboundPlugin, &q.InboundParameters)
	return cmd
}

// completeJoin reads the files that are on this machine. Those of stored credentials are on the brokers.
func completeJoin(q *membership.Join, peerTrust, ownTrust string) (err error) {
	for plugin, params := range map[*string]string{&q.AdminPlugin: q.AdminParameters, &q.OutboundPlugin: q.OutboundParameters, &q.InboundPlugin: q.InboundParameters} {
		if *plugin == "" && params != "" {
			*plugin = auth.TokenPlugin
		}
	}
	if q.PeerTrust, err = readAuthorities(peerTrust); err != nil {
		return err
	}
	if q.OwnTrust, err = readAuthorities(ownTrust); err != nil {
		return err
	}
	plugin, err := auth.ParsePlugin(q.AdminPlugin, auth.Secret(q.AdminParameters))
	if err != nil || plugin.TokenFile == "" {
		return err
	}
	prove, err := plugin.Open()
	if err != nil {
		return err
	}
	credential, err := prove()
	q.AdminParameters = "token:" + string(credential.Data)
	return err
}

// checkComplete fails a join that has left two regions unable to call each other. A dry
// run cannot tell: the others take the newcomer's word only once they have heard of it.
func checkComplete(joined membership.Joined) error {
	var regions []string
	for _, r := range joined.Regions {
		if r.Outcome == membership.Incomplete {
			regions = append(regions, r.Region)
		}
	}
	if regions == nil {
		return nil
	}
	return fmt.Errorf("%s has joined, but the join is incomplete with %s", printable(joined.Cluster), printable(strings.Join(regions, ", ")))
}

// describeIncomplete says how to finish a pair of regions that a join could not.
func describeIncomplete(local string, r membership.JoinedRegion, sameRegion string) []string {
	return []string{
		fmt.Sprintf("%s and %s cannot call each other yet. To finish, join again in %[1]s, with the authority and credentials for %[2]s:", local, r.Region),
		"  parallax admin clusters join " + cmp.Or(r.URL, "URL") + " --peer-trust-cert FILE --peer-admin-auth-params token:TOKEN ..." + sameRegion,
		"or give each what it lacks:",
		fmt.Sprintf("  in %s: parallax admin clusters update %s --role ROLE --trust-cert FILE --auth-plugin token --auth-parameters token:TOKEN", local, r.Region),
		fmt.Sprintf("  in %s: parallax admin clusters update %s --role ROLE --trust-cert FILE --auth-plugin token --auth-parameters token:TOKEN", r.Region, local),
	}
}

func describeJoin(joined membership.Joined, dryRun bool, sameRegion string) (lines []string) {
	registered, replaced := "registered both ways", "has replaced"
	if dryRun {
		registered, replaced = "would be registered both ways", "would replace"
	}
	waits := false
	var unfinished []string
	for _, r := range joined.Regions {
		line := r.Region + ": " + registered
		switch r.Outcome {
		case membership.AlreadyRegistered:
			line = r.Region + ": already registered"
		case membership.Absent:
			line = fmt.Sprintf("%s: does not answer, and hears of %s from the others when it returns (%s)", r.Region, joined.Cluster, r.Reason)
		case membership.Incomplete:
			line = fmt.Sprintf("%s: hears of %s from the others, but did not take its word (%s)", r.Region, joined.Cluster, r.Reason)
			unfinished = append(unfinished, describeIncomplete(joined.Cluster, r, sameRegion)...)
		}
		if r.Role != "" {
			line += fmt.Sprintf("; trusted here as role %q", r.Role)
		}
		if r.KnowsAs != "" && r.Outcome != membership.Incomplete {
			line += fmt.Sprintf("; it trusts %s as role %q", joined.Cluster, r.KnowsAs)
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
	switch lines = append(lines, joined.OnPulsar...); {
	case dryRun:
		return append(lines, "Nothing was changed.")
	case unfinished != nil:
		return append(lines, unfinished...)
	case waits:
		return append(lines, "Next, settle the namespaces named above. The exchange then goes ahead by itself, as `parallax status` shows.")
	}
	return append(lines, fmt.Sprintf("%s is in the federation, and the join has changed no replication. To replicate a namespace to it:", joined.Cluster),
		"  parallax admin tenants update TENANT --allowed-clusters ...,"+joined.Cluster+sameRegion,
		"  parallax admin namespaces set-clusters TENANT/NAMESPACE --clusters ...,"+joined.Cluster+" --backfill"+sameRegion)
}
