package cli

import "strings"

// gridCell is text, which may be anybody's, and how to show it.
type gridCell struct {
	text  string
	color color
}

// gridRow is a row of a table, and remarks to go under it.
type gridRow struct {
	cells   []gridCell
	remarks []string
}

// grid is a table whose first column gives way when the screen is narrow: a
// name that no longer fits gets a line of its own.
type grid struct {
	titles []string // one that begins with > has its column aligned to the right
	rows   []gridRow
	tight  bool // one space parts the columns, and names are shortened to keep a row on one line
}

func (g grid) gap() int {
	if g.tight {
		return 1
	}
	return 2
}

func (g grid) withHeader() []gridRow {
	var header gridRow
	for _, title := range g.titles {
		header.cells = append(header.cells, gridCell{strings.TrimPrefix(title, ">"), faint})
	}
	return append([]gridRow{header}, g.rows...)
}

func (g grid) measure(s screen) (widths []int, fits bool) {
	const narrowest = 12
	widths = make([]int, len(g.titles))
	for _, row := range g.withHeader() {
		for i, cell := range row.cells {
			widths[i] = max(widths[i], textWidth(printable(cell.text)))
		}
	}
	room := s.columns // for the first column
	for _, w := range widths[1:] {
		room -= w + g.gap()
	}
	if s.terminal() {
		widths[0] = min(widths[0], max(room, narrowest))
	}
	return widths, !s.terminal() || widths[0] <= room
}

func (g grid) fits(s screen) bool {
	_, fits := g.measure(s)
	return fits
}

func (g grid) lines(s screen) (lines []string) {
	widths, _ := g.measure(s)
	for _, row := range g.withHeader() {
		var line strings.Builder
		for i, cell := range row.cells {
			text := printable(cell.text)
			if textWidth(text) > widths[i] && !g.tight {
				lines, text = append(lines, s.wrap("", text)...), ""
			}
			text = shorten(text, widths[i])
			padding := strings.Repeat(" ", widths[i]-textWidth(text))
			if text = s.paint(cell.color, text); strings.HasPrefix(g.titles[i], ">") {
				text, padding = padding+text, ""
			}
			line.WriteString(text + padding + strings.Repeat(" ", g.gap()))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
		for _, remark := range row.remarks {
			lines = append(lines, s.wrap("  ", printable(remark))...)
		}
	}
	return lines
}
