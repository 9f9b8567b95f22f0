package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"parallax/internal/clock"
)

// slowestDrainLook is the longest pause between two looks at a drain.
const slowestDrainLook = time.Second

// follow calls look until that is done, and notes each new line of what it waits
// for. After the first answer it outlasts a region that is restarting.
func (c call) follow(ifInterrupted string, look func() (waits []string, done bool, err error)) error {
	var last []string
	for pause, begun := firstLook/4, false; ; pause, begun = min(2*pause, slowestDrainLook), true {
		waits, done, err := look()
		refusal, refused := errors.AsType[*refusedCall](err)
		switch {
		case err == nil && done:
			return nil
		case err == nil, c.ctx.Err() != nil:
		case !begun, refused && refusal.status != http.StatusServiceUnavailable:
			return err
		default:
			waits = []string{fmt.Sprintf("progress is unknown, still trying (%v)", err)}
		}
		for _, line := range waits {
			if !slices.ContainsFunc(last, func(old string) bool { return gist(old) == gist(line) }) {
				fmt.Fprintln(c.notes, printable(line))
			}
		}
		last = waits
		if !clock.Sleep(c.ctx, pause) {
			return fmt.Errorf("%w: %s", errInterrupted, ifInterrupted)
		}
	}
}

// gist leaves out a line's reason, which may name another port at every look.
func gist(line string) string {
	before, _, _ := strings.Cut(line, " (")
	return before
}
