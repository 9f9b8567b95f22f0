package cli

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"
	"github.com/spf13/cobra"

	"parallax/federation/trace"
	"parallax/internal/names"
	"parallax/internal/prose"
)

func traceCommand() *cobra.Command {
	var t target
	cmd := command("trace TOPIC MESSAGE-ID", "Show which regions hold a message, and why the others do not",
		"trace acme/orders/paid 3996180213504:17", func(cmd *cobra.Command, args []string) error {
			params, err := traceParams(args[0], args[1])
			if err != nil {
				return usageError(cmd, err)
			}
			api, err := t.admin(cmd.Context())
			if err != nil {
				return err
			}
			var report trace.Report
			if err := api.send(http.MethodGet, func() error {
				_, err := api.client.GetWithQueryParamsWithContext(api.ctx, "/admin/v2/federation/trace", &report, params, true)
				return err
			}); err != nil {
				return err
			}
			if t.asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			return printTrace(cmd.OutOrStdout(), report)
		})
	cmd.Long = cmd.Short + `.

MESSAGE-ID is LEDGER:ENTRY, with :PARTITION for a partitioned topic, as a producer
or a consumer in any region was given it. A batch is traced as a whole.`
	t.addFlags(cmd)
	t.completeNames(cmd)
	return cmd
}

func traceParams(topicText, idText string) (map[string]string, error) {
	topic, _, err := names.ParseTopic(topicText)
	if err != nil {
		return nil, err
	}
	id, err := utils.ParseMessageID(strings.ReplaceAll(strings.Trim(idText, "()"), ",", ":")) // the Python client prints (L,E,P,B)
	if err != nil || id.LedgerID < 0 || id.EntryID < 0 {
		return nil, fmt.Errorf("%.100q is not a message id: write LEDGER:ENTRY or LEDGER:ENTRY:PARTITION", idText)
	}
	params := map[string]string{"topic": topic.String(), "ledgerId": strconv.FormatInt(id.LedgerID, 10), "entryId": strconv.FormatInt(id.EntryID, 10)}
	if id.PartitionIndex >= 0 {
		params["partition"] = strconv.Itoa(id.PartitionIndex)
	}
	return params, nil
}

func printTrace(w io.Writer, r trace.Report) error {
	m, what := r.Message, "A message"
	if m.Messages > 1 {
		what = fmt.Sprintf("A batch of %d messages", m.Messages)
	}
	fmt.Fprintf(w, "%s on %s, of %d bytes,\npublished in %s at %s by %s.\n\n",
		what, printable(r.Topic), m.Bytes, printable(m.Origin), m.Stored.Format("2006-01-02T15:04:05.000Z07:00"), printable(m.Producer))
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, p := range r.Regions {
		detail := p.Reason
		if p.Fate == trace.Held {
			detail = describeHeld(m, p)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(p.Region), printable(string(p.Fate)), printable(detail))
	}
	return table.Flush()
}

func describeHeld(m trace.Message, p trace.Place) string {
	text := "as " + p.ID.String()
	if p.Region != m.Origin {
		text += fmt.Sprintf(", %v later", max(p.Stored.Sub(m.Stored), 0))
	}
	by := map[bool][]string{}
	for _, s := range p.Subscriptions {
		by[s.Acknowledged] = append(by[s.Acknowledged], s.Name)
	}
	if len(by[true]) > 0 {
		text += "; acknowledged by " + prose.List(by[true])
	}
	if len(by[false]) > 0 {
		text += "; in the backlog of " + prose.List(by[false])
	}
	return text
}
