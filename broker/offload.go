package broker

import (
	"context"

	"parallax/broker/topic"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

// CannotOffload returns why the region moves no ledger to an object store, or nil.
func (b *Broker) CannotOffload() error {
	if b.opts.Logs.Tier() == nil {
		return fault.New(fault.Precondition, "cluster %s has no object store to offload to: start its brokers with managedLedgerOffloadDriver", b.opts.Region.Name)
	}
	return b.Formats().Require(topology.Level2, "tiered storage")
}

// Offload asks for the sealed ledgers before a message of a topic, or of one partition, to be offloaded.
func (b *Broker) Offload(ctx context.Context, name names.Topic, before entry.ID) error {
	c := call{Op: opOffload}
	c.Target.ID = &before
	err := b.CannotOffload()
	if err == nil {
		_, err = b.onOne(ctx, name, c, "offloading before a message id", fault.NotAllowed)
	}
	return err
}

// OffloadStatus says how the offloading of a topic stands, or of its partitions together.
func (b *Broker) OffloadStatus(ctx context.Context, name names.Topic) (topic.OffloadStatus, error) {
	results, err := b.onParts(ctx, name, call{Op: opOffloadStatus}, noExcuse)
	if whole, found := results[name]; found {
		return whole.Offload, err
	}
	sum := topic.NoOffload
	for _, part := range b.partsOf(name) {
		sum.Add(results[part].Offload)
	}
	return sum, err
}
