package replicator

import (
	"context"
	"errors"
	"fmt"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
)

// Schemas is the region's schemas as replication sees them.
type Schemas interface {
	// Export returns a version, even a deleted one, and its place in the topic's
	// history. A number that names none is a fault.NotFound. The link waits out any
	// other error, such as that of a version which a restore has lost.
	Export(ctx context.Context, topic names.Topic, version int64) (*pb.Schema, *pb.SchemaLineage, error)
}

// lacksSchema reports whether an entry must wait until the peer has given its schema a number.
func (s *session) lacksSchema(e entry.Stored) bool {
	return e.Has(entry.Schema) && !s.producer.KnowsSchema(wire.SchemaVersion(e.Body()))
}

// introduceSchema registers at the peer the version that stopped the last step,
// if one did. The entries before it are on their way meanwhile.
func (s *session) introduceSchema() {
	if s.wantedSchema == nil {
		return
	}
	l, version := s.link, *s.wantedSchema
	s.wantedSchema = nil
	status, err := l.register(s.producer, version)

	l.set.mu.Lock()
	defer l.set.mu.Unlock()
	if err != nil && l.session == s {
		l.fail(status, err)
	}
}

// register returns, with an error, the status in which that leaves the link.
func (l *link) register(producer *client.Producer, version int64) (Status, error) {
	ctx, cancel := context.WithTimeout(l.life, stallTimeout)
	defer cancel()
	topic := l.set.topic
	schema, lineage, err := l.set.service.opts.Schemas.Export(ctx, topic, version)
	switch {
	case fault.KindOf(err) == fault.NotFound: // the entry cannot be decoded here either
		producer.SkipSchema(version)
		return Replicating, nil
	case err != nil:
		return Stalled, err
	}

	lineage.Origin, lineage.Destination = &l.set.local, &l.remote
	if !producer.Conn().SupportsLanes() {
		lineage = nil
	}
	err = producer.RegisterSchema(l.life, version, &pb.CommandGetOrCreateSchema{Topic: new(topic.String()), Schema: schema, Lineage: lineage})
	switch refusal, answered := errors.AsType[*client.RefusedError](err); {
	case !answered:
		return Unreachable, err
	case refusal.Code == pb.ServerError_MetadataError:
		return Stalled, fmt.Errorf("%s cannot register this region's schema version %d now: %w", l.remote, version, err)
	}
	return Refused, fmt.Errorf("%s refuses this region's schema version %d: %w", l.remote, version, err)
}

// Originated reports whether any of the topic's entries was published in this region.
func (s *Set) Originated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.last > 0
}
