package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	api "parallax/admin"
	"parallax/federation/status"
	"parallax/internal/prose"
)

func (a *admin) deletedTopicCommands() []*cobra.Command {
	list := adminAction(a, "deleted [TENANT/NAMESPACE]", "List the deleted topics that can be restored, in a namespace or the whole region", "topics deleted my-tenant/my-namespace",
		func(text string) (string, error) {
			if text == "" {
				return "/admin/v2/deletedTopics", nil
			}
			ns, err := parseNamespace(text)
			return ns.deletedPath(), err
		}, call.listDeleted)
	var p deletedPurge
	purge := a.onTopic("purge-deleted", "Give up a deleted topic now, and free its space", " --dry-run",
		func(c call, t topicName) error { return p.run(c, t.path()+"/deleted") })
	p.addFlags(purge)
	return []*cobra.Command{list, a.restoreTopic(), purge}
}

func (a *admin) purgeDeletedTopics() *cobra.Command {
	var p deletedPurge
	cmd := a.onNamespace("purge-deleted", "Give up a namespace's deleted topics now, and free their space", " --dry-run",
		func(c call, ns namespaceName) error { return p.run(c, ns.deletedPath()) })
	p.addFlags(cmd)
	return cmd
}

func (n namespaceName) deletedPath() string { return n.path(namespacesRoot) + "/deletedTopics" }

// request makes a call whose parameters may be text, and reads its answer.
func (a *restAPI) request(method, path string, params url.Values, into any) error {
	code, answer, err := a.exchange(method, path+"?"+params.Encode(), "application/json", nil)
	if err != nil {
		return err
	}
	if code != http.StatusOK {
		refusal := struct{ Reason string }{string(answer)}
		_ = json.Unmarshal(answer, &refusal) // otherwise the answer itself is the reason
		return a.refused(refusal.Reason, code)
	}
	return json.Unmarshal(answer, into)
}

func deadline(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func graceOff(why string) string {
	return "Nothing that is deleted or cleared now can be undone: " + why + "."
}

func (c call) listDeleted(path string) error {
	var kept api.DeletedTopics
	if err := c.get(path, nil, &kept); err != nil {
		return err
	}
	lines := deletedLines(screenOf(c.out), kept.Topics)
	if kept.Grace.Off != "" {
		lines = append(lines, printable(graceOff(kept.Grace.Off)))
	}
	return c.table(kept, lines)
}

// table is report for lines that are printable already.
func (c call) table(result any, lines []string) error {
	if c.asJSON {
		return printJSON(c.out, result)
	}
	return printLines(c.out, lines)
}

func deletedLines(s screen, topics []api.DeletedTopic) []string {
	if len(topics) == 0 {
		return []string{"No deleted topic is kept."}
	}
	g := grid{titles: []string{"TOPIC", "ID", ">PARTITIONS", ">ENTRIES", ">SIZE", "KEPT UNTIL"}}
	for _, t := range topics {
		row := gridRow{cells: plainCells(t.Topic, t.ID, strconv.Itoa(t.Partitions), strconv.FormatUint(t.Entries, 10), status.Size(float64(t.Bytes)), deadline(t.Until))}
		if t.Restoring != "" {
			row.remarks = []string{"its restore as " + printable(t.Restoring) + " is not finished: repeat it"}
		}
		g.rows = append(g.rows, row)
	}
	return g.lines(s)
}

func describeKept(t api.DeletedTopic) string {
	parts := []string{fmt.Sprintf("%s (%s)", prose.Count(t.Entries, "entry", "entries"), status.Size(float64(t.Bytes))), prose.Count(t.Subscriptions, "subscription", "subscriptions")}
	if t.Partitions > 0 {
		parts = append(parts, prose.Count(t.Partitions, "partition", "partitions"))
	}
	return t.Topic + " with " + prose.List(parts)
}

func (a *admin) restoreTopic() *cobra.Command {
	var id, as string
	var replace, dryRun bool
	var cmd *cobra.Command
	cmd = a.onTopic("restore", "Bring a deleted topic back, with its messages, subscriptions, schemas and policies", "", func(c call, t topicName) error {
		target := t
		if cmd.Flags().Changed("as") {
			full := as
			if !strings.Contains(as, "/") {
				full = t.namespace.String() + "/" + as
			}
			var err error
			if target, err = parseTopic(full); err != nil {
				return fmt.Errorf("--as: %w", err)
			} else if target.Namespace != t.Namespace || target.Domain != t.Domain {
				return fmt.Errorf("--as must name a topic of the same kind in %s", t.namespace)
			}
		}
		var was api.DeletedTopic
		params := url.Values{"id": {id}, "as": {target.Local}, "replace": {strconv.FormatBool(replace)}, "dryRun": {strconv.FormatBool(dryRun)}}
		if err := c.request(http.MethodPost, t.path()+"/restore", params, &was); err != nil {
			return err
		}
		what := describeKept(was)
		if target.Topic != t.Topic {
			what += ", as " + target.String()
		}
		if dryRun {
			return c.report(was, []string{"Would restore " + what + ".", "Nothing was changed."})
		}
		return c.report(was, []string{"Restored " + what + ".", "Permissions that were granted on the topic itself must be granted again."})
	})
	cmd.Long = cmd.Short + `.

It acts in one region. If clients have created the topic again, --as restores
the deleted one beside it, and --replace takes its place unless it has had a message.`
	cmd.Flags().StringVar(&id, "id", "", "which deletion, if the name had several; \"topics deleted\" shows the ids")
	cmd.Flags().StringVar(&as, "as", "", "restore it under this `name`, in the same namespace")
	cmd.Flags().BoolVar(&replace, "replace", false, "take the place of a topic that has never had a message")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would come back")
	return cmd
}

// deletedPurge is the flags of the commands that purge deleted topics.
type deletedPurge struct {
	id     string
	dryRun bool
	cmd    *cobra.Command
}

func (p *deletedPurge) addFlags(cmd *cobra.Command) {
	p.cmd = cmd
	cmd.Flags().StringVar(&p.id, "id", "", "only this deletion; \"topics deleted\" shows the ids")
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "only say what would go")
}

