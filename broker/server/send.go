package server

import (
	"sync"
	"time"

	"parallax/broker/topic"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

const (
	// replicaPadding is for the replicated_from that a copy's body gains.
	replicaPadding = 1 << 10
	// strayGrace is how long sends for an ended producer may still arrive.
	strayGrace = 30 * time.Second
)

var errStrayRoute = fault.New(fault.BadRequest, "only a replication producer may send a route or its spans, after a handshake")

// sendLists lends a producer the list for one read's sends.
var sendLists = sync.Pool{New: func() any { return new([]topic.Send) }}

// send handles SEND. It only gathers the send, for publishGathered.
func (c *conn) send(f wire.Frame) error {
	var cmd wire.Send
	if err := cmd.Decode(f.Command); err != nil {
		return err
	}
	p, err := c.sender(cmd.ProducerID)
	if err != nil {
		return err
	}
	if p == nil || p.trail == nil && !p.begin(placeOf(&cmd, f.Body)) {
		c.dropSend(cmd.ProducerID, placeOf(&cmd, f.Body))
		return nil
	}
	if p.gathered == nil {
		p.gathered = sendLists.Get().(*[]topic.Send)
		c.gathering = append(c.gathering, p)
	}
	sends := append(*p.gathered, topic.Send{SequenceID: cmd.SequenceID, HighestSequenceID: cmd.HighestSequenceID, Route: cmd.Route, Traces: cmd.Traces})
	*p.gathered = sends
	s := &sends[len(sends)-1]
	if s.Refused = p.admit(&cmd, f.Body, s); s.Refused != nil && !p.warned {
		p.warned = true
		c.log.Warn("refused a send", "topic", p.topic.String(), "producer", p.name, "reason", s.Refused)
	}
	p.trail.add(place{cmd.SequenceID, s.Meta.ChunkID})
	return nil
}

// sender returns the live producer with an id. It returns neither that nor an
// error for a send that may have crossed its producer's close.
func (c *conn) sender(id uint64) (*producer, error) {
	if n := len(c.gathering); n > 0 && c.gathering[n-1].id == id {
		return c.gathering[n-1], nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.producers[id]; p != nil && p.phase.Load() == live {
		return p, nil
	}
	// Another region's sends can take any time to cross a slow line.
	if time.Since(c.producerEnded) < strayGrace || c.lanes && !c.producerEnded.IsZero() {
		return nil, nil
	}
	return nil, fault.New(fault.BadRequest, "received a SEND for producer %d, which does not exist on this connection", id)
}

// admit fills in a send's body and metadata, or says why it must not be stored.
func (p *producer) admit(cmd *wire.Send, body []byte, s *topic.Send) (err error) {
	maxSize := p.conn.opts.MaxMessageSize
	limit := maxSize + wire.BodyPadding
	if p.replication || p.fromPulsar {
		limit += replicaPadding
	}
	if len(body) > limit {
		return fault.New(fault.TooLarge, "a message of %d bytes exceeds the maxMessageSize of %d", len(body), maxSize)
	}
	if s.Body, err = wire.CheckBody(body); err != nil {
		return err
	}
	if err := s.Meta.Decode(s.Body); err != nil {
		return err
	}
	switch {
	case cmd.Transactional || s.Meta.Transactional:
		return errTransactions
	case p.fromPulsar:
		return p.admitFromPulsar(cmd, s)
	case cmd.Marker || s.Meta.Marker:
		return fault.New(fault.Unsupported, "marker messages are not supported, except from Apache Pulsar's replication")
	case (cmd.Route != nil || cmd.Traces != nil) && !p.replication:
		return errStrayRoute
	case p.conn.session != nil:
		return p.vouchForOrigin(s)
	}
	return nil
}

// vouchForOrigin sees to it that consumers can trust replicated_from. A client may
// only be passing on a message that it received, so it loses the field and is not refused.
func (p *producer) vouchForOrigin(s *topic.Send) error {
	switch from := s.Meta.ReplicatedFrom; {
	case p.replication && string(from) != p.claim.region:
		return fault.New(fault.Denied, "a link from %s may not send an entry whose replicated_from is %.255q", p.claim.region, from)
	case !p.replication && from != nil:
		s.Body = wire.WithoutOrigin(s.Body)
		return s.Meta.Decode(s.Body)
	}
	return nil
}

// publishGathered gives each producer its gathered sends, which borrow from the
// read buffer. It reports whether there were any, and any to a persistent topic.
func (c *conn) publishGathered() (some, toStore bool) {
	for _, p := range c.gathering {
		some, toStore = true, toStore || p.topic.Domain == names.Persistent
		sends := *p.gathered
		p.outlet.Publish(sends)
		clear(sends)
		*p.gathered = sends[:0]
		sendLists.Put(p.gathered)
		p.gathered = nil
	}
	clear(c.gathering)
	c.gathering = c.gathering[:0]
	return some, toStore
}

// Receipts queues the answers to sends.
func (p *producer) Receipts(receipts []topic.Receipt) {
	c := p.conn
	c.out.Batch(func(b *wire.Batch) {
		if p.phase.Load() == ended {
			return
		}
		p.trail.answered.Add(uint64(len(receipts)))
		for i := range receipts {
			r := &receipts[i]
			if r.Err != nil {
				b.Command(p.sendError(r))
				continue
			}
			b.Receipt(&wire.Receipt{
				ProducerID:        p.id,
				SequenceID:        r.SequenceID,
				HighestSequenceID: r.HighestSequenceID,
				ID:                p.move.toClient(r.ID),
			})
		}
	})
}

// sendError makes a SEND_ERROR, which names a batch by its highest sequence id.
func (p *producer) sendError(r *topic.Receipt) *pb.BaseCommand {
	if p.fromPulsar {
		return p.sendErrorForPulsar(r)
	}
	sequenceID := r.SequenceID
	if highest := int64(r.HighestSequenceID); highest > 0 && highest > int64(sequenceID) {
		sequenceID = r.HighestSequenceID
	}
	code, text := p.conn.explain(onSend, r.Err)
	return &pb.BaseCommand{
		Type:      pb.BaseCommand_SEND_ERROR.Enum(),
		SendError: &pb.CommandSendError{ProducerId: &p.id, SequenceId: &sequenceID, Error: code, Message: text},
	}
}
