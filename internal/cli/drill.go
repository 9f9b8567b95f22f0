package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"syscall"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/spf13/cobra"

	"parallax/federation/drill"
	"parallax/federation/drill/audit"
)

func drillCommand() *cobra.Command {
	return group("drill", "Rehearse a disaster on a live federation, and report what it cost",
		scenarioCommand(audit.RegionLoss, "Lose the active region, fail over, and bring it back"),
		scenarioCommand(audit.Partition, "Cut the active region off while both sides take messages, and heal the cut"),
		scenarioCommand(audit.Switchover, "Move to another region as planned, and back"),
		drillListCommand(),
	)
}

// drillRun is the flags of one scenario's command.
type drillRun struct {
	target
	options          drill.Options
	regions          list
	namespace        string
	report           string
	noReport, dryRun bool
}

func scenarioCommand(scenario audit.Scenario, short string) *cobra.Command {
	r := &drillRun{options: drill.Options{Scenario: scenario, Version: version}}
	cmd := command(string(scenario), short, "drill "+string(scenario), r.run)
	cmd.Example += fmt.Sprintf("\n  parallax drill %s --regions us-east,us-west --rpo 1s --rto 10s --report drill.html", scenario)
	cmd.Long = short + `.

Canaries flow through the gateways all the while, in a namespace that the drill
makes and removes, so no other client is disturbed. At the end each of them is
looked for in every region, and an HTML report is written. Ctrl-C undoes it all.

It exits with 0 if the drill passed, 2 if it failed, and 1 if it could not run.`
	o, flags := &r.options, cmd.Flags()
	flags.Var(&r.regions, "regions", "the regions to use: the first is active, and the second takes over (default all, from the one that is asked)")
	flags.StringVar(&r.namespace, "namespace", "", "drill this real `tenant/namespace`, and so disturb and move all its clients")
	flags.DurationVar(&o.RPO, "rpo", drill.DefaultRPO, "fail if confirmed messages of a longer time than this are left behind")
	flags.DurationVar(&o.RTO, "rto", drill.DefaultRTO, "fail if clients are without service for longer than this")
	flags.DurationVar(&o.WarmUp, "warm-up", drill.DefaultWarmUp, "how long canaries flow beforehand")
	flags.DurationVar(&o.Hold, "hold", drill.DefaultHold, "how long to stay in the other region")
	flags.DurationVar(&o.Patience, "patience", drill.DefaultPatience, "how long any one step may take")
	flags.IntVar(&o.Rate, "rate", drill.DefaultRate, "canaries a second")
	flags.StringVar(&o.GatewayURL, "url", "", "the gateways' service URL (default those that the brokers know)")
	flags.StringVar(&o.By, "by", "", "who runs the drill, for the record (default USER@HOST)")
	flags.StringVar(&r.report, "report", "", "write the HTML report to this `file` (default drill-ID.html)")
	flags.BoolVar(&r.noReport, "no-report", false, "write no HTML report")
	flags.BoolVar(&r.dryRun, "dry-run", false, "only make the preflight checks, and say what would be done")
	if scenario != audit.Switchover {
		flags.BoolVar(&o.OrderFailover, "order-failover", false, "order the failover at once, and do not wait for the regions' vote")
		flags.BoolVar(&o.AllowDrops, "allow-drops", false, "go ahead although a TTL or a limit of --namespace may give up messages during the fault")
		flags.StringVar(&o.FaultCommand, "fault-command", "", "run this shell `command` in place of the built-in fault")
		flags.StringVar(&o.HealCommand, "heal-command", "", "the shell `command` that undoes it, which runs however the drill ends")
	}
	r.addFlags(cmd)
	return cmd
}

func (r *drillRun) check(cmd *cobra.Command) error {
	o := &r.options
	if o.Regions = r.regions; o.By == "" {
		o.By = whoAmI()
	}
	if cmd.Flags().Changed("namespace") {
		ns, err := parseNamespace(r.namespace)
		if err != nil {
			return err
		}
		o.Namespace = ns.Namespace
	}
	switch given := cmd.Flags().Changed; {
	case given("report") && r.report == "":
		return errors.New("--report needs a file's name; --no-report writes none")
	case given("report") && r.noReport:
		return errors.New("--report and --no-report contradict each other")
	case given("fault-command") && o.FaultCommand == "", given("heal-command") && o.HealCommand == "":
		return errors.New("--fault-command and --heal-command cannot be empty")
	}
	return o.Check()
}

func whoAmI() string {
	name := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		name = u.Username
	} else if name == "" {
		name = fmt.Sprint("uid ", os.Getuid())
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}

func (r *drillRun) run(cmd *cobra.Command, _ []string) error {
	if err := r.check(cmd); err != nil {
		return usageError(cmd, err)
	}
	if r.report != "" {
		if err := checkWritable(r.report); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}
	ctx, stop := outliveTerminal(cmd.Context())
	defer stop()
	api, err := r.admin(ctx)
	if err != nil {
		return err
	}
	api.source.anyRegion, api.client.HTTPClient.Timeout = r.region != "", statusPatience
	if err := api.get(clustersPath, nil, new([]string)); err != nil { // for the advice in its error
		return err
	}
	if err := api.requireParallax(); err != nil {
		return err
	}
	r.options.AdminURLs, r.options.Transport = api.brokers, api.client.HTTPClient.Transport
	r.options.Connect = func(serviceURL string, patience time.Duration) (pulsar.Client, error) {
		return newClient(api.caller, serviceURL, patience)
	}

	out := cmd.OutOrStdout()
	if r.asJSON {
		out = cmd.ErrOrStderr()
	}
	line := newTimeline(out, r.screenOf(out))
	d, err := drill.New(ctx, r.options, line.add)
	if err != nil {
		return r.aimAdvice(err)
	}
	line.begin(r.options, d)
	if r.dryRun {
		plan, err := d.Rehearse(ctx)
		line.end()
		if err != nil {
			return err
		}
		return r.printRehearsal(cmd, plan)
	}
	result, err := d.Run(ctx)
	line.end()
	return r.conclude(cmd, result, err)
}

// outliveTerminal keeps a closed terminal or pipe from killing the process while a fault is in force.
// A hang-up ends the context instead, unless nohup has it ignored.
func outliveTerminal(ctx context.Context) (context.Context, func()) {
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	stop := func() {}
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx, func() { stop(); signal.Stop(broken) }
}
