package certs

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"parallax/internal/smallfile"
)

// maxFileSize is several times a system's whole bundle.
const maxFileSize = 4 << 20

// watched is a value that is parsed from files. It compares their contents, since
// times and sizes miss a quick rewrite. Only its atomic fields are safe for concurrent use.
type watched[T any] struct {
	files []string
	parse func(texts []string) (*T, error)

	good  atomic.Pointer[T]
	stale atomic.Bool // the files no longer give good

	texts []string // as last read
	flaw  error    // of texts
}

func (w *watched[T]) reload() (changed bool, err error) {
	var texts []string
	for _, path := range w.files {
		text, err := smallfile.Read(path, maxFileSize)
		if err != nil {
			return false, err
		}
		texts = append(texts, string(text))
	}
	if slices.Equal(texts, w.texts) {
		return false, w.flaw
	}
	w.texts, w.flaw = texts, nil
	if value, err := w.parse(texts); err != nil {
		w.flaw = fmt.Errorf("%s: %w", strings.Join(w.files, " and "), err)
	} else {
		w.good.Store(value)
	}
	return true, w.flaw
}

// refresh reloads, and logs each change once.
func (w *watched[T]) refresh(log *slog.Logger) {
	changed, err := w.reload()
	switch wasStale := w.stale.Swap(err != nil); {
	case err != nil && (changed || !wasStale):
		log.Warn("cannot reload certificates; the earlier ones stay in use", "error", err)
	case err == nil && changed:
		log.Info("reloaded certificates", "file", w.files[0])
	}
}
