package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"parallax/broker/metrics"
	"parallax/broker/placement"
	"parallax/broker/schema"
	"parallax/broker/server"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/access"
	"parallax/federation/policy"
	"parallax/internal/auditlog"
	"parallax/internal/auth"
	"parallax/internal/limits"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/internal/wire/client"
	"parallax/ledger/topiclog"
	"parallax/ledger/upkeep"
	"parallax/replicator"
	"parallax/topology"
)

const (
	defaultBundles          = 4
	defaultSheddingInterval = time.Minute
	defaultSheddingGrace    = 30 * time.Minute
	// parallelTopics is how many topics are loaded or closed at once. Their
	// metadata writes share syncs, so many cost little more than one.
	parallelTopics = 128
	// parallelLoadsAlone is how many of one bundle's are loaded at once when storage
	// is in this process. They wait for no network, and each has a deep stack.
	parallelLoadsAlone = 32
)

// Options configure a Broker. Zero numbers take their defaults.
type Options struct {
	Region     topology.Region
	Meta       topology.Store
	Federation *federation.Config
	Logs       *topiclog.Store
	Repair     func() upkeep.Progress // may be nil
	Limits     *limits.Set            // nil is none

	Name                    string            // unique in the region; "" is the web port's host and number
	BrokerURL, WebURL       string            // as advertised; "" for a port that is off
	BrokerURLTLS, WebURLTLS string            // their twins
	Listeners               map[string]string // further broker URLs, by the name that a lookup asks for
	ListenersTLS            map[string]string // their twins
	ThroughServiceURL       bool              // clients keep to the address that they were given
	Alone                   bool              // the region never has another broker
	Version                 string
	Restored                topology.Restoration
	Build                   topology.Build // as told to the region

	NoShedding       bool          // bundles stay where they are, however uneven the load
	SheddingInterval time.Duration // between comparisons of the brokers' loads
	SheddingGrace    time.Duration // before a bundle that was shed may be shed again

	Deduplication topic.Deduplication
	// DeleteInactivePartitioned has an inactive partitioned topic lose its count, and not only its partitions' logs.
	DeleteInactivePartitioned bool

	Bundles              int // of a new namespace
	MaxMessageSize       int
	KeepAlive            time.Duration
	Defaults             policy.Rules  // where no tenant, namespace or topic overrides them
	ReplicationQueueSize int           // in entries; 0 leaves a link only its window in bytes
	TrimGrace            time.Duration // for which a replicated topic keeps every entry; 0 is none
	UndoGrace            time.Duration // for which a deleted topic can be restored and a cleared backlog rewound; 0 is none
	KeepKeyless          bool          // compaction keeps the messages that have no key
	HalveKeyRanges       bool          // see subscription.Config
	Dial                 client.Dialer // to other regions; nil dials TCP
	Callers              auth.Callers  // for other regions, and for this one's other brokers

	Authenticator *auth.Authenticator // of the binary protocol's clients; nil takes each for nobody
	Guard         *access.Guard       // nil allows them everything
	Audit         *auditlog.Log       // of their seeks and unsubscribes; nil records nothing

	SweepInterval time.Duration // between applications of the rules that go by the clock

	MetricsTopics int // how many topics get series of their own; 0 leaves only namespaces'

	Tracer *telemetry.Tracer // nil traces nothing
	Log    *slog.Logger      // nil discards
}

// Broker is one broker. It is safe for concurrent use.
type Broker struct {
	opts       Options
	ownership  *topology.Ownership
	replicator *replicator.Service
	schemas    *schema.Registry
	server     *server.Server
	peers      *peers
	topicOpts  topic.Options
	presence   *topology.Presence // set by Start
	health     singleflight.Group
	watchlist  watchlist
	footprints footprints
	holds      holds
	custody    custody
	lastAsked  atomic.Int64 // see asked
	gate       atomic.Pointer[func(names.Namespace) error]

	metrics        *metrics.Collector
	taken, vacated atomic.Uint64 // bundles
	collected      atomic.Uint64 // inactive topics

	partitionedIdleness partitionedIdleness
	collectionPaused    atomic.Bool // see mayCollect

	life       context.Context // ends once Close has handed the bundles over
	end        context.CancelFunc
	background sync.WaitGroup

	// creating is shared by whoever creates a topic here, and held alone to
	// delete a namespace, which must have none.
	creating sync.RWMutex
	// counting is held from the count of a namespace's topics until one more is created. It is taken before creating.
	counting sync.Mutex

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when anything below changes
	self    report        // as last announced
	// gateways has when each of those in self last asked.
	gateways map[string]time.Time
	// configured is the View that every loaded topic has taken up, or a later one.
	configured *federation.View
	// The region, as the metadata last showed it. The maps are replaced, never changed.
	members   map[string]report
	divisions topology.Divisions
	owners    topology.Owners
	loads     map[names.Bundle]placement.Load // outlives the owner that reported it
	// This broker's share of it.
	held     map[names.Namespace][]*bundle // the slices are replaced, never changed
	moving   map[names.Bundle]bool         // being taken, confirmed or given up
	setbacks map[names.Bundle]setback      // the last of those failed
}

