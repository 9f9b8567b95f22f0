package cli

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"parallax/federation"
)

func (a *admin) skipEntry() *cobra.Command {
	var d direction
	var id string
	var force, dryRun bool
	var cmd *cobra.Command
	cmd = adminAction(a, "skip TOPIC", "Give up the one entry that a region refuses, so that the rest can follow",
		"replication skip --to us-east acme/orders/new --dry-run", parseTopic, func(c call, t topicName) error {
			params := d.params()
			params["topic"] = t.Topic.String()
			if cmd.Flags().Changed("message-id") {
				named, err := traceParams(t.Topic.String(), id)
				if err != nil {
					return err
				}
				params["ledgerId"] = named["ledgerId"]
				params["entryId"] = named["entryId"]
			}
			params["force"] = strconv.FormatBool(force)
			params["dryRun"] = strconv.FormatBool(dryRun)
			var skipped federation.Skipped
			if err := c.askControls(http.MethodPost, "/skip", params, nil, &skipped); err != nil {
				return err
			}
			if c.asJSON {
				return printJSON(c.out, skipped)
			}
			return printLines(c.out, describeSkipped(skipped))
		})
	d.addFlags(cmd, fromAsked)
	cmd.Flags().StringVarP(&id, "message-id", "m", "", "skip only this entry, as `LEDGER:ENTRY` in the sending region, so that a repeat skips no other")
	cmd.Flags().BoolVar(&force, "force", false, "skip the oldest entry owed even if the link is not stuck on it")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say which entry it is, and change nothing")
	mandatory(cmd, "to")
	return cmd
}

func describeSkipped(s federation.Skipped) []string {
	if s.Gone {
		return []string{printable(fmt.Sprintf("Message %s of %s is not owed to %s any more. Nothing was skipped.", s.ID(), s.Topic, s.Remote))}
	}
	verb := "Would skip"
	if s.Skipped {
		verb = "Skipped"
	}
	lines := []string{printable(fmt.Sprintf("%s message %s of %s for %s (messages: %d, bytes: %d, stored: %s).",
		verb, s.ID(), s.Topic, s.Remote, s.Messages, s.Bytes, s.Stored.UTC().Format(time.RFC3339)))}
	if s.Refusal != "" {
		lines = append(lines, printable("It was refused: "+s.Refusal))
	}
	return lines
}
