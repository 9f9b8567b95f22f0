package server

import (
	"context"
	"time"

	"parallax/broker/topic"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// producer is a client's producer, and the topic.ProducerSink of it.
type producer struct {
	handle
	epoch       uint64
	replication bool // it came with a LaneHello
	fromPulsar  bool // it is Apache Pulsar's replicator

	// Set before the phase becomes live.
	outlet        outlet
	attached      *topic.Producer // the outlet, but on a system topic nil
	name          string
	schemaVersion []byte

	trail *trail // set by the read loop, before it publishes the first send

	// The read loop's own.
	gathered *[]topic.Send // nil, unless it is in conn.gathering
	rebuffed bool          // it was closed for its first send: see trail
	warned   bool          // a refused send has been logged
}

// outlet is where a producer's sends go. *topic.Producer documents the methods.
type outlet interface {
	Publish([]topic.Send)
	Drain(context.Context) error
	Finish(context.Context) error
	Close()
	Dismiss()
}

func (p *producer) forget() {
	delete(p.conn.producers, p.id)
	p.conn.producerEnded = time.Now()
}

func (p *producer) closeNotice() *pb.BaseCommand {
	return &pb.BaseCommand{
		Type:          pb.BaseCommand_CLOSE_PRODUCER.Enum(),
		CloseProducer: &pb.CommandCloseProducer{ProducerId: &p.id, RequestId: new(noRequest)},
	}
}

func (p *producer) start() {}

func (p *producer) detach() { p.outlet.Close() }

// producer returns the producer with an id, or nil.
func (c *conn) producer(id uint64) *producer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.producers[id]
}

// createProducer handles PRODUCER.
func (c *conn) createProducer(req *pb.CommandProducer) {
	if err := c.startProducer(req); err != nil {
		c.sendError(req.GetRequestId(), onProducer, err)
	}
}

func (c *conn) startProducer(req *pb.CommandProducer) error {
	name, err := c.resolve(req.GetTopic())
	if err != nil {
		return err
	}
	opts, err := c.producerOptions(req)
	if err != nil {
		return err
	}
	p := &producer{epoch: req.GetEpoch(), replication: req.Lane != nil}
	p.handle = handle{conn: c, role: p, id: req.GetProducerId(), topic: name, claim: producerClaim(req)}
	p.claim.topic = name
	_, p.fromPulsar = pulsarOrigin(req)

	replaced, answered, err := c.repeatProducer(p, req.GetRequestId())
	if answered || err != nil {
		return err
	}
	if replaced != nil {
		c.publishGathered()
		if replaced.beginClose() {
			replaced.finishClose()
		}
	}
	c.mu.Lock()
	c.producers[p.id] = p
	c.mu.Unlock()
	p.create(req, onProducer, func(ctx context.Context) (*pb.BaseCommand, error) {
		return p.attach(ctx, req, opts)
	})
	return nil
}

// repeatProducer deals with a request whose id is in use. A plain repeat is
// answered as the first was. One with a higher epoch replaces the holder, as
// does a replication handshake, which needs a fresh mark.
func (c *conn) repeatProducer(p *producer, requestID uint64) (replaced *producer, answered bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	holder := c.producers[p.id]
	switch {
	case holder == nil && (p.replication || p.fromPulsar): // A link has a producer for every topic.
		return nil, false, nil
	case holder == nil:
		return nil, false, c.opts.Limits.AddProducer(len(c.producers))
	case holder.phase.Load() == creating:
		return nil, false, errStillCreating("producer", p.id)
	case holder.topic != p.topic || holder.replication != p.replication || holder.fromPulsar != p.fromPulsar:
		return nil, false, errIDInUse("producer", p.id)
	case p.epoch > holder.epoch || p.replication:
		return holder, false, nil
	}
	c.out.Command(holder.success(requestID, nil))
	return nil, true, nil
}

