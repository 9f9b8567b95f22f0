package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"parallax/federation"
	"parallax/federation/failover"
	"parallax/internal/names"
)

// How many namespaces move at once. A switchover's clients wait, and so it gets more of the regions to itself.
const (
	parallelSwitchovers = 4
	parallelFailovers   = 64
)

// moveOptions is the body of a call that moves a namespace.
type moveOptions struct {
	Kind          federation.Cause `json:"kind"`
	To            string           `json:"to,omitzero"`
	From          string           `json:"from,omitzero"`
	Force         bool             `json:"force,omitzero"`
	AckWaitMillis int64            `json:"ackWaitMillis,omitzero"`
	DryRun        bool             `json:"dryRun,omitzero"`
	Progress      bool             `json:"progress,omitzero"`
}

// move is one run of switchover or failover.
type move struct {
	target
	moveOptions
	tenant  string
	ackWait time.Duration
}

func switchoverCommand() *cobra.Command {
	m := &move{moveOptions: moveOptions{Kind: federation.BySwitchover}}
	cmd := m.command("Move a namespace's clients to another region, and lose nothing", `

It checks the target and lets it catch up, while clients go on. Then it holds
them, waits for their acks, delivers the rest, and moves. It refuses if a
subscription would miss messages, or the target would turn traffic away.`,
		"move even if subscriptions are unprotected, or the target is unhealthy or would turn traffic away")
	cmd.Flags().DurationVar(&m.ackWait, "ack-wait", failover.DefaultAckWait,
		fmt.Sprintf("how long consumers may take to acknowledge what they hold, at most %v; the rest is delivered again", failover.MaxAckWait))
	return cmd
}

func failoverCommand() *cobra.Command {
	m := &move{moveOptions: moveOptions{Kind: federation.ByFailover}}
	return m.command("Move a namespace's clients out of a region that is gone, at once", `

What had not crossed is stranded there, and arrives when the region returns. What
was acknowledged last may be delivered again. Without --to or --from it leaves
a healthy region alone.`,
		"move even to a region that is unhealthy, or out of one that is healthy")
}

func (m *move) command(short, long, force string) *cobra.Command {
	cmd := command(string(m.Kind)+" [NAMESPACE]", short, string(m.Kind)+" my-tenant/my-namespace --to us-east", m.run)
	cmd.Long = short + "." + long + `

It can be given to any live region, interrupted, and run again: it never moves a
namespace a second time. It exits with 1 if a namespace could not be moved, and a
dry run with 2 if one would not be.`
	flags := cmd.Flags()
	flags.StringVar(&m.To, "to", "", "the `region` to move to (default the policy's next healthy one)")
	flags.StringVar(&m.From, "from", "", "move the namespaces that are active in this `region`")
	flags.StringVar(&m.tenant, "tenant", "", "move this `tenant`'s namespaces")
	flags.BoolVar(&m.DryRun, "dry-run", false, "only say what would be stranded or repeated, and what stands in the way")
	flags.BoolVar(&m.Force, "force", false, force)
	m.addFlags(cmd)
	m.completeNames(cmd)
	return cmd
}

func (m *move) check(cmd *cobra.Command, args []string) error {
	for _, flag := range []struct {
		name, value string
		check       func(string) error
	}{{"to", m.To, names.CheckCluster}, {"from", m.From, names.CheckCluster}, {"tenant", m.tenant, names.CheckTenant}} {
		// An empty one, as from a variable that is not set, must not widen the move.
		if err := flag.check(flag.value); err != nil && cmd.Flags().Changed(flag.name) {
			return fmt.Errorf("--%s: %w", flag.name, err)
		}
	}
	switch {
	case len(args) == 0 && m.tenant == "" && m.From == "":
		return errors.New("say what to move: a NAMESPACE, --tenant or --from")
	case len(args) > 0 && m.tenant != "":
		return errors.New("give a NAMESPACE or --tenant, not both")
	case m.To != "" && m.To == m.From:
		return errors.New("--from and --to name the same region")
	case m.Kind == federation.BySwitchover && (m.ackWait < time.Millisecond || m.ackWait > failover.MaxAckWait):
		return fmt.Errorf("--ack-wait is from 1ms to %v, so that held sends do not time out", failover.MaxAckWait)
	}
	return nil
}

