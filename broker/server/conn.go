package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/internal/fault"
	"parallax/internal/limits"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
	"parallax/internal/wire/session"
)

// drainTimeout is how long an ending connection waits to answer its sends.
const drainTimeout = 5 * time.Second

// conn is one client's connection.
type conn struct {
	*Server
	socket    net.Conn
	ticket    *limits.Ticket
	dismisser wire.Dismisser
	out       *wire.Writer
	log       *slog.Logger

	// ctx ends when the connection starts to end. A cause that is the client's
	// fault is a violation.
	ctx  context.Context
	stop context.CancelCauseFunc

	life     liveness
	requests requestQueue
	intake   topic.Intake

	// Set by CONNECT, and constant afterwards.
	client    subscription.Client
	lanes     bool             // the client announced supports_lanes
	positions bool             // it announced that its replication carries source positions
	cramped   bool             // by wire.Headroom
	own       bool             // and its role may be believed: it is a region, a gateway or a superuser
	session   *session.Session // nil without authentication

	watchers sync.WaitGroup // they end with ctx
	// deciding is held from a request's authorisation until its producer or
	// consumer is listed, so that a review cannot fall between the two.
	deciding sync.Mutex

	// The read loop's own.
	in        *wire.Reader
	gathering []*producer       // those that have sends to publish
	trails    map[uint64]*trail // by producer id
	ack       wire.Ack
	acks      []subscription.Ack
	reassured time.Time // when another region was last told how far it has been read

	mu            sync.Mutex
	producers     map[uint64]*producer // those that are creating or live
	consumers     map[uint64]*consumer // the same
	producerEnded time.Time            // when one last left producers
}

// violation is input after which a connection cannot go on.
type violation struct{ error }

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		Server:    s,
		socket:    socket,
		ticket:    s.opts.Limits.Arrive(socket),
		in:        wire.NewReader(socket, maxConnectFrame),
		out:       wire.NewWriter(socket),
		log:       s.opts.Log.With("client", socket.RemoteAddr().String()),
		producers: map[uint64]*producer{},
		trails:    map[uint64]*trail{},
		consumers: map[uint64]*consumer{},
		reassured: time.Now(),
	}
	c.ctx, c.stop = context.WithCancelCause(s.ctx)
	return c
}

// serve runs the connection to its end.
func (c *conn) serve() {
	defer c.ticket.Leave()
	defer c.guarded.remove(c)
	c.watchers.Go(func() {
		c.keepAlive()
		_ = c.socket.SetReadDeadline(time.Now()) // Interrupts the read loop.
	})
	c.stop(c.readLoop())
	c.watchers.Wait()

	c.closeConsumers()
	c.closeProducers()
	c.requests.wait()

	if bad, ok := errors.AsType[violation](context.Cause(c.ctx)); ok {
		c.log.Warn("closing a connection", "reason", bad.error)
		c.sendError(noRequest, onConnection, bad.error)
	} else if wire.TurnAwayPlain(context.Cause(c.ctx)) {
		c.log.Warn("closing a connection", "reason", wire.NeedsTLS)
	} else {
		c.log.Debug("connection ended", "reason", context.Cause(c.ctx))
	}
	c.out.HangUp()
}

func (c *conn) readLoop() error {
	for {
		if err := c.in.Fill(); errors.Is(err, io.ErrUnexpectedEOF) {
			return violation{fault.New(fault.BadRequest, "malformed frame: the connection ended in the middle of it")}
		} else if err != nil {
			return err
		}
		c.life.heard()
		err := c.handleFrames()
		c.reassure()
		published, toStore := c.publishGathered()
		if err != nil {
			return violation{err}
		}
		if published {
			if err := c.waitForRoom(toStore); err != nil {
				return err
			}
		}
		if err := c.out.WaitReplies(c.ctx); err != nil {
			return err
		}
	}
}

// waitForRoom follows sends. It waits for the publish rates and, if they are to be stored, for storage.
func (c *conn) waitForRoom(toStore bool) error {
	c.life.pause()
	defer c.life.resume()
	if err := c.intake.Wait(c.ctx, c.beat); err != nil || !toStore {
		return err
	}
	return c.broker.WaitRoom(c.ctx)
}

