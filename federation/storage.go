package federation

import (
	"context"
	"fmt"

	"parallax/internal/names"
)

// Storage is what a merge must know of the region's topics, which are not recorded here.
type Storage interface {
	// Logs lists the topics and partitions of a namespace that the region stores.
	Logs(ctx context.Context, ns names.Namespace) ([]names.Topic, error)
	// Extend readies a partitioned topic for a count of n, before it is raised.
	Extend(ctx context.Context, base names.Topic, n int) error
}

// UseStorage gives Merge the region's storage. Without one, it takes the region for empty.
func (c *Config) UseStorage(s Storage) { c.storage.Store(&s) }

// inquiry answers a merge's questions from memory, and notes those that it has yet to ask.
type inquiry struct {
	storage  Storage // nil if there is none
	logs     map[names.Namespace]*logs
	extended map[extension]error
	open     []func(context.Context)
}

// logs is what the region stores of one namespace.
type logs struct {
	whole       map[names.Topic]bool // not partitioned
	partitioned map[names.Topic]bool // by the name that the partitions share
	err         error
}

type extension struct {
	base names.Topic
	n    int
}

func newInquiry(s *Storage) *inquiry {
	q := &inquiry{logs: map[names.Namespace]*logs{}, extended: map[extension]error{}}
	if s != nil {
		q.storage = *s
	}
	return q
}

func (q *inquiry) pending() bool { return len(q.open) > 0 }

func (q *inquiry) ask(ctx context.Context) {
	for _, question := range q.open {
		question(ctx)
	}
	q.open = nil
}

// logsOf finds nothing in a namespace until it has been asked about.
func (q *inquiry) logsOf(ns names.Namespace) *logs {
	if l := q.logs[ns]; l != nil {
		return l
	}
	l := &logs{whole: map[names.Topic]bool{}, partitioned: map[names.Topic]bool{}}
	q.logs[ns] = l
	if q.storage == nil {
		return l
	}
	q.open = append(q.open, func(ctx context.Context) {
		topics, err := q.storage.Logs(ctx, ns)
		if err != nil {
			l.err = fmt.Errorf("listing the topics of %s: %w", ns, err)
		}
		for _, t := range topics {
			if base, index := t.Base(); index >= 0 {
				l.partitioned[base] = true
			} else {
				l.whole[t] = true
			}
		}
	})
	return l
}

func (q *inquiry) extend(base names.Topic, n int) error {
	e := extension{base, n}
	err, asked := q.extended[e]
	if !asked && q.storage != nil {
		q.extended[e] = nil
		q.open = append(q.open, func(ctx context.Context) {
			if err := q.storage.Extend(ctx, base, n); err != nil {
				q.extended[e] = fmt.Errorf("giving the new partitions of %s its subscriptions: %w", base, err)
			}
		})
	}
	return err
}
