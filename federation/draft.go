package federation

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/topology"
)

// draft is the configuration with changes that are not stored yet.
type draft struct {
	config *Config
	base   head
	clock  policy.Stamp
	next   *builder
	staged map[string]change
	stale  bool // it has read a record that a write after base has changed
}

// change is what a record is to become.
type change struct {
	Keyed
	value []byte
	over  topology.Version
}

func (c *Config) newDraft() *draft {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &draft{config: c, base: c.head, clock: c.head.Clock, next: newBuilder(c.View()), staged: map[string]change{}}
}

// view returns a View with the changes so far, which later ones leave alone.
func (d *draft) view() *View {
	v, _ := d.next.finish()
	d.next = newBuilder(v)
	return v
}

func (d *draft) stored(key string) topology.Record {
	d.config.mu.Lock()
	defer d.config.mu.Unlock()
	r := d.config.records[key]
	// In a store that was restored key by key, records are newer than a head that has not moved.
	d.stale = d.stale || r.Version > d.base.version && d.config.head.version != d.base.version
	return r
}

// record returns what is at a key, whichever regions it counts in.
func (d *draft) record(key string) (policy.Record, error) {
	if staged, ok := d.staged[key]; ok {
		return staged.Record, nil
	}
	return recordFormat.Decode(d.stored(key))
}

// keys lists the records whose keys begin with prefix, tombstones included.
func (d *draft) keys(prefix string) []string {
	d.config.mu.Lock()
	keys := slices.Collect(maps.Keys(d.config.records))
	d.config.mu.Unlock()
	keys = slices.DeleteFunc(slices.AppendSeq(keys, maps.Keys(d.staged)), func(key string) bool {
		return key == headKey || !strings.HasPrefix(key, prefix)
	})
	slices.Sort(keys)
	return slices.Compact(keys)
}

// tick returns a stamp that is later than all that the draft knows of.
func (d *draft) tick() policy.Stamp {
	d.clock = d.clock.Next(time.Now(), d.config.local)
	return d.clock
}

// edit applies an edit to the record at key. One that only other regions have
// kept looks deleted to it.
func (d *draft) edit(key string, e edit) error {
	old, err := d.record(key)
	if err != nil {
		return err
	}
	if keptElsewhere(old, d.config.local) {
		old = old.Delete(d.tick())
	}
	r, err := e(d.view(), old, d.tick())
	if err != nil || reflect.DeepEqual(r, old) {
		return err
	}
	return d.put(key, r)
}

// put stages a record, unless it is the stored one.
func (d *draft) put(key string, r policy.Record) error {
	value, err := encode(r)
	if err != nil {
		return err
	}
	if err := d.next.applyRecord(key, r); err != nil {
		return err
	}
	d.clock = d.clock.Later(r.Latest())
	if stored := d.stored(key); slices.Equal(stored.Value, value) {
		delete(d.staged, key)
	} else {
		d.staged[key] = change{Keyed{key, r}, value, stored.Version}
	}
	return nil
}

func encode(r policy.Record) ([]byte, error) {
	value, err := recordFormat.Marshal(r)
	if len(value) > topology.MaxValueSize {
		return nil, fault.New(fault.TooLarge, "the record would take %d bytes, with the list members that it once had; the limit is %d",
			len(value), topology.MaxValueSize)
	}
	return value, err
}

// changes returns what is staged, in an order that leaves no child without its parent.
func (d *draft) changes() []change {
	return slices.SortedFunc(maps.Values(d.staged), func(a, b change) int { return compareKeyed(a.Keyed, b.Keyed) })
}

// generations orders the kinds from parents to children. All others come last.
var generations = []string{kindCluster, kindRegistered, kindTenant, kindNamespace}

// compareKeyed puts parents before their children, and deletions after all else
// and the other way round.
func compareKeyed(a, b Keyed) int {
	return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(a.Key, b.Key))
}

func (k Keyed) turn() int {
	turn := slices.Index(generations, kindOf(k.Key))
	if turn < 0 {
		turn = len(generations)
	}
	if !everywhere(k.Record) {
		return 2*len(generations) + 1 - turn
	}
	return turn
}