func (p *deletedPurge) run(c call, path string) error {
	if p.cmd.Flags().Changed("id") && p.id == "" { // an empty id must not mean all
		return fmt.Errorf("--id is empty: see %q", "parallax admin topics deleted")
	}
	var purged api.DeletedTopics
	if err := c.request(http.MethodDelete, path, url.Values{"id": {p.id}, "dryRun": {strconv.FormatBool(p.dryRun)}}, &purged); err != nil {
		return err
	}
	var lines []string
	for _, t := range purged.Topics {
		lines = append(lines, describeKept(t))
	}
	return c.report(purged, outcomeLines(lines, "Purged", "Would purge", "No deleted topic is kept.", p.dryRun))
}

// outcomeLines says of each subject what was done to it, or would be.
func outcomeLines(subjects []string, did, would, none string, dryRun bool) (lines []string) {
	if len(subjects) == 0 {
		return []string{none}
	}
	if dryRun {
		did = would
	}
	for _, subject := range subjects {
		lines = append(lines, did+" "+subject+".")
	}
	if dryRun {
		lines = append(lines, "Nothing was changed.")
	}
	return lines
}

// deleting runs a topic's deletion, and then notes until when it can be undone.
// A server that cannot say, such as Apache Pulsar, gets no note.
func (c call) deleting(t topicName, everywhere bool, run func() error) error {
	var before, after api.DeletedTopics
	known := c.get(t.path()+"/deleted", nil, &before) == nil
	if err := run(); err != nil || !known || c.get(t.path()+"/deleted", nil, &after) != nil {
		return err
	}
	var note string
	switch n := len(after.Topics); {
	case n > 0 && (len(before.Topics) == 0 || after.Topics[n-1].ID != before.Topics[len(before.Topics)-1].ID):
		kept := after.Topics[n-1]
		note = fmt.Sprintf("Until %s, this undoes it: parallax admin topics restore %s", deadline(kept.Until), shellQuote(t.String()))
		if n > 1 {
			note += " --id " + kept.ID
		}
		note += c.sameRegion
		if everywhere {
			note += " (in each region)"
		}
	case after.Grace.Off != "":
		note = "This cannot be undone: " + after.Grace.Off + "."
	default:
		return nil
	}
	return printLines(c.notes, []string{printable(note)})
}
