package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parallax/internal/fault"
)

// maxMistakes is how many are reported at once.
const maxMistakes = 50

// Mistake is something wrong with a file.
type Mistake struct {
	Line    int    `json:"line"` // from 1
	Message string `json:"message"`
}

// Mistakes is the error, wrapped in a fault.BadRequest, of a file that changed nothing. It is in the order of lines.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = fmt.Sprintf("line %d: %s", m.Line, m.Message)
	}
	return strings.Join(lines, "\n")
}

func (ms Mistakes) orNil() error {
	if len(ms) == 0 {
		return nil
	}
	slices.SortStableFunc(ms, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	if len(ms) > maxMistakes {
		ms = append(ms[:maxMistakes], Mistake{ms[maxMistakes].Line, "there are more mistakes from here on"})
	}
	return fault.New(fault.BadRequest, "%w", ms)
}

func mistakeAt(line int, format string, args ...any) error {
	return Mistakes{{line, fmt.Sprintf(format, args...)}}.orNil()
}

// advise says what may have been meant by a word that is none of the known ones.
func advise(word string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "")
	typed := strings.ToLower(plain.Replace(word[:min(len(word), 100)]))
	nearest, least := "", len(typed)/3+2
	for _, k := range known {
		candidate := strings.ToLower(plain.Replace(k))
		d := distance(typed, candidate)
		if len(typed) >= 3 && (strings.Contains(candidate, typed) || len(candidate) >= 4 && strings.Contains(typed, candidate)) {
			d = min(d, 2)
		}
		if d < least {
			nearest, least = k, d
		}
	}
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "use one of " + strings.Join(known, ", ")
}

// distance counts the bytes to add, drop or replace that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
