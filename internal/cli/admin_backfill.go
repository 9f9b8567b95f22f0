package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"parallax/federation"
	"parallax/federation/backfill"
	"parallax/internal/names"
	"parallax/internal/prose"
	"parallax/internal/units"
)

const federatedTenantsPath = "/admin/v2/federation/tenants/"

const backfillHelp = `

With --backfill, each cluster that the list adds also gets the history that the
others still hold, from each its own messages, ahead of newer ones. The command
shows the progress until that is done. The regions do the work, so interrupting
it stops only the display: "backfill-status" shows it again. Giving the same
command again sends nothing twice, and can change the rate.`

// backfillFlags are those of a set-clusters command.
type backfillFlags struct {
	on, detach bool
	rate       rateFlag
}

// rateFlag is a backfill's rate, or 0 if none was given.
type rateFlag struct{ sizeFlag }

func (r *rateFlag) Set(text string) error {
	err := r.sizeFlag.Set(text)
	if err == nil && r.sizeFlag != unlimited && r.sizeFlag < federation.MinBackfillRate {
		return fmt.Errorf("it is at least %s, or -1 for no limit", units.Size(federation.MinBackfillRate))
	}
	return err
}

func (f *backfillFlags) add(cmd *cobra.Command) {
	if cmd.Long == "" {
		cmd.Long = cmd.Short + "."
	}
	cmd.Long += backfillHelp
	cmd.Flags().BoolVar(&f.on, "backfill", false, "send the added clusters the retained history")
	cmd.Flags().Var(&f.rate, "backfill-rate", fmt.Sprintf(
		"bytes of history a second from each broker to each added cluster, over all topics; -1 for no limit (default %s)", units.Size(federation.DefaultBackfillRate)))
	cmd.Flags().BoolVar(&f.detach, "detach", false, "with --backfill, return without waiting for it")
}

func (f *backfillFlags) check() error {
	if !f.on && (f.detach || f.rate.sizeFlag != 0) {
		return errors.New("--backfill-rate and --detach need --backfill")
	}
	return nil
}

// params are the query of a namespace's call.
func (f *backfillFlags) params() map[string]string {
	params := map[string]string{}
	if f.on {
		params["backfill"] = "true"
	}
	if f.rate.sizeFlag != 0 {
		params["backfillRate"] = strconv.FormatInt(int64(f.rate.sizeFlag), 10)
	}
	return params
}

// postClusters gives a namespace its list.
func (f *backfillFlags) postClusters(c call, ns namespaceName, clusters list) error {
	var before []string
	err := f.check()
	if err == nil && f.on {
		err = c.get(ns.replicationPath(), nil, &before)
	}
	if err != nil {
		return err
	}
	err = c.send(http.MethodPost, func() error {
		return c.client.PostWithQueryParamsWithContext(c.ctx, ns.replicationPath(), clusters, f.params())
	})
	if err == nil && f.on && !slices.ContainsFunc(clusters, func(name string) bool { return !slices.Contains(before, name) }) {
		fmt.Fprintln(c.notes, noneAdded)
	}
	return err
}

const noneAdded = "No cluster is added, so this shows the backfills that were asked for before. " +
	"To backfill another cluster on the list, take it off and add it again with --backfill."

// conclude follows a change of clusters: it calls report, and then shows the
// backfills at a path if any were asked for. As JSON, those are the one result.
func (f *backfillFlags) conclude(c call, path string, report func(call) error) error {
	if !f.on {
		return report(c)
	}
	if err := report(c.aside()); err != nil {
		return err
	}
	return c.showBackfills(path, !f.detach)
}

// aside returns a call whose text does not get into a result that is JSON.
func (c call) aside() call {
	if c.asJSON {
		c.out, c.asJSON = c.notes, false
	}
	return c
}

func (n namespaceName) backfillPath() string { return n.path(namespacesRoot) + "/backfill" }