// New returns a Broker that does nothing until Start.
func New(o Options) *Broker {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Name = cmp.Or(o.Name, strings.TrimPrefix(o.WebURL, "http://"), strings.TrimPrefix(o.WebURLTLS, "https://"))
	o.SheddingInterval = cmp.Or(o.SheddingInterval, defaultSheddingInterval)
	o.SheddingGrace = cmp.Or(o.SheddingGrace, defaultSheddingGrace)
	o.SweepInterval = cmp.Or(o.SweepInterval, defaultSweepInterval)
	var b *Broker
	schemas := schema.NewRegistry(o.Meta, func(ctx context.Context, t names.Topic) { b.schemasChanged(ctx, t) })
	b = &Broker{
		schemas:   schemas,
		opts:      o,
		ownership: topology.NewOwnership(o.Meta, o.Name, cmp.Or(o.Bundles, defaultBundles)).After(o.Restored),
		replicator: replicator.NewService(replicator.Options{
			Region: o.Region, Federation: o.Federation, Version: o.Version, QueueSize: o.ReplicationQueueSize, Dial: o.Dial, Log: o.Log,
			Tracer: o.Tracer, Schemas: schemas, Callers: o.Callers,
		}),
		peers:    newPeers(o.Region, o.Callers, o.Log),
		changed:  make(chan struct{}),
		self:     o.introduction(),
		gateways: map[string]time.Time{},
		held:     map[names.Namespace][]*bundle{},
		moving:   map[names.Bundle]bool{},
		setbacks: map[names.Bundle]setback{},
	}
	b.life, b.end = context.WithCancel(context.Background())
	b.metrics = metrics.New(o.MetricsTopics, b.replicator)
	b.server = server.New(b, server.Options{
		MaxMessageSize: o.MaxMessageSize, KeepAlive: o.KeepAlive, Version: o.Version, Cluster: o.Region.Name, Log: o.Log,
		Authenticator: o.Authenticator, Guard: o.Guard, Audit: o.Audit, Limits: o.Limits,
	})
	b.watchlist.filled = make(chan struct{}, 1)
	b.topicOpts = topic.Options{
		Federation:      o.Federation,
		Replicator:      b.replicator,
		Schemas:         schemas,
		Defaults:        o.Defaults,
		Deduplication:   o.Deduplication,
		TrimGrace:       o.TrimGrace,
		UndoGrace:       func() time.Duration { period, _ := b.grace(); return period },
		KeepKeyless:     o.KeepKeyless,
		HalveKeyRanges:  o.HalveKeyRanges,
		Failed:          b.topicFailed,
		Hold:            b.holds.forTopic,
		Watch:           b.watchlist.add,
		TenantFootprint: b.tenantFootprint,
		Log:             o.Log,
		Tracer:          o.Tracer,
	}
	return b
}

// Start joins the region. Bundles are taken, and their topics loaded, in the background.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.join(ctx); err != nil {
		return err
	}
	b.opts.Federation.UseStorage(regionStorage{b})
	b.spawn(b.followConfiguration)
	b.spawn(b.keep)
	b.spawn(b.sweepRegularly)
	b.spawn(b.serveWatchlist)
	b.spawn(b.keepCustody)
	b.spawn(func() { b.metrics.Run(b.life) })
	if !b.opts.Alone {
		b.spawn(b.balance)
	}
	return nil
}

// Serve speaks Pulsar's binary protocol on l until Close.
func (b *Broker) Serve(l net.Listener) error { return b.server.Serve(l) }

// Ready returns nil while the broker serves and its storage takes messages.
func (b *Broker) Ready() error {
	b.mu.Lock()
	draining := b.self.Draining
	b.mu.Unlock()
	if draining {
		return errShuttingDown
	}
	return b.opts.Logs.Writable()
}

// WaitRoom implements server.Broker.
func (b *Broker) WaitRoom(ctx context.Context) error { return b.opts.Logs.WaitRoom(ctx) }

// Close hands the bundles to the other brokers, with the sends under way
// answered and every topic checkpointed, and then closes clients and links. It
// leaves what Options gave it open. The web port should serve until it returns.
func (b *Broker) Close(ctx context.Context) error {
	err := b.drain(ctx)
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	b.server.Close()
	b.background.Wait()
	for _, bun := range b.heldBundles() { // taken, or stuck in a move, while the others were handed over
		err = errors.Join(err, b.handOver(ctx, bun, topology.Heir{}, "a stop"))
	}
	b.replicator.Close()
	b.peers.close()
	if b.presence != nil {
		err = errors.Join(err, b.presence.Close(ctx))
	}
	return err
}

// spawn runs f on a goroutine that Close waits for, unless it is too late for that.
func (b *Broker) spawn(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() == nil {
		b.background.Go(f)
	}
}

// update calls change with mu held, and wakes all who wait for one.
func (b *Broker) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

// await returns once done, which it calls with mu held, is true.
func (b *Broker) await(ctx context.Context, done func() bool) error {
	for {
		b.mu.Lock()
		ok, changed := done(), b.changed
		b.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-b.life.Done():
			return errShuttingDown
		}
	}
}
