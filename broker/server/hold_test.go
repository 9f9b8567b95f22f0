package server_test

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

var terms = federation.HoldTerms{ID: "move", AckWait: 8 * time.Second, Lease: 10 * time.Second}

var subscriptionKinds = []pb.CommandSubscribe_SubType{pb.CommandSubscribe_Exclusive, pb.CommandSubscribe_Shared, pb.CommandSubscribe_Key_Shared}

// governed is inBubble for a namespace that is active here, and whose standby, east, never answers.
func governed(t *testing.T, test func(*testing.T, *fixture)) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Govern(names.Default, "east")
		test(t, f)
	})
}

// holding is a call of Hold under way.
type holding struct {
	t     *testing.T
	began time.Time
	done  chan federation.Held
}

func (f *fixture) hold() holding {
	h := holding{f.t, time.Now(), make(chan federation.Held, 1)}
	go func() {
		held, err := f.Broker.Hold(f.t.Context(), names.Default, terms)
		assert.NoError(f.t, err)
		h.done <- held
	}()
	synctest.Wait()
	return h
}

func (h holding) waits() {
	h.t.Helper()
	time.Sleep(100 * time.Millisecond)
	require.Empty(h.t, h.done)
}

// settles expects the hold to return ahead of its deadline.
func (h holding) settles() federation.Held {
	h.t.Helper()
	held := <-h.done
	require.Less(h.t, time.Since(h.began), terms.AckWait)
	return held
}

func (f *fixture) release() {
	require.NoError(f.t, f.Broker.Release(f.t.Context(), names.Default, terms.ID))
}

func (f *fixture) stored(local string) int { return len(f.Read(topicNamed(local))) }

func plain(sequenceID uint64) []byte {
	return sendFrame(sequenceID, bodyOf(strconv.FormatUint(sequenceID, 10), nil))
}

// chunk is one of a message's three, whose payload is such as "m0".
func chunk(message string, index int32) []byte {
	return sendFrame(0, bodyOf(message+strconv.Itoa(int(index)), func(m *pb.MessageMetadata) {
		m.Uuid, m.ChunkId, m.NumChunksFromMsg = &message, &index, new(int32(3))
	}))
}

func permits(n uint32) []byte {
	return frame(pb.BaseCommand_FLOW, &pb.CommandFlow{ConsumerId: u64(1), MessagePermits: &n})
}

func TestHeldSendsGoOnInOrderAfterARelease(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		p := f.routed().produce("t")
		f.syncs.shut()
		p.write(plain(0))
		synctest.Wait()
		h := f.hold()
		p.write(plain(1), plain(2))
		h.waits() // for the receipt
		f.syncs.open()
		require.Equal(t, federation.Held{Topics: 1, Producers: 1}, h.settles())
		p.expectReceipt(0)
		p.expectSilence()

		require.NoError(t, f.Broker.Release(t.Context(), names.Default, "another"))
		p.expectSilence()
		f.release()
		p.write(plain(3))
		c := f.routed().consume("t", nil)
		c.expectMessage("0")
		for i := range uint64(3) {
			p.expectReceipt(i + 1)
			c.expectMessage(strconv.FormatUint(i+1, 10))
		}
		f.release()
	})
}

func TestAMoveDropsHeldSendsAndEndsTheHold(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		routed, direct := f.routed().produce("t"), f.connect().produce("t")
		f.hold().settles()
		routed.write(plain(0))
		direct.write(plain(1))
		direct.expectSilence()
		f.MoveTo(names.Default, "east")
		routed.expect(pb.BaseCommand_CLOSE_PRODUCER)
		direct.expectReceipt(1) // It has nowhere else to go.
		require.Equal(t, 1, f.stored("t"))
	})
}

