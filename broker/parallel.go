package broker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"parallax/broker/topic"
)

// each calls f for every item, many at once, and returns the first error.
func each[T any](items []T, f func(T) error) error { return eachUpTo(parallelTopics, items, f) }

func eachUpTo[T any](atOnce int, items []T, f func(T) error) error {
	var g errgroup.Group
	g.SetLimit(atOnce)
	for _, item := range items {
		g.Go(func() error { return f(item) })
	}
	return g.Wait()
}

// gather is each for an f that has findings. It joins them in the items' order,
// also those that came with an error.
func gather[T, F any](items []T, f func(T) ([]F, error)) ([]F, error) {
	found := make([][]F, len(items))
	var g errgroup.Group
	g.SetLimit(parallelTopics)
	for i, item := range items {
		g.Go(func() (err error) {
			found[i], err = f(item)
			return err
		})
	}
	err := g.Wait()
	return slices.Concat(found...), err
}

// visit calls f for each topic until ctx ends. Unlike each, it starts no goroutine per topic.
func visit(ctx context.Context, topics []*topic.Topic, f func(*topic.Topic)) {
	var taken atomic.Int64
	var visitors sync.WaitGroup
	for range min(len(topics), parallelVisits) {
		visitors.Go(func() {
			for i := taken.Add(1); i <= int64(len(topics)) && ctx.Err() == nil; i = taken.Add(1) {
				f(topics[i-1])
			}
		})
	}
	visitors.Wait()
}