func (m *move) run(cmd *cobra.Command, args []string) error {
	if err := m.check(cmd, args); err != nil {
		return usageError(cmd, err)
	}
	m.AckWaitMillis, m.Progress = m.ackWait.Milliseconds(), !m.DryRun
	api, err := m.admin(cmd.Context())
	if err != nil {
		return err
	}
	api.source.anyRegion = true
	c := m.newCall(cmd, api)
	report := moveReport{DryRun: m.DryRun}
	namespaces, err := m.choose(c, args, &report)
	if err != nil {
		return err
	}
	failures := m.moveAll(c, namespaces, &report)
	if len(args) > 0 && len(failures) > 0 {
		return m.aimAdvice(failures[0])
	}
	if err := c.report(report, report.describe()); err != nil {
		return err
	}
	switch {
	case len(failures) > 0 && c.ctx.Err() != nil:
		return errMoveInterrupted
	case len(failures) > 0 && !m.DryRun:
		return fmt.Errorf("%d of %d namespaces could not be moved; running the command again leaves the others where they are", len(failures), len(namespaces))
	case len(failures) > 0, slices.ContainsFunc(report.Assessments, func(a failover.Assessment) bool { return !a.Possible }):
		return exitCode{exitDegraded}
	}
	return nil
}

// choose returns the namespaces meant, and enters those without a policy in the report.
func (m *move) choose(c call, args []string, report *moveReport) (chosen []namespaceName, _ error) {
	if len(args) > 0 {
		ns, err := parseNamespace(args[0])
		return []namespaceName{ns}, err
	}
	var states []failover.State
	if err := c.send(http.MethodGet, func() error {
		_, err := c.client.GetWithQueryParamsWithContext(c.ctx, "/admin/v2/federation/failover", &states, map[string]string{"tenant": m.tenant, "region": m.From}, true)
		return err
	}); err != nil {
		return nil, err
	}
	for _, s := range states {
		if ns, err := parseNamespace(s.Namespace); err != nil {
			return nil, err
		} else if s.Active == "" {
			report.NoPolicy = append(report.NoPolicy, s.Namespace)
		} else {
			chosen = append(chosen, ns)
		}
	}
	if len(chosen) == 0 && !m.DryRun {
		return nil, fmt.Errorf(`no namespace of %s has a failover policy: set one with "%s admin namespaces set-failover%s"`,
			cmp.Or(m.tenant, m.From), program(), m.sameRegion())
	}
	return chosen, nil
}

// moveAll enters each namespace's outcome in the report. One that fails does not stop the others.
func (m *move) moveAll(c call, namespaces []namespaceName, report *moveReport) (failures []error) {
	var noting sync.Mutex
	var moves errgroup.Group
	moves.SetLimit(parallelFailovers)
	if m.Kind == federation.BySwitchover || m.DryRun {
		moves.SetLimit(parallelSwitchovers)
	}
	results, assessments := make([]failover.Result, len(namespaces)), make([]failover.Assessment, len(namespaces))
	errs := make([]error, len(namespaces))
	for i, ns := range namespaces {
		api := c.clone()
		moves.Go(func() error {
			if m.DryRun {
				errs[i] = api.ask(ns.failoverPath()+"/move", m.moveOptions, &assessments[i])
				return nil
			}
			results[i], errs[i] = api.move(ns, m.moveOptions, func(step failover.Step) {
				noting.Lock()
				defer noting.Unlock()
				fmt.Fprintf(c.notes, "%s: %s\n", ns, printable(step.Text))
			})
			return nil
		})
	}
	_ = moves.Wait() // the errors are in errs
	for i, ns := range namespaces {
		switch {
		case errs[i] != nil:
			failures, report.Failed = append(failures, errs[i]), append(report.Failed, failedMove{ns.String(), errs[i].Error()})
		case m.DryRun:
			report.Assessments = append(report.Assessments, assessments[i])
		default:
			report.Moves = append(report.Moves, results[i])
		}
	}
	return failures
}
