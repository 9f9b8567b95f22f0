package federation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// LinkScope is the links that a control applies to: those from one region to
// another, of every topic, of a namespace, or of one topic with its partitions.
//
// Controls have records of their own, so that a topic's outlive it: either
// region may collect an idle topic, and that must not lift a pause.
type LinkScope struct {
	From, To  string
	Namespace names.Namespace // zero for the whole region; set beside Topic
	Topic     names.Topic     // zero for a namespace or the whole region
}

// LinkControl is what is set on one LinkScope.
type LinkControl struct {
	LinkScope
	policy.LinkControls
}

// wholeRegion stands in a key for the empty target.
const wholeRegion = "all"

// ParseLinkScope takes as target "", TENANT/NAMESPACE or a topic's name.
func ParseLinkScope(from, to, target string) (s LinkScope, err error) {
	s.From, s.To = from, to
	switch {
	case target == "":
	case strings.Count(target, "/") == 1:
		s.Namespace, err = names.ParseNamespace(target)
	default:
		s.Topic, _, err = names.ParseTopic(target)
		s.Namespace = s.Topic.Namespace
	}
	return s, err
}

// Target returns the text from which ParseLinkScope makes the scope.
func (s LinkScope) Target() string {
	switch {
	case s.Topic != names.Topic{}:
		return s.Topic.String()
	case s.Namespace != names.Namespace{}:
		return s.Namespace.String()
	}
	return ""
}

// wider returns the scope around s. The whole region has none.
func (s LinkScope) wider() (LinkScope, bool) {
	if s.Topic != (names.Topic{}) {
		return LinkScope{From: s.From, To: s.To, Namespace: s.Topic.Namespace}, true
	}
	return LinkScope{From: s.From, To: s.To}, s.Namespace != names.Namespace{}
}

// Contains reports whether other is a narrower scope within s.
func (s LinkScope) Contains(other LinkScope) bool {
	around, ok := other.wider()
	return ok && (around == s || s.Contains(around))
}

func (s LinkScope) key() string {
	return keyOf(kindLink, s.From, s.To, cmp.Or(s.Target(), wholeRegion))
}

func (b *builder) setLink(name []string, r policy.Record) error {
	target := name[2]
	if target == wholeRegion {
		target = ""
	}
	s, err := ParseLinkScope(name[0], name[1], target)
	if err != nil {
		return err
	}
	controls, err := r.LinkControls()
	put(b.view.links, s, controls, !controls.Empty())
	return err
}

// LinkControls returns the controls in force on a topic's link: of each, the
// narrowest that is set. Pulsar's replicator dispatch rate counts as a rate
// for every peer, and within one scope yields to a rate for this peer.
func (v *View) LinkControls(t names.Topic, from, to string) policy.LinkControls {
	base, _ := t.Base()
	return v.LinkControlsIn(LinkScope{from, to, base.Namespace, base})
}

// LinkControlsIn is LinkControls for any scope.
func (v *View) LinkControlsIn(s LinkScope) (c policy.LinkControls) {
	for more := true; more; s, more = s.wider() {
		if c = c.Over(v.links[s]); c.Rate == nil {
			c.Rate = v.dispatchRate(s)
		}
	}
	return c
}

// dispatchRate returns the replicator dispatch rate that is set on a scope's topic or namespace, or nil.
// It leaves out a tenant's own, which holds only where no other limit does.
func (v *View) dispatchRate(s LinkScope) *policy.Rate {
	if set := v.customs[Scope{cmp.Or(s.Topic, names.Topic{Namespace: s.Namespace})}]; set != nil {
		if rate, ok := policy.RuleReplicatorDispatchRate.Get(set.Overrides); ok && !rate.ByTenant {
			return new(rate)
		}
	}
	return nil
}

