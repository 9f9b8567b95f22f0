package regions

import (
	"cmp"
	"slices"

	"parallax/internal/fault"
	"parallax/internal/names"
)

// Purpose is what a route is wanted for. It matters when a region has failed.
type Purpose uint8

// The purposes.
const (
	Producing Purpose = iota // goes on in another of the namespace's regions
	Consuming                // waits: its subscription is that region's
	Asking                   // lookups, metadata and REST reads, which any of the regions can answer
	Changing                 // REST writes, which wait: they must not land elsewhere
)

// listing is what one region last said of a tenant or a namespace.
type listing struct {
	answered bool
	recent   bool // young enough to act on
	found    bool
	clusters []string // a tenant's allowed clusters, or those that a namespace is in
	local    bool     // the namespace is separate in each region that its tenant allows
	ofTopic  bool     // the clusters are one topic's own
	move     move
}

func (l listing) has(region string) bool { return slices.Contains(l.clusters, region) }

// seen is a region at one moment, with its word on one tenant and namespace.
type seen struct {
	name              string
	state             state
	why               error // of any state but healthy
	addressed         bool  // there is an address to give to a client
	tenant, namespace listing
}

func (r seen) current(l listing) bool { return l.recent && r.state != down }

// sight is all that a decision rests on.
type sight struct {
	local    string
	ns       names.Namespace
	regions  []seen // by name, the own one among them
	consumed string // the other region to which this gateway has sent the namespace's consumers
	ownName  bool   // the own region, which is down, has a namespace of this name
}

// verdict is a Route without its addresses.
type verdict struct {
	region            string
	carry, restricted bool
}

func (s sight) where(keep func(seen) bool) []seen {
	return slices.DeleteFunc(slices.Clone(s.regions), func(r seen) bool { return !keep(r) })
}

func (s sight) own() seen      { return s.where(func(r seen) bool { return r.name == s.local })[0] }
func (s sight) others() []seen { return s.where(func(r seen) bool { return r.name != s.local }) }

// residency decides by the own region's record of the tenant. While there is none,
// or the region is down, the records of the tenant's regions must all allow the gateway's.
func (s sight) residency() (verdict, error) {
	own := s.own()
	if own.state != down && !own.tenant.recent {
		return verdict{}, s.unlearned(own)
	}
	judges := []seen{own}
	if !own.current(own.tenant) || !own.tenant.found {
		judges = s.where(func(r seen) bool {
			return r.tenant.found && (r.name == s.local || r.tenant.recent && (!own.tenant.found || own.tenant.has(r.name)))
		})
		silent := s.where(func(r seen) bool { return !r.tenant.recent && (r.state != down || r.name == s.local || r.tenant.found) })
		if len(silent) > 0 && !slices.ContainsFunc(judges, func(r seen) bool { return r.tenant.recent }) {
			return verdict{}, s.unlearned(silent[0])
		}
	}
	v := verdict{region: s.local, carry: true}
	for _, r := range judges {
		v = s.limit(v, r.tenant)
	}
	return v, nil
}

// limit applies one record of the tenant.
func (s sight) limit(v verdict, tenant listing) verdict {
	if tenant.found {
		v.carry = v.carry && tenant.has(s.local)
		v.restricted = v.restricted || slices.ContainsFunc(s.regions, func(r seen) bool { return !tenant.has(r.name) })
	}
	return v
}

// holders returns the regions that have the namespace. The own region's list
// stands, even while that is down: a namesake elsewhere is another namespace.
func (s sight) holders() []seen {
	own := s.own()
	sources := []seen{own}
	if len(own.namespace.clusters) == 0 {
		if sources = s.where(func(r seen) bool { return r.current(r.namespace) && len(r.namespace.clusters) > 0 }); len(sources) == 0 {
			sources = s.regions
		}
		if s.ownName && !own.namespace.answered { // only a list that names the own region is known to be of the same one
			sources = slices.DeleteFunc(slices.Clone(sources), func(r seen) bool { return !r.namespace.has(s.local) })
		}
	}
	return s.where(func(r seen) bool {
		denies := r.namespace.answered && !r.namespace.has(r.name)
		excluded := own.tenant.found && !own.tenant.has(r.name)
		return !denies && !excluded && slices.ContainsFunc(sources, func(by seen) bool { return by.namespace.has(r.name) })
	})
}

// localInOwn reports whether another region's word shows that the own one has a local namespace of this name.
func (s sight) localInOwn() bool {
	return slices.ContainsFunc(s.regions, func(r seen) bool { return r.namespace.local && (r.tenant.has(s.local) || !r.tenant.answered) })
}

