package broker

import (
	"context"
	"fmt"
	"slices"

	"parallax/broker/schema"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

// Schemas returns the region's schemas.
func (b *Broker) Schemas() *schema.Registry { return b.schemas }

func (b *Broker) schemasChanged(ctx context.Context, name names.Topic) {
	b.callOthersWithin(context.WithoutCancel(ctx), spreadTimeout, call{Op: opForgetSchemas, Topic: name})
}

// RegisterSchema returns the version of a schema that a producer is about to
// use, on a topic that exists. A lineage makes it another region's schema.
func (b *Broker) RegisterSchema(ctx context.Context, name names.Topic, s *pb.Schema, lineage *pb.SchemaLineage) ([]byte, error) {
	if lineage == nil && s.GetType() == pb.Schema_None {
		return []byte{}, nil
	}
	if local := b.opts.Region.Name; lineage != nil && lineage.GetDestination() != local {
		return nil, fault.New(fault.Precondition, "a schema for cluster %.255q has reached cluster %s", lineage.GetDestination(), local)
	}
	if err := b.requireServed(ctx, name); err != nil {
		return nil, err
	}
	if _, err := b.Partitions(ctx, name, false); err != nil {
		return nil, err
	}
	b.schemas.Forget(name) // the topic may have been created again since, at another broker
	rules := b.Rules(federation.OfTopic(name))
	if lineage == nil {
		return b.schemas.AdmitProducer(ctx, name, s, rules)
	}
	number, err := b.schemas.Import(ctx, name, schema.FromWire(s), lineage, rules.SchemaCompatibility)
	return wire.EncodeSchemaVersion(number), err
}

// deleteSchemas deletes the schemas of a topic that has been deleted, unless a
// topic that shares them remains. After a deletion by force they are only
// retired: its producers reconnect, and resend messages that name them.
func (b *Broker) deleteSchemas(ctx context.Context, name names.Topic, force bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	if err := b.dropSchemas(ctx, name, force); err != nil {
		return fmt.Errorf("topic %s is deleted, but its schemas remain until `admin schemas delete`: %w", name, err)
	}
	return nil
}

func (b *Broker) dropSchemas(ctx context.Context, name names.Topic, force bool) error {
	if some, err := b.schemas.Exists(ctx, name); !some || err != nil {
		return err
	}
	if used, err := b.schemasInUse(ctx, name); used || err != nil {
		return err
	}
	number, err := b.schemas.Retire(ctx, name)
	if err != nil || force {
		return err
	}
	return b.purgeSchemas(ctx, name, number)
}

// DeleteSchema leaves a topic without a schema, and returns the number that
// the deletion took. The messages that the topic has still replicate with theirs. With purge,
// the versions of a topic that does not exist are removed as well.
func (b *Broker) DeleteSchema(ctx context.Context, name names.Topic, purge bool) (int64, error) {
	number, err := b.schemas.Withdraw(ctx, name)
	if err != nil || !purge {
		return number, err
	}
	return number, b.purgeSchemas(ctx, name, number)
}

// purgeSchemas removes the versions that a deletion has retired, unless their topic exists.
func (b *Broker) purgeSchemas(ctx context.Context, name names.Topic, deletion int64) error {
	if deletion < 0 {
		return nil
	}
	// A client or a link gets a number only once its topic exists. So a topic
	// that is absent after the retirement can never name a retired version.
	if used, err := b.schemasInUse(ctx, name); used || err != nil {
		return err
	}
	return b.schemas.Purge(ctx, name, deletion)
}

// schemasInUse reports whether any topic exists that has this one's schemas.
func (b *Broker) schemasInUse(ctx context.Context, name names.Topic) (bool, error) {
	if err := b.catchUp(ctx); err != nil {
		return false, err
	}
	if sharesSchemas(name, b.opts.Federation.View().PartitionedTopics(name.Namespace)) {
		return true, nil
	}
	return b.schemasHaveLogs(ctx, name)
}

func (b *Broker) schemasHaveLogs(ctx context.Context, name names.Topic) (bool, error) {
	topics, err := b.opts.Logs.Topics(ctx, name.Namespace)
	return sharesSchemas(name, topics), err
}

func sharesSchemas(name names.Topic, topics []names.Topic) bool {
	return slices.ContainsFunc(topics, func(other names.Topic) bool { return schema.Shared(name, other) })
}