// handleFrames handles the whole frames of one read.
func (c *conn) handleFrames() error {
	for {
		f, ok, err := c.in.Next()
		if !ok {
			return err
		}
		if err := c.handle(f); err != nil {
			return err
		}
	}
}

// handle handles one frame, without blocking unless it is the first. An error ends the connection.
func (c *conn) handle(f wire.Frame) error {
	switch {
	case !c.life.connected.Load():
		return c.connect(f)
	case f.Type == pb.BaseCommand_SEND:
		return c.send(f)
	case f.Type == pb.BaseCommand_ACK:
		return c.acknowledge(f)
	case f.Type == pb.BaseCommand_FLOW:
		return c.flow(f)
	case f.Type == pb.BaseCommand_CONNECT:
		return fault.New(fault.BadRequest, "received a second CONNECT on one connection")
	}
	cmd, err := wire.Decode(f)
	if err != nil {
		return err
	}
	c.admit(cmd)
	return nil
}

func (c *conn) dispatch(cmd *pb.BaseCommand) {
	switch cmd.GetType() {
	case pb.BaseCommand_PING:
		c.answerPing()
	case pb.BaseCommand_PONG:
		c.dismisser.Ponged()
		c.life.ponged()
	case pb.BaseCommand_AUTH_RESPONSE:
		c.session.Answer(cmd.GetAuthResponse())
	case pb.BaseCommand_LOOKUP:
		c.lookup(cmd.GetLookupTopic())
	case pb.BaseCommand_PARTITIONED_METADATA:
		c.partitions(cmd.GetPartitionMetadata())
	case pb.BaseCommand_GET_TOPICS_OF_NAMESPACE:
		c.listTopics(cmd.GetGetTopicsOfNamespace())
	case pb.BaseCommand_PRODUCER:
		c.createProducer(cmd.GetProducer())
	case pb.BaseCommand_CLOSE_PRODUCER:
		c.closeProducer(cmd.GetCloseProducer())
	case pb.BaseCommand_SUBSCRIBE:
		c.subscribe(cmd.GetSubscribe())
	case pb.BaseCommand_REDELIVER_UNACKNOWLEDGED_MESSAGES:
		c.redeliver(cmd.GetRedeliverUnacknowledgedMessages())
	case pb.BaseCommand_SEEK:
		c.seek(cmd.GetSeek())
	case pb.BaseCommand_GET_LAST_MESSAGE_ID:
		c.lastMessageID(cmd.GetGetLastMessageId())
	case pb.BaseCommand_CONSUMER_STATS:
		c.consumerStats(cmd.GetConsumerStats())
	case pb.BaseCommand_UNSUBSCRIBE:
		c.unsubscribe(cmd.GetUnsubscribe())
	case pb.BaseCommand_CLOSE_CONSUMER:
		c.closeConsumer(cmd.GetCloseConsumer())
	case pb.BaseCommand_SUBSCRIPTION_STATE:
		c.subscriptionState(cmd.GetSubscriptionState())
	case pb.BaseCommand_GET_SCHEMA:
		c.getSchema(cmd.GetGetSchema())
	case pb.BaseCommand_GET_OR_CREATE_SCHEMA:
		c.getOrCreateSchema(cmd.GetGetOrCreateSchema())
	default:
		c.refuse(cmd)
	}
}

func (c *conn) closeConsumers() {
	c.mu.Lock()
	consumers := slices.Collect(maps.Values(c.consumers))
	c.mu.Unlock()
	for _, k := range consumers {
		if k.beginClose() {
			k.finishClose()
		}
	}
}

// closeProducers lets the sends that were read have their receipts first, so
// that the client does not send them again.
func (c *conn) closeProducers() {
	c.mu.Lock()
	producers := slices.Collect(maps.Values(c.producers))
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), drainTimeout)
	defer cancel()
	for _, p := range producers {
		if p.beginClose() {
			_ = p.outlet.Drain(ctx) // The client sends again what has no receipt.
			p.finishClose()
		}
	}
}
