package cli

import "fmt"

// exitCode is the outcome of a command that has printed its result, and whose
// result is bad news. Nothing more is printed.
type exitCode struct{ code int }

// exitDegraded tells bad news from the 1 of a command that failed.
const exitDegraded = 2

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", e.code) }
