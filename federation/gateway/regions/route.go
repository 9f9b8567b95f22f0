package regions

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"parallax/internal/fault"
	"parallax/internal/names"
)

// Route is where to take a request. Its slices are shared: do not change them.
type Route struct {
	Region string
	// Addresses reach the region, best first. For another region they are its published URLs.
	Addresses
	// Carry is set if this gateway may carry the tenant's bytes. If not, send the client to Region.
	Carry bool
	// Restricted is set if the tenant leaves out some known region.
	Restricted bool
}

// choice is the region to which a namespace's consumers went.
type choice struct {
	region string
	used   time.Time
}

// Route says where a namespace is served: in its active region if it has a
// failover policy. Otherwise that is the own region if that has it, or else the
// first healthy region by name that does. Consumers stay with the region that
// they were first sent to for as long as it has the namespace, and get a
// fault.Unavailable while it is down. A namespace that no region has gives
// the own region, which will say so.
func (d *Directory) Route(ctx context.Context, ns names.Namespace, p Purpose) (Route, error) {
	return d.RouteTopic(ctx, names.Topic{Namespace: ns}, p)
}

// RouteTopic is Route for a topic, whose own list of clusters stands in for its
// namespace's. One without a local name stands for the namespace.
func (d *Directory) RouteTopic(ctx context.Context, t names.Topic, p Purpose) (Route, error) {
	if _, err := names.NewNamespace(t.Namespace.Tenant, t.Namespace.Name); err != nil {
		return Route{}, err
	}
	about := subjectOfTopic(t)
	if err := d.inquire(ctx, about, sight.settled); err != nil {
		return Route{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.sight(about)
	v, err := s.decide(p)
	if err != nil {
		return Route{}, err
	}
	about = s.chosenFor(about)
	switch {
	case v.region == d.opts.Local:
		delete(d.consumed, about)
	case p == Consuming && v.carry && (d.consumed[about] != nil || len(d.consumed) < maxRecords):
		d.consumed[about] = &choice{v.region, time.Now()}
	}
	route := d.regions[v.region].route()
	route.Carry, route.Restricted = v.carry, v.restricted
	return route, nil
}

// MayCarry reports whether the tenant allows this gateway's region. It asks the regions if need be.
func (d *Directory) MayCarry(ctx context.Context, tenant string) (bool, error) {
	if err := names.CheckTenant(tenant); err != nil {
		return false, err
	}
	about := subject{Tenant: tenant}
	if err := d.inquire(ctx, about, func(s sight) bool { own := s.own(); return own.current(own.tenant) && own.tenant.found }); err != nil {
		return false, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	v, err := d.sight(about).residency()
	return err == nil && v.carry, err
}

// Recorded reports whether the own region has a record of the namespace, wherever
// that is served. known is false while the region cannot say.
func (d *Directory) Recorded(ctx context.Context, ns names.Namespace) (recorded, known bool) {
	now := time.Now()
	d.consult(ctx, []*region{d.own}, freshness{found: now.Add(-freshFor), absent: now}, subjectOf(ns))
	own := d.look(subjectOf(ns)).own()
	return own.namespace.found, own.current(own.namespace)
}

// Edited has the next decisions read the regions' records again.
func (d *Directory) Edited() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.edited = time.Now()
}

// inquire brings what a decision needs up to date: the own region's word and,
// unless that is enough, the others'.
func (d *Directory) inquire(ctx context.Context, about subject, enough func(sight) bool) error {
	now := time.Now()
	lately := now.Add(-freshFor)
	subjects := slices.Compact([]subject{about.tenant(), about.whole()})
	d.consult(ctx, []*region{d.own}, freshness{found: lately, absent: now}, subjects...)
	if s := d.look(about); !about.isTenant() && s.lastMove().Governed {
		d.inquireOfActive(ctx, s, s.lastMove().Region, lately, subjects)
	} else if !enough(s) {
		// A namespace that is served elsewhere must not cost a round trip there for each route.
		d.consult(ctx, d.concerned(s), freshness{lately, lately}, subjects...)
		if s = d.look(about); s.lacks(about) {
			// It may have been made a moment ago, in a region that is just as new.
			if s.own().state != down {
				_ = d.readClusters(ctx, d.own) // the region's watcher reports failures
			}
			d.consult(ctx, append(d.concerned(s), d.own), freshness{now, now}, subjects...)
		}
	}
	if ctx.Err() != nil {
		return fault.New(fault.Unavailable, "finding where tenant %q is served: %w", about.Tenant, ctx.Err())
	}
	return nil
}

// lacks reports whether no known region is seen to have the subject.
func (s sight) lacks(about subject) bool {
	if about.isTenant() {
		return !slices.ContainsFunc(s.regions, func(r seen) bool { return r.tenant.found })
	}
	return !slices.ContainsFunc(s.holders(), func(r seen) bool { return r.state != down })
}

// concerned returns the other regions whose word can matter.
func (d *Directory) concerned(s sight) (regions []*region) {
	d.mu.Lock()
	defer d.mu.Unlock()
	listed := s.own().namespace
	for name, r := range d.regions {
		if r != d.own && (len(listed.clusters) == 0 || listed.has(name)) {
			regions = append(regions, r)
		}
	}
	return regions
}

// freshness is the time after which a record must have been read, by what it says.
type freshness struct{ found, absent time.Time }

// consult asks the regions, all at once, about those subjects that are not fresh.
func (d *Directory) consult(ctx context.Context, regions []*region, fresh freshness, subjects ...subject) {
	var asking sync.WaitGroup
	defer asking.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range regions {
		for _, about := range subjects {
			rec, since, patience := r.record(about), fresh.absent, askTimeout
			if rec.found {
				since = fresh.found
			}
			switch {
			case rec.read.Before(d.edited):
				since = slices.MaxFunc([]time.Time{since, d.edited}, time.Time.Compare)
			case rec.read.Before(rec.doubted):
				since, patience = slices.MaxFunc([]time.Time{since, rec.doubted}, time.Time.Compare), freshFor
			case rec.found && fresh.found.Before(fresh.absent):
				patience = freshFor // the last answer will do
			}
			if rec.read.Before(since) && r.health.state() != down {
				asking.Go(func() { d.refresh(ctx, r, about, rec, since, patience) })
			}
		}
	}
}

func (d *Directory) look(about subject) sight {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sight(about)
}

// sight needs mu held.
func (d *Directory) sight(about subject) sight {
	now := time.Now()
	s := sight{local: d.opts.Local, ns: about.namespace()}
	for _, name := range slices.Sorted(maps.Keys(d.regions)) {
		r := d.regions[name]
		s.regions = append(s.regions, seen{
			name: name, state: r.health.state(), why: r.health.why(), addressed: len(r.addresses.BrokerURLs)+len(r.addresses.WebURLs) > 0,
			tenant: r.records[about.tenant()].listing(now, ""), namespace: r.records[about.whole()].listing(now, about.topic),
		})
	}
	if f, inForce := d.drillFault(about.whole(), now); inForce {
		s.suffer(f)
	}
	s.ownName = d.own.health.state() == down && (d.own.mayHave(s.ns) || d.own.namespaces == nil && s.localInOwn())
	if c := d.consumed[s.chosenFor(about)]; c != nil {
		s.consumed, c.used = c.region, now
	}
	return s
}

// chosenFor returns what consumers' region is chosen for: a topic with a list of its own, or else the namespace.
func (s sight) chosenFor(about subject) subject {
	if slices.ContainsFunc(s.regions, func(r seen) bool { return r.namespace.ofTopic }) {
		return about
	}
	return about.whole()
}
