package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxExpanded bounds what aliases can make of a file, with each node counted as nodeCost and its text.
	maxExpanded, nodeCost = 16 * MaxSize, 8
	maxMergeDepth         = 16
)

// reader walks a file's nodes and gathers its mistakes.
type reader struct {
	path     []string // to the value being read, for messages
	lines    map[place]int
	mistakes Mistakes
	expanded int
}

// place is an entry of a section, one of its keys, or an item of that key's list.
type place struct{ section, name, key, item string }

// pair is a key of a mapping and its value, which is no alias.
type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// spent reports whether reading on would be in vain.
func (r *reader) spent() bool { return r.expanded > maxExpanded || len(r.mistakes) > maxMistakes }

func (r *reader) fail(line int, format string, args ...any) {
	if !r.spent() {
		r.mistakes = append(r.mistakes, Mistake{line, strings.Join(append(slices.Clip(r.path), fmt.Sprintf(format, args...)), ": ")})
	}
}

// within reads a part of the file under its name, and reports whether it had no mistake.
func (r *reader) within(name string, read func()) bool {
	before := len(r.mistakes)
	r.path = append(r.path, name)
	read()
	r.path = r.path[:len(r.path)-1]
	return len(r.mistakes) == before && !r.spent()
}

// resolve follows an alias. Every node that is read passes through here once.
func (r *reader) resolve(n *yaml.Node) *yaml.Node {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	cost := nodeCost + len(n.Value)
	if r.expanded+cost > maxExpanded {
		r.fail(line, "aliases make the file larger than %d MiB", maxExpanded>>20)
	}
	r.expanded += cost
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!bool", "!!map", "!!seq", "!!merge"}, n.Tag) {
		r.fail(line, "the tag %.100s is not supported; quote a value that begins with !", n.Tag)
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// is reports whether a node is of the kind, and says what is wanted if not.
func (r *reader) is(n *yaml.Node, kind yaml.Kind, wanted string) bool {
	switch {
	case isNull(n):
		r.fail(n.Line, "the value is missing: write %s", wanted)
	case n.Kind == kind:
		return true
	case n.Kind == yaml.MappingNode:
		r.fail(n.Line, "write %s, not keys with values", wanted)
	case n.Kind == yaml.SequenceNode:
		r.fail(n.Line, "write %s, not a list", wanted)
	default:
		r.fail(n.Line, "write %s, not %.100q", wanted, n.Value)
	}
	return false
}

// literal returns a scalar as it was typed, so that no, 007 and 1e3 stay names.
func (r *reader) literal(n *yaml.Node) (string, bool) {
	if n.Style == 0 {
		switch {
		case strings.IndexAny(n.Value, "“”„‘’") == 0:
			r.fail(n.Line, `%.100s is in typographic quotes: write straight ones, " or '`, n.Value)
			return "", false
		case strings.HasPrefix(n.Value, "\u00a0"), strings.Contains(n.Value, ":\u00a0"):
			r.fail(n.Line, "%.100q has a no-break space: write an ordinary one", n.Value)
			return "", false
		}
	}
	return n.Value, true
}

// pairs returns a mapping's keys, its own before those that it merges in. Nothing at all is an empty mapping.
func (r *reader) pairs(n *yaml.Node) []pair { return r.pairsAt(n, 0) }

func (r *reader) pairsAt(n *yaml.Node, depth int) (all []pair) {
	if isNull(n) || !r.is(n, yaml.MappingNode, "keys with values, as in key: value") {
		return nil
	}
	seen := map[string]int{}
	var merged []*yaml.Node
	for i := 0; i < len(n.Content) && !r.spent(); i += 2 {
		key, value, line := r.resolve(n.Content[i]), r.resolve(n.Content[i+1]), n.Content[i].Line
		if key.Kind != yaml.ScalarNode {
			r.fail(line, "a key must be a word or a name; if this is a template, fill it in first")
			continue
		}
		switch name, ok := r.literal(key); {
		case !ok:
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[name] != 0:
			r.fail(line, "%.100q is given twice: it is on line %d too", name, seen[name])
		default:
			seen[name], all = line, append(all, pair{name, line, value})
		}
	}
	if len(merged) > 0 && depth == maxMergeDepth {
		r.fail(n.Line, "<< goes more than %d deep, or merges a mapping into itself", maxMergeDepth)
		return all
	}
	for i := 0; i < len(merged) && !r.spent(); i++ {
		for _, p := range r.pairsAt(r.resolve(merged[i]), depth+1) {
			if seen[p.key] == 0 {
				seen[p.key], all = p.line, append(all, p)
			}
		}
	}
	return all
}

func (r *reader) unknown(p pair, known []string) {
	r.fail(p.line, "unknown key %.100q: %s", p.key, advise(p.key, known))
}
