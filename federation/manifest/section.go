package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// section is a key at the top of the file, with entries of type S under names of type K.
type section[K comparable, S any] struct {
	key     string
	noun    string // for one entry
	entries func(*Document) map[K]S
	parse   func(string) (K, error)
	name    func(K) string
	fields  []field[S]
	// check, if set, finds what is wrong with an entry whose values are each right.
	check func(K, S) error
	// adjust, if set, amends what the usual rule makes of an entry that is both given and live.
	adjust func(given, live S, wanted *S)
	// elsewhere, if set, says why this region cannot apply an entry, or gives "".
	elsewhere func(*plan, K, S) string
	// steps adds to a plan what makes an entry as it is wanted.
	steps func(*edit[K, S])
}

// anySection is a section of whatever types.
type anySection interface {
	heading() string
	read(*reader, *yaml.Node, *Document)
	write(*Document) *yaml.Node
	plan(*plan)
	keepChanged(wanted, live *Document)
}

func (s section[K, S]) heading() string { return s.key }

func (s section[K, S]) read(r *reader, n *yaml.Node, into *Document) {
	var entries []pair
	r.within(s.key, func() { entries = r.pairs(n) })
	for _, p := range entries {
		if r.spent() {
			return
		}
		k, err := s.parse(p.key)
		at := place{section: s.key, name: s.name(k)}
		if err != nil {
			r.fail(p.line, "%v", err)
			at.name = p.key
		} else if first := r.lines[at]; first != 0 {
			r.fail(p.line, "%s %s is given twice: it is on line %d too", s.noun, at.name, first)
		}
		r.lines[at] = p.line
		subject := fmt.Sprintf("%s %.300s", s.noun, at.name)
		var entry S
		sound := r.within(subject, func() { r.remember(at, readFields(r, p.value, p.line, s.fields, &entry)) })
		if sound && err == nil && s.check != nil {
			r.within(subject, func() { s.checkEntry(r, at, k, &entry) })
		}
		s.entries(into)[k] = entry
	}
}

// checkEntry blames the key with which an entry first fails its check, unless it would fail with none.
func (s section[K, S]) checkEntry(r *reader, at place, k K, entry *S) {
	err := s.check(k, *entry)
	if err == nil {
		return
	}
	var part S
	if s.check(k, part) == nil {
		for _, f := range s.fields {
			if f.copy(&part, entry); s.check(k, part) != nil {
				at.key, err = f.key, s.check(k, part)
				break
			}
		}
	}
	r.fail(r.lines[at], "%v", err)
}

// remember keeps the lines of an entry's keys and of their lists' items.
func (r *reader) remember(entry place, pairs []pair) {
	for _, p := range pairs {
		r.lines[place{entry.section, entry.name, p.key, ""}] = p.line
		if p.value.Kind == yaml.SequenceNode && p.value.Style != yaml.FlowStyle && !r.spent() {
			for _, item := range p.value.Content {
				if item.Value != "" {
					r.lines[place{entry.section, entry.name, p.key, item.Value}] = item.Line
				}
			}
		}
	}
}

func (s section[K, S]) write(d *Document) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, k := range s.sorted(d) {
		entry := s.entries(d)[k]
		n.Content = append(n.Content, textNode(s.name(k)), writeFields(s.fields, &entry))
	}
	return n
}

func (s section[K, S]) sorted(d *Document) []K {
	return slices.SortedFunc(maps.Keys(s.entries(d)), func(a, b K) int { return cmp.Compare(s.name(a), s.name(b)) })
}
