package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"text/tabwriter"

	"parallax/federation/backfill"
	"parallax/internal/clock"
	"parallax/internal/units"
)

// showBackfills prints the report at a path, with wait only once all is done.
func (c call) showBackfills(path string, wait bool) error {
	report, err := c.backfills(path, wait)
	switch {
	case err != nil:
		return err
	case c.asJSON:
		return printJSON(c.out, report)
	}
	return printBackfills(c.out, report)
}

// backfills gets a report. With wait it notes each change of progress until all
// is done, and outlasts a broker's restart, since the work does.
func (c call) backfills(path string, wait bool) (backfill.Report, error) {
	var last []string
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		var report backfill.Report
		err := c.get(path, nil, &report)
		refusal, refused := errors.AsType[*refusedCall](err)
		if !wait || report.Done || refused && refusal.status < http.StatusInternalServerError {
			return report, err
		}
		lines := progressLines(report)
		if err != nil && c.ctx.Err() == nil {
			lines = []string{"progress is unknown, still trying: " + err.Error()}
		}
		for _, line := range lines {
			if !slices.Contains(last, line) {
				fmt.Fprintln(c.notes, printable(line))
			}
		}
		last = lines
		if !clock.Sleep(c.ctx, pause) {
			return report, fmt.Errorf("%w: the regions go on with the backfill; follow it with backfill-status --wait", errInterrupted)
		}
	}
}

// progressLines has one line for each origin and destination, over all namespaces.
func progressLines(report backfill.Report) (lines []string) {
	ways := map[string]backfill.Line{}
	for _, line := range report.Backfills {
		if line.State == backfill.Skipped {
			continue
		}
		way := line.From + " to " + line.To
		sum := ways[way]
		sum.Add(line.BackfillReport)
		sum.Reason = cmp.Or(sum.Reason, line.Reason)
		ways[way] = sum
	}
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		switch sum := ways[way]; {
		case sum.Reason != "":
			lines = append(lines, fmt.Sprintf("%s: waiting: %s", way, sum.Reason))
		case sum.TopicsLeft == 0:
			lines = append(lines, way+": done")
		default:
			done := sum.Entries - sum.Remaining
			line := fmt.Sprintf("%s: %d%%, %d of %d entries, %d of %d topics", way, 100*done/max(sum.Entries, 1), done, sum.Entries, sum.Topics-sum.TopicsLeft, sum.Topics)
			if sum.Trouble != "" {
				line += "; " + sum.Trouble
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func printBackfills(w io.Writer, report backfill.Report) error {
	if len(report.Backfills) == 0 {
		return printLines(w, []string{"No cluster on the list was added with --backfill."})
	}
	var notes []string
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tFROM\tTO\tSTATE\tTOPICS\tENTRIES\tREMAINING\tTRIMMED\tEXPIRED\tRATE")
	for _, l := range report.Backfills {
		figures, rate := "-\t-\t-\t-\t-", "no limit"
		if l.Reason == "" {
			figures = fmt.Sprintf("%d\t%d\t%d\t%d\t%d", l.Topics, l.Entries, l.Remaining, l.Trimmed, l.Expired)
		}
		if l.Rate > 0 {
			rate = units.Size(l.Rate) + "/s"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", printable(l.Namespace), printable(l.From), printable(l.To), l.State, figures, rate)
		if why := cmp.Or(l.Reason, l.Trouble); why != "" {
			notes = append(notes, printable(fmt.Sprintf("%s, %s to %s: %s", l.Namespace, l.From, l.To, why)))
		}
	}
	if slices.ContainsFunc(report.Backfills, func(l backfill.Line) bool { return l.Trimmed > 0 }) {
		notes = append(notes, "Trimmed entries were gone from their origin before the backfill began.")
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return printLines(w, notes)
}