// producerOptions reads a request, and refuses what cannot be honoured.
func (c *conn) producerOptions(req *pb.CommandProducer) (topic.ProducerOptions, error) {
	o := topic.ProducerOptions{
		Name:                req.GetProducerName(),
		ID:                  req.GetProducerId(),
		InitialSubscription: req.GetInitialSubscriptionName(),
		Access:              req.GetProducerAccessMode(),
		Plaintext:           req.Encrypted != nil && !req.GetEncrypted(),
		Client:              c.client,
		Intake:              &c.intake,
	}
	_, fromPulsar := pulsarOrigin(req)
	switch _, known := pb.ProducerAccessMode_name[int32(o.Access)]; {
	case !known:
		return o, fault.New(fault.Unsupported, "producer access mode %v is not supported", o.Access)
	case (req.Lane != nil || fromPulsar) && o.Access != pb.ProducerAccessMode_Shared:
		return o, fault.New(fault.BadRequest, "a replication producer cannot have access mode %v", o.Access)
	case req.Lane != nil && !c.lanes:
		return o, fault.New(fault.BadRequest, "a replication handshake needs a connection that announced supports_lanes")
	case fromPulsar && o.InitialSubscription != "":
		return o, fault.New(fault.BadRequest, "a replication producer cannot have an initial subscription")
	}
	if err := names.CheckProducer(o.Name); o.Name != "" && err != nil {
		return o, notTopicName(err)
	}
	if err := names.CheckSubscription(o.InitialSubscription); o.InitialSubscription != "" && err != nil {
		return o, notTopicName(err)
	}
	var err error
	o.Metadata, err = properties("producer", req.GetMetadata())
	return o, err
}

func (p *producer) attach(ctx context.Context, req *pb.CommandProducer, o topic.ProducerOptions) (*pb.BaseCommand, error) {
	var welcome *pb.LaneWelcome
	var err error
	switch {
	case p.fromPulsar && p.conn.cramped:
		err = p.conn.headroom.Evict()
		p.conn.stop(violation{err})
	case p.fromPulsar:
		if err := p.joinFromPulsar(ctx, req, o); err != nil {
			return nil, retriable(err)
		}
		p.name = o.Name
		return p.success(req.GetRequestId(), nil), nil
	case p.replication:
		p.attached, welcome, err = p.conn.broker.Replicate(ctx, p.topic, req.GetLane(), o, p)
	default:
		err = p.join(ctx, req, o)
	}
	switch {
	case err != nil:
		return nil, err
	case p.attached == nil: // A handshake that needed no producer.
		p.end()
		p.conn.out.Command(producerSuccess(req.GetRequestId(), o.Name, nil, welcome))
		return nil, nil
	}
	p.outlet, p.name = p.attached, p.attached.Name()
	if p.attached.Waits() {
		p.wait(req, o)
		return nil, nil
	}
	return p.success(req.GetRequestId(), welcome), nil
}

func producerSuccess(requestID uint64, name string, schemaVersion []byte, welcome *pb.LaneWelcome) *pb.BaseCommand {
	return &pb.BaseCommand{
		Type: pb.BaseCommand_PRODUCER_SUCCESS.Enum(),
		ProducerSuccess: &pb.CommandProducerSuccess{
			RequestId:      &requestID,
			ProducerName:   &name,
			LastSequenceId: new(int64(-1)),
			SchemaVersion:  append([]byte{}, schemaVersion...), // present even when it is empty
			ProducerReady:  new(true),
			Lane:           welcome,
		},
	}
}

// join attaches a client's producer to its topic.
func (p *producer) join(ctx context.Context, req *pb.CommandProducer, o topic.ProducerOptions) error {
	o.Epoch = req.TopicEpoch
	return p.withSchema(ctx, req.GetSchema(), true, func(t *topic.Topic) (err error) {
		if p.schemaVersion, err = t.ProducerSchema(ctx, req.GetSchema()); err != nil {
			return err
		}
		if p.attached, err = t.AddProducer(ctx, o, p); err == nil {
			p.outlet, p.move = p.attached, moveNumber(p.attached.Move())
		}
		return err
	})
}

// success answers a request for a producer that is attached.
func (p *producer) success(requestID uint64, welcome *pb.LaneWelcome) *pb.BaseCommand {
	reply := producerSuccess(requestID, p.name, p.schemaVersion, welcome)
	if !p.fromPulsar {
		reply.ProducerSuccess.LastSequenceId, reply.ProducerSuccess.TopicEpoch = new(p.attached.LastSequenceID()), p.attached.Epoch()
	}
	return reply
}

// closeProducer handles CLOSE_PRODUCER. Its answer follows those of the sends.
func (c *conn) closeProducer(req *pb.CommandCloseProducer) {
	c.publishGathered()
	delete(c.trails, req.GetProducerId())
	if p := c.producer(req.GetProducerId()); p != nil && p.beginClose() {
		p.closeAfter(req.GetRequestId(), onProducer, p.outlet.Finish)
		return
	}
	c.out.Command(success(req.GetRequestId()))
}
