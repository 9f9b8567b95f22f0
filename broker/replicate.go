package broker

import (
	"bytes"
	"context"
	"time"

	"parallax/broker/topic"
	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// Replicate answers another region's handshake. It makes a producer only for a
// topic that exists here or that the peer has entries for: an idle link creates nothing.
func (b *Broker) Replicate(ctx context.Context, name names.Topic, hello *pb.LaneHello, o topic.ProducerOptions, sink topic.ProducerSink) (*topic.Producer, *pb.LaneWelcome, error) {
	b.answerForFormer(hello)
	if err := b.admitPeer(ctx, name, hello); err != nil {
		return nil, nil, err
	}

	welcome := &pb.LaneWelcome{Identity: &b.opts.Region.Identity}
	if hello.GetLaneId() == 0 { // only the shape was announced
		return nil, welcome, nil
	}
	t, mark, err := b.openForPeer(ctx, name, hello)
	var producer *topic.Producer
	if t != nil {
		producer, mark, err = t.AddReplicator(ctx, hello, o, sink)
	}
	if err != nil {
		return nil, nil, err
	}
	welcome.Mark, welcome.Attached = &mark, new(producer != nil)
	if producer != nil {
		welcome.Earlier = producer.Earlier()
	}
	return producer, welcome, nil
}

// answerForFormer makes a handshake name this region where it names an identity from before
// a restore that lost nothing. A topic that was deleted here is then not sent again.
func (b *Broker) answerForFormer(hello *pb.LaneHello) {
	if b.opts.Restored.Continues(hello.GetDestinationIdentity()) {
		hello.DestinationIdentity = new(b.opts.Region.Identity)
	}
}

// admitPeer checks that a topic may come here from another region, and gives it the shape that it has there.
func (b *Broker) admitPeer(ctx context.Context, name names.Topic, hello *pb.LaneHello) error {
	if err := b.replicator.CheckHello(hello); err != nil {
		return err
	}
	if err := b.check(ctx, func(v *federation.View) error { return v.CheckLink(name, hello.GetOrigin()) }); err != nil {
		return err
	}
	if err := b.requireServed(ctx, name); err != nil {
		return err
	}
	return b.matchShape(ctx, name, hello)
}

// matchShape gives a partitioned topic at least the partitions that it has at the peer.
func (b *Broker) matchShape(ctx context.Context, name names.Topic, hello *pb.LaneHello) error {
	base, _ := name.Base()
	want := int(hello.GetPartitions())
	if have := b.opts.Federation.View().Partitions(base); have >= want || have == 0 && !hello.GetCreate() {
		return nil
	}
	if err := b.extendSubscriptions(ctx, base, want); err != nil {
		return err
	}
	return b.setCount(ctx, call{Op: opAdoptCount, Topic: base, Partitions: want, Origin: hello.GetOrigin(), Force: hello.GetCreate()}, true)
}

// loadForPeer creates a partition only while its topic has a count.
func (b *Broker) loadForPeer(s *slot, hello *pb.LaneHello) (*topic.Topic, error) {
	born := time.UnixMicro(hello.GetBorn())
	if hello.GetPartitions() == 0 {
		return b.loadBorn(s, always, born)
	}
	t, err := b.loadBorn(s, ifPartition, born)
	if fault.KindOf(err) == fault.NotFound {
		return nil, fault.New(fault.Unavailable, "topic %s was deleted during the handshake", s.name)
	}
	return t, err
}

// openForPeer returns the topic, or if it is absent and stays so, the mark that its remains give.
func (b *Broker) openForPeer(ctx context.Context, name names.Topic, hello *pb.LaneHello) (t *topic.Topic, mark uint64, err error) {
	if err := b.requireLoggable(ctx, name); err != nil {
		return nil, 0, err
	}
	err = b.withTopicSlot(ctx, name, func(s *slot) (err error) {
		logs := s.bundle.logs
		if logs.Has(name) || hello.GetCreate() {
			t, err = b.loadForPeer(s, hello)
			return err
		}
		// An owner that has been replaced would not know that the topic exists.
		if err := logs.Verify(ctx); err != nil {
			return err
		}
		remains := logs.Remains(name)
		var rest []byte
		if mark, rest, err = topic.GreetAbsent(b.replicator, remains, hello); err != nil || bytes.Equal(rest, remains) {
			return err
		}
		return logs.SetRemains(ctx, name, rest)
	})
	return t, mark, err
}
