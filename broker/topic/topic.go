// Package topic is a loaded topic: it joins a log to its producers, its
// subscriptions and its replication.
//
// Topic.mu is the append order. Under it a send passes deduplication and gets
// its lane numbers, or passes the inbound filter; then it gets its id from the
// log, and joins the queue of answers.
// An answer leaves that queue only once everything appended before it is
// stored, so a receipt means durable, answers keep their sends' order, and a
// duplicate's receipt waits for its original.
//
// After a write of unknown outcome the topic answers nothing more and calls
// Options.Failed. Its owner closes it and opens it again, which finds out what
// was stored; clients resend what they have no receipt for.
//
// Locks nest in this order: Topic.mu, then those of the replicator, the
// subscriptions, the log and the sinks.
package topic

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"parallax/broker/compaction"
	"parallax/broker/schema"
	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/telemetry"
	"parallax/ledger/topiclog"
	"parallax/replicator"
)

// Options are what all of a broker's topics share. Every field of the first group is required.
type Options struct {
	Federation *federation.Config
	Replicator *replicator.Service
	Schemas    *schema.Registry
	Defaults   policy.Rules
	Failed     func(*Topic, error) // must not block
	Log        *slog.Logger
	// Watch asks for a call of Check soon. It must not block.
	Watch func(*Topic)
	// Hold returns the hold on a namespace, or nil. It must not block.
	Hold func(names.Namespace) *Hold
	// TenantFootprint returns what a tenant that has a cap stores in the region, as of a moment ago.
	TenantFootprint func(ctx context.Context, tenant string) topiclog.Footprint

	// Tracer is nil while traces are off.
	Tracer *telemetry.Tracer
	// PublishLatency is filled by the topics: for each send of a client, the time until its receipt.
	PublishLatency telemetry.Latencies

	// TrimGrace is how long a replicated topic keeps entries that nothing here needs:
	// a subscription or a reader that needs them may be on its way from another region.
	TrimGrace time.Duration
	// UndoGrace is subscription.Config.Grace.
	UndoGrace func() time.Duration
	// KeepKeyless has compaction keep the messages that have no key.
	KeepKeyless bool
	// HalveKeyRanges is that of subscription.Config.
	HalveKeyRanges bool

	Deduplication Deduplication
	// Duplicates is filled by the topics: the messages that deduplication dropped.
	Duplicates atomic.Uint64
	// Dropped is filled by the non-persistent topics: the messages that their subscriptions left unsent.
	Dropped atomic.Uint64
	// Compactions is shared by the topics' runs.
	Compactions compaction.Pool

	held atomic.Int64 // bytes that wait for a publish rate
}

// Topic is a loaded topic, or one partition. It is safe for concurrent use.
type Topic struct {
	name          names.Topic
	opts          *Options
	log           *topiclog.Log
	subscriptions *subscription.Set
	replication   *replicator.Set
	compaction    *compaction.Runner
	unpinSchemas  func()
	loaded        time.Time

	mu          sync.Mutex
	view        *federation.View // the configuration last applied
	rules       policy.Rules     // by that view
	servesNow   bool             // by that view, this region is among the topic's clusters
	post        federation.Post  // by that view
	still       stillness
	producers   map[string]*Producer
	pace        pace
	sequences   sequences
	chunks      chunks
	trail       trail
	markers     markers
	move        policy.MoveNumber // the namespace's last, to any region
	access      access
	idleness    idleness
	quotas      quotas
	stranding   stranding
	termination termination
	answers     []*answer    // in append order
	stored      entry.Offset // everything below is durable; answers[0].after > stored
	closed      bool         // nothing more is appended
	broken      error        // lanes and marks may be ahead of the log for good; implies closed
	in          telemetry.Meter
	published   telemetry.Meter // the part of in that is not from other regions
	writes      telemetry.WriteMeter
}

// Open starts serving a log. If it fails, the caller still owns the log.
func Open(ctx context.Context, name names.Topic, log *topiclog.Log, o *Options) (*Topic, error) {
	t := &Topic{name: name, opts: o, log: log, loaded: time.Now(), producers: map[string]*Producer{}}
	t.compaction = compaction.NewRunner(name, log, &o.Compactions, o.Log)
	restored, err := t.restore(ctx)
	if err != nil {
		return nil, err
	}
	t.subscriptions, err = subscription.NewSet(log, subscription.Config{
		Topic: name, Rules: o.Defaults, Log: o.Log, Dropped: &o.Dropped, HalveKeyRanges: o.HalveKeyRanges, Grace: o.UndoGrace,
		Region: o.Federation.Local(), Changed: t.replication.SubscriptionsChanged, Readers: readers{t},
		Lanes: t.lanes, PulsarLanes: t.pulsarLanes, Tended: t.subscriptionsTended, Restored: restored, Markers: t.markers.replayed,
	})
	if err != nil {
		return nil, err
	}
	t.markers.replayed = nil
	view := o.Federation.View()
	log.Retain(t.retention(view.Rules(federation.OfTopic(name), o.Defaults), view.TopicReplicas(name)))
	if t.termination.stored {
		t.subscriptions.End()
	}
	t.unpinSchemas = o.Schemas.Hold(name)
	log.Start(t)
	t.replication.Carry(carried{t.subscriptions, t})
	t.Reconfigure()
	t.FollowHold()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.startRejoining()
	return t, nil
}

// Name returns the topic's name.
func (t *Topic) Name() names.Topic { return t.name }

