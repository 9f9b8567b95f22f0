package auth

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"parallax/internal/smallfile"
)

const maxFileSize = 1 << 20

// Location says where a key or a list of passwords is, as Pulsar's settings do: a path,
// a file: URL, a data: URL, env:NAME, or the content in base64. Printing it shows no content.
type Location string

// Locations splits a list at its commas, other than the one in each data: URL.
func Locations(list string) (all []Location) {
	for list != "" {
		item, rest, _ := strings.Cut(list, ",")
		if item = strings.TrimSpace(item); strings.HasPrefix(item, "data:") {
			var content string
			content, rest, _ = strings.Cut(rest, ",")
			item += "," + strings.TrimSpace(content)
		}
		if list = rest; item != "" {
			all = append(all, Location(item))
		}
	}
	return all
}

func (l Location) String() string {
	if path, ok := l.path(); ok && l.isSurelyPath() {
		return path
	} else if strings.HasPrefix(string(l), "env:") {
		return string(l)
	}
	return Secret(l).String()
}

// GoString hides the content from %#v.
func (l Location) GoString() string { return l.String() }

// MarshalText hides the content from encoders and from log/slog.
func (l Location) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// path reports whether l names a file or a directory.
func (l Location) path() (string, bool) {
	text := string(l)
	if rest, ok := strings.CutPrefix(text, "file:"); ok {
		rest = strings.TrimPrefix(rest, "//")
		if plain, err := url.PathUnescape(rest); err == nil && !exists(rest) {
			return plain, true
		}
		return rest, true
	}
	if strings.HasPrefix(text, "data:") || strings.HasPrefix(text, "env:") {
		return "", false
	}
	// A path can be base64 too. One that is mistyped must not become a key that anybody can guess.
	_, err := base64.StdEncoding.Strict().DecodeString(text)
	looksEncoded := err == nil && (strings.ContainsAny(text, "+=") ||
		!strings.HasPrefix(text, "/") && strings.Count(text, "/")*16 < len(text) && text != strings.ToLower(text))
	return text, !looksEncoded || exists(text)
}

// isSurelyPath is false for what may be a secret that was meant to stand for itself.
func (l Location) isSurelyPath() bool {
	text := string(l)
	return strings.HasPrefix(text, "file:") || exists(text) || strings.HasPrefix(text, "/") && strings.Contains(text, ".")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Read returns the content as it is now.
func (l Location) Read() ([]byte, error) {
	if path, ok := l.path(); ok {
		content, err := smallfile.Read(path, maxFileSize)
		if failure, ok := errors.AsType[*fs.PathError](err); ok && !l.isSurelyPath() {
			err = fmt.Errorf("it is neither a file (%w) nor base64; write file:///PATH or data:;base64,CONTENT", failure.Err)
		}
		return content, err
	}
	encoded := string(l)
	if name, ok := strings.CutPrefix(encoded, "env:"); ok {
		if encoded = os.Getenv(name); encoded == "" {
			return nil, fmt.Errorf("the variable %s is not set", name)
		}
	} else if rest, ok := strings.CutPrefix(encoded, "data:"); ok {
		var kind string
		if kind, encoded, ok = strings.Cut(rest, ","); !ok {
			return nil, errors.New("a data: URL is written data:;base64,CONTENT")
		} else if !strings.HasSuffix(kind, "base64") {
			return []byte(encoded), nil
		}
	}
	content, ok := decodeBase64(encoded)
	if !ok {
		return nil, errors.New("its content is not base64")
	}
	return content, nil
}

// decodeBase64 takes either alphabet, with or without padding and line breaks.
func decodeBase64(text string) ([]byte, bool) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.TrimSpace(text), "="))
	content, err := base64.RawStdEncoding.DecodeString(text)
	return content, err == nil
}

// asText undoes what editors and shells add: a byte order mark, UTF-16, and space at the ends.
func asText(content []byte) []byte {
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = text
	}
	return bytes.TrimSpace(content)
}
