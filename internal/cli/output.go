package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

var jsonKey = regexp.MustCompile(`(?m)^( *"(?:[^"\\]|\\.)*"):`)

// printPulsarJSON prints JSON with a space before each colon, as pulsar-admin
// does and as scripts that grep its output expect.
func printPulsarJSON(w io.Writer, v any) error {
	var text bytes.Buffer
	if err := printJSON(&text, v); err != nil {
		return err
	}
	_, err := w.Write(jsonKey.ReplaceAll(text.Bytes(), []byte("$1 :")))
	return err
}

func printLines(w io.Writer, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, line); err != nil {
			return err
		}
	}
	return nil
}

// printable quotes text that would otherwise break its line, or steer the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) || !utf8.ValidString(text) {
		return strconv.Quote(text)
	}
	return text
}
