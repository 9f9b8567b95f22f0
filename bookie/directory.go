package bookie

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"parallax/internal/fault"
)

const (
	lockName      = "LOCK"
	cookieName    = "cookie"
	newCookieName = "cookie.new"
	ballastName   = "ballast"
	indexName     = "index"
	segmentSuffix = ".seg"
)

// directory names and reaches a bookie's files.
type directory struct {
	fs   vfs.FS
	path string
	// salt is the cookie's, set before any record is read or written.
	salt uint32
}

func (d *directory) join(name string) string { return d.fs.PathJoin(d.path, name) }

func (d *directory) create(path string) (vfs.File, error) {
	return d.fs.Create(path, vfs.WriteCategoryUnspecified)
}

func (d *directory) read(name string) ([]byte, error) {
	f, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// replace gives a file new contents, atomically and durably, by way of a draft.
func (d *directory) replace(name, draft string, contents []byte) error {
	f, err := d.create(d.join(draft))
	if err != nil {
		return err
	}
	_, err = f.Write(slices.Clone(contents)) // a vfs.File may change what it is given
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := d.fs.Rename(d.join(draft), d.join(name)); err != nil {
		return err
	}
	return d.syncDir(d.path)
}

func segmentName(id int64) string { return fmt.Sprintf("%08d%s", id, segmentSuffix) }

func (d *directory) segmentPath(id int64) string { return d.join(segmentName(id)) }

// segments lists the ids of the segment files, in order.
func (d *directory) segments() ([]int64, error) {
	names, err := d.fs.List(d.path)
	var ids []int64
	for _, name := range names {
		id, err := strconv.ParseInt(strings.TrimSuffix(name, segmentSuffix), 10, 64)
		if err == nil && name == segmentName(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// remove removes a file that may be gone already.
func (d *directory) remove(path string) error {
	if err := d.fs.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// lock creates the directory if need be, and takes it for this process.
func (d *directory) lock() (io.Closer, error) {
	if err := d.fs.MkdirAll(d.path, 0o755); err != nil {
		return nil, err
	}
	lock, err := d.fs.Lock(d.join(lockName))
	if _, cannotCreate := errors.AsType[*fs.PathError](err); err == nil || cannotCreate {
		return lock, err
	}
	return nil, fault.New(fault.Precondition, "in use by another process (%w): stop that one, or use another data directory", err)
}

// syncDir makes the names in a directory durable.
func (d *directory) syncDir(path string) error {
	f, err := d.fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// syncAncestors makes the directory's own name durable. An ancestor that this
// process may not read is not one that it made.
func (d *directory) syncAncestors() error {
	for path := d.path; d.fs.PathDir(path) != path; {
		path = d.fs.PathDir(path)
		if err := d.syncDir(path); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
