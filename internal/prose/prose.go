// Package prose spells counts and lists for the sentences that people read.
// It escapes nothing.
package prose

import (
	"fmt"
	"strings"
)

// Count writes a number with the form of its noun that fits: "1 entry", "2 entries".
func Count[N int | int64 | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// List writes all the names: "a, b and c".
func List(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// Few writes at most so many names, and counts the rest: "a, b, c" or "a, b, c and 2 more".
func Few(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
