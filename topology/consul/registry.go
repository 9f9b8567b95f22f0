package consul

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"parallax/internal/clock"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	// datacenterInterval is how often the datacenters are listed, which cannot be watched.
	datacenterInterval = time.Second
	// registryWait is short because it also bounds a query to a frozen
	// datacenter, which Consul would hold for far longer.
	registryWait = 8 * time.Second
)

// Regions delivers the regions that have a healthy broker, this one included, in
// order of name: first as soon as any datacenter has answered, and then after
// changes. The channel closes when ctx ends or the store closes.
//
// Each datacenter is asked apart from the others, and one that stops answering
// keeps its last answer. Where several have a region of one name, this
// datacenter's wins, and then the first by name.
func (s *Store) Regions(ctx context.Context) <-chan []topology.Discovered {
	return stream(ctx, s, func(ctx context.Context, out chan<- []topology.Discovered) {
		r := &registry{store: s, changed: make(chan struct{}, 1), answers: map[string][]topology.Discovered{}}
		defer r.running.Wait()
		r.running.Go(func() { r.followDatacenters(ctx) })
		r.deliver(ctx, out)
	})
}

// registry is the state of one call of Regions.
type registry struct {
	store   *Store
	running sync.WaitGroup
	changed chan struct{} // holds a token if answers changed after it was last read

	mu      sync.Mutex
	answers map[string][]topology.Discovered // by datacenter
}

func (r *registry) deliver(ctx context.Context, out chan<- []topology.Discovered) {
	var last []topology.Discovered // nil before the first delivery
	for {
		select {
		case <-r.changed:
		case <-ctx.Done():
			return
		}
		if regions := r.merged(); !reflect.DeepEqual(regions, last) {
			last = regions
			select {
			case out <- cloneRegions(regions):
			case <-ctx.Done():
			}
		}
	}
}

func (r *registry) merged() []topology.Discovered {
	r.mu.Lock()
	defer r.mu.Unlock()
	home, byName := r.store.datacenter, map[string]topology.Discovered{}
	for _, datacenter := range append([]string{home}, slices.Sorted(maps.Keys(r.answers))...) {
		for _, region := range r.answers[datacenter] {
			_, taken := byName[region.Name]
			if namesake := region.Name == r.store.cluster && datacenter != home; !taken && !namesake {
				byName[region.Name] = region
			}
		}
	}
	return inOrder(byName)
}

func (r *registry) edit(f func(answers map[string][]topology.Discovered)) {
	r.mu.Lock()
	f(r.answers)
	r.mu.Unlock()
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// followDatacenters keeps one follower for each datacenter that Consul lists.
func (r *registry) followDatacenters(ctx context.Context) {
	home := r.store.datacenter
	stops := map[string]context.CancelFunc{home: r.follow(ctx, home)}
	for ok := true; ok; ok = clock.Sleep(ctx, datacenterInterval) {
		listed, err := r.listDatacenters(ctx)
		if err != nil {
			continue
		}
		for _, datacenter := range listed {
			if stops[datacenter] == nil {
				stops[datacenter] = r.follow(ctx, datacenter)
			}
		}
		for datacenter, stop := range stops {
			if datacenter != home && !slices.Contains(listed, datacenter) {
				stop()
				delete(stops, datacenter)
			}
		}
	}
}

func (r *registry) listDatacenters(ctx context.Context) (listed []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	// Catalog.Datacenters takes no context.
	_, err = r.store.agent.reads.Raw().Query("/v1/catalog/datacenters", &listed, query(ctx))
	return listed, err
}

// follow keeps a datacenter's answer current. stop removes the answer, and waits for that.
func (r *registry) follow(ctx context.Context, datacenter string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	r.running.Go(func() {
		defer close(stopped)
		r.store.agent.poll(ctx, registryWait, func(q *api.QueryOptions) (uint64, error) {
			q.Datacenter, q.AllowStale = datacenter, true
			brokers, meta, err := r.store.agent.watches.Health().Service(serviceName(roleBroker), "", true, q)
			if err != nil {
				return 0, err
			}
			r.edit(func(answers map[string][]topology.Discovered) { answers[datacenter] = regionsOf(datacenter, brokers) })
			return meta.LastIndex, nil
		})
	})
	return func() {
		cancel()
		<-stopped
		r.edit(func(answers map[string][]topology.Discovered) { delete(answers, datacenter) })
	}
}

func regionsOf(datacenter string, brokers []*api.ServiceEntry) []topology.Discovered {
	byName := map[string]topology.Discovered{}
	for _, broker := range brokers {
		meta := broker.Service.Meta
		if name := meta[metaCluster]; names.CheckCluster(name) == nil {
			byName[name] = topology.Discovered{
				Name: name, Datacenter: datacenter,
				BrokerURLs: including(byName[name].BrokerURLs, meta[metaBrokerURL]),
				WebURLs:    including(byName[name].WebURLs, meta[metaWebURL]),

				BrokerURLsTLS: including(byName[name].BrokerURLsTLS, meta[metaBrokerURLTLS]),
				WebURLsTLS:    including(byName[name].WebURLsTLS, meta[metaWebURLTLS]),
			}
		}
	}
	return inOrder(byName)
}

func including(sorted []string, url string) []string {
	if at, found := slices.BinarySearch(sorted, url); !found && url != "" {
		return slices.Insert(sorted, at, url)
	}
	return sorted
}

// inOrder never returns nil.
func inOrder(byName map[string]topology.Discovered) []topology.Discovered {
	regions := make([]topology.Discovered, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		regions = append(regions, byName[name])
	}
	return regions
}

func cloneRegions(regions []topology.Discovered) []topology.Discovered {
	regions = slices.Clone(regions)
	for i, r := range regions {
		regions[i].BrokerURLs, regions[i].WebURLs = slices.Clone(r.BrokerURLs), slices.Clone(r.WebURLs)
		regions[i].BrokerURLsTLS, regions[i].WebURLsTLS = slices.Clone(r.BrokerURLsTLS), slices.Clone(r.WebURLsTLS)
	}
	return regions
}
