package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"parallax/federation/status"
	"parallax/federation/status/tally"
	"parallax/internal/clock"
)

const (
	statusPath = "/admin/v2/federation/status"
	// statusPatience is how long each address gets. A region that works answers within a second.
	statusPatience = 10 * time.Second
	minInterval    = 100 * time.Millisecond
)

// statusOptions are the flags of the status command.
type statusOptions struct {
	target
	scope    tally.Scope
	watch    bool
	all      bool
	interval time.Duration
}

func statusCommand() *cobra.Command {
	var o statusOptions
	cmd := command("status [TENANT[/NAMESPACE]]", "Show every region and every link, and what is wrong", "status --watch", o.run)
	cmd.Long = cmd.Short + `.

Ask any one region, or a gateway. A tenant or a namespace narrows the links to its topics.
The exit code is 0 if all is healthy, 2 if something is degraded or unknown, and 1 if there was no answer.`
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "ask again until interrupted; with --json, print a report a line")
	cmd.Flags().DurationVar(&o.interval, "interval", 2*time.Second, "the pause between reports, with --watch")
	cmd.Flags().BoolVar(&o.all, "all", false, "list every link, worst topic, recent drill and problem, however many there are")
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 {
		o.scope, err = tally.ParseScope(args[0])
	}
	switch {
	case err != nil:
		return usageError(cmd, err)
	case cmd.Flags().Changed("interval") && !o.watch:
		return usageError(cmd, errors.New("--interval needs --watch"))
	case o.interval < minInterval:
		return usageError(cmd, fmt.Errorf("--interval must be at least %v", minInterval))
	}
	api, err := o.admin(cmd.Context())
	if err != nil {
		return err
	}
	api.client.HTTPClient.Timeout = statusPatience
	if o.watch {
		return o.keepWatching(cmd, api)
	}
	report, raw, err := o.ask(api)
	if err == nil {
		err = o.print(cmd.OutOrStdout(), report, raw)
	}
	if err == nil && report.Health != status.Healthy {
		return exitCode{exitDegraded}
	}
	return err
}

// ask returns the report also as it came, with the fields that only a later version knows.
func (o *statusOptions) ask(api *restAPI) (report status.Report, raw json.RawMessage, err error) {
	path := statusPath
	if o.scope.Tenant != "" {
		path += "/" + o.scope.String()
	}
	if err := api.get(path, nil, &raw); err != nil {
		return report, nil, err
	}
	if json.Unmarshal(raw, &report) != nil || report.Health == "" {
		return report, nil, fmt.Errorf("the answer from %s is not a status report: is --admin-url right?", api.client.ServiceURL)
	}
	return report, raw, nil
}

func (o *statusOptions) print(w io.Writer, report status.Report, raw json.RawMessage) error {
	if o.asJSON {
		return printReportJSON(w, raw, !o.watch)
	}
	s := o.screenOf(w)
	lines := statusLines(report, s, o.all)
	switch {
	case !o.watch:
		return printLines(w, lines)
	case s.terminal():
		return s.redraw(w, lines)
	}
	return printLines(w, append(lines, ""))
}

// keepWatching outlasts a region that does not answer, but not one that refuses the question.
func (o *statusOptions) keepWatching(cmd *cobra.Command, api *restAPI) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	for {
		report, raw, err := o.ask(api)
		refusal, refused := errors.AsType[*refusedCall](err)
		switch s := screenOf(w); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			err = o.print(w, report, raw)
		case refused && refusal.status < http.StatusInternalServerError:
		case s.terminal() && !o.asJSON: // the last report must not stay up as if it were true
			err = s.redraw(w, s.wrap("", noStatus(err)))
		default:
			note(cmd, "%s", noStatus(err))
			err = nil
		}
		if err != nil || !clock.Sleep(ctx, o.interval) {
			return err
		}
	}
}

func noStatus(err error) string {
	return fmt.Sprintf("No status at %s: %s", time.Now().Format(statusClock), printable(err.Error()))
}

// highControl matches the control characters that JSON may leave bare.
var highControl = regexp.MustCompile(`[\x7f-\x9f]`)

func printReportJSON(w io.Writer, raw json.RawMessage, indent bool) error {
	var text bytes.Buffer
	err := json.Compact(&text, raw)
	if indent {
		text.Reset()
		err = json.Indent(&text, raw, "", "  ")
	}
	if err != nil {
		return err
	}
	escaped := highControl.ReplaceAllStringFunc(text.String(), func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) })
	return printLines(w, []string{escaped})
}
