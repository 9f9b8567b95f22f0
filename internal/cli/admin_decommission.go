package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"parallax/internal/clock"
)

// Each look at a decommission's progress reads all the region's ledgers from
// the metadata, so the pauses between looks grow.
const (
	firstLook   = 100 * time.Millisecond
	slowestLook = 3 * time.Second
)

// decommissioned is the result of the command.
type decommissioned struct {
	Name    string `json:"name"`
	Ledgers int    `json:"ledgers"` // that were on it when this run began
	DryRun  bool   `json:"dryRun"`
}

func (a *admin) decommission() *cobra.Command {
	var dryRun bool
	cmd := adminAction(a, "decommission BOOKIE", "Move a bookie's ledgers to the others, and wait until it can be removed",
		"bookies decommission bookie-4:3181", parseBookie,
		func(c call, name string) error { return c.decommission(name, dryRun) })
	cmd.Long = cmd.Short + `.

BOOKIE is a name from "bookies list", or an id from its --json. Leave the bookie
running meanwhile. The region does the work, so this command can be interrupted
and run again. A decommission cannot be called off.`
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only check that the region can spare it, and say how much would move")
	return cmd
}

func parseBookie(name string) (string, error) {
	if name == "" {
		return "", errors.New(`the bookie's name is empty: "bookies list" shows the names`)
	}
	return name, nil
}

func (b bookieReport) is(nameOrID string) bool { return b.ID == nameOrID || b.Name == nameOrID }

func (c call) decommission(given string, dryRun bool) error {
	var report bookiesReport
	if err := c.get(bookiesPath, nil, &report); err != nil {
		return err
	}
	// By its id from here on, since a new bookie may take the name. The region
	// explains a name that no bookie has, or that several have.
	b := bookieReport{ID: given, Name: given}
	if found := slices.DeleteFunc(report.Bookies, func(b bookieReport) bool { return !b.is(given) }); len(found) == 1 {
		b = found[0]
	}
	if err := c.post(bookiesPath+"/"+url.PathEscape(b.ID)+"/decommission", query{"dryRun": dryRun}, nil); err != nil {
		return err
	}
	summary := fmt.Sprintf("Bookie %s can be decommissioned: %d ledgers would move. Nothing was changed.", b.Name, b.Ledgers)
	if !dryRun {
		if err := c.awaitRetirement(b); err != nil {
			return err
		}
		summary = fmt.Sprintf("Bookie %s is decommissioned: no ledger is on it. Stop it and delete its data.", b.Name)
	}
	if c.asJSON {
		return printJSON(c.out, decommissioned{b.Name, b.Ledgers, dryRun})
	}
	return printLines(c.out, []string{summary})
}

// awaitRetirement notes each change of progress until the region forgets the
// bookie. It outlasts a broker's restart, since the work does.
func (c call) awaitRetirement(b bookieReport) error {
	var last string
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		var report bookiesReport
		err := c.get(bookiesPath, nil, &report)
		at := slices.IndexFunc(report.Bookies, func(other bookieReport) bool { return other.is(b.ID) })
		refusal, refused := errors.AsType[*refusedCall](err)
		progress := last
		switch {
		case err == nil && at < 0:
			return nil
		case err == nil:
			progress = report.leaving(report.Bookies[at])
		case refused && refusal.status < http.StatusInternalServerError:
			return err
		case c.ctx.Err() == nil:
			progress = fmt.Sprintf("%s: progress is unknown, still trying: %v", b.Name, err)
		}
		if progress != last {
			fmt.Fprintln(c.notes, progress)
			last = progress
		}
		if !clock.Sleep(c.ctx, pause) {
			return fmt.Errorf("%w: the region goes on decommissioning %s; run this command again to follow it", errInterrupted, b.Name)
		}
	}
}

func (r bookiesReport) leaving(b bookieReport) string {
	if b.Ledgers == 0 {
		return b.Name + ": no ledgers left; waiting, usually for 30 s, in case a broker was about to place one on it"
	}
	line := fmt.Sprintf("%s: %d ledgers left to move", b.Name, b.Ledgers)
	for _, broker := range slices.Sorted(maps.Keys(r.Repair)) {
		if trouble := r.Repair[broker].trouble(); trouble != "" {
			line += trouble + " (at " + broker + ")"
		}
	}
	return line
}
