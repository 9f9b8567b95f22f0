package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"parallax/federation/doctor"
)

func doctorCommand() *cobra.Command {
	var t target
	cmd := command("doctor", "Check the way between every pair of regions, and say what to change", "doctor", func(cmd *cobra.Command, _ []string) error {
		api, err := t.admin(cmd.Context())
		if err != nil {
			return err
		}
		var report doctor.Report
		if err := api.get("/admin/v2/federation/doctor", nil, &report); err != nil {
			return err
		}
		if t.asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = printExamination(cmd.OutOrStdout(), report, t.aim)
		}
		if err == nil && report.Problems() > 0 {
			return exitCode{exitDegraded}
		}
		return err
	})
	cmd.Long = cmd.Short + `.

Each region calls its peers and looks topics up there, as a link would. That finds
wrong or advertised addresses, ports that are blocked in one direction, wrong
names, skewed clocks, versions or message sizes that differ, certificates and
tokens that are refused or expire soon, and wrong or shared roles. Of an Apache
Pulsar peer it reads the name, the clusters, the shared namespaces and whether
deduplication is on. It changes nothing.

It exits with 2 if it finds a problem, and with 1 if it cannot ask.`
	t.addFlags(cmd)
	return cmd
}

func printExamination(w io.Writer, r doctor.Report, aim func(string) string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if len(r.Paths) == 0 {
		fmt.Fprintf(table, "%s has no other region registered.\n", printable(r.Asked))
	} else {
		fmt.Fprintln(table, "FROM\tTO\tWEB\tBROKERS\tROUND TRIP\tCLOCK")
	}
	for _, p := range r.Paths {
		trip, clock := "-", "-"
		if p.Web.OK {
			trip, clock = p.RoundTrip.Round(100*time.Microsecond).String(), fmt.Sprintf("%+.2fs", p.ClockAhead.Round(10*time.Millisecond).Seconds())
		}
		if p.Pulsar != nil {
			clock = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", printable(p.From), printable(p.To), verdict(p.Web), verdict(slices.Concat(p.Entries, p.Lookups)...), trip, clock)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var pulsar []string
	for _, region := range r.Regions {
		if region.Pulsar {
			pulsar = append(pulsar, printable(region.Name))
			fmt.Fprintf(w, "%s is %s, which cannot be asked to try the ways out of it.\n", printable(region.Name), printable(strings.TrimSpace("Apache Pulsar "+region.Version)))
		} else if !region.Surveyed {
			fmt.Fprintf(w, "The ways out of %s are unknown, since it could not be asked.\n", printable(region.Name))
		}
	}
	if pulsar != nil {
		fmt.Fprintf(w, "\n%s\n", weakerWith(pulsar))
	}
	for _, text := range r.WeakerWithPulsar {
		fmt.Fprintf(w, "- %s\n", printable(text))
	}
	for _, f := range r.Findings {
		fmt.Fprintf(w, "\n%s: %s\n  %s\n", f.Severity, printable(aim(f.Text)), printable(aim(f.Remedy)))
	}
	_, err := fmt.Fprintf(w, "\nProblems: %d. Warnings: %d.\n", r.Problems(), len(r.Findings)-r.Problems())
	return err
}

func verdict(probes ...doctor.Probe) string {
	switch {
	case len(probes) == 0:
		return "-"
	case slices.ContainsFunc(probes, func(p doctor.Probe) bool { return !p.OK }):
		return "FAILS"
	}
	return "ok"
}
