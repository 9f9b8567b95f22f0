package topiclog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger"
	"parallax/ledger/topiclog/internal/cache"
	"parallax/topology"
)

var (
	// ErrTrimmed is the answer to a read below a log's start.
	ErrTrimmed = errors.New("the entry has been trimmed")
	// ErrClosed is in the errors of a Log that is closed or has failed, and of a
	// closed Bundle or Store.
	ErrClosed = fault.New(fault.Unavailable, "the topic's log is closed")
)

// Store is what a broker's topics share: the cache, the limits on bytes in
// flight, and the goroutines that sweep and heal. It is safe for concurrent use.
type Store struct {
	meta    topology.Store
	ledgers *ledger.Client
	options Options
	cache   *cache.Cache
	pending room
	buffer  buffer
	ailing  ward
	kept    keptLogs
	reading *semaphore.Weighted // bytes asked of bookies
	changes chan struct{}       // see Changes
	repairs atomic.Uint64       // counts the calls of Holding.Swap

	offloaders *semaphore.Weighted // see OffloadOptions.Workers
	fallbacks  fallbacks

	stopSweeping context.CancelFunc
	sweeper      sync.WaitGroup

	mu      sync.Mutex
	bundles map[*Bundle]struct{} // nil once closed
}

// NewStore returns a Store, which the caller closes before meta and the bookies.
func NewStore(meta topology.Store, ledgers *ledger.Client, o Options) *Store {
	o = o.withDefaults()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Store{
		meta: meta, ledgers: ledgers, options: o,
		cache:        cache.New(o.CacheBytes),
		pending:      room{limit: o.PendingBytes},
		buffer:       buffer{limit: o.MemoryBytes},
		reading:      semaphore.NewWeighted(readBudget),
		offloaders:   semaphore.NewWeighted(int64(o.Offload.Workers)),
		changes:      make(chan struct{}, 1),
		ailing:       ward{admitted: make(chan struct{}, 1)},
		stopSweeping: cancel,
		bundles:      map[*Bundle]struct{}{},
	}
	s.sweeper.Go(func() { s.sweepUntil(ctx) })
	s.sweeper.Go(func() { s.healUntil(ctx) })
	return s
}

// WaitRoom returns at once unless the bytes appended and not yet stored exceed
// PendingBytes.
func (s *Store) WaitRoom(ctx context.Context) error { return s.pending.wait(ctx) }

// Writable cheaply returns nil, or why messages cannot be stored now at Options.Quorum.
func (s *Store) Writable() error { return s.ledgers.Writable(s.options.Quorum) }

// Topics reads a namespace's topics from the metadata, sorted by name.
func (s *Store) Topics(ctx context.Context, ns names.Namespace) ([]names.Topic, error) {
	listed, err := s.list(ctx, ns, namespacePrefix(ns))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(listed, func(_ names.Topic, l listing) bool { return l.record.Version == 0 })
	topics, err := s.listInMemory(ctx, ns, namespacePrefix(ns))
	if err != nil {
		return nil, err
	}
	return sortTopics(slices.AppendSeq(topics, maps.Keys(listed))), nil
}

// Exists reads, consistently, whether a topic has a log, whoever owns its bundle.
func (s *Store) Exists(ctx context.Context, name names.Topic) (bool, error) {
	key := topicKey(name)
	if name.Domain == names.NonPersistent {
		key = memoryKey(name)
	}
	stored, err := s.meta.Get(ctx, key)
	if err != nil {
		return false, fmt.Errorf("look for topic %s: %w", name, err)
	}
	return stored.Version != 0, nil
}

func (s *Store) list(ctx context.Context, ns names.Namespace, prefix string) (map[names.Topic]listing, error) {
	records, err := s.meta.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the topics of %s: %w", ns, err)
	}
	return byTopic(ns, records)
}

// Sweep rolls and trims what is due in every open topic, as the Store does by
// itself every SweepInterval, and returns when that is done or put off.
func (s *Store) Sweep(ctx context.Context) error {
	for _, l := range s.sweep() {
		if err := l.await(ctx, func() bool { return !l.tidying }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) sweepUntil(ctx context.Context) {
	ticker := time.NewTicker(s.options.SweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.sweep()
		case <-ctx.Done():
			return
		}
	}
}

// sweep starts each open log's tidying, if it needs any, and returns the logs.
func (s *Store) sweep() []*Log {
	s.mu.Lock()
	bundles := slices.Collect(maps.Keys(s.bundles))
	s.mu.Unlock()
	var logs []*Log
	for _, b := range bundles {
		b.state.Tend()
		logs = append(logs, b.openLogs()...)
	}
	for _, l := range logs {
		l.sweep()
	}
	return logs
}

// Close stops the Store's goroutines. Bundles and logs that are still open end
// as in a crash: nothing more is written for them.
func (s *Store) Close() {
	s.stopSweeping()
	s.sweeper.Wait()
	s.buffer.close()
	s.mu.Lock()
	bundles := s.bundles
	s.bundles = nil
	s.mu.Unlock()
	for b := range bundles {
		b.end()
		b.state.Abandon()
	}
}

func (s *Store) add(b *Bundle) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bundles == nil {
		return ErrClosed
	}
	s.bundles[b] = struct{}{}
	return nil
}

func (s *Store) remove(b *Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.bundles, b)
}

func (s *Store) quorumOf(name names.Topic) ledger.Quorum {
	if s.options.OwnQuorum != nil {
		if q, set := s.options.OwnQuorum(name); set {
			return q
		}
	}
	return s.options.QuorumFor(name.Namespace)
}

// plan returns a new ledger for a chain whose last id is after.
func (s *Store) plan(ctx context.Context, name names.Topic, after int64) (link, error) {
	q := s.quorumOf(name)
	m, err := s.ledgers.Plan(ctx, q)
	if err == nil && m.ID <= after {
		// Another broker wrote to the topic with ids reserved after ours.
		s.ledgers.RenewIDs()
		m, err = s.ledgers.Plan(ctx, q)
	}
	return link{Ledger: m, Created: time.Now().UnixMilli()}, err
}