// RateScope returns the scope whose links share the rate in force on a topic's
// link. It is zero unless a control sets that rate: Pulsar's is each link's own.
func (v *View) RateScope(t names.Topic, from, to string) LinkScope {
	base, _ := t.Base()
	for s, more := (LinkScope{from, to, base.Namespace, base}), true; more; s, more = s.wider() {
		if v.links[s].Rate != nil {
			return s
		}
		if v.dispatchRate(s) != nil {
			break
		}
	}
	return LinkScope{}
}

// PauseScope returns the narrowest scope that pauses or resumes a topic's link, or zero.
func (v *View) PauseScope(t names.Topic, from, to string) LinkScope {
	base, _ := t.Base()
	for s, more := (LinkScope{from, to, base.Namespace, base}), true; more; s, more = s.wider() {
		if v.links[s].Paused != nil {
			return s
		}
	}
	return LinkScope{}
}

// AllLinkControls lists what is set, by sender and peer, wider scopes first.
func (v *View) AllLinkControls() []LinkControl {
	all := make([]LinkControl, 0, len(v.links))
	for s, c := range v.links {
		all = append(all, LinkControl{s, c})
	}
	slices.SortFunc(all, func(a, b LinkControl) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To),
			compareNamespaces(a.Namespace, b.Namespace), cmp.Compare(a.Target(), b.Target()))
	})
	return all
}

// SetLinkControls changes what is set on a scope. change may refuse, and runs
// again whenever another write comes first. A topic need not exist yet, and
// what is set can be removed whatever has become of the regions and the namespace.
func (c *Config) SetLinkControls(ctx context.Context, s LinkScope, change func(*policy.LinkControls) error) error {
	return c.editLink(ctx, s, func(_ *View, controls *policy.LinkControls) error { return change(controls) })
}

func (c *Config) editLink(ctx context.Context, s LinkScope, change func(*View, *policy.LinkControls) error) error {
	s.Namespace = cmp.Or(s.Topic.Namespace, s.Namespace)
	return c.write(ctx, s.key(), func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		before, err := r.LinkControls()
		after := before
		if err == nil {
			err = change(v, &after)
		}
		if removes := !before.Empty() && after.Over(before) == before; err == nil && !removes {
			err = v.checkLink(s, after)
		}
		if err != nil || !r.Live() && after.Empty() {
			return r, err
		}
		return r.Create(at).SetLinkControls(after, at)
	})
}

func (v *View) checkLink(s LinkScope, c policy.LinkControls) error {
	for _, region := range [...]string{s.From, s.To} {
		if !v.hasCluster(region) {
			return fault.New(fault.NotFound, "cluster %.300q does not exist: the clusters are %v", region, v.Clusters())
		}
	}
	switch base, partition := s.Topic.Base(); {
	case s.From == s.To:
		return fault.New(fault.BadRequest, "%s sends nothing to itself: name another region as the peer, or as the sender", s.To)
	case partition >= 0:
		return fault.New(fault.BadRequest, "a control applies to all of a topic's partitions: set it on %s", base)
	case c.Limit != nil && s.Topic.Domain == names.NonPersistent:
		return s.Topic.NotStored("a limit on backlog owed")
	case s.Namespace != names.Namespace{} && !v.HasNamespace(s.Namespace):
		return v.CheckNamespace(s.Namespace)
	}
	return c.Check()
}

// ResumeLinks lets a scope's links send. Within a wider pause that is stored as
// an exception. The exceptions to the pause that it lifts go with it, or they
// would let their links through the next one.
func (c *Config) ResumeLinks(ctx context.Context, s LinkScope) error {
	resume := func(s LinkScope) error {
		return c.editLink(ctx, s, func(v *View, controls *policy.LinkControls) error {
			controls.Paused = nil
			if around, ok := s.wider(); ok && v.LinkControlsIn(around).IsPaused() {
				controls.Paused = new(false)
			}
			return nil
		})
	}
	err := resume(s)
	for _, set := range c.View().AllLinkControls() {
		if err == nil && s.Contains(set.LinkScope) && set.Paused != nil && !*set.Paused {
			err = resume(set.LinkScope)
		}
	}
	return err
}
