package federation

import (
	"context"

	"parallax/federation/policy"
	"parallax/topology"
)

// fieldMet holds the identity with which a region has come through a first exchange.
// It is in the cluster's shared record, so that it need do so with only one
// region of a federation, and must do so again if that record is deleted.
const fieldMet = "syncedIdentity"

// MetIdentity returns the identity that a cluster had when this region, or one
// that it syncs with, agreed to merge its records. It is "" if none has.
func (c *Config) MetIdentity(cluster string) string {
	r, _ := c.newDraft().record(registeredKey(cluster)) // the View has read it
	return r.Field(fieldMet)
}

// HasSynced reports whether a cluster has exchanged configuration with this region,
// or with one that it syncs with. An Apache Pulsar peer never has.
func (v *View) HasSynced(cluster string) bool { return v.acquaintances[cluster].met }

// HasMet reports whether an exchange with a region would not be a first one.
func (c *Config) HasMet(peer topology.Region) bool {
	return peer.Identity != "" && c.MetIdentity(peer.Name) == peer.Identity
}

// Meet notes that the records of a trusted region may be merged from now on.
func (c *Config) Meet(ctx context.Context, peer topology.Region) error {
	return c.transact(ctx, func(d *draft) error {
		if err := d.registerEarlier(); err != nil {
			return err
		}
		o := object{registeredKey(peer.Name), "cluster", peer.Name}
		return d.edit(o.key, o.existing(setField(fieldMet, peer.Identity)))
	})
}

// BearsOnPlacement reports whether FirstExchange needs the record at a key.
func BearsOnPlacement(key string) bool {
	kind := kindOf(key)
	return kind == kindTenant || kind == kindNamespace || kind == kindTopic
}

// Shield comes before a first exchange. Where one region has deleted a name that
// the other has too, it deleted something else than the other's, which Shield
// creates again so that it outlives the merge.
func (c *Config) Shield(ctx context.Context, theirs []Keyed) error {
	return c.transact(ctx, func(d *draft) error {
		for _, k := range theirs {
			ours, err := d.record(k.Key)
			if err != nil {
				return err
			}
			live := ours
			if !endsUnseen(k.Record, ours) {
				live = k.Record
				if !endsUnseen(ours, live) {
					continue
				}
			}
			if lineage[kindOf(k.Key)] == 0 || k.check(c.local) != nil {
				continue
			}
			merged := policy.Merge(ours, k.Record)
			d.clock = d.clock.Later(merged.Latest())
			at := d.tick()
			merged = restore(kindOf(k.Key), merged, live, at)
			for list := range live.Lists {
				merged = merged.SetMembers(list, append(merged.Members(list), live.Members(list)...), at)
			}
			if err := d.put(k.Key, merged); err != nil {
				return err
			}
		}
		return nil
	})
}

// endsUnseen reports whether a deletion in r would end a life that it knew nothing of.
func endsUnseen(r, live policy.Record) bool {
	born := live.Exists.Stamp
	return everywhere(live) && live.EndedIn(r) && r.Buried[born.Region] < born.Micros
}
