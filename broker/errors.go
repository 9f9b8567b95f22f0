package broker

import (
	"parallax/internal/fault"
	"parallax/internal/names"
)

var errShuttingDown = fault.New(fault.Unavailable, "the broker is shutting down")

// errMoved ends work in a bundle that is being given up.
var errMoved = fault.New(fault.Unavailable, "the topic is moving to another broker")

func notFound(t names.Topic) error { return fault.New(fault.NotFound, "topic %s does not exist", t) }

func unlessNotFound(err error) error {
	if fault.KindOf(err) == fault.NotFound {
		return nil
	}
	return err
}

// errOnTopic says which of a request's many topics an error is about.
func errOnTopic(name names.Topic, err error) error {
	return fault.New(fault.KindOf(err), "on topic %s: %w", name, err)
}

// unlessAbsent is errOnTopic for a request that passes over a topic or a subscription that does not exist.
func unlessAbsent(name names.Topic, err error) error {
	if kind := fault.KindOf(err); err == nil || kind == fault.NotFound || kind == fault.SubscriptionNotFound {
		return nil
	}
	return errOnTopic(name, err)
}
