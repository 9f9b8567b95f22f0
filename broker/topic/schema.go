package topic

import (
	"context"

	"parallax/broker/schema"
	"parallax/federation/policy"
	"parallax/internal/wire/pb"
)

// ProducerSchema registers the schema of a producer that is about to be added,
// and returns its version as the protocol spells it.
func (t *Topic) ProducerSchema(ctx context.Context, s *pb.Schema) ([]byte, error) {
	t.mu.Lock()
	err, rules := t.refusal(), t.rules
	t.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return t.opts.Schemas.AdmitProducer(ctx, t.name, s, rules)
}

// ConsumerSchema returns why a consumer with a schema may not subscribe, or nil.
func (t *Topic) ConsumerSchema(ctx context.Context, s *pb.Schema) error {
	rules, use := t.schemaTerms()
	return t.opts.Schemas.AdmitConsumer(ctx, t.name, s, rules, use)
}

func (t *Topic) schemaTerms() (policy.Rules, schema.Use) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconfigure()
	if t.clientProducers() > 0 {
		return t.rules, schema.Used
	}
	switch start, _ := t.log.Bounds(); {
	case start == t.log.Next():
		return t.rules, schema.Unused
	case t.replication.Originated():
		return t.rules, schema.Used
	}
	return t.rules, schema.OnlyCopies
}
