package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parallax/federation/drill"
	"parallax/federation/drill/audit"
	"parallax/federation/drill/report"
)

// conclude writes the report, prints the result and chooses the exit code. ended is the run's error.
func (r *drillRun) conclude(cmd *cobra.Command, result audit.Result, ended error) error {
	path, unwritten := r.writeReport(result)
	out, interrupted := cmd.OutOrStdout(), errors.Is(ended, drill.ErrInterrupted)
	var unprinted error
	if r.asJSON {
		unprinted, out = printJSON(out, result), cmd.ErrOrStderr()
	}
	lines := resultLines(result, r.screenOf(out), interrupted)
	if path != "" {
		lines = append(lines, "", "Report: "+printable(path))
	}
	err := errors.Join(r.aimAdvice(ended), unwritten, unprinted, printLines(out, lines))
	if result.Passed || interrupted {
		return err
	}
	if err != nil {
		note(cmd, "Error: %s", oneLine.Replace(err.Error()))
	}
	return exitCode{exitDegraded}
}

// writeReport falls back on the temporary directory if no file was named and the working one takes none.
func (r *drillRun) writeReport(result audit.Result) (path string, err error) {
	if r.noReport {
		return "", nil
	}
	var page bytes.Buffer
	if err := report.Write(&page, result); err != nil {
		return "", fmt.Errorf("making the report: %w", err)
	}
	paths := []string{r.report}
	if name := "drill-" + result.ID + ".html"; r.report == "" {
		paths = []string{name, filepath.Join(os.TempDir(), name)}
	}
	for _, path := range paths {
		if err = os.WriteFile(path, page.Bytes(), 0o644); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("writing the report: %w", err)
}

// checkWritable finds out before the drill what would waste it, and changes no file.
func checkWritable(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			defer os.Remove(path)
		}
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func resultLines(r audit.Result, s screen, interrupted bool) []string {
	word, tint := "PASSED", green
	if interrupted {
		word, tint = "INTERRUPTED", yellow
	} else if !r.Passed {
		word, tint = "FAILED", red
	}
	lines := append([]string{""}, s.flow("", gridCell{word + " ", bold + ";" + tint}, gridCell{text: "drill " + r.ID + ","},
		gridCell{text: fmt.Sprintf("%s, in %.1f s", r.Scenario, r.Ended.Sub(r.Started).Seconds())})...)
	for _, reason := range r.Reasons {
		lines = append(lines, s.wrap("  - ", printable(reason))...)
	}
	if r.Counts.Sent == 0 {
		return lines
	}
	c := r.Counts
	lines = append(lines, "", objectiveLine("RPO", r.RPO, s), objectiveLine("RTO", r.RTO, s))
	lines = append(lines, s.flow("  Canaries   ",
		plainCells(fmt.Sprint(c.Sent, " sent,"), fmt.Sprint(c.Confirmed, " confirmed,"), fmt.Sprint(c.Delivered, " delivered"))...)...)
	findings := plainCells("not reconciled")
	if c.Complete {
		findings = nil
		for i, f := range []audit.Finding{c.Lost, c.Stranded, c.Repeated, c.Reordered, c.Misplaced} {
			part := gridCell{text: fmt.Sprintf("%d %s", f.Count, []string{"lost,", "stranded,", "repeated,", "reordered,", "misplaced"}[i])}
			if f.Forbidden > 0 {
				part.color = red
			}
			findings = append(findings, part)
		}
	}
	lines = append(lines, s.flow("             ", findings...)...)
	if len(r.Notes) > 0 {
		lines = append(lines, "")
	}
	for _, text := range r.Notes {
		for _, line := range s.wrap("  ", printable(text)) {
			lines = append(lines, s.paint(faint, line))
		}
	}
	return lines
}

// flow puts spaces between phrases, and on a terminal starts a new line before one that would not fit.
func (s screen) flow(lead string, phrases ...gridCell) (lines []string) {
	indent := textWidth(lead)
	line, used := lead, indent
	for i, p := range phrases {
		switch {
		case i == 0:
		case s.terminal() && used+1+textWidth(p.text) > s.columns:
			lines, line, used = append(lines, line), strings.Repeat(" ", indent), indent
		default:
			line, used = line+" ", used+1
		}
		line, used = line+s.paint(p.color, p.text), used+textWidth(p.text)
	}
	return append(lines, line)
}

func objectiveLine(name string, o audit.Objective, s screen) string {
	if o.Measured == nil {
		return fmt.Sprintf("  %-10s not measured", name)
	}
	line := fmt.Sprintf("  %-10s %s", name, o.Measured)
	switch {
	case o.Target == nil:
		return line
	case o.Missed:
		return line + s.paint(red, fmt.Sprintf(", over the target of %s", o.Target))
	}
	return line + s.paint(faint, fmt.Sprintf(", within the target of %s", o.Target))
}

func (r *drillRun) printRehearsal(cmd *cobra.Command, plan drill.Rehearsal) (err error) {
	out := cmd.OutOrStdout()
	if r.asJSON {
		err = printJSON(out, plan)
	} else {
		lines := []string{"", "The drill would fail its preflight."}
		if plan.Possible {
			lines[1] = "The drill would:"
		}
		for i, step := range plan.Steps {
			lines = append(lines, r.screenOf(out).wrap(fmt.Sprintf("  %d. ", i+1), printable(step))...)
		}
		err = printLines(out, slices.Concat(lines, []string{"Nothing was changed."}))
	}
	if err == nil && !plan.Possible {
		return exitCode{exitDegraded}
	}
	return err
}
