package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"parallax/federation"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/federation/status"
	"parallax/internal/prose"
)

const strandedTime = "2006-01-02T15:04:05.000Z07:00"

func strandedCommand() *cobra.Command {
	var (
		t        target
		messages bool
	)
	cmd := command("stranded NAMESPACE", "List the messages that a namespace's failovers left behind in the lost region",
		"stranded my-tenant/my-namespace", func(cmd *cobra.Command, args []string) error {
			ns, err := parseNamespace(args[0])
			if err != nil {
				return usageError(cmd, err)
			}
			api, err := t.admin(cmd.Context())
			if err != nil {
				return err
			}
			c := t.newCall(cmd, api)
			var report failover.StrandedReport
			if err := c.get(ns.failoverPath()+"/stranded", nil, &report); err != nil {
				return t.aimAdvice(err)
			}
			if messages {
				err = c.listStranded(ns, report)
			} else {
				err = c.report(report, describeStranded(report))
			}
			for _, f := range report.Failovers {
				if err == nil && !f.Exact {
					return exitCode{exitDegraded}
				}
			}
			return err
		})
	cmd.Long = cmd.Short + `.

They are those that the region had stored, and that the region which took over
lacked at the move, whether or not they have arrived since. Only the lost region
can name them. Until it is back, this says through what time the others were
complete, and exits with 2.`
	cmd.Flags().BoolVar(&messages, "messages", false, "print a line for each message or batch, with its producer and sequence id")
	t.addFlags(cmd)
	t.completeNames(cmd)
	return cmd
}

func describeStranded(r failover.StrandedReport) (lines []string) {
	if len(r.Failovers) == 0 {
		return []string{r.Namespace + " has had no failover that any region remembers."}
	}
	for i, f := range r.Failovers {
		if i > 0 {
			lines = append(lines, "")
		}
		m := f.Move
		lines = append(lines, fmt.Sprintf("Move %d, from %s to %s at %s (%s)", m.Number, m.From, m.Region, m.Time.Format(strandedTime), m.Cause))
		switch {
		case f.Entries > 0:
			lines = append(lines, "  Stranded: "+describeStrandedTotals(f.StrandedTotals, f.Arrivals)+".")
		case f.Exact:
			lines = append(lines, "  Nothing was stranded.")
		}
		if !f.Exact {
			lines = append(lines, "  The list is not complete: "+f.Reason+".")
		}
		for _, s := range f.Survivors {
			line := fmt.Sprintf("  %s was complete through %s", s.Region, s.CompleteThrough.Format(strandedTime))
			if s.Latest.After(s.CompleteThrough) {
				line += " in its quietest topic, and " + s.Latest.Format(strandedTime) + " in its busiest"
			}
			lines = append(lines, line+".")
		}
		for _, t := range f.Topics {
			lines = append(lines, "", "  "+t.Topic+": "+describeStrandedTotals(t.StrandedTotals, t.Arrivals))
			if !t.First.IsZero() {
				lines = append(lines, "    stored from "+t.First.Format(strandedTime)+" to "+t.Last.Format(strandedTime))
			}
			for _, ids := range t.Ranges {
				line := fmt.Sprintf("    %d:%d", ids.Ledger, ids.First)
				if ids.Last > ids.First {
					line += fmt.Sprintf(" to %d:%d", ids.Ledger, ids.Last)
				}
				lines = append(lines, line)
			}
			if t.MoreRanges > 0 {
				lines = append(lines, "    and "+prose.Count(t.MoreRanges, "more range", "more ranges")+", which --messages lists")
			}
		}
	}
	return lines
}

func describeStrandedTotals(t federation.StrandedTotals, a *failover.StrandedArrivals) string {
	text := fmt.Sprintf("%s in %s, %s", prose.Count(t.Messages, "message", "messages"), prose.Count(t.Entries, "entry", "entries"), status.Size(float64(t.Bytes)))
	switch {
	case a == nil:
		return text
	case a.Arrived == t.Entries:
		return text + "; all have arrived since"
	}
	return fmt.Sprintf("%s; entries arrived since: %d, on their way: %d, given up: %d", text, a.Arrived, a.Awaited, a.GivenUp)
}

// strandedLine is a line of --messages.
type strandedLine struct {
	Move   policy.MoveNumber `json:"move"`
	Region string            `json:"region"`
	Topic  string            `json:"topic"`
	federation.StrandedEntry
}

func (l strandedLine) String() string {
	text := fmt.Sprintf("%d\t%s\t%s\t%d:%d\t", l.Move, printable(l.Region), printable(l.Topic), l.Ledger, l.Entry)
	if l.SequenceID == nil {
		return text + "trimmed"
	}
	return text + fmt.Sprintf("%s\t%s\t%d\t%d", l.Stored.In(time.UTC).Format(strandedTime), printable(l.Producer), *l.SequenceID, l.Messages)
}

// listStranded prints page by page, since a list may be of any length.
func (c call) listStranded(ns namespaceName, r failover.StrandedReport) error {
	for _, f := range r.Failovers {
		if !f.Exact {
			fmt.Fprintf(c.notes, "The list of move %d is not complete: %s.\n", f.Move.Number, printable(f.Reason))
		}
		for _, t := range f.Topics {
			if err := c.listStrandedIn(ns, strandedLine{Move: f.Move.Number, Region: f.Move.From, Topic: t.Topic}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c call) listStrandedIn(ns namespaceName, line strandedLine) error {
	for skip, more := 0, true; more; {
		var page federation.StrandedPage
		params := map[string]string{"region": line.Region, "move": strconv.Itoa(int(line.Move)), "topic": line.Topic, "skip": strconv.Itoa(skip)}
		err := c.send(http.MethodGet, func() error {
			_, err := c.client.GetWithQueryParamsWithContext(c.ctx, ns.failoverPath()+"/stranded/entries", &page, params, true)
			return err
		})
		for i := 0; err == nil && i < len(page.Entries); i++ {
			if line.StrandedEntry = page.Entries[i]; c.asJSON {
				err = json.NewEncoder(c.out).Encode(line)
			} else {
				_, err = fmt.Fprintln(c.out, line)
			}
		}
		if err != nil {
			return err
		}
		skip, more = skip+len(page.Entries), page.More
	}
	return nil
}
