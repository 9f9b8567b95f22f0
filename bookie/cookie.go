package bookie

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"

	"parallax/internal/fault"
	"parallax/topology"
)

// formatVersion covers all of a directory: cookie, records and index.
const formatVersion = 1

// cookie says whose directory this is. It is JSON, and changes only when its region is restored.
type cookie struct {
	Format   int    `json:"format"`
	Cluster  string `json:"cluster"`
	Identity string `json:"identity"`
	// Origin is the identity that the region was founded with, if that is another.
	Origin string `json:"origin,omitempty"`
	// Salt is random. It ties the log's checksums and the index to this cookie.
	Salt uint32 `json:"salt"`
}

// claim checks that the directory is the region's, or makes it so if it is new,
// and opens its index.
//
// A bookie that has forgotten anything would answer "absent" for entries that
// it confirmed, so a directory that lacks a part is refused, never mended.
func claim(dir *directory, o Options, open func(create bool) (*index, error)) (*index, error) {
	names, err := dir.fs.List(dir.path)
	if err != nil {
		return nil, err
	}
	segments, err := dir.segments()
	if err != nil {
		return nil, err
	}
	hasIndex := slices.Contains(names, indexName)
	if !slices.Contains(names, cookieName) {
		if len(segments) > 0 || (hasIndex && !slices.Contains(names, newCookieName)) {
			return nil, lost("it holds data but no %s file", cookieName)
		}
		return initialise(dir, o, open)
	}
	c, err := readCookie(dir)
	if err != nil {
		return nil, err
	}
	if err := c.check(o); err != nil {
		return nil, err
	}
	if !hasIndex {
		return nil, lost("its %s folder is missing", indexName)
	}
	dir.salt = c.Salt
	if c.Identity != o.Region.Identity {
		// From here on the metadata from before the restore, which lacks newer ledgers, cannot have them collected.
		if err := replaceCookie(dir, newCookie(o, c.Salt)); err != nil {
			return nil, err
		}
	}
	return open(false)
}

// lost reports a directory that cannot be trusted to hold what it confirmed.
func lost(format string, args ...any) error {
	return fault.New(fault.Precondition, "%w; confirmed data may be lost, so the bookie will not serve it: restore the directory from a backup",
		Damage{fmt.Errorf(format, args...)})
}

// Damage is what is wrong with a directory that may have lost data, without the
// remedy, which depends on whether other bookies have copies.
type Damage struct{ error }

func (d Damage) Unwrap() error { return d.error }

func readCookie(dir *directory) (c cookie, err error) {
	text, err := dir.read(cookieName)
	if err != nil {
		return c, err
	}
	// A newer cookie may have fields of other types; its format is still decoded.
	err = json.Unmarshal(text, &c)
	switch {
	case c.Format > formatVersion:
		return c, fault.New(fault.Unsupported, "its format %d was written by a newer Parallax; this one reads up to %d", c.Format, formatVersion)
	case err != nil:
		return c, lost("its %s file is damaged (%w)", cookieName, err)
	case c.Format < 1:
		return c, lost("its %s file names no format", cookieName)
	}
	return c, nil
}

// CheckOwner refuses o.Dir, which need not exist, if it is another region's. It changes nothing.
func CheckOwner(o Options) (err error) {
	if o, err = o.withDefaults(); err != nil {
		return err
	}
	c, err := readCookie(&directory{fs: o.FS, path: o.Dir})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return c.check(o)
}

func newCookie(o Options, salt uint32) cookie {
	c := cookie{Format: formatVersion, Cluster: o.Region.Name, Identity: o.Region.Identity, Salt: salt}
	if origin := o.Restored.Origin(o.Region); origin != c.Identity {
		c.Origin = origin
	}
	return c
}

func replaceCookie(dir *directory, c cookie) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return dir.replace(cookieName, newCookieName, append(text, '\n'))
}

func (c cookie) check(o Options) error {
	region := o.Region
	if c.Cluster != region.Name {
		return fault.New(fault.Precondition, "it belongs to cluster %q, not %q: start it under that name, or use another data directory",
			c.Cluster, region.Name)
	}
	if c.Identity != region.Identity && !o.Restored.Succeeds(c.Identity, cmp.Or(c.Origin, c.Identity)) {
		return fault.New(fault.Precondition,
			"it belongs to a cluster %q with identity %s, and this one's is %s: restore the metadata that it was made with (%s), or use an empty directory",
			c.Cluster, c.Identity, region.Identity, topology.RestoreCommand)
	}
	return nil
}

// initialise makes a new directory. The cookie gets its name last, so until
// then a crash leaves a directory that is known to have confirmed nothing.
func initialise(dir *directory, o Options, open func(create bool) (*index, error)) (_ *index, err error) {
	dir.salt = rand.Uint32()
	if err := writeNewCookie(dir, newCookie(o, dir.salt)); err != nil {
		return nil, err
	}
	if err := dir.fs.RemoveAll(dir.join(indexName)); err != nil {
		return nil, err
	}
	x, err := open(true)
	if err != nil {
		return nil, err
	}
	defer closeOnError(x, &err)
	if err := firstCheckpoint(x, dir.salt); err != nil {
		return nil, err
	}
	return x, dir.fs.Rename(dir.join(newCookieName), dir.join(cookieName))
}

func writeNewCookie(dir *directory, c cookie) error {
	f, err := dir.create(dir.join(newCookieName))
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(c), f.Sync(), f.Close()); err != nil {
		return err
	}
	return errors.Join(dir.syncDir(dir.path), dir.syncAncestors())
}
