package federation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation/policy"
	"parallax/internal/names"
	"parallax/topology"
)

const manyRecords = 10_000

// changeAmongMany returns a Config that holds manyRecords partitioned topics,
// and a function that shows it a whole snapshot in which one of them has grown.
func changeAmongMany(t testing.TB) (*Config, func()) {
	c := &Config{records: map[string]topology.Record{}, digests: map[string]uint64{}}
	c.view.Store(emptyView("west"))
	at := policy.Stamp{}.Next(time.Now(), "west")
	snapshot := []topology.Record{{Key: headKey}}
	count := func(n int) []byte {
		value, err := recordFormat.Marshal(policy.Record{}.Create(at).Grow(countPartitions, n, at))
		require.NoError(t, err)
		return value
	}
	one := count(1)
	for i := range manyRecords {
		topic := names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: fmt.Sprint(i)}
		snapshot = append(snapshot, topology.Record{Key: partitionedKey(topic), Value: one, Version: 1})
	}
	var h head
	change := func() {
		h = h.next(at)
		value, err := headFormat.Marshal(h)
		require.NoError(t, err)
		snapshot = slices.Clone(snapshot)
		snapshot[0].Value, snapshot[0].Version = value, topology.Version(h.Writes)
		snapshot[1].Value, snapshot[1].Version = count(int(h.Writes)), topology.Version(h.Writes)
		require.NoError(t, c.advance(snapshot))
	}
	change()
	return c, change
}

func TestChangeDecodesOnlyWhatChanged(t *testing.T) {
	c, change := changeAmongMany(t)
	require.Less(t, testing.AllocsPerRun(5, change), float64(manyRecords/50))

	first := names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: "0"}
	require.Equal(t, int(c.head.Writes), c.View().Partitions(first))
	require.Len(t, c.View().PartitionedTopics(names.Default), manyRecords)
	require.Zero(t, testing.AllocsPerRun(5, func() {
		c.View().Partitions(first)
		c.View().Replicas(names.Default)
	}))
}

func BenchmarkChangeAmongMany(b *testing.B) {
	_, change := changeAmongMany(b)
	for b.Loop() {
		change()
	}
}