func parseFederatedTenant(name string) (path string, err error) {
	return federatedTenantsPath + name, names.CheckTenant(name)
}

func (a *admin) namespaceBackfillStatus() *cobra.Command {
	return backfillStatus(a, namespaceHolder, func(name string) (string, error) {
		ns, err := parseNamespace(name)
		return ns.backfillPath(), err
	})
}

func (a *admin) tenantBackfillStatus() *cobra.Command {
	return backfillStatus(a, tenantHolder, func(name string) (string, error) {
		path, err := parseFederatedTenant(name)
		return path + "/backfill", err
	})
}

func backfillStatus(a *admin, h holder, path func(string) (string, error)) *cobra.Command {
	var wait bool
	cmd := adminAction(a, "backfill-status "+h.argument, "Show how much of its history each region has yet to send to added clusters",
		h.group+" backfill-status "+h.example+" --wait", path,
		func(c call, path string) error { return c.showBackfills(path, wait) })
	cmd.Flags().BoolVar(&wait, "wait", false, "show the progress until all is done")
	return cmd
}

// tenantClusters is the result of "tenants set-clusters".
type tenantClusters struct {
	Namespaces []federation.ClustersChange `json:"namespaces"`
	DryRun     bool                        `json:"dryRun"`
	Backfill   *backfill.Report            `json:"backfill,omitempty"`
}

func (a *admin) setTenantClusters() *cobra.Command {
	var clusters list
	var flags backfillFlags
	var dryRun bool
	cmd := adminAction(a, "set-clusters TENANT", "Give every namespace of a tenant the same clusters, which the tenant must allow",
		"tenants set-clusters my-tenant --clusters us-west,us-east,us-cent --backfill", parseFederatedTenant,
		func(c call, path string) error {
			if err := flags.check(); err != nil {
				return err
			}
			edit := federation.ClustersEdit{Clusters: clusters, Backfill: flags.on, Rate: int64(flags.rate.sizeFlag), DryRun: dryRun}
			return c.setTenantClusters(path, edit, !flags.detach)
		})
	cmd.Flags().VarP(&clusters, "clusters", "c", "clusters to replicate between")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would change")
	mandatory(cmd, "clusters")
	flags.add(cmd)
	return cmd
}

func (c call) setTenantClusters(path string, edit federation.ClustersEdit, wait bool) error {
	result := tenantClusters{DryRun: edit.DryRun}
	err := c.ask(path+"/replication", edit, &result.Namespaces)
	if err != nil {
		return err
	}
	var lines []string
	for _, change := range result.Namespaces {
		lines = append(lines, printable(describeChange(change)))
	}
	if edit.Backfill && !slices.ContainsFunc(result.Namespaces, func(c federation.ClustersChange) bool { return c.Added != nil }) {
		fmt.Fprintln(c.notes, noneAdded)
	}
	if edit.DryRun {
		lines = append(lines, "Nothing was changed.")
	}
	if err = printLines(c.aside().out, lines); err == nil && !edit.DryRun {
		err = c.aside().reportApplied()
	}
	if err == nil && edit.Backfill && !edit.DryRun {
		var report backfill.Report
		if report, err = c.backfills(path+"/backfill", wait); err == nil && !c.asJSON {
			err = printBackfills(c.out, report)
		}
		result.Backfill = &report
	}
	if err != nil || !c.asJSON {
		return err
	}
	return printJSON(c.out, result)
}

func describeChange(change federation.ClustersChange) string {
	var parts []string
	for verb, clusters := range map[string][]string{"add ": change.Added, "backfill ": change.Backfilled, "remove ": change.Removed} {
		if len(clusters) > 0 {
			parts = append(parts, verb+prose.List(clusters))
		}
	}
	if slices.Sort(parts); parts == nil {
		return change.Namespace + ": no change"
	}
	return change.Namespace + ": " + strings.Join(parts, "; ")
}
