// Package advice aims the commands that a text tells an operator to run.
//
// A command is written between backticks and begins with "parallax". Whoever
// knows which region it is for adds that with In, and the program that prints it
// adds the addresses that it was given with With. Neither overrules a flag that
// the command has, and commands that call no region are left alone.
package advice

import (
	"regexp"
	"slices"
	"strings"
)

var command = regexp.MustCompile("`parallax (admin|doctor|drill|failover|status|stranded|switchover|trace)( [^`]*)?`")

// In aims the commands in text at a region.
func In(region, text string) string { return With(text, "--region "+region) }

// With ends each command in text with the flags that it lacks. A flag is a name
// and a value, spelt for a shell.
func With(text string, flags ...string) string {
	return command.ReplaceAllStringFunc(text, func(quoted string) string {
		words, line := strings.Fields(quoted), strings.TrimSuffix(quoted, "`")
		for _, flag := range flags {
			if name, _, _ := strings.Cut(flag, " "); !slices.Contains(words, name) {
				line += " " + flag
			}
		}
		return line + "`"
	})
}
