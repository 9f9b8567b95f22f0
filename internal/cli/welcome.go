package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"parallax/dashboards/console"
	"parallax/internal/names"
	"parallax/internal/node"
	"parallax/internal/prose"
)

// welcome is what up prints once its regions serve.
type welcome struct {
	regions   []*node.Region
	gateway   *node.Gateway
	greetings []*greeting // one for each region
	dir       string
	program   string
	// byName says that the default address is the first region's, so that
	// --region is enough to reach any of them.
	byName bool
}

func (w welcome) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nParallax %s is running, with its data in %s\n\n", version, w.dir)
	fmt.Fprintln(table, "  REGION\tSERVICE URL\tADMIN URL")
	for _, r := range w.regions {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", r.Name, r.BrokerServiceURL, r.ServiceURL)
	}
	fmt.Fprintf(table, "  (gateway)\t%s\t%s\n", w.gateway.BrokerURL, w.gateway.WebURL)
	fmt.Fprintf(table, "\nThe gateway serves a namespace from %s, or else from a region that has it.\n", w.gateway.Cluster)
	fmt.Fprintln(table, "Every admin URL has /metrics and the console.")
	fmt.Fprintf(table, "\nOne message from each region, on %s:\n\n", tourTopic)
	for _, g := range w.greetings {
		fmt.Fprintf(table, "  %q\t%s\n", g.text, g.outcome())
	}
	if absent := w.absent(); len(absent) > 0 {
		fmt.Fprintf(table, "\n%s is also replicated to %s, outside this run. Messages wait here until they can be sent.\n",
			demo, prose.List(absent))
	}
	fmt.Fprintf(table, "\nTry this in another terminal:\n\n  %s\n", strings.Join(w.commands(), "\n  "))
	fmt.Fprintf(table, "\nWatch the federation in the console:\n\n  %s\n", w.gateway.WebURL+console.Path)
	if len(w.regions) > 1 && len(w.absent()) == 0 {
		fmt.Fprintf(table, "\nWith that open, lose a region and get it back:\n\n  %s\n", w.line("drill region-loss", w.regions[0]))
	}
	fmt.Fprintln(table, "\nAny Pulsar client can connect to a service URL. Press Ctrl-C to stop.")
	_ = table.Flush() // the regions serve whether or not anybody reads this
}

func (g *greeting) outcome() string {
	if g.err != nil {
		return "was not published: " + g.err.Error()
	}
	var read, missed, parts []string
	for _, region := range g.expected {
		if took, ok := g.arrived[region]; ok {
			read = append(read, fmt.Sprintf("%s (%d ms)", region, (took+time.Millisecond-1)/time.Millisecond))
		} else {
			missed = append(missed, region)
		}
	}
	if len(read) > 0 {
		parts = append(parts, "arrived in "+prose.List(read))
	}
	if len(missed) > 0 {
		parts = append(parts, fmt.Sprintf("did NOT arrive in %s within %s", prose.List(missed), tourPatience))
	}
	if len(parts) == 0 {
		return "was stored; no other region of this run is set to get it"
	}
	return strings.Join(parts, "; ")
}

// absent names the clusters that are owed messages and are not among the regions.
func (w welcome) absent() (absent []string) {
	for _, r := range w.regions {
		for _, name := range r.View().Replicas(demo) {
			if w.region(name) == nil && !slices.Contains(absent, name) {
				absent = append(absent, name)
			}
		}
	}
	return absent
}

func (w welcome) region(name string) *node.Region {
	if i := slices.IndexFunc(w.regions, func(r *node.Region) bool { return r.Name == name }); i >= 0 {
		return w.regions[i]
	}
	return nil
}

// commands returns command lines that work as the regions are configured: they
// follow a path that a greeting took, or stay in one region.
func (w welcome) commands() []string {
	for i, g := range w.greetings {
		for _, name := range g.expected {
			if _, ok := g.arrived[name]; ok {
				return w.roundTrip(demo, w.regions[i], w.region(name))
			}
		}
	}
	for i, r := range w.regions {
		switch err := w.greetings[i].err; {
		case err == nil:
			return w.roundTrip(demo, r, r)
		case errors.Is(err, errNoDemo) && slices.Contains(r.View().Replicas(names.Default), r.Name):
			return w.roundTrip(names.Default, r, r)
		}
	}
	return []string{w.line("admin tenants list", w.regions[0])}
}

func (w welcome) roundTrip(ns names.Namespace, from, to *node.Region) []string {
	topic := ns.String() + "/chat"
	return []string{
		w.line("client produce "+topic+" -m hello", from),
		w.line("client consume "+topic+" -s me -p Earliest", to),
		w.line("admin topics stats "+topic, from),
	}
}

func (w welcome) line(command string, in *node.Region) string {
	where := "--admin-url " + shellQuote(in.ServiceURL)
	if record, _ := w.regions[0].View().Cluster(in.Name); w.byName && record == in.Cluster {
		where = "--region " + shellQuote(in.Name)
	}
	return w.program + " " + command + " " + where
}