func TestAHoldAwaitsAcksAndStopsDispatch(t *testing.T) {
	for _, kind := range subscriptionKinds {
		t.Run(kind.String(), func(t *testing.T) {
			governed(t, func(t *testing.T, f *fixture) {
				ids := f.routed().produce("t").publish("a", "b", "c")
				f.routed().consume("t", asReader).expectMessage("a") // which never acknowledges
				c := f.routed()
				c.write(subscribeFrame("t", subscribing("sub", kind)))
				c.expectSuccess(1)
				c.write(permits(2))
				c.expectMessage("a")
				c.expectMessage("b")

				h := f.hold()
				c.write(permits(10), ackFrame(ids[1], nil))
				late := f.routed().consume("t", subscribing("late", kind))
				c.expectSilence()
				late.expectSilence()
				h.waits()
				c.write(ackFrame(ids[0], nil))
				require.Equal(t, federation.Held{Topics: 1, Producers: 1, Consumers: 3}, h.settles())

				f.release()
				c.expectMessage("c")
				for _, payload := range []string{"a", "b", "c"} {
					late.expectMessage(payload)
				}
				h = f.hold()
				require.EqualValues(t, 4, (<-h.done).Unacked)
				require.InDelta(t, terms.AckWait, time.Since(h.began), float64(10*time.Millisecond))
			})
		})
	}
}

func TestAHoldLetsChunkedMessagesFinish(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		p, other := f.routed().produce("t"), f.routed().produce("t")
		p.write(chunk("m", 0))
		p.expectReceipt(0)
		h := f.hold()
		other.write(chunk("later", 0))
		// What is sent in between must pass too, since receipts keep their order.
		p.write(chunk("m", 1), chunk("n", 0), plain(7), chunk("m", 2))
		h.waits()
		p.write(chunk("n", 1), chunk("n", 2), chunk("o", 0), plain(8))
		require.Zero(t, h.settles().OpenChunks)
		for _, sequenceID := range []uint64{0, 0, 7, 0, 0, 0} {
			p.expectReceipt(sequenceID)
		}
		p.expectSilence()
		other.expectSilence()
	})
}

func TestAHoldGivesUpOnAChunkedMessageAtItsDeadline(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		p := f.routed().produce("t")
		p.write(chunk("m", 0))
		p.expectReceipt(0)
		require.Equal(t, 1, (<-f.hold().done).OpenChunks)
		p.write(chunk("m", 1))
		p.expectSilence()
		f.release()
		p.expectReceipt(0)

		time.Sleep(11 * time.Second)
		require.Zero(t, f.hold().settles().OpenChunks, "an abandoned message delays no later move")
	})
}

func TestAHoldSendsConsumersTheRestOfAChunkedMessage(t *testing.T) {
	for _, kind := range subscriptionKinds {
		t.Run(kind.String(), func(t *testing.T) {
			governed(t, func(t *testing.T, f *fixture) {
				p := f.routed().produce("t")
				p.write(chunk("m", 0), chunk("m", 1), chunk("m", 2), chunk("n", 0), chunk("n", 1), chunk("n", 2))
				c := f.routed()
				c.write(subscribeFrame("t", subscribing("sub", kind)))
				c.expectSuccess(1)
				c.write(permits(1))
				ids := []*pb.MessageIdData{c.expectMessage("m0").GetMessageId()}

				h := f.hold()
				h.waits()
				c.write(permits(10))
				ids = append(ids, c.expectMessage("m1").GetMessageId(), c.expectMessage("m2").GetMessageId())
				c.expectSilence()
				h.waits()
				c.write(ackFrame(nil, func(a *pb.CommandAck) { a.MessageId = ids }))
				require.Equal(t, federation.Held{Topics: 1, Producers: 1, Consumers: 1}, h.settles())
			})
		})
	}
}

func TestTooManyHeldSendsAreDroppedSoThatAcksStillArrive(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		id := f.routed().produce("t").publish("a")[0]
		c := f.routed().produce("t").consume("t", nil)
		c.expectMessage("a")
		h := f.hold()
		for i := range uint64(24) { // 6 MiB
			c.write(sendFrame(i, bodySized(maxMessage)))
		}
		c.write(plain(24), ackFrame(id, nil))
		require.Zero(t, h.settles().Unacked)

		f.release()
		c.expect(pb.BaseCommand_CLOSE_PRODUCER) // and so its client sends them all again
		c.expectSilence()
		c.write(closeConsumerFrame(2))
		c.expectSuccess(2)
		require.Equal(t, id.GetEntryId()+1, c.produce("t").publish("b")[0].GetEntryId())
	})
}

