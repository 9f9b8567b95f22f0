package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/ledger/topiclog"
)

var (
	tenantStored = telemetry.Metric{Name: "parallax_tenant_stored_bytes", Help: "Bytes that the tenant's topics on this broker retain, counting one copy."}
	tenantCap    = telemetry.Metric{Name: "parallax_tenant_storage_cap_bytes", Help: "The most that the tenant may store in the region; 0 is no limit."}
)

// footprints remembers what each tenant with a cap stores in the region. Brokers
// ask each other, so a cap needs no write to the metadata and holds while that is away.
type footprints struct {
	measuring singleflight.Group

	mu      sync.Mutex
	tenants map[string]footprint
}

type footprint struct {
	total    topiclog.Footprint
	others   map[string]topiclog.Footprint // by broker; replaced, never changed
	measured time.Time
}

func (f *footprints) get(tenant string) footprint {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tenants[tenant]
}

// set also forgets the tenants that nobody has asked about for a while.
func (f *footprints) set(tenant string, to footprint, keep time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tenants == nil {
		f.tenants = map[string]footprint{}
	}
	if _, known := f.tenants[tenant]; !known {
		maps.DeleteFunc(f.tenants, func(_ string, old footprint) bool { return time.Since(old.measured) > keep })
	}
	f.tenants[tenant] = to
}

// outdate has every tenant measured again when it is next asked about.
func (f *footprints) outdate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for tenant, known := range f.tenants {
		known.measured = known.measured.Add(-checkPause)
		f.tenants[tenant] = known
	}
}

// tenantFootprint implements topic.Options.TenantFootprint. A tenant counts as
// past its cap only once all that can be trimmed has been.
func (b *Broker) tenantFootprint(ctx context.Context, tenant string) topiclog.Footprint {
	if known := b.footprints.get(tenant); time.Since(known.measured) < checkPause {
		return known.total
	}
	// The one who measures does it for all who wait, so its going away must not cut it short.
	total, _, _ := b.footprints.measuring.Do(tenant, func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		f := b.measureTenant(ctx, tenant, b.footprints.get(tenant), false)
		if f.total.Bytes > uint64(b.Rules(federation.OfTenant(tenant)).TenantStorageCap) {
			f = b.measureTenant(ctx, tenant, f, true)
		}
		b.footprints.set(tenant, f, 2*b.opts.SweepInterval)
		return f.total, nil
	})
	return total.(topiclog.Footprint)
}

// measureTenant sums over the live brokers. One that does not answer counts with its last figure.
func (b *Broker) measureTenant(ctx context.Context, tenant string, last footprint, reclaim bool) footprint {
	f := footprint{total: b.footprintHere(ctx, tenant, reclaim), others: map[string]topiclog.Footprint{}}
	answers := b.callOthers(ctx, call{Op: opFootprint, Tenant: tenant, Force: reclaim})
	for _, m := range b.Brokers() {
		part := last.others[m.Name]
		if r, answered := answers[m.Name]; answered {
			part = r.Footprint
		}
		f.others[m.Name] = part
		f.total.Add(part)
	}
	f.measured = time.Now()
	return f
}

// footprintHere measures a tenant's topics on this broker, after trimming them if asked to.
func (b *Broker) footprintHere(ctx context.Context, tenant string, reclaim bool) (f topiclog.Footprint) {
	var topics []*topic.Topic
	for _, bun := range b.heldBundles() {
		if bun.name.Namespace.Tenant == tenant {
			topics = append(topics, bun.loaded()...)
		}
	}
	topics = slices.DeleteFunc(topics, storesNothing)
	if reclaim {
		ctx, cancel := context.WithTimeout(ctx, broadcastTimeout)
		defer cancel()
		// What is not freed in time still counts, and the log says why it is put off.
		visit(ctx, topics, func(t *topic.Topic) { _ = t.Reclaim(ctx) })
	}
	for _, t := range topics {
		f.Add(t.Footprint())
	}
	return f
}

func storesNothing(t *topic.Topic) bool { return t.Name().Domain != names.Persistent }

// collectTenants adds the series of each tenant that has a topic among those given.
func (b *Broker) collectTenants(s *telemetry.Scrape, topics []*topic.Topic) {
	stored := map[string]uint64{}
	for _, t := range topics {
		if !storesNothing(t) {
			stored[t.Name().Namespace.Tenant] += t.Footprint().Bytes
		}
	}
	for tenant, bytes := range stored {
		labels := s.Labels("tenant", tenant)
		s.Gauge(&tenantStored, labels, float64(bytes))
		s.Gauge(&tenantCap, labels, float64(b.Rules(federation.OfTenant(tenant)).TenantStorageCap))
	}
}
