package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// admin builds the subcommands of pulsar-admin.
type admin struct{ target }

func adminCommand() *cobra.Command {
	a := new(admin)
	cmd := group("admin", "Manage clusters, tenants, namespaces, topics, schemas, brokers and bookies, as pulsar-admin does",
		a.clusters(), a.tenants(), a.namespaces(), a.topics(), a.topicPolicies(), a.schemas(), a.brokers(), a.bookies(), a.isolation(),
		a.export(), a.apply(), a.conflicts(),
		a.replication(), a.upgrade(), a.metadata())
	a.addFlags(cmd)
	a.completeNames(cmd)
	return cmd
}

// call is one run of an admin command.
type call struct {
	*restAPI
	out    io.Writer
	notes  io.Writer // for what is not the result
	asJSON bool
	// sameRegion ends each command that is printed for the user to run.
	sameRegion string
	// addressFlags are the same, for the commands that a region advises.
	addressFlags []string
}

func (t *target) newCall(cmd *cobra.Command, api *restAPI) call {
	return call{api, cmd.OutOrStdout(), cmd.ErrOrStderr(), t.asJSON, t.sameRegion(), t.addressFlags()}
}

// adminAction returns a command on the one thing that its argument names, which
// parse reads. If use names no argument, parse is given "".
func adminAction[T any](a *admin, use, short, example string, parse func(string) (T, error), do func(call, T) error) *cobra.Command {
	return adminActionOn(a, use, short, example, func(args []string) (T, error) { return parse(append(args, "")[0]) }, do)
}

// adminActionOn is adminAction for a thing that all the arguments name together.
func adminActionOn[T any](a *admin, use, short, example string, parse func([]string) (T, error), do func(call, T) error) *cobra.Command {
	return command(use, short, "admin "+example, func(cmd *cobra.Command, args []string) error {
		subject, err := parse(args)
		if err != nil {
			return err
		}
		api, err := a.admin(cmd.Context())
		if err != nil {
			return err
		}
		return a.aimAdvice(do(a.newCall(cmd, api), subject))
	})
}

// listing returns a command without arguments that prints the list at a path.
func (a *admin) listing(short, example, path string) *cobra.Command {
	return adminAction(a, "list", short, example,
		func(string) (string, error) { return path, nil }, call.printList)
}

// printList prints the names at a path, one to a line.
func (c call) printList(path string) error { return c.printLists(path) }

// printLists prints the names at several paths as one list.
func (c call) printLists(paths ...string) error {
	var lines []string
	for _, path := range paths {
		var more []string
		if err := c.get(path, nil, &more); err != nil {
			return err
		}
		lines = append(lines, more...)
	}
	if c.asJSON {
		return printJSON(c.out, append([]string{}, lines...))
	}
	return printLines(c.out, lines)
}

// printText prints an answer that is bare text.
func (c call) printText(path string) error {
	text, err := c.getText(path)
	switch {
	case err != nil:
		return err
	case c.asJSON:
		return printJSON(c.out, text)
	}
	return printLines(c.out, []string{text})
}

// printObject prints the answer at a path with every field that it has.
func (c call) printObject(path string, q query) error {
	var object json.RawMessage
	if err := c.get(path, q, &object); err != nil {
		return err
	}
	return c.print(object)
}

func (c call) print(object json.RawMessage) error {
	if c.asJSON {
		return printJSON(c.out, object)
	}
	return printPulsarJSON(c.out, object)
}
