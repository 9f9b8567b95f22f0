package manifest

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"parallax/internal/fault"
)

// MaxSize is the limit on a file, in bytes.
const MaxSize = 1 << 20

// ErrTooLarge refuses a file of more than MaxSize.
var ErrTooLarge = fault.New(fault.TooLarge, "the file is larger than 1 MiB: split it, and apply the parts one after another")

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// unspacedKey matches a line whose key has no ordinary space after its colon. A topic's full name is none.
	unspacedKey = regexp.MustCompile(`^[ \x{a0}]*[\w./-]+:[^\s/]([^:]|:\S)*$`)
)

// parseYAML returns the root of a file's one document.
func parseYAML(data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, mistakeAt(1, "the file is not text: %v", err)
	}
	text := lineEnds.Replace(string(data))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, mistakeAt(i+1, "this is not text in UTF-8: save the file as UTF-8")
		}
	}
	roots, err := documents(text)
	switch {
	case err != nil:
		return nil, locate(text, err)
	case len(roots) == 0:
		return nil, mistakeAt(1, `the file is empty: it needs at least "version: %d"`, Version)
	case len(roots) > 1:
		return nil, mistakeAt(roots[1].Line, "a second YAML document begins here: make the two one, or apply them as two files")
	}
	return roots[0], nil
}

// documents leaves out empty ones, such as a final --- makes.
func documents(text string) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// locate finds the line of a syntax error: the first with which the text fails
// in the same way. The parser's own number is missing for some errors, and for
// others is that of the enclosing block, which may begin pages earlier.
func locate(text string, cause error) error {
	lines := strings.SplitAfter(text, "\n")
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, err := documents(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == cause.Error()
	})
	problem := parserPrefix.ReplaceAllString(cause.Error(), "")
	// A key that no space follows is read as text, which fails only at the next line that has any.
	if before := previousContent(lines, at); before >= 0 && unspacedKey.MatchString(lines[before]) {
		at = before
	}
	return mistakeAt(at+1, "this is not valid YAML: %.300s%s", problem, hint(lines[at], problem))
}

// previousContent finds the last line before at that is neither blank nor a comment, or gives -1.
func previousContent(lines []string, at int) int {
	for at--; at >= 0; at-- {
		if text := strings.TrimSpace(lines[at]); text != "" && text[0] != '#' {
			break
		}
	}
	return at
}

func hint(line, problem string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		return "; replace the no-break space with an ordinary one"
	case unspacedKey.MatchString(line):
		return "; put a space after the colon"
	case strings.HasPrefix(line, "```"):
		return "; remove Markdown's ``` lines"
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		return "; finish the merge that left this marker"
	case strings.Contains(problem, "expected key"), strings.Contains(problem, "mapping values"), strings.Contains(problem, "expected '-'"):
		return "; check the indentation and the colons here and on the line before, and quote a value that has a colon in it"
	case strings.Contains(problem, "expected ','"), strings.Contains(problem, "end of stream"):
		return "; look for a bracket or a quotation mark that is not closed"
	}
	return ""
}
