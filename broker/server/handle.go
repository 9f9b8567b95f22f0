package server

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"parallax/broker/topic"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// The phases of a handle, in order. Any of them may be followed by ended.
const (
	creating uint32 = iota // its request has no answer yet
	live                   // its success is queued
	closing                // the client is closing it; only receipts are still sent
	ended                  // nothing more is sent for it
)

// maxPropertyBytes limits the keys and values that a producer, consumer or
// subscription keeps.
const maxPropertyBytes = 64 << 10

// role is what differs between the lives of producers and consumers.
type role interface {
	// forget frees the id for reuse. conn.mu is held.
	forget()
	// closeNotice is the command that tells the client to reconnect.
	closeNotice() *pb.BaseCommand
	// start is called once the client has been told of success.
	start()
	// detach closes the topic's side, which must exist.
	detach()
	// expel ends a live one from the broker's side, and tells the client.
	expel()
}

// handle is the life of one producer or consumer on a connection.
//
// The client, the broker and the connection may each end it at any moment, even
// while a worker is still attaching it. Each change of phase is made under
// conn.mu together with queueing the frame that announces it, so the client sees
// success, then traffic, then a close. Whoever moves it out of live detaches it;
// if it never became live, the worker does.
type handle struct {
	conn  *conn
	role  role
	id    uint64
	topic names.Topic
	claim claim      // what its role must keep the right to
	move  moveNumber // in its ids; set before the phase becomes live, and a move that changes it ends the handle

	phase     atomic.Uint32      // written under conn.mu
	dismissed bool               // the broker ended it while it was creating; under conn.mu
	revoked   error              // why its role may no longer have it; under conn.mu
	abandon   context.CancelFunc // cancels the creation; nil once live
}

// create has a worker call attach, which returns the reply to the request, or
// nil if it sees to the answer itself.
func (h *handle) create(req clientRequest, o occasion, attach func(context.Context) (*pb.BaseCommand, error)) {
	c := h.conn
	ctx, cancel := context.WithCancel(c.ctx)
	h.abandon = cancel
	c.async(ctx, req, func(ctx context.Context) error {
		defer cancel()
		reply, err := attach(ctx)
		if reply == nil {
			return err
		}
		return h.conclude(reply)
	}, func(err error) {
		cancel()
		h.fail(req.GetRequestId(), o, err)
	})
}

// conclude answers the creation of a handle that is attached, or detaches it if it has been closed meanwhile.
func (h *handle) conclude(reply *pb.BaseCommand) error {
	answered, kept := h.settle(reply)
	switch {
	case kept:
		h.role.start()
	case answered:
		h.role.detach()
	default:
		h.role.detach()
		return context.Canceled
	}
	return nil
}

type clientRequest interface {
	proto.Message
	GetRequestId() uint64
}

// settle queues the reply that makes a handle live, unless the client has
// closed it or lost the right to it meanwhile.
func (h *handle) settle(reply *pb.BaseCommand) (answered, kept bool) {
	h.conn.mu.Lock()
	defer h.conn.mu.Unlock()
	if h.phase.Load() != creating || h.revoked != nil {
		return false, false
	}
	h.conn.out.Command(reply)
	if h.dismissed {
		h.dismiss()
		return true, false
	}
	h.phase.Store(live)
	h.abandon = nil // or it would keep the creation's context for life
	return true, true
}

// Closed is the broker's word that it has ended the producer or consumer.
func (h *handle) Closed() {
	h.conn.mu.Lock()
	defer h.conn.mu.Unlock()
	switch h.phase.Load() {
	case creating:
		h.dismissed = true
	case live:
		h.dismiss()
	}
}

// dismiss tells the client to reconnect. conn.mu is held.
func (h *handle) dismiss() {
	h.advance(ended)
	notice := h.role.closeNotice()
	pingOwed := notice.CloseConsumer != nil && h.conn.dismisser.Begin(h.conn.ctx, h.topic.String())
	if h.conn.out.Command(notice); pingOwed {
		h.conn.out.Command(ping)
	}
}

// Alive reports whether the client still wants the producer or consumer.
func (h *handle) Alive(ctx context.Context) bool {
	return h.phase.Load() <= live && h.conn.probe(ctx) && h.phase.Load() <= live
}

// beginClose starts a close on the client's behalf. If it returns true, the
// handle was live, and the caller must call finishClose. A creation is cancelled.
func (h *handle) beginClose() bool {
	h.conn.mu.Lock()
	defer h.conn.mu.Unlock()
	switch h.phase.Load() {
	case creating:
		h.advance(ended)
		h.abandon()
	case live:
		h.advance(closing)
		return true
	}
	return false
}

func (h *handle) finishClose() {
	h.end()
	h.role.detach()
}

// closeAfter answers the client's close, once settle has finished what the
// handle still owes. It is closed whether or not that works.
func (h *handle) closeAfter(requestID uint64, o occasion, settle func(context.Context) error) {
	c := h.conn
	c.async(c.ctx, nil, func(ctx context.Context) error {
		if err := settle(ctx); err != nil {
			return err
		}
		h.finishClose()
		c.out.Command(success(requestID))
		return nil
	}, func(err error) {
		h.finishClose()
		c.sendError(requestID, o, err)
	})
}

func (h *handle) end() {
	h.conn.mu.Lock()
	defer h.conn.mu.Unlock()
	h.advance(ended)
}

// advance moves to closing or ended. conn.mu is held.
func (h *handle) advance(phase uint32) {
	if h.phase.Swap(phase) <= live {
		h.role.forget()
	}
}

// withTopic calls join with the handle's topic. A topic may start to unload
// just after it is handed out, and the Go client gives up on any error at first
// creation, so that case is tried again here for about a second.
func (h *handle) withTopic(ctx context.Context, autoCreate bool, join func(*topic.Topic) error) error {
	for wait := 5 * time.Millisecond; ; wait *= 2 {
		if h.conn.client.Routed {
			if err := h.conn.broker.AdmitRouted(ctx, h.topic); err != nil {
				return err
			}
		}
		t, err := h.conn.broker.Topic(ctx, h.topic, autoCreate)
		if err != nil {
			return err
		}
		if err = join(t); fault.KindOf(err) != fault.Unavailable || wait > time.Second || !clock.Sleep(ctx, wait) {
			return err
		}
	}
}

func errStillCreating(what string, id uint64) error {
	return fault.New(fault.Unavailable, "%s %d is still being created on this connection", what, id)
}

func errIDInUse(what string, id uint64) error {
	return fault.New(fault.BadRequest, "the id %d belongs to another %s on this connection", id, what)
}

// properties turns a command's keys and values into a map, which is nil if
// there are none.
func properties(what string, pairs []*pb.KeyValue) (map[string]string, error) {
	var m map[string]string
	size := 0
	for _, pair := range pairs {
		if size += len(pair.GetKey()) + len(pair.GetValue()); size > maxPropertyBytes {
			return nil, fault.New(fault.TooLarge, "the %s's properties exceed the limit of %d bytes", what, maxPropertyBytes)
		}
		if m == nil {
			m = map[string]string{}
		}
		m[pair.GetKey()] = pair.GetValue()
	}
	return m, nil
}

// notTopicName reclassifies the refusal of a name that is not a topic's, which
// clients would be told is an invalid topic name.
func notTopicName(err error) error { return fault.New(fault.BadRequest, "%w", err) }
