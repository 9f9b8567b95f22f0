package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"parallax/internal/perf"
	"parallax/internal/prose"
)

const mebibyte = 1 << 20

// perfReport prints a run's periods as the rows of a table, and then its summary.
type perfReport struct {
	cmd               *cobra.Command
	asJSON, producing bool
	headed            bool
}

// perfLine is a line of --json.
type perfLine struct {
	Type string `json:"type"`
	perf.Summary
}

// progress leaves it to the summary to find that the output cannot be written.
func (r *perfReport) progress(p perf.Period) {
	if r.asJSON {
		_ = json.NewEncoder(r.cmd.OutOrStdout()).Encode(perfLine{"interval", perf.Summary{Period: p}})
		return
	}
	if !r.headed {
		r.headed = true
		r.row("TIME", "MSG/S", "MiB/S", "P50 ms", "P95 ms", "P99 ms", "P99.9 ms", "MAX ms", "FAILED", "OUTSTANDING")
	}
	cells := []string{fmt.Sprintf("%.1fs", p.Elapsed), figure(p.Rate), figure(p.BytesPerSecond / mebibyte)}
	if l := p.Latency; l != nil {
		cells = append(cells, figure(l.P50), figure(l.P95), figure(l.P99), figure(l.P999), figure(l.Max))
	} else {
		cells = append(cells, "-", "-", "-", "-", "-")
	}
	r.row(append(cells, strconv.FormatInt(p.Failed, 10), strconv.FormatInt(p.Outstanding, 10))...)
}

// row takes the cells of a producer's row, of which a consumer's lacks the last two.
func (r *perfReport) row(cells ...string) {
	var line strings.Builder
	for i, width := range []int{7, 8, 7, 8, 8, 8, 9, 8, 7, 12} {
		if r.producing || i < len(cells)-2 {
			fmt.Fprintf(&line, " %*s", width, cells[i])
		}
	}
	fmt.Fprintln(r.cmd.OutOrStdout(), line.String()[1:])
}

func (r *perfReport) summary(s perf.Summary) error {
	if r.asJSON {
		return json.NewEncoder(r.cmd.OutOrStdout()).Encode(perfLine{"summary", s})
	}
	var lines []string
	if r.headed {
		lines = append(lines, "")
	}
	total := "Received " + prose.Count(s.Messages, "message", "messages")
	if r.producing {
		total = "Published " + prose.Count(s.Messages, "message", "messages")
	}
	if s.Messages > 1 {
		total += fmt.Sprintf(" in %s s: %s msg/s, %s MiB/s", figure(s.Seconds), figure(s.Rate), figure(s.BytesPerSecond/mebibyte))
	}
	if r.producing {
		total += fmt.Sprintf("; %d failed", s.Failed)
	}
	if s.Outstanding > 0 {
		total += fmt.Sprintf(", %d unanswered", s.Outstanding)
	}
	lines = append(lines, total)
	if l := s.Latency; l != nil {
		of := ""
		if l.Samples < s.Messages {
			of = fmt.Sprintf(", of the %d after the warm-up", l.Samples)
		}
		lines = append(lines, fmt.Sprintf("Latency in ms%s: mean %s, p50 %s, p95 %s, p99 %s, p99.9 %s, p99.99 %s, max %s", of,
			figure(l.Mean), figure(l.P50), figure(l.P95), figure(l.P99), figure(l.P999), figure(l.P9999), figure(l.Max)))
	}
	return printLines(r.cmd.OutOrStdout(), lines)
}

// figure writes a measurement with about three digits, or as a whole number if it has more.
func figure(n float64) string {
	decimals := 0
	for bound := 100.0; n > 0 && n < bound && decimals < 3; bound /= 10 {
		decimals++
	}
	return strconv.FormatFloat(n, 'f', decimals, 64)
}

func describeTopics(topics []string) string {
	if len(topics) == 1 {
		return topics[0]
	}
	return fmt.Sprintf("%s and %s", topics[0], prose.Count(len(topics)-1, "more topic", "more topics"))
}

// describeLimits says how fast and how long a run goes.
func describeLimits(run perf.Run) string {
	var ends []string
	if run.Messages > 0 {
		ends = append(ends, prose.Count(run.Messages, "message", "messages"))
	}
	if run.Duration > 0 {
		ends = append(ends, run.Duration.String())
	}
	pace, end := "as fast as possible", "until Ctrl-C"
	if run.Rate > 0 {
		pace = "at " + strconv.FormatFloat(run.Rate, 'f', -1, 64) + " msg/s"
	}
	if ends != nil {
		end = "for " + strings.Join(ends, " or ")
	}
	return pace + " " + end
}