// Born returns when the topic was created: here, or if a link made it, in the region that it is a copy from.
func (t *Topic) Born() time.Time { return t.log.Born() }

// Subscriptions returns the topic's subscriptions.
func (t *Topic) Subscriptions() *subscription.Set { return t.subscriptions }

// DurableSubscriptions returns the properties of each durable subscription, by its name.
func (t *Topic) DurableSubscriptions() map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, c := range t.log.Cursors() {
		all[c.Name()] = c.Properties()
	}
	return all
}

// Reconfigure applies the federation's current configuration.
func (t *Topic) Reconfigure() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconfigure()
}

// reconfigure also runs before every append, so that a message published after
// a change of clusters has returned is addressed by the new list.
func (t *Topic) reconfigure() {
	view := t.opts.Federation.View()
	if view == t.view || t.closed {
		return
	}
	replicas := view.TopicReplicas(t.name)
	t.view, t.servesNow = view, slices.Contains(replicas, t.opts.Federation.Local())
	t.rules = view.Rules(federation.OfTopic(t.name), t.opts.Defaults)
	_, governed := view.Failover(t.name.Namespace)
	t.subscriptions.ReplicateAll(governed && !t.log.InMemory())
	if move := view.LastMove(t.name.Namespace).Number; move > t.move {
		t.move = move
		t.log.Changed()
	}
	t.hearMoves(view, replicas)
	t.configureStorage(replicas)
	t.configureMarkers(replicas)
	t.subscriptions.Configure(t.rules)
	t.setPublishRate(t.rules.PublishRate)
	t.applyProducerRules()
	t.takePost(view.Post(t.name, t.opts.Federation.Local()))
	if !t.servesNow {
		t.dismissAll()
	}
}

// refusal returns why the topic takes no messages now, or nil.
func (t *Topic) refusal() error {
	t.reconfigure()
	switch {
	case t.closed:
		return t.errUnloading()
	case t.termination.state != nil:
		return t.errTerminated()
	case !t.servesNow:
		return NotServed(t.name, t.opts.Federation)
	}
	return t.log.Writable()
}

func (t *Topic) errUnloading() error {
	return fault.New(fault.Unavailable, "topic %s is being unloaded", t.name)
}

// NotServed is the error for a write to a topic whose clusters, its own or its namespace's, leave this region out.
func NotServed(name names.Topic, f *federation.Config) error {
	view, holder := f.View(), "namespace "+name.Namespace.String()
	if view.TopicClusters(name) != nil {
		holder = "topic " + name.String()
	}
	return fault.New(fault.Precondition, "%s takes no messages in cluster %s: its clusters there are %v",
		holder, f.Local(), view.TopicReplicas(name))
}

// Stored implements topiclog.Owner.
func (t *Topic) Stored(end entry.Offset) {
	t.mu.Lock()
	t.stored = max(t.stored, end)
	t.sendAnswers()
	t.announceBookmark()
	t.mu.Unlock()
	t.replication.Stored()
	t.subscriptions.Wake()
	if t.quotas.limited.Load() {
		t.watch()
	}
}

// Failed implements topiclog.Owner.
func (t *Topic) Failed(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fail(cause)
}

func (t *Topic) fail(cause error) {
	if t.broken == nil {
		t.closed, t.broken = true, cause
		t.opts.Failed(t, cause)
	}
}

// Close answers the sends under way, closes clients and links, and checkpoints.
func (t *Topic) Close(ctx context.Context) error {
	t.quiesce(ctx)
	return t.log.Close(ctx)
}

// Closed reports whether the topic is being unloaded or deleted, or has failed.
func (t *Topic) Closed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.closed
}

// CheckDeletable returns why the topic should not be deleted without force, or nil.
func (t *Topic) CheckDeletable() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if producers, consumers := t.clientProducers(), t.subscriptions.Consumers(); producers+consumers > 0 {
		return fault.New(fault.Precondition, "topic %s has %d producers and %d consumers connected: close them, or use --force",
			t.name, producers, consumers)
	}
	// It would go on naming the versions of schemas that only a deletion by force keeps.
	if t.fedByPulsar() {
		return fault.New(fault.Precondition, "Apache Pulsar is replicating to topic %s: take this cluster off its list there, or use --force", t.name)
	}
	return nil
}

// Delete closes the topic and removes it with all its messages.
func (t *Topic) Delete(ctx context.Context) error {
	t.quiesce(ctx)
	t.mu.Lock()
	err := t.broken // the marks of a broken topic may cover entries that were never stored
	t.mu.Unlock()
	var remains []byte
	if err == nil {
		remains, err = encodeRemains(t.replication.Abandon())
	}
	if err != nil {
		return errors.Join(err, t.log.Close(ctx))
	}
	return t.log.Delete(ctx, remains)
}

// quiesce stops all use of the log.
func (t *Topic) quiesce(ctx context.Context) {
	t.mu.Lock()
	t.closed = true
	t.dismissAll()
	next := t.log.Next()
	t.mu.Unlock()

	err := t.log.WaitStored(ctx, next)

	t.mu.Lock()
	if err == nil {
		t.stored = next
		t.sendAnswers()
	} else {
		t.fail(err)
		t.abandonAnswers(err)
	}
	t.mu.Unlock()
	t.stopRejoining()
	t.stopMarkers()
	t.compaction.Close()
	t.subscriptions.Close()
	t.replication.Close()
	t.unpinSchemas()
}