func TestAHoldTakesOverSendsThatWaitForARate(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.Federation.Customize(t.Context(), federation.OfNamespace(names.Default), func(c *federation.Custom) error {
			return policy.RulePublishRate.Set(&c.Overrides, policy.Rate{Messages: 1})
		}))
		p := f.routed().produce("t")
		p.write(chunk("m", 0), chunk("m", 1), chunk("m", 2), plain(1))
		p.expectReceipt(0)
		f.hold().settles()
		p.expectReceipt(0)
		p.expectReceipt(0)
		time.Sleep(5 * time.Second)
		p.expectSilence()
		f.release()
		p.expectReceipt(1)
	})
}

func TestAHoldCoversTopicsThatAreLoadedLater(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		old, c := f.routed().produce("old"), f.routed().consume("old", nil)
		old.publish("a")
		c.expectMessage("a")
		h := f.hold()
		old.write(plain(1))
		synctest.Wait()
		require.NoError(t, f.Broker.Unload(t.Context(), topicNamed("old")))
		old.expect(pb.BaseCommand_CLOSE_PRODUCER)
		c.expect(pb.BaseCommand_CLOSE_CONSUMER)
		h.settles()

		c.consume("old", nil).expectSilence()
		producers := []*raw{old.produce("old"), f.routed().produce("new")}
		for _, p := range producers {
			p.write(plain(1))
			p.expectSilence()
		}
		f.routed().produce("non-persistent://public/default/t").publish("best effort")
		f.release()
		for _, p := range producers {
			p.expectReceipt(1)
		}
		c.expectMessage("a")
		c.expectMessage("1")
		c.expectSilence()
	})
}

func TestAHoldLapses(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		ctx, p := t.Context(), f.routed().produce("t")
		p.publish("owed to east")
		h := f.hold()
		h.settles()
		p.write(plain(1))

		_, err := f.Broker.Hold(ctx, names.Default, federation.HoldTerms{ID: "another", Lease: time.Second})
		require.Equal(t, fault.Conflict, fault.KindOf(err))
		require.Equal(t, fault.Precondition, fault.KindOf(f.Broker.Deliver(ctx, names.Default, "another", "east")))
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		require.ErrorContains(t, f.Broker.Deliver(short, names.Default, terms.ID, "east"), "east has yet to confirm 1 entries")

		require.ErrorContains(t, f.Broker.Deliver(ctx, names.Default, terms.ID, "east"), "has lapsed")
		p.expectReceipt(1)
		require.Equal(t, terms.AckWait+terms.Lease, time.Since(h.began))
	})
}

func TestAHoldIsRenewedOnlySoLong(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		p, h := f.routed().produce("t"), f.hold()
		p.write(plain(2))
		for time.Since(h.began) < broker.MaxHold-2*time.Second {
			p.expectSilence()
			<-f.hold().done
		}
		p.expectReceipt(2)
		require.Equal(t, broker.MaxHold, time.Since(h.began), "renewals end before clients' sends time out")
	})
}

func TestAHoldRefusesTermsThatItCannotKeep(t *testing.T) {
	governed(t, func(t *testing.T, f *fixture) {
		for _, bad := range []federation.HoldTerms{
			{Lease: time.Second}, {ID: "a"}, {ID: "a", Lease: time.Second, AckWait: -1}, {ID: "a", Lease: time.Second, AckWait: broker.MaxHold},
		} {
			_, err := f.Broker.Hold(t.Context(), names.Default, bad)
			require.Equal(t, fault.BadRequest, fault.KindOf(err), bad)
		}
		_, err := f.Broker.Hold(t.Context(), names.Namespace{Tenant: "public", Name: "absent"}, terms)
		require.Equal(t, fault.NotFound, fault.KindOf(err))
		f.routed().produce("t").publish("a")
	})
}
