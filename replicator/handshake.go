package replicator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
)

// announceTimeout is how long an admin call waits for peers that are away.
const announceTimeout = 2 * time.Second

// greeting is what a handshake is made from.
type greeting struct {
	remote  string
	topic   names.Topic
	hello   *pb.LaneHello
	handler client.PulsarHandler // of the producer
	alias   alias
}

// introduce completes hello with the regions' names and the topic's shape.
func (s *Service) introduce(hello *pb.LaneHello, remote string, topic names.Topic) {
	local := s.opts.Region
	hello.Origin, hello.OriginIdentity, hello.Destination = &local.Name, &local.Identity, &remote
	base, _ := topic.Base()
	hello.Partitions = new(uint32(s.opts.Federation.View().Partitions(base)))
}

// handshake completes the hello with what the Service knows, and opens the
// replication producer with it. The caller closes the producer.
func (s *Service) handshake(ctx context.Context, g greeting) (*client.Producer, *pb.LaneWelcome, error) {
	remote, topic, hello := g.remote, g.topic, g.hello
	if err := s.opts.Federation.View().CheckLink(topic, remote); err != nil {
		return nil, nil, &client.RefusedError{Message: err.Error()}
	}
	p, err := s.peer(remote)
	if err != nil {
		return nil, nil, err
	}
	s.introduce(hello, remote, topic)
	conn, err := p.pool.Owner(ctx, topic)
	isPulsar := s.opts.Federation.View().IsPulsar(remote)
	if isPulsar && hello.GetCreate() && client.RefusedWith(err, pb.ServerError_TopicNotFound) { // its lookups by HTTP can need the topic
		if err = s.createOnPulsar(ctx, p, g); err == nil {
			conn, err = p.pool.Owner(ctx, topic)
		}
	}
	if refusal, ok := errors.AsType[*client.RefusedError](err); ok && refusal.Code == pb.ServerError_AuthorizationError && !isPulsar {
		// A region's role may look anything up, so this one is not known there as a region's.
		return nil, nil, &client.RefusedError{Code: refusal.Code, Message: fmt.Sprintf(
			"%s, as it is no region's role in %s: run `parallax admin clusters update %s --role ROLE --region %[2]s`", refusal.Message, remote, s.opts.Region.Name)}
	} else if err != nil {
		return nil, nil, err
	}
	if err := s.notePeer(ctx, remote, conn, hello); err != nil {
		return nil, nil, err
	}
	if !conn.SupportsLanes() {
		return s.greetPulsar(ctx, p, conn, g)
	}

	producer, success, err := conn.OpenProducer(ctx, &pb.CommandProducer{
		Topic:        new(topic.String()),
		ProducerName: new(ProducerName(s.opts.Region.Name, remote)),
		Lane:         hello,
	}, g.handler)
	if err != nil {
		return nil, nil, err
	}
	if success.GetLane() == nil {
		producer.Close()
		return nil, nil, errors.New("the peer's answer to the handshake has no lane")
	}
	return producer, success.GetLane(), nil
}

// Announce asks the namespace's other regions to create a partitioned topic in
// the shape that it has here, so that consumers there find its partitions
// before any message does. A region that misses this learns the shape with the
// first entry, so a failure is only logged.
func (s *Service) Announce(ctx context.Context, base names.Topic) {
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, remote := range s.opts.Federation.View().TopicReplicas(base) {
		if remote == s.opts.Region.Name {
			continue
		}
		calls.Go(func() {
			producer, _, err := s.handshake(ctx, greeting{remote: remote, topic: base, hello: &pb.LaneHello{Create: new(true)}, handler: deaf{}})
			if err != nil {
				s.opts.Log.Warn("partitioned topic not created on a peer; its first message will try again",
					"topic", base, "remote", remote, "error", err)
				return
			}
			producer.Close()
		})
	}
	calls.Wait()
}

// deaf is the handler of a producer that sends nothing.
type deaf struct{}

func (deaf) Confirmed(uint64)                     {}
func (deaf) Ended(error)                          {}
func (deaf) Receipt(wire.Receipt)                 {}
func (deaf) Refused(uint64, *client.RefusedError) {}

// CheckHello refuses a handshake that is not from another region to this one.
func (s *Service) CheckHello(hello *pb.LaneHello) error {
	local := s.opts.Region
	switch {
	case hello.GetOriginIdentity() == local.Identity:
		return fault.New(fault.Precondition, "the address registered for cluster %.255q leads back to %s itself",
			hello.GetDestination(), local.Name)
	case hello.GetDestination() != local.Name:
		return fault.New(fault.Precondition, "the address registered for cluster %.255q belongs to cluster %s",
			hello.GetDestination(), local.Name)
	case hello.GetOrigin() == local.Name:
		return fault.New(fault.Precondition, "two different regions are both named %s", local.Name)
	}
	return names.CheckCluster(hello.GetOrigin())
}
