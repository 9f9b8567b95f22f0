package admin

import (
	"strconv"
	"time"

	"parallax/broker/subscription"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/wire"
)

func (h *handler) listSubscriptions(c *call) (any, error) {
	subscriptions, err := h.broker.Subscriptions(c.ctx, c.topic)
	return list(subscriptions), err
}

// createSubscription starts at the message id in the body, or without one after the latest message.
func (h *handler) createSubscription(c *call) (any, error) {
	var properties map[string]string
	id, err := readMessageID(c, map[string]any{"properties": &properties})
	if err != nil {
		return nil, err
	}
	create := h.broker.CreateSubscription
	if c.on("replicated") {
		create = h.broker.CreateReplicatedSubscription
	}
	return nil, create(c.ctx, c.topic, c.subscription, subscription.Start{ID: id}, properties)
}

func (h *handler) deleteSubscription(c *call) (any, error) {
	return nil, h.broker.DeleteSubscription(c.ctx, c.topic, c.subscription, c.on("force"))
}

func (h *handler) getSubscriptionProperties(c *call) (any, error) {
	return h.broker.SubscriptionProperties(c.ctx, c.topic, c.subscription)
}

// setSubscriptionProperties replaces all of them, so without a body it clears them.
func (h *handler) setSubscriptionProperties(c *call) (any, error) {
	data, err := c.body()
	if err != nil {
		return nil, err
	}
	var properties map[string]string
	if err := decode(data, "the request's body", &properties); err != nil {
		return nil, err
	}
	return nil, h.broker.SetSubscriptionProperties(c.ctx, c.topic, c.subscription, properties)
}

func (h *handler) resetToID(c *call) (any, error) {
	p, err := readPlace(c)
	if err != nil {
		return nil, err
	}
	to := subscription.Target{ID: p.id, After: p.excluded}
	if p.index != nil {
		if to.FromIndex, to.After = *p.index, false; p.excluded {
			to.FromIndex++
		}
	}
	return nil, h.broker.Seek(c.ctx, c.topic, c.subscription, to)
}

func (h *handler) resetToTime(c *call) (any, error) {
	t, err := readTime(c)
	if err != nil {
		return nil, err
	}
	return nil, h.broker.Seek(c.ctx, c.topic, c.subscription, subscription.Target{Time: t})
}

func readTime(c *call) (time.Time, error) {
	given := c.request.PathValue("time")
	millis, err := strconv.ParseUint(given, 10, 63)
	if err != nil {
		return time.Time{}, fault.New(fault.BadRequest, "invalid time %.100q: give the milliseconds since 1970", given)
	}
	return time.UnixMilli(min(int64(millis), farFuture)).UTC(), nil
}

// farFuture, in the year 9892, is a time that brokers can still send each other as JSON.
const farFuture = 250_000_000_000_000

// place is a body that names a message.
type place struct {
	id       *entry.ID
	index    *int // in a batch
	excluded bool
}

func readPlace(c *call) (p place, err error) {
	var size int // only describes the batch
	p.id, err = readMessageID(c, map[string]any{"excluded": &p.excluded, "batchIndex": &p.index, "batchSize": &size})
	switch {
	case err != nil:
	case p.id == nil:
		err = fault.New(fault.BadRequest, "the request needs a body with a message's ledgerId and entryId")
	case p.index == nil || *p.index == -1:
		p.index = nil
	case *p.index < 0 || *p.index >= wire.MaxBatchMessages:
		err = fault.New(fault.BadRequest, "batchIndex must be from -1 to %d, not %d", wire.MaxBatchMessages-1, *p.index)
	}
	return p, err
}

// readMessageID reads a body that holds a message id and the given fields, which
// depend on the route. The id is nil if the body has none.
func readMessageID(c *call, fields map[string]any) (*entry.ID, error) {
	var ledgerID, entryID *int64
	var partition int // only repeats what the topic's name says
	fields["ledgerId"], fields["entryId"], fields["partitionIndex"] = &ledgerID, &entryID, &partition
	_, err := c.read(form{
		noun:     "message id field",
		into:     fields,
		defaults: map[string][]string{"batchIndex": {`-1`}, "batchSize": {`0`}, "excluded": {`false`}},
	})
	switch {
	case err != nil, ledgerID == nil && entryID == nil:
		return nil, err
	case ledgerID == nil || entryID == nil:
		return nil, fault.New(fault.BadRequest, "a message id needs both ledgerId and entryId")
	}
	return new(entry.ID{Ledger: *ledgerID, Entry: *entryID}.Unmoved()), nil
}