// settled reports whether the own region serves the namespace, whatever the others say.
func (s sight) settled() bool {
	own := s.own()
	return own.state <= impaired && own.tenant.recent && own.tenant.has(s.local) && own.namespace.has(s.local)
}

// decide says where the namespace is served.
func (s sight) decide(p Purpose) (verdict, error) {
	v, err := s.residency()
	if err != nil {
		return v, err
	}
	own, holders := s.own(), s.holders()
	active, governed := s.active(holders)
	switch {
	case governed && !v.carry:
		return s.redirect(v, []seen{active})
	case governed:
	case !own.namespace.answered && (own.state != down || p == Changing || s.ownName && len(holders) == 0): // what others have may be a namesake
		return v, s.unlearned(own)
	case !v.carry:
		return s.redirect(v, holders)
	case len(holders) == 0:
		return v, s.checkNowhere()
	}
	to, err := s.choose(holders, p)
	if v.region = to.name; err != nil || to.name == s.local {
		return v, err
	}
	if !to.tenant.recent {
		return v, s.unlearned(to)
	}
	return s.limit(v, to.tenant), nil
}

// choose picks among the regions that have the namespace.
func (s sight) choose(holders []seen, p Purpose) (seen, error) {
	if active, governed := s.active(holders); governed {
		return s.followActive(active, holders, p)
	}
	if err := s.checkActiveKept(holders); err != nil && p == Consuming {
		return holders[0], err
	}
	home, bound := named(holders, s.local)
	if !bound {
		home, bound = named(holders, s.consumed)
	}
	if !bound && p == Changing {
		home, bound = holders[0], true
	}
	if bound && (home.state <= impaired || home.state == unwritable && p != Producing) {
		return home, nil
	}
	switch {
	case bound && p == Consuming:
		return home, fault.New(fault.Unavailable,
			"consumers of namespace %s wait for region %s, which has their subscriptions and cannot be reached: %w", s.ns, home.name, home.why)
	case bound && p == Changing:
		return home, fault.New(fault.Unavailable,
			"namespace %s is changed in region %s, which cannot be reached: %w", s.ns, home.name, home.why)
	}
	if to, ok := best(holders, home.name); ok {
		return to, nil
	}
	return home, fault.New(fault.Unavailable, "no region of namespace %s can be reached: %s: %w", s.ns, holders[0].name, holders[0].why)
}

// redirect finds a region for a tenant that this gateway must not carry. A client
// may reach one that the gateway cannot, and one that lacks the namespace will say so.
func (s sight) redirect(v verdict, holders []seen) (verdict, error) {
	own := s.own()
	allowed := s.where(func(r seen) bool { return own.tenant.has(r.name) || !own.tenant.found && r.tenant.has(r.name) })
	for _, regions := range [][]seen{holders, allowed} {
		regions = slices.DeleteFunc(regions, func(r seen) bool { return r.name == s.local || !r.addressed })
		if len(regions) > 0 {
			to, _ := best(regions, "")
			v.region = to.name
			return v, nil
		}
	}
	return v, fault.New(fault.Forbidden,
		"tenant %q does not allow region %s, whose gateway has no address of a region that it allows", s.ns.Tenant, s.local)
}

// checkNowhere returns nil if the own region may answer for a namespace that no known region holds.
func (s sight) checkNowhere() error {
	own := s.own()
	if silent := s.where(func(r seen) bool { return r.state != down && !r.namespace.answered }); len(silent) > 0 && !own.namespace.found {
		return s.unlearned(silent[0])
	}
	if own.state == down {
		return s.unlearned(own)
	}
	return nil
}

func (s sight) unlearned(from seen) error {
	if from.why == nil {
		return fault.New(fault.Unavailable, "region %s has not said where tenant %q may be served", from.name, s.ns.Tenant)
	}
	return fault.New(fault.Unavailable, "region %s cannot say where tenant %q may be served: %w", from.name, s.ns.Tenant, from.why)
}

func named(regions []seen, name string) (seen, bool) {
	if i := slices.IndexFunc(regions, func(r seen) bool { return r.name == name }); i >= 0 {
		return regions[i], true
	}
	return seen{}, false
}

// best returns the region in the best state, and whether that one can be reached.
// Among equals it is the preferred one, or else the first, so that gateways agree.
func best(regions []seen, preferred string) (seen, bool) {
	if len(regions) == 0 {
		return seen{}, false
	}
	found := slices.MinFunc(regions, func(a, b seen) int { return cmp.Compare(a.state, b.state) })
	if r, ok := named(regions, preferred); ok && r.state == found.state {
		found = r
	}
	return found, found.state != down
}
