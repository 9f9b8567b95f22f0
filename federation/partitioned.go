package federation

import (
	"context"
	"errors"
	"fmt"

	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// MaxPartitions is the most partitions that a topic may have.
const MaxPartitions = policy.MaxPartitions

const countPartitions = "partitions"

// Refusals that Pulsar's REST API gives statuses of their own.
var (
	// ErrPartitionCount is wrapped in a fault.BadRequest.
	ErrPartitionCount = fmt.Errorf("a partitioned topic has from 1 to %d partitions", MaxPartitions)
	// ErrFewerPartitions is wrapped in a fault.Precondition.
	ErrFewerPartitions = errors.New("the count of partitions can only grow")
)

// CreatePartitioned records that a topic has n partitions. It is a
// fault.Conflict if the topic is partitioned already, unless that came from
// another region with the same count.
func (c *Config) CreatePartitioned(ctx context.Context, base names.Topic, n int) error {
	if err := checkPartitioned(base, n); err != nil {
		return err
	}
	o := partitionedObject(base)
	return c.create(ctx, o, func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		if r.Count(countPartitions) > n {
			return r, o.taken()
		}
		return r.Grow(countPartitions, n, at), v.CheckNamespace(base.Namespace)
	})
}

// GrowPartitioned raises a topic's count of partitions to n, which may be the
// present count. As in Pulsar, a topic that is not partitioned is a fault.Conflict.
func (c *Config) GrowPartitioned(ctx context.Context, base names.Topic, n int) error {
	if err := checkPartitioned(base, n); err != nil {
		return err
	}
	return c.write(ctx, partitionedKey(base), func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		if err := v.CheckNamespace(base.Namespace); err != nil {
			return r, err
		}
		switch has := r.Count(countPartitions); {
		case has == 0:
			return r, fault.New(fault.Conflict, "%s is not a partitioned topic", base)
		case has > n:
			return r, fault.New(fault.Precondition, "%w: %s has %d, more than %d", ErrFewerPartitions, base, has, n)
		}
		return r.Grow(countPartitions, n, at), nil
	})
}

// AdoptPartitioned gives a topic at least the n partitions that it has in the
// cluster named from. If the View shows that many, the store is not asked.
func (c *Config) AdoptPartitioned(ctx context.Context, base names.Topic, n int, from string) error {
	if err := checkPartitioned(base, n); err != nil || c.View().Partitions(base) >= n {
		return err
	}
	return c.write(ctx, partitionedKey(base), func(v *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		if !r.Live() {
			r = r.Create(at).SetField(fieldAdoptedIn+c.local, from, at)
		}
		return r.Grow(countPartitions, n, at), v.CheckNamespace(base.Namespace)
	})
}

// DeletePartitioned forgets that a topic is partitioned. The caller deletes the
// partitions. A region that stores any of them keeps its count.
func (c *Config) DeletePartitioned(ctx context.Context, base names.Topic) error {
	return c.remove(ctx, partitionedObject(base), tombstone)
}

func partitionedObject(base names.Topic) object {
	return object{partitionedKey(base), "partitioned topic", base.String()}
}

func checkPartitioned(base names.Topic, n int) error {
	if n < 1 || n > MaxPartitions {
		return fault.New(fault.BadRequest, "%w, not %d", ErrPartitionCount, n)
	}
	if _, index := base.Base(); index >= 0 {
		return fault.New(fault.BadName, "%s is the name of a partition, which cannot have partitions itself", base)
	}
	if _, err := names.NewTopic(base.Domain, base.Namespace, base.Partition(n-1).Local); err != nil {
		return fmt.Errorf("naming the partitions: %w", err)
	}
	return nil
}
