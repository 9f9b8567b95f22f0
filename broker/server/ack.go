package server

import (
	"context"

	"parallax/broker/subscription"
	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

// maxKeptAckFrame is the size of an ACK above which its lists are not kept for the next.
const maxKeptAckFrame = 64 << 10

// acknowledge handles ACK. One that asks for a response always gets it, since
// the Go client's consumer blocks meanwhile; success means that it is durable.
func (c *conn) acknowledge(f wire.Frame) error {
	if err := c.ack.Decode(f.Command); err != nil {
		return err
	}
	k := c.liveConsumer(c.ack.ConsumerID)
	err := errNoConsumer
	if k != nil {
		err = c.applyAck(k)
	}
	switch {
	case c.ack.WantsResponse:
		c.answerAck(k, c.ack.ConsumerID, c.ack.RequestID, err)
	case err != nil && k != nil:
		c.sendError(noRequest, onConnection, err)
	}
	if len(f.Command) > maxKeptAckFrame {
		c.ack, c.acks = wire.Ack{}, nil
	}
	return nil
}

// applyAck passes c.ack to its consumer.
func (c *conn) applyAck(k *consumer) error {
	c.acks = c.acks[:0]
	for _, e := range c.ack.Entries {
		c.acks = append(c.acks, subscription.Ack{ID: k.move.toStored(e.ID), Remainder: e.Remainder})
	}
	switch {
	case c.ack.Transactional:
		return errTransactions
	case !c.ack.Cumulative:
		k.attached.Ack(c.acks)
	case len(c.acks) == 1:
		k.attached.AckCumulative(c.acks[0])
	default:
		return fault.New(fault.BadRequest, "a cumulative acknowledgement must name one message, not %d", len(c.acks))
	}
	return nil
}

func (c *conn) answerAck(k *consumer, consumerID, requestID uint64, refusal error) {
	respond := func(err error) {
		r := &pb.CommandAckResponse{ConsumerId: &consumerID, RequestId: &requestID}
		if err != nil {
			r.Error, r.Message = c.explain(onConsumer, err)
		}
		c.out.Command(&pb.BaseCommand{Type: pb.BaseCommand_ACK_RESPONSE.Enum(), AckResponse: r})
	}
	if refusal != nil {
		respond(refusal)
		return
	}
	c.async(c.ctx, nil, func(ctx context.Context) error {
		err := k.attached.Flush(ctx)
		if err == nil {
			respond(nil)
		}
		return err
	}, respond)
}
