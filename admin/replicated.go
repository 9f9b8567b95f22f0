package admin

import "parallax/internal/fault"

const replicatedPath = subscriptionPath + "/replicatedSubscriptionStatus"

// getReplicated answers by the full name of the topic, or of each partition.
func (h *handler) getReplicated(c *call) (any, error) {
	return h.broker.Replicated(c.ctx, c.topic, c.subscription)
}

func (h *handler) setReplicated(c *call) (any, error) {
	data, err := c.body()
	if err != nil {
		return nil, err
	}
	var on *bool
	if err := decode(data, "the request's body", &on); err != nil {
		return nil, err
	}
	if on == nil {
		return nil, fault.New(fault.BadRequest, "the request needs a body: true or false")
	}
	return nil, h.broker.SetReplicated(c.ctx, c.topic, c.subscription, *on)
}
