package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/width"
)

// screen is where a report goes. The zero value is a file or a pipe, where no line is wrapped or cut.
type screen struct {
	columns, rows int
	colored       bool
	target        *target // if set, aims the commands that paragraphs advise
}

func screenOf(w io.Writer) screen {
	f, isFile := w.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return screen{}
	}
	size, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return screen{}
	}
	return screen{columns: max(cmp.Or(int(size.Col), 80), 40), rows: max(cmp.Or(int(size.Row), 24), 10), colored: os.Getenv("NO_COLOR") == ""}
}

func (s screen) terminal() bool { return s.columns > 0 }

// color is a terminal's code for one.
type color string

const (
	faint   color = "2"
	red     color = "31"
	green   color = "32"
	yellow  color = "33"
	magenta color = "35"
)

func (s screen) paint(c color, text string) string {
	if !s.colored || c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func runeWidth(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func textWidth(text string) (n int) {
	for _, r := range text {
		n += runeWidth(r)
	}
	return n
}

// cutAt splits text after as much as fits in some columns.
func cutAt(text string, columns int) (head, tail string) {
	for i, r := range text {
		if columns -= runeWidth(r); columns < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// shorten leaves out the middle of a name, since names differ at both ends.
func shorten(text string, columns int) string {
	excess := textWidth(text) - columns
	if excess <= 0 {
		return text
	}
	head, tail := cutAt(text, (columns-1)/2)
	_, tail = cutAt(tail, excess+2) // one for the ellipsis, and one in case a wide character is in the way
	return head + "…" + tail
}

// wrap makes the lines of a paragraph, of which the first begins with lead and the rest are indented as far.
// A command in backticks that fits on a line is kept on one, so that it can be pasted.
func (s screen) wrap(lead, text string) (lines []string) {
	if s.target != nil {
		text = s.target.aim(text)
	}
	for room := s.columns - textWidth(lead); s.terminal() && textWidth(text) > room; lead = strings.Repeat(" ", textWidth(lead)) {
		head, tail := cutAt(text, room)
		if space := strings.LastIndexByte(head, ' '); space > 0 && tail[0] != ' ' {
			head, tail = text[:space], text[space:]
		}
		if space := strings.LastIndex(head, " `"); space > 0 {
			if inner, _, closed := strings.Cut(text[space+2:], "`"); closed && space+2+len(inner) >= len(head) && textWidth(inner)+3 <= room {
				head, tail = text[:space], text[space:]
			}
		}
		lines, text = append(lines, lead+head), strings.TrimLeft(tail, " ")
	}
	return append(lines, lead+text)
}

// redraw replaces what the terminal shows. Of too many lines it keeps both ends.
func (s screen) redraw(w io.Writer, lines []string) error {
	if excess := len(lines) - (s.rows - 1); excess > 0 {
		const kept = 5
		cut := len(lines) - kept
		lines = slices.Concat(lines[:cut-excess-1], []string{s.paint(faint, fmt.Sprintf("… %d more lines", excess+1))}, lines[cut:])
	}
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	_, err := io.WriteString(w, home+clearLine+strings.Join(lines, "\n"+clearLine)+"\n"+clearBelow)
	return err
}
