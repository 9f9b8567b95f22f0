package topic

import (
	"cmp"
	"context"

	"parallax/internal/entry"
	"parallax/internal/fault"
)

// UnstoredID is in the receipt of what is taken from Apache Pulsar and not stored. It names no
// ledger, like a duplicate's id, but for that one Pulsar would warn that the entry was dropped.
var UnstoredID = entry.ID{Ledger: duplicateID.Ledger, Entry: 0}

// AddPulsarReplicator attaches the replication producer of an Apache Pulsar cluster,
// in place of any earlier one. Each of its sends gets a receipt of its own.
func (t *Topic) AddPulsarReplicator(ctx context.Context, origin string, o ProducerOptions, sink ProducerSink) (*Producer, error) {
	p := t.newProducer(o, sink)
	t.recheck(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	// The view is the one that refusal has just applied, so any later one ends the producer.
	err := t.refusal()
	if err = cmp.Or(err, t.view.CheckFromPulsar(t.name, origin)); err != nil {
		return nil, err
	}
	if err = t.quotas.links; err != nil {
		t.replication.TurnPulsarAway(origin, err)
		return nil, err
	}
	if p.inbound, err = t.replication.GreetPulsar(origin, o.Client.Address); err != nil {
		return nil, err
	}
	for _, earlier := range t.producers {
		if earlier.inbound != nil && earlier.inbound.Origin() == origin {
			earlier.dismiss()
		}
	}
	t.producers[o.Name] = p
	return p, nil
}

// RefusePulsar ends Apache Pulsar's producer, whose next entry cannot be taken.
func (p *Producer) RefusePulsar(why error) {
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	if !p.detached {
		p.inbound.Refuse(why)
		p.dismiss()
	}
}

// admitPulsar filters Apache Pulsar's sends. It halts at one that is refused: positions
// have gaps, so once a later one was taken, that one's resend would pass for a duplicate.
func (p *Producer) admitPulsar(sends []Send, next entry.Offset, b *batch, receipts []Receipt) (_ []Receipt, halted bool) {
	t, origin := p.topic, p.inbound.Origin()
	for i := range sends {
		s := &sends[i]
		r := Receipt{SequenceID: s.SequenceID, HighestSequenceID: s.HighestSequenceID, ID: duplicateID, Err: s.Refused}
		if r.Err == nil && !s.Meta.Marker {
			r.Err = t.checkEncrypted(s.Meta.Encrypted) // Pulsar has policies of its own
		}
		switch {
		case r.Err != nil:
			if fault.KindOf(r.Err) != fault.Checksum {
				p.inbound.Refuse(r.Err)
			}
			return append(receipts, r), true
		case s.Meta.Marker:
			t.hearMarker(origin, &s.Meta, s.Body)
			r.ID = UnstoredID
		case p.inbound.AdmitPulsar(s.Position, s.Meta.PublishTime):
			start := len(b.routes)
			b.routes = t.routeFromPulsar(b.routes, origin, s.Position, &s.Meta)
			r.ID = b.add(s, b.routes[start:], false, t.followChunk(&s.Meta, b.routes[start:], next+entry.Offset(len(b.drafts))))
		}
		receipts = append(receipts, r)
	}
	return receipts, false
}

// fedByPulsar reports whether Apache Pulsar has a producer here. It would make a deleted topic again at once.
func (t *Topic) fedByPulsar() bool {
	for _, p := range t.producers {
		if p.inbound.FromPulsar() {
			return true
		}
	}
	return false
}
