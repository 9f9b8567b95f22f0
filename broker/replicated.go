package broker

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// SubscriptionState takes another region's update of a topic's replicated
// subscriptions, or answers its inquiry. An update creates the topic if it
// brings a change, or if this region has never confirmed one.
func (b *Broker) SubscriptionState(ctx context.Context, name names.Topic, cmd *pb.CommandSubscriptionState) (*pb.CommandSubscriptionStateResponse, error) {
	hello, update := proto.CloneOf(cmd.GetHello()), len(cmd.GetUpdate()) > 0
	switch {
	case update == (len(cmd.GetInquiry()) > 0):
		return nil, fault.New(fault.BadRequest, "SUBSCRIPTION_STATE needs either an update or an inquiry")
	case name.Domain != names.Persistent:
		return nil, fault.New(fault.NotAllowed, "%s is non-persistent, and has no replicated subscriptions", name)
	}
	b.answerForFormer(hello)
	hello.Create = new(update && (hello.GetCreate() || hello.GetDestinationIdentity() != b.opts.Region.Identity))
	if err := b.admitPeer(ctx, name, hello); err != nil {
		return nil, err
	}
	if err := b.requireLoggable(ctx, name); err != nil {
		return nil, err
	}
	var t *topic.Topic
	err := b.withTopicSlot(ctx, name, func(s *slot) (err error) {
		if !s.bundle.logs.Has(name) && !hello.GetCreate() {
			return s.bundle.logs.Verify(ctx) // an owner that has been replaced would not know that the topic exists
		}
		t, err = b.loadForPeer(s, hello)
		return err
	})
	answer := &pb.CommandSubscriptionStateResponse{RequestId: cmd.RequestId, Identity: &b.opts.Region.Identity}
	switch {
	case err != nil:
	case t == nil:
		answer.Absent = new(true)
	case update:
		err = t.Merge(ctx, hello.GetOrigin(), cmd.GetUpdate())
	default:
		answer.Report, err = t.Report(ctx, hello.GetOrigin(), cmd.GetInquiry())
	}
	return answer, err
}

// Replicated says whether a subscription is replicated on a topic, or on each partition that has it, by full name.
func (b *Broker) Replicated(ctx context.Context, name names.Topic, sub string) (map[string]bool, error) {
	results, err := b.onParts(ctx, name, call{Op: opReplicated, Subscription: sub}, fault.SubscriptionNotFound)
	all := map[string]bool{}
	for part, r := range results {
		all[part.String()] = len(r.Replicated) > 0
	}
	return all, err
}

// SetReplicated starts or stops the replication of a subscription on a topic, or on each partition that has it.
func (b *Broker) SetReplicated(ctx context.Context, name names.Topic, sub string, on bool) error {
	_, err := b.onParts(ctx, name, call{Op: opSetReplicated, Subscription: sub, Replicated: on}, fault.SubscriptionNotFound)
	return err
}

// Protection says of every durable subscription that a namespace has in this
// region whether its consumers could move to another and miss nothing. It is
// sorted by topic and subscription. See topic.Topic.Protection for the cost.
func (b *Broker) Protection(ctx context.Context, ns names.Namespace, to string) ([]federation.Protection, error) {
	if err := b.checkNamespace(ctx, ns); err != nil {
		return nil, err
	}
	topics, err := b.opts.Logs.Topics(ctx, ns)
	if err != nil {
		return nil, err
	}
	all, err := gather(names.Persistent.Filter(topics), func(name names.Topic) ([]federation.Protection, error) {
		r, err := b.onTopic(ctx, name, call{Op: opProtection, Destination: to})
		if err = unlessNotFound(err); err != nil {
			return nil, errOnTopic(name, err)
		}
		return r.Protection, nil
	})
	slices.SortFunc(all, func(a, b federation.Protection) int {
		return cmp.Or(a.Topic.Compare(b.Topic), cmp.Compare(a.Subscription, b.Subscription))
	})
	return all, err
}
