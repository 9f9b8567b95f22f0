package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	api "parallax/admin"
	"parallax/internal/names"
	"parallax/internal/prose"
)

const (
	clearedRoute = "/clearedBacklogs"
	rewindRoute  = "/rewindBacklog"
)

// backlogs is the subscriptions of a topic or a namespace, or only those of one name.
type backlogs struct {
	before, after string // a route's path
	rewind        string // the command that rewinds them
}

func (b backlogs) path(route string) string { return b.before + route + b.after }

func (t topicName) backlogs() backlogs {
	return backlogs{before: t.path(), rewind: "topics rewind-backlog " + shellQuote(t.String())}
}

func (t topicName) backlogsOf(subscription string) (backlogs, error) {
	path, err := t.subscriptionPath(subscription)
	return backlogs{before: path, rewind: t.backlogs().rewind + " -s " + shellQuote(subscription)}, err
}

func (n namespaceName) backlogs() backlogs {
	return backlogs{before: n.path(namespacesRoot), rewind: "namespaces rewind-backlog " + shellQuote(n.String())}
}

func (n namespaceName) backlogsOf(subscription string) (backlogs, error) {
	b := n.backlogs()
	b.after, b.rewind = "/"+url.PathEscape(url.QueryEscape(subscription)), b.rewind+" -s "+shellQuote(subscription)
	return b, names.CheckSubscription(subscription)
}

// backlogHolder is a topic's or a namespace's name.
type backlogHolder interface {
	backlogs() backlogs
	backlogsOf(subscription string) (backlogs, error)
}

// rewindCommands returns those of topics or of namespaces. flag is what they call the subscription.
func rewindCommands[T backlogHolder](on func(name, short, flags string, do func(call, T) error) *cobra.Command, flag string) []*cobra.Command {
	onBacklogs := func(name, short string, do func(call, backlogs) error) (cmd *cobra.Command) {
		var subscription string
		cmd = on(name, short, " --"+flag+" my-sub", func(c call, holder T) (err error) {
			b := holder.backlogs()
			if cmd.Flags().Changed(flag) { // an empty name must not mean all
				if b, err = holder.backlogsOf(subscription); err != nil {
					return err
				}
			}
			return do(c, b)
		})
		cmd.Flags().StringVarP(&subscription, flag, "s", "", "only the subscription of this `name`")
		return cmd
	}
	var all, dryRun bool
	rewind := onBacklogs("rewind-backlog", "Undo the latest clear-backlog, skip, expire-messages or forward reset-cursor", func(c call, b backlogs) error {
		params := url.Values{"all": {strconv.FormatBool(all)}, "dryRun": {strconv.FormatBool(dryRun)}}
		return c.changeCleared(http.MethodPost, b.path(rewindRoute), params, "Brought back", "Would bring back", dryRun)
	})
	rewind.Long = rewind.Short + `.

What has been acknowledged since stays so. As after a seek, consumers reconnect,
and a replicated subscription moves in its other regions too.`
	rewind.Flags().BoolVar(&all, "all", false, "undo every one whose grace period lasts")
	rewind.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would come back")
	purge := onBacklogs("purge-cleared", "Give up cleared backlogs now, so that they can be trimmed", func(c call, b backlogs) error {
		return c.changeCleared(http.MethodDelete, b.path(clearedRoute), url.Values{"dryRun": {strconv.FormatBool(dryRun)}}, "Purged", "Would purge", dryRun)
	})
	purge.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would go")
	return []*cobra.Command{onBacklogs("cleared-backlogs", "List the cleared backlogs that can be rewound", call.listCleared), rewind, purge}
}

const noneCleared = "No cleared backlog is kept."

func (c call) listCleared(b backlogs) error {
	var kept api.ClearedBacklogs
	if err := c.request(http.MethodGet, b.path(clearedRoute), nil, &kept); err != nil {
		return err
	}
	g, lines := grid{titles: []string{"TOPIC", "SUBSCRIPTION", ">ENTRIES", "CLEARED", "KEPT UNTIL"}}, []string{noneCleared}
	for _, k := range kept.Backlogs {
		g.rows = append(g.rows, gridRow{cells: plainCells(k.Topic, k.Subscription, strconv.FormatUint(k.Entries, 10), k.At.Local().Format(time.TimeOnly), deadline(k.Until))})
	}
	if len(g.rows) > 0 {
		lines = g.lines(screenOf(c.out))
	}
	if kept.Grace.Off != "" {
		lines = append(lines, printable(graceOff(kept.Grace.Off)))
	}
	return c.table(kept, lines)
}

func (c call) changeCleared(method, path string, params url.Values, did, would string, dryRun bool) error {
	var changed api.ClearedBacklogs
	if err := c.request(method, path, params, &changed); err != nil {
		return err
	}
	var lines []string
	for _, k := range changed.Backlogs {
		lines = append(lines, fmt.Sprintf("%s of subscription %s on %s", prose.Count(k.Entries, "entry", "entries"), k.Subscription, k.Topic))
	}
	return c.report(changed, outcomeLines(lines, did, would, noneCleared, dryRun))
}

// clearing runs what may give up backlog, and then notes until when that can be
// undone. A server that cannot say, such as Apache Pulsar, gets no note.
func (c call) clearing(b backlogs, run func() error) error {
	var before, after api.ClearedBacklogs
	known := c.request(http.MethodGet, b.path(clearedRoute), nil, &before) == nil
	if err := run(); err != nil || !known || c.request(http.MethodGet, b.path(clearedRoute), nil, &after) != nil {
		return err
	}
	var entries uint64
	var until time.Time
	for _, k := range after.Backlogs {
		if n := len(before.Backlogs); n == 0 || k.At.After(before.Backlogs[n-1].At) {
			entries, until = entries+k.Entries, k.Until
		}
	}
	var note string
	switch {
	case entries > 0:
		note = fmt.Sprintf("Until %s, this brings the %s back: parallax admin %s", deadline(until), prose.Count(entries, "entry", "entries"), b.rewind+c.sameRegion)
	case after.Grace.Off != "":
		note = "What this gave up cannot be rewound: " + after.Grace.Off + "."
	default:
		return nil
	}
	return printLines(c.notes, []string{printable(note)})
}

// onBacklog is onSubscription for a command that may give up backlog.
func (a *admin) onBacklog(name, short, flags string, do func(c call, path string) error) *cobra.Command {
	return a.onSubscriptionOf(name, short, flags, func(c call, b backlogs) error {
		return c.clearing(b, func() error { return do(c, b.before) })
	})
}
