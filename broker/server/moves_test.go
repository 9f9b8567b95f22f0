package server_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// routed connects as a gateway does for a client.
func (f *fixture) routed() *raw { return f.connectWith(&pb.FeatureFlags{FromGateway: new(true)}) }

func moveOf(id *pb.MessageIdData) uint64 { return id.GetLedgerId() >> 47 }

func subscribing(subscription string, kind pb.CommandSubscribe_SubType) func(*pb.CommandSubscribe) {
	return func(s *pb.CommandSubscribe) { s.Subscription, s.SubType = &subscription, &kind }
}

func asReader(s *pb.CommandSubscribe) { s.Subscription, s.Durable = new("reader"), new(false) }

func TestAStandbyServesOnlyThoseWhoDialIt(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		first := f.Govern(names.Default, "east")
		producer, consumer, reader := f.routed().produce("t"), f.routed().consume("t", nil), f.routed().consume("t", asReader)
		direct, directConsumer := f.connect().produce("t"), f.connect().consume("t", subscribing("direct", pb.CommandSubscribe_Shared))

		f.MoveTo(names.Default, "east")
		producer.expect(pb.BaseCommand_CLOSE_PRODUCER)
		consumer.expect(pb.BaseCommand_CLOSE_CONSUMER)
		reader.expect(pb.BaseCommand_CLOSE_CONSUMER)
		for _, request := range [][]byte{producerFrame("t", nil), subscribeFrame("t", nil), producerFrame("new", nil)} {
			producer.write(request)
			producer.expectError(1, pb.ServerError_ServiceNotReady, "is active in region east")
		}
		topics, err := f.Broker.Topics(t.Context(), names.Default)
		require.NoError(t, err)
		require.Equal(t, []names.Topic{topicNamed("t")}, topics, "a refused client creates nothing")
		require.EqualValues(t, first, moveOf(direct.publish("a")[0]))
		require.EqualValues(t, first, moveOf(directConsumer.expectMessage("a").GetMessageId()))

		back := f.MoveTo(names.Default, f.Name)
		direct.expect(pb.BaseCommand_CLOSE_PRODUCER)
		directConsumer.expect(pb.BaseCommand_CLOSE_CONSUMER)
		require.EqualValues(t, back, moveOf(producer.produce("t").publish("b")[0]))
		require.EqualValues(t, back, moveOf(consumer.consume("t", nil).expectMessage("a").GetMessageId()), "the backlog's ids rise too")

		require.NoError(t, f.Federation.RemoveFailover(t.Context(), names.Default))
		synctest.Wait()
		require.EqualValues(t, back, moveOf(producer.publish("c")[0]), "the number outlives the policy")
	})
}

func TestAMoveSparesTopicsThatTheActiveRegionLacks(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Govern(names.Default, "east")
		c := f.routed().produce("t")
		require.NoError(t, f.Federation.SetTopicClusters(t.Context(), topicNamed("t"), []string{f.Name}))
		f.MoveTo(names.Default, "east")
		c.publish("a")
		f.routed().consume("t", nil).expectMessage("a")
	})
}

func TestAMoveSparesLinks(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Govern(names.Default, "west")
		f.MoveTo(names.Default, "west")
		link := f.connectWith(&pb.FeatureFlags{SupportsLanes: new(true), FromGateway: new(true)})
		link.write(f.helloFrame(true))
		link.expect(pb.BaseCommand_PRODUCER_SUCCESS)
		f.MoveTo(names.Default, f.Name)
		link.expectSilence()
	})
}

func TestAMoveCatchesAClientThatIsJoining(t *testing.T) {
	for name, request := range map[string][]byte{"producer": producerFrame("t", nil), "consumer": subscribeFrame("t", nil)} {
		t.Run(name, func(t *testing.T) {
			governed(t, func(_ *testing.T, f *fixture) {
				f.loaded = func(names.Topic) { f.MoveTo(names.Default, "east") }
				c := f.routed()
				c.write(request)
				c.expectError(1, pb.ServerError_ServiceNotReady, "is active in region east")
			})
		})
	}
}

func TestTheGateIsAskedOfRoutedClientsUnderAPolicy(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		f.Broker.Gate(func(ns names.Namespace) error { return fault.New(fault.Unavailable, "asking who has %s", ns) })
		f.routed().produce("t")
		f.Govern(names.Default, "east")
		f.connect().produce("t")
		c := f.routed()
		c.write(subscribeFrame("t", nil))
		c.expectError(1, pb.ServerError_ServiceNotReady, "asking who has public/default")
		f.Broker.Gate(func(names.Namespace) error { return nil })
		c.consume("t", nil)
	})
}

func TestAnExclusiveProducerKeepsItsTopicAcrossMoves(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		for epoch := range uint64(3) { // holders from before the policy
			f.connect().ask(exclusive, nil).expectGrant(epoch + 1).closeProducer()
		}
		epoch := uint64(f.Govern(names.Default, "east")) << 47
		holder := f.routed().ask(exclusive, nil).expectGrant(epoch)
		queued := f.routed().ask(waitForTurn, nil).expectQueued()

		f.MoveTo(names.Default, "east")
		holder.expect(pb.BaseCommand_CLOSE_PRODUCER)
		queued.expectError(1, pb.ServerError_ServiceNotReady, "is active in region east")
		f.MoveTo(names.Default, f.Name)
		holder.ask(exclusive, &epoch).expectGrant(epoch).closeProducer()

		// One that became the holder in the other region, however few that has had.
		epoch = uint64(f.MoveTo(names.Default, "east")) << 47
		f.MoveTo(names.Default, f.Name)
		holder.ask(exclusive, &epoch).expectGrant(epoch)
	})
}

func TestAChunkedMessageHasAnotherUUIDEachTimeThatItStartsAgain(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		uuidOf := func(c *raw, payloads ...string) string {
			var uuids []string
			for _, payload := range payloads {
				c.expectMessage(payload)
				var m pb.MessageMetadata
				require.NoError(t, proto.Unmarshal(c.body[10:][:be.Uint32(c.body[6:])], &m))
				uuids = append(uuids, m.GetUuid())
			}
			require.Len(t, slices.Compact(uuids), 1, "the chunks of a message have one uuid")
			return uuids[0]
		}
		c := f.routed().consume("t", nil)
		f.routed().produce("t").write(chunk("m", 0), chunk("n", 0))
		uuids := []string{uuidOf(c, "m0"), uuidOf(c, "n0")}

		f.MoveTo(names.Default, "east")
		c.expect(pb.BaseCommand_CLOSE_CONSUMER)
		f.MoveTo(names.Default, f.Name)
		c.consume("t", nil)
		uuids = append(uuids, uuidOf(c, "m0"), uuidOf(c, "n0"))

		f.routed().produce("t").write(chunk("m", 2), chunk("m", 1))
		uuids = append(uuids, uuidOf(c, "m0", "m1", "m2"))
		slices.Sort(uuids)
		require.Len(t, slices.Compact(uuids), 5)
	})
}
