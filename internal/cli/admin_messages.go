package cli

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"parallax/internal/wire/peek"
)

func (a *admin) peekMessages() *cobra.Command {
	var count uint32
	cmd := a.onSubscription("peek-messages", "Print the oldest messages of a subscription's backlog, and leave them there", " --count 10",
		func(c call, path string) error {
			p := messagePrinter{call: c}
			for position := 1; p.printed < int(count); position++ {
				messages, err := c.getMessages(path+"/position/"+strconv.Itoa(position), nil)
				if isNoMessage(err) {
					return nil
				} else if err != nil {
					return err
				}
				if err := p.printAll(messages[:min(len(messages), int(count)-p.printed)]); err != nil {
					return err
				}
			}
			return nil
		})
	cmd.Flags().Uint32VarP(&count, "count", "n", 1, "at most this `many`")
	cmd.Flags().Bool("show-server-marker", false, "for Pulsar's scripts: a topic holds no markers")
	spell(cmd, "show-server-marker", "-ssm")
	return cmd
}

// isNoMessage tells the end of a backlog from a topic or a subscription that is missing.
func isNoMessage(err error) bool {
	r, ok := errors.AsType[*refusedCall](err)
	return ok && r.status == http.StatusNotFound && strings.HasPrefix(r.reason, "Message not found")
}

func (a *admin) getMessageByID() *cobra.Command {
	var ledgerID, entryID uint64
	cmd := a.onTopic("get-message-by-id", "Print the message, or the batch, that has an id", " --ledgerId 12 --entryId 0",
		func(c call, t topicName) error {
			return c.printEntry(fmt.Sprintf("%s/ledger/%d/entry/%d", t.path(), ledgerID, entryID), nil)
		})
	cmd.Flags().Uint64VarP(&ledgerID, "ledgerId", "l", 0, "the id's first `number`")
	cmd.Flags().Uint64VarP(&entryID, "entryId", "e", 0, "the id's second `number`")
	mandatory(cmd, "ledgerId", "entryId")
	return cmd
}

func (a *admin) examineMessages() *cobra.Command {
	var position uint64
	from := choose[struct{}]("latest|earliest")
	cmd := a.onTopic("examine-messages", "Print a message, or a batch, by its distance from either end of a topic", " --initialPosition earliest --messagePosition 3",
		func(c call, t topicName) error {
			return c.printEntry(t.path()+"/examinemessage",
				url.Values{"initialPosition": {from.String()}, "messagePosition": {strconv.FormatUint(position, 10)}})
		})
	cmd.Flags().VarP(from, "initialPosition", "i", "the end to count from")
	cmd.Flags().Uint64VarP(&position, "messagePosition", "m", 1, "the entry's `number`, from 1")
	return cmd
}

func (a *admin) getMessageID() *cobra.Command {
	var when string
	cmd := a.onTopic("get-message-id", "Print the id of the first message published at or after a time", " --datetime 2026-01-31T09:30:00Z",
		func(c call, t topicName) error {
			at, err := time.Parse(time.RFC3339, when)
			if err != nil {
				return fmt.Errorf("--datetime %q: write a date, a time and a zone, such as 2026-01-31T09:30:00Z or 2026-01-31T10:30:00.250+01:00", when)
			}
			path := fmt.Sprintf("%s/messageid/%d", t.path(), max(0, at.UnixMilli()))
			if c.asJSON {
				return c.printObject(path, nil)
			}
			var id answeredID
			if err := c.get(path, nil, &id); err != nil {
				return err
			}
			_, err = fmt.Fprintln(c.out, id)
			return err
		})
	cmd.Flags().StringVarP(&when, "datetime", "d", "", "the `time`, with its date and zone")
	mandatory(cmd, "datetime")
	return cmd
}

// getMessages returns those of the entry at a path.
func (a *restAPI) getMessages(path string, params url.Values) (messages []peek.Message, err error) {
	var header http.Header
	var body []byte
	err = a.send(http.MethodGet, func() error {
		// The library's other calls undo one level of a path's escapes, which paths here allow for.
		plain, err := url.PathUnescape(path)
		if err != nil {
			return err
		}
		address, err := url.Parse(a.client.ServiceURL)
		if err != nil {
			return err
		}
		address.Path, address.RawQuery = address.Path+plain, params.Encode()
		address.Opaque = address.RequestURI() // the library drops a URL's query
		response, err := a.client.MakeRequestWithURLWithContext(a.ctx, http.MethodGet, address)
		if err != nil {
			return err
		}
		header = response.Header
		body, err = io.ReadAll(response.Body)
		return errors.Join(err, response.Body.Close())
	})
	if err != nil {
		return nil, err
	}
	return peek.Decode(header, body)
}

func (c call) printEntry(path string, params url.Values) error {
	messages, err := c.getMessages(path, params)
	if err != nil {
		return err
	}
	return (&messagePrinter{call: c}).printAll(messages)
}

// messagePrinter prints messages in pulsar-admin's layout, or each as a line of JSON.
type messagePrinter struct {
	call
	printed int
}

func (p *messagePrinter) printAll(messages []peek.Message) error {
	for _, m := range messages {
		show := p.printPlain
		if p.asJSON {
			show = p.printLine
		}
		if err := show(m); err != nil {
			return err
		}
		p.printed++
	}
	return nil
}

func (p *messagePrinter) printLine(m peek.Message) error {
	line := messageJSON{
		ID: m.ID, PublishTime: time.UnixMilli(m.PublishTime).UTC(),
		Key: m.Key, Properties: m.Properties, ReplicatedFrom: m.ReplicatedFrom, Opaque: m.Opaque,
	}
	if utf8.Valid(m.Payload) {
		line.Content = new(string(m.Payload))
	} else {
		line.ContentBase64 = m.Payload
	}
	return json.NewEncoder(p.out).Encode(line)
}

func (p *messagePrinter) printPlain(m peek.Message) error {
	var b strings.Builder
	if p.printed > 0 {
		b.WriteString(strings.Repeat("-", 73) + "\n\n")
	}
	if m.Batched {
		b.WriteString("Batch ")
	}
	fmt.Fprintf(&b, "Message ID: %s\nPublish time: %d\nEvent time: %d\n", printable(m.ID), m.PublishTime, m.EventTime)
	if m.DeliverAt != 0 {
		fmt.Fprintf(&b, "Deliver at time: %d\n", m.DeliverAt)
	}
	for _, field := range [][2]string{
		{"Producer", m.Producer}, {"Replicated from", m.ReplicatedFrom}, {"Key", m.Key}, {"Shown as stored, because", m.Opaque},
	} {
		if field[1] != "" {
			fmt.Fprintf(&b, "%s: %s\n", field[0], printable(field[1]))
		}
	}
	if m.Chunks > 1 {
		fmt.Fprintf(&b, "Chunk: %d of %d\n", m.Chunk+1, m.Chunks)
	}
	if len(m.Properties) > 0 {
		b.WriteString("Properties:\n")
	}
	for _, key := range slices.Sorted(maps.Keys(m.Properties)) {
		fmt.Fprintf(&b, "%s    %s\n", printable(key), printable(m.Properties[key]))
	}
	_, err := io.WriteString(p.out, b.String()+hex.Dump(m.Payload))
	return err
}

// answeredID is a message id in an answer. It prints as pulsar-admin prints one.
type answeredID struct{ LedgerID, EntryID, PartitionIndex int64 }

func (e answeredID) String() string {
	return fmt.Sprintf("%d:%d:%d", e.LedgerID, e.EntryID, e.PartitionIndex)
}
