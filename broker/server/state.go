package server

import (
	"context"

	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

// subscriptionState handles SUBSCRIPTION_STATE.
func (c *conn) subscriptionState(req *pb.CommandSubscriptionState) {
	c.async(c.ctx, req, func(ctx context.Context) error {
		if !c.lanes {
			return fault.New(fault.BadRequest, "SUBSCRIPTION_STATE needs a connection that announced supports_lanes")
		}
		name, err := c.resolve(req.GetTopic())
		if err != nil {
			return err
		}
		answer, err := c.broker.SubscriptionState(ctx, name, req)
		if err == nil {
			c.out.Command(&pb.BaseCommand{Type: pb.BaseCommand_SUBSCRIPTION_STATE_RESPONSE.Enum(), SubscriptionStateResponse: answer})
		}
		return err
	}, func(err error) { c.sendError(req.GetRequestId(), onProducer, err) })
}
