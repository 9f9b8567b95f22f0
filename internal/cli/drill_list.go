package cli

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"parallax/federation"
	"parallax/federation/status"
	"parallax/internal/prose"
)

const drillListPath = "/admin/v2/federation/drills"

func drillListCommand() *cobra.Command {
	var t target
	cmd := command("list", "List the drills that are running and the past ones, the newest first", "drill list --json", func(cmd *cobra.Command, _ []string) error {
		api, err := t.admin(cmd.Context())
		if err != nil {
			return err
		}
		var raw json.RawMessage
		if err := api.get(drillListPath, nil, &raw); err != nil {
			return err
		}
		var drills []federation.Drill
		if json.Unmarshal(raw, &drills) != nil {
			return fmt.Errorf("the answer from %s is not a list of drills: is --admin-url right?", api.client.ServiceURL)
		}
		w := cmd.OutOrStdout()
		if t.asJSON {
			return printReportJSON(w, raw, true)
		}
		return printLines(w, drillListLines(screenOf(w), drills, t.sameRegion()))
	})
	cmd.Long = cmd.Short + fmt.Sprintf(`.

Ask any one region, or a gateway. The federation keeps the newest %d, and each
scenario's last pass however old it is.`, federation.DrillsKept)
	t.addFlags(cmd)
	return cmd
}

func drillListLines(s screen, drills []federation.Drill, sameRegion string) []string {
	if len(drills) == 0 {
		return s.wrap("", "No drill has been run. Try `parallax drill region-loss"+sameRegion+"`.")
	}
	g := grid{titles: []string{"DRILL", "SCENARIO", "OUTCOME", ">RPO", ">RTO", ">SENT", ">LOST"}}
	for _, record := range drills {
		d := status.Describe(record)
		sent, lost := "-", "-"
		if d.Counts != nil {
			sent, lost = strconv.Itoa(d.Counts.Sent), strconv.Itoa(d.Counts.Lost)
		}
		cells := []gridCell{{text: d.ID}, {text: d.Scenario}, {string(d.Outcome), toneColors[d.Tone]}}
		g.rows = append(g.rows, gridRow{append(cells, plainCells(againstTarget(d.RPO), againstTarget(d.RTO), sent, lost)...), drillRemarks(d)})
	}
	return g.lines(s)
}

// againstTarget writes a time and the most that it may be: 1.2s/5.0s.
func againstTarget(m federation.DrillMeasure) string {
	switch {
	case m.Seconds == nil:
		return "-"
	case m.TargetSeconds == nil:
		return status.Span(*m.Seconds)
	}
	return status.Span(*m.Seconds) + "/" + status.Span(*m.TargetSeconds)
}

func drillRemarks(d status.Drill) []string {
	facts := d.Started.Local().Format("2006-01-02 " + statusClock)
	if d.Final() {
		facts += " for " + status.Span(d.Ended.Sub(d.Started).Seconds())
	}
	if d.By != "" {
		facts += ", by " + printable(d.By)
	}
	if !d.Own {
		facts += ", on " + d.Namespace
	}
	if len(d.Regions) > 0 {
		facts += ", in " + prose.List(d.Regions)
	}
	remarks := []string{facts}
	if c := d.Counts; c != nil && max(c.Stranded, c.Repeated, c.Reordered, c.Misplaced) > 0 {
		remarks = append(remarks, fmt.Sprintf("%d stranded, %d repeated, %d reordered, %d misplaced", c.Stranded, c.Repeated, c.Reordered, c.Misplaced))
	}
	if d.Outcome != federation.DrillPassed {
		remarks = append(remarks, d.Text)
	} else if d.Caveat != "" {
		remarks = append(remarks, d.Caveat)
	}
	return remarks
}
