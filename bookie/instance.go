package bookie

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"parallax/internal/fault"
)

const (
	instanceName    = "instance"
	newInstanceName = "instance.new"
	instanceFormat  = 1
)

// instanceFile is an Instance as it is stored, in JSON.
type instanceFile struct {
	Format int `json:"format"`
	Instance
}

// Instance says which bookie of a region a directory is part of. The directory
// of a region that runs in one process has none.
type Instance struct {
	// ID and Name are the Member's.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Directory is this directory's own random id, so that its path may change.
	Directory string `json:"directory"`
	// Directories are the ids of those that the bookie cannot start without.
	Directories []string `json:"directories"`
	// Start counts the bookie's starts, which gives an old copy away.
	Start int64 `json:"start"`
}

// Contents is what Inspect finds in a directory.
type Contents struct {
	// Instance is zero if the directory has none.
	Instance
	// HasLog says that something was stored there.
	HasLog bool
}

// Inspect looks at o.Dir, which need not exist, and changes nothing. It refuses
// a directory of another region, as Open would.
func Inspect(o Options) (c Contents, err error) {
	if o, err = o.withDefaults(); err != nil {
		return c, err
	}
	dir := &directory{fs: o.FS, path: o.Dir}
	names, err := dir.fs.List(dir.path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	segments, err := dir.segments()
	if err != nil {
		return c, err
	}
	c.HasLog = len(segments) > 0
	hasInstance := slices.Contains(names, instanceName)
	if !slices.Contains(names, cookieName) {
		if hasInstance || c.HasLog {
			err = lost("it holds data but no %s file", cookieName)
		}
		return c, err
	}
	owner, err := readCookie(dir)
	if err != nil {
		return c, err
	}
	if err = owner.check(o); err != nil {
		return c, err
	}
	if hasInstance {
		c.Instance, err = readInstance(dir)
	} else if c.HasLog {
		err = lost("it holds data but no %s file", instanceName)
	}
	return c, err
}

func readInstance(dir *directory) (Instance, error) {
	text, err := dir.read(instanceName)
	if err != nil {
		return Instance{}, err
	}
	var in instanceFile
	switch err = json.Unmarshal(text, &in); {
	case in.Format > instanceFormat:
		err = fault.New(fault.Unsupported, "its %s file's format %d was written by a newer Parallax; this one reads up to %d",
			instanceName, in.Format, instanceFormat)
	case err != nil:
		err = lost("its %s file is damaged (%w)", instanceName, err)
	case in.Format < 1 || in.ID == "" || in.Directory == "":
		err = lost("its %s file names no bookie", instanceName)
	}
	return in.Instance, err
}

// SetInstance replaces the directory's Instance, atomically and durably.
func (b *Bookie) SetInstance(in Instance) error {
	text, err := json.Marshal(instanceFile{instanceFormat, in})
	if err != nil {
		return err
	}
	return b.disk.dir.replace(instanceName, newInstanceName, append(text, '\n'))
}
