package status

import (
	"fmt"
	"math"

	"parallax/internal/prose"
)

// scaled writes at most three digits, and the unit that leaves them.
func scaled(n, step float64, units ...string) string {
	for ; n >= 999.5 && len(units) > 1; units = units[1:] {
		n /= step
	}
	if n < 9.95 && n != math.Trunc(n) {
		return fmt.Sprintf("%.1f%s", max(n, 0.1), units[0])
	}
	return fmt.Sprintf("%.0f%s", n, units[0])
}

// Number writes a count or a rate for people: 0, 0.4, 950, 1.2k, 34M.
func Number(n float64) string { return scaled(n, 1000, "", "k", "M", "G", "T") }

// Size writes bytes for people: 0 B, 1.5 KiB, 34 GiB.
func Size(bytes float64) string {
	return scaled(math.Round(bytes), 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

// Span writes seconds for people, in at most six characters: 0s, 40ms, 2.5s, 3m05s, 2h10m, 12d, >1y.
func Span(seconds float64) string {
	const minute, hour, day = 60, 3600, 24 * 3600
	switch s := int64(min(seconds, math.MaxInt32)); {
	case seconds <= 0:
		return "0s"
	case s < 1:
		return fmt.Sprintf("%dms", max(int(math.Round(seconds*1000)), 1))
	case s < 10:
		return fmt.Sprintf("%.1fs", seconds)
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < 2*day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	case s < 365*day:
		return fmt.Sprintf("%dd", s/day)
	}
	return ">1y"
}

func plural(n int, noun string) string { return prose.Count(n, noun, noun+"s") }

// few names the first of a list, and counts the rest.
func few(names []string) string { return prose.Few(names, 3) }
