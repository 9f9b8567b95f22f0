package auth

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"parallax/internal/fault"
	"parallax/internal/smallfile"
)

// recheck is how long what was read from a file is taken to be current.
const recheck = time.Second

// watched is what a Location holds: one value, or one for each file of a directory. A file
// that is deleted is withdrawn. One that cannot be used, as when it is half written, keeps its last value.
type watched[T any] struct {
	what    string
	path    string // "" if the content cannot change
	parse   func([]byte) (T, error)
	changed func()
	log     *slog.Logger

	values atomic.Pointer[[]T]

	mu      sync.Mutex // nobody waits for it: the others go on with the values so far
	checked time.Time
	files   map[string]watchedFile[T]
	trouble string // what was last logged
}

type watchedFile[T any] struct {
	content []byte
	value   T
}

func watch[T any](what string, at Location, parse func([]byte) (T, error), changed func(), log *slog.Logger) (*watched[T], error) {
	w := &watched[T]{what: what, parse: parse, changed: changed, log: log, checked: time.Now()}
	if path, ok := at.path(); ok && exists(path) {
		w.path = path
		if _, err := w.load(); err != nil {
			return nil, err
		} else if len(w.files) == 0 {
			return nil, fault.New(fault.BadRequest, "the directory %s holds no %s", path, what)
		}
		return w, nil
	}
	content, err := at.Read()
	values := make([]T, 1)
	if err == nil {
		values[0], err = parse(content)
	}
	if err != nil {
		return nil, fault.New(fault.BadRequest, "cannot use the %s: %w", what, err)
	}
	w.values.Store(&values)
	return w, nil
}

func (w *watched[T]) get() []T {
	if w.path != "" && w.mu.TryLock() {
		defer w.mu.Unlock()
		if time.Since(w.checked) >= recheck {
			w.reload()
		}
	}
	return *w.values.Load()
}

func (w *watched[T]) reload() {
	differs, err := w.load()
	w.checked = time.Now()
	if differs {
		w.changed()
		w.log.Info("reloaded the "+w.what, "path", w.path, "files", len(w.files))
	}
	if err == nil {
		w.trouble = ""
	} else if err.Error() != w.trouble {
		w.trouble = err.Error()
		w.log.Warn("keeping the last "+w.what+" that could be used", "error", err)
	}
}

func (w *watched[T]) load() (differs bool, err error) {
	paths, err := filesAt(w.path)
	if err != nil {
		return false, fault.New(fault.BadRequest, "cannot use the %s: %w", w.what, err)
	}
	files := map[string]watchedFile[T]{}
	var values []T
	for _, path := range paths {
		file, known := w.files[path]
		content, problem := smallfile.Read(path, maxFileSize)
		if problem == nil && (!known || !bytes.Equal(content, file.content)) {
			var value T
			if value, problem = w.parse(content); problem == nil {
				file, known = watchedFile[T]{content, value}, true
			}
		}
		if problem != nil {
			err = errors.Join(err, fault.New(fault.BadRequest, "cannot use the %s in %s: %w", w.what, path, problem))
		}
		if known {
			files[path], values = file, append(values, file.value)
		}
	}
	differs = !maps.EqualFunc(files, w.files, func(a, b watchedFile[T]) bool { return bytes.Equal(a.content, b.content) })
	w.files = files
	w.values.Store(&values)
	return differs, err
}

// filesAt lists a file, or those of a directory but for hidden ones, such as Kubernetes adds, and editors' backups.
func filesAt(path string) (paths []string, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		file := filepath.Join(path, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && name[0] != '.' && !strings.HasSuffix(name, "~") {
			paths = append(paths, file)
		}
	}
	return paths, err
}
