package broker

import (
	"context"
	"time"

	"parallax/broker/schema"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

// HasPulsarPeer implements server.Broker.
func (b *Broker) HasPulsarPeer() bool { return len(b.opts.Federation.View().PulsarPeers()) > 0 }

// AdmitPulsar implements server.Broker.
func (b *Broker) AdmitPulsar(ctx context.Context, name names.Topic, producer string) error {
	origin, destination, _ := names.ParseReplicator(producer)
	if local := b.opts.Region.Name; destination != "" && destination != local {
		return fault.New(fault.Precondition, "the address that Apache Pulsar has for cluster %.255q belongs to cluster %s", destination, local)
	}
	return b.check(ctx, func(v *federation.View) error {
		if err := v.CheckNamespace(name.Namespace); err != nil {
			return err
		}
		if err := v.CheckFromPulsar(name, origin); err != nil || name.IsSystem() {
			return err
		}
		return b.checkServed(v, name)
	})
}

// TopicForPulsar implements server.Broker. As for another region, a plain topic is
// created whatever the rules say of auto-creation. A partition needs its topic's count.
func (b *Broker) TopicForPulsar(ctx context.Context, name names.Topic) (t *topic.Topic, err error) {
	if err := b.requireLoggable(ctx, name); err != nil {
		return nil, err
	}
	create := always
	if _, index := name.Base(); index >= 0 {
		create = ifPartition
	}
	err = b.withTopicSlot(ctx, name, func(s *slot) (err error) {
		t, err = b.loadBorn(s, create, time.Now())
		return err
	})
	return t, err
}

// RegisterPulsarSchema implements server.Broker. Pulsar has judged the schema by its own
// rules, so it is added as another region's is, also where clients may add none.
func (b *Broker) RegisterPulsarSchema(ctx context.Context, name names.Topic, s *pb.Schema) ([]byte, error) {
	switch {
	case s.GetType() == pb.Schema_None:
		return []byte{}, nil
	case name.IsSystem(): // any version keeps Pulsar from asking again
		return wire.EncodeSchemaVersion(0), nil
	}
	number, err := b.schemas.Import(ctx, name, schema.FromWire(s), nil, b.Rules(federation.OfTopic(name)).SchemaCompatibility)
	return wire.EncodeSchemaVersion(number), err
}
