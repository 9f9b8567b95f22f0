package federation

import (
	"context"
	"fmt"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/fault"
)

const (
	// fieldAdoptedIn, followed by a region, names the peer whose word made that region create a record.
	fieldAdoptedIn = "adoptedIn."
	// fieldAdoptedFrom is the same for the region that stamped it. Only earlier releases write it.
	fieldAdoptedFrom = "adoptedFrom"
)

// object is what a write is about.
type object struct {
	key  string
	noun string // for messages, as is name
	name string
}

func (o object) String() string { return fmt.Sprintf("%s %.1600q", o.noun, o.name) }

func (o object) missing() error { return fault.New(fault.NotFound, "%s does not exist", o) }

func (o object) taken() error { return fault.New(fault.Conflict, "%s already exists", o) }

// create makes a record and lets fill set its cells. A record that came from
// another region, and that was created there as fill asks, counts as created: a
// script may then give each region the same calls, or give them to one.
func (c *Config) create(ctx context.Context, o object, fill edit) error {
	return c.write(ctx, o.key, o.creation(fill))
}

func (o object) creation(fill edit) edit {
	return func(v *View, old policy.Record, at policy.Stamp) (policy.Record, error) {
		if !old.Live() {
			return fill(v, old.Create(at), at)
		}
		adopted := old.Field(fieldAdoptedIn+v.local) != "" || old.Fields[fieldAdoptedFrom].Stamp.Region == v.local
		if slices.Contains(old.Creators(), v.local) && !adopted {
			return old, o.taken()
		}
		asked, err := fill(v, old, at)
		if err == nil && !old.AsCreated(asked, at) {
			err = o.taken()
		}
		return old, err
	}
}

// remove is update for an edit that deletes. For the sake of the same scripts, a
// record that another region has deleted counts as deleted.
func (c *Config) remove(ctx context.Context, o object, e edit) error {
	return c.transact(ctx, func(d *draft) error { return d.remove(o, e) })
}

func (d *draft) remove(o object, e edit) error {
	if r, err := d.record(o.key); err != nil || deletedElsewhere(r, d.config.local) {
		return err
	}
	return d.edit(o.key, o.existing(e))
}

func deletedElsewhere(r policy.Record, local string) bool {
	by := r.Deleted().Region
	return (!r.Live() || keptElsewhere(r, local)) && by != "" && by != local
}

// DeletedElsewhere reports whether a tenant, a namespace or a partitioned topic is
// gone because another region deleted it. Deleting it here then succeeds.
func (c *Config) DeletedElsewhere(s Scope) bool {
	key := s.object().key
	if s.isTopic() {
		key = partitionedKey(s.topic)
	}
	r, err := c.newDraft().record(key)
	return err == nil && deletedElsewhere(r, c.local)
}

// update edits a record that exists.
func (c *Config) update(ctx context.Context, o object, e edit) error {
	return c.write(ctx, o.key, o.existing(e))
}

func (o object) existing(e edit) edit {
	return func(v *View, old policy.Record, at policy.Stamp) (policy.Record, error) {
		if !old.Live() {
			return old, o.missing()
		}
		return e(v, old, at)
	}
}

// tombstone is the edit that deletes a record.
func tombstone(_ *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
	return r.Delete(at), nil
}
