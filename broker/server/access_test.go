package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/crashfs"
	"parallax/internal/wire/pb"
)

const (
	exclusive   = pb.ProducerAccessMode_Exclusive
	waitForTurn = pb.ProducerAccessMode_WaitForExclusive
	fencing     = pb.ProducerAccessMode_ExclusiveWithFencing
)

// ask requests producer 1 of topic t. A producer that reconnects gives its epoch.
func (c *raw) ask(mode pb.ProducerAccessMode, epoch *uint64) *raw {
	c.t.Helper()
	c.write(producerFrame("t", func(p *pb.CommandProducer) { p.ProducerAccessMode, p.TopicEpoch = &mode, epoch }))
	return c
}

func (c *raw) expectGrant(epoch uint64) *raw {
	c.t.Helper()
	granted := c.expect(pb.BaseCommand_PRODUCER_SUCCESS).GetProducerSuccess()
	require.True(c.t, granted.GetProducerReady())
	require.Equal(c.t, epoch, granted.GetTopicEpoch())
	return c
}

func (c *raw) expectQueued() *raw {
	c.t.Helper()
	require.False(c.t, c.expect(pb.BaseCommand_PRODUCER_SUCCESS).GetProducerSuccess().GetProducerReady())
	return c
}

func (c *raw) answerPing() {
	c.t.Helper()
	c.expect(pb.BaseCommand_PING)
	c.write(pongFrame())
}

func (c *raw) closeProducer() {
	c.t.Helper()
	c.write(closeProducerFrame(2))
	c.expectSuccess(2)
}

func TestExclusiveProducerExcludesOthersWhileItLives(t *testing.T) {
	inBubble(t, func(_ *testing.T, f *fixture) {
		shared := f.connect().produce("t")
		f.connect().ask(exclusive, nil).expectError(1, pb.ServerError_ProducerFenced, "has another producer")
		shared.closeProducer()
		holder := f.connect().ask(exclusive, nil).expectGrant(1)

		shared.ask(pb.ProducerAccessMode_Shared, u64(0))
		holder.answerPing()
		shared.expectError(1, pb.ServerError_ProducerBusy, "exclusive producer")
		f.connect().ask(exclusive, nil).expectGrant(2) // the holder answers no second PING
	})
}

func TestWaitingProducersTakeTurns(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		holder := f.connect().ask(waitForTurn, nil).expectGrant(1)
		quitter := f.connect().ask(waitForTurn, nil).expectQueued()
		first := f.connect().ask(waitForTurn, nil).expectQueued()
		second := f.connect().ask(waitForTurn, nil).expectQueued()
		stats := f.stats("t")
		require.Equal(t, 3, stats.WaitingPublishers)
		require.Len(t, stats.Publishers, 1)
		require.Equal(t, "WaitForExclusive", stats.Publishers[0].AccessMode)
		require.NoError(t, quitter.conn.Close())

		for range 60 { // longer than a request may take
			time.Sleep(time.Second)
			for _, c := range []*raw{holder, first, second} {
				c.roundTrip()
			}
		}
		holder.closeProducer()
		first.expectGrant(2).publish("a")
		second.expectSilence()

		// An unload ends the holder, and the one that waits stays in the queue.
		require.NoError(t, f.Broker.Unload(t.Context(), topicNamed("t")))
		first.expect(pb.BaseCommand_CLOSE_PRODUCER)
		second.expectGrant(3).publish("b")
		first.ask(waitForTurn, u64(2)).expectError(1, pb.ServerError_ProducerFenced, "has taken topic")
	})
}

func TestFencingEvictsAndItsEpochSurvivesAPowerCut(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		holder := f.connect().ask(exclusive, nil).expectGrant(1)
		waiter := f.connect().ask(waitForTurn, nil).expectQueued()
		f.connect().ask(fencing, nil).expectGrant(2)
		disk := f.disk.CutNow(crashfs.Unsynced{})
		holder.expect(pb.BaseCommand_CLOSE_PRODUCER)
		waiter.expectError(1, pb.ServerError_ProducerFenced, "has taken topic")

		f.FS = disk
		f.Restart()
		l := newPipes()
		f.dial = l.dial
		f.serve(l)
		for _, mode := range []pb.ProducerAccessMode{exclusive, fencing} {
			f.connect().ask(mode, u64(1)).expectError(1, pb.ServerError_ProducerFenced, "has taken topic")
		}
		f.connect().ask(fencing, u64(2)).expectGrant(2)
		require.EqualValues(t, 2, *f.stats("t").TopicEpoch)
	})
}
