package replicator_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

const billing = "billing"

var threeRegions = setup{regions: []string{"west", "east", "north"}}

func (w *world) replicate(region string, start subscription.Start) {
	w.t.Helper()
	require.NoError(w.t, w.regions[region].Broker.CreateReplicatedSubscription(w.t.Context(), orders, billing, start, nil))
}

// consumeBilling would create the subscription at the latest message, as a client does by default.
func (w *world) consumeBilling(region string, name names.Topic) *brokertest.Consumer {
	w.t.Helper()
	c := w.regions[region].Consumer(name, subscription.Options{Subscription: billing, Type: subscription.Shared, Durable: true}, 1<<20)
	synctest.Wait()
	return c
}

func (w *world) acknowledge(region string, texts ...string) {
	w.t.Helper()
	c := w.consumeBilling(region, orders)
	defer c.Close()
	c.Acknowledge(texts...)
}

// unacked returns what a consumer would get in a region.
func (w *world) unacked(region string) []string {
	w.t.Helper()
	c := w.consumeBilling(region, orders)
	defer c.Close()
	return c.Take()
}

func (w *world) subscriptionsIn(region string) []string {
	w.t.Helper()
	all, err := w.regions[region].Broker.Subscriptions(w.t.Context(), orders)
	require.NoError(w.t, err)
	return all
}

func (w *world) loaded(region string) *topic.Topic {
	w.t.Helper()
	t, err := w.regions[region].Broker.Topic(w.t.Context(), orders, false)
	require.NoError(w.t, err)
	return t
}

func (w *world) sever(region string) {
	for _, other := range w.names {
		w.cut(region, other)
		w.cut(other, region)
	}
}

func (w *world) mend(region string) {
	for _, other := range w.names {
		w.heal(region, other)
		w.heal(other, region)
	}
}

func (w *world) govern() {
	for _, r := range w.regions {
		require.NoError(w.t, r.Federation.SetFailover(w.t.Context(), namespace, policy.Failover{Regions: w.names}))
	}
	synctest.Wait()
}

func TestAcksCrossWithoutTrafficWhileAThirdRegionIsDown(t *testing.T) {
	inWorld(t, threeRegions, func(t *testing.T, w *world) {
		w.sever("north")
		w.replicate("west", earliest)
		w.publish("west", 1, 4)
		w.settle()
		w.publish("east", 5, 6)
		w.settle()
		w.acknowledge("west", "1", "3", "6")
		w.settle()
		require.Equal(t, []string{"2", "4", "5"}, w.unacked("east"))

		w.mend("north")
		w.settle()
		require.ElementsMatch(t, []string{"2", "4", "5"}, w.unacked("north"))
	})
}

func TestAnAckSurvivesItsRegionAfterOneIntervalAndARoundTrip(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		const oneWay = 40 * time.Millisecond
		w.net.change("west", "east", func(l *line) { l.delay = oneWay })
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.settle()
		w.acknowledge("west", "1")
		time.Sleep(time.Millisecond) // the next one just misses an update
		w.acknowledge("west", "3")
		time.Sleep(100*time.Millisecond + 2*oneWay)
		w.sever("west")
		w.powerCut("east", crashfs.Unsynced{})
		w.sever("west")
		require.Equal(t, []string{"2"}, w.unacked("east"))
	})
}

func TestStateIsNeverBacklogAndDoesNotWaitBehindIt(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.settle()
		w.cut("west", "east")
		w.acknowledge("west", "1")
		w.settle()
		require.Zero(t, w.link("west", "east").ReplicationBacklog)

		w.publish("west", 4, 9)
		w.acknowledge("west", "8")
		w.control(policy.LinkControls{Paused: new(true)})
		w.heal("west", "east")
		w.settle()
		require.NotZero(t, w.link("west", "east").ReplicationBacklog)
		require.Equal(t, []string{"2", "3"}, w.unacked("east"))

		w.control(policy.LinkControls{})
		w.settle()
		require.Equal(t, []string{"2", "3", "4", "5", "6", "7", "9"}, w.unacked("east"))
		stats, err := w.regions["east"].Broker.Stats(t.Context(), orders)
		require.NoError(t, err)
		require.EqualValues(t, 9, stats.MsgInCounter)
		require.EqualValues(t, 7, stats.Subscriptions[billing].MsgBacklog)
	})
}

func TestASubscriptionCrossesAheadOfLaterEntries(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.net.change("west", "east", func(l *line) { l.delay = 50 * time.Millisecond })
		w.publish("west", 1, 1)
		w.settle()
		w.replicate("west", subscription.Start{}) // its connection has yet to be made, and the link's is open
		w.publish("west", 2, 2)
		for len(w.texts("east")) < 2 {
			time.Sleep(5 * time.Millisecond)
		}
		require.Equal(t, []string{billing}, w.subscriptionsIn("east"))
		require.Equal(t, []string{"2"}, w.unacked("east"))
	})
}

func TestASubscriptionAloneCreatesTheTopicAndALocalOneDoesNot(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		west := w.regions["west"].Broker
		require.NoError(t, west.CreateSubscription(t.Context(), orders, billing, earliest, nil))
		w.settle()
		require.False(t, w.exists("east"))

		require.NoError(t, west.SetReplicated(t.Context(), orders, billing, true))
		w.settle()
		require.Equal(t, []string{billing}, w.subscriptionsIn("east"))
	})
}

func TestAPolicyReplicatesEverySubscription(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		require.NoError(t, w.regions["west"].Broker.CreateSubscription(t.Context(), orders, billing, earliest, nil))
		w.publish("west", 1, 3)
		w.acknowledge("west", "1")
		w.govern()
		w.acknowledge("west", "3")
		require.NoError(t, w.regions["west"].Broker.CreateSubscription(t.Context(), orders, "later", earliest, nil))
		w.settle()
		require.Equal(t, []string{billing, "later"}, w.subscriptionsIn("east"))
		require.Equal(t, []string{"2"}, w.unacked("east"))
	})
}

func TestSeekAndUnsubscribeCross(t *testing.T) {
	inWorld(t, setup{configure: func(o *broker.Options) { o.TrimGrace = time.Hour }}, func(t *testing.T, w *world) {
		west := w.regions["west"]
		w.replicate("west", earliest)
		receipts := west.Publish(orders, brokertest.Message{Text: "1"}, brokertest.Message{Text: "2"}, brokertest.Message{Text: "3"})
		w.acknowledge("west", "1", "2", "3")
		w.settle()
		require.Empty(t, w.unacked("east"))

		require.NoError(t, west.Broker.Seek(t.Context(), orders, billing, subscription.Target{ID: &receipts[1].ID}))
		w.settle()
		require.Equal(t, []string{"2", "3"}, w.unacked("east"))

		require.NoError(t, west.Broker.DeleteSubscription(t.Context(), orders, billing, false))
		w.settle()
		require.Empty(t, w.subscriptionsIn("east"))
		require.Empty(t, w.subscriptionsIn("west"))
	})
}

func TestWhatIsClearedWhileReplicationIsOffStaysInTheOtherRegion(t *testing.T) {
	for name, empty := range map[string]func(context.Context, *subscription.Set) error{
		"clear": func(ctx context.Context, s *subscription.Set) error {
			return s.GiveUp(ctx, billing, subscription.Cut{All: true})
		},
		"seek": func(ctx context.Context, s *subscription.Set) error {
			return s.Seek(ctx, billing, subscription.Target{Time: time.Now()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, setup{}, func(t *testing.T, w *world) {
				w.replicate("west", earliest)
				w.publish("west", 1, 3)
				w.acknowledge("west", "2")
				w.settle()
				require.NoError(t, w.regions["east"].Broker.SetReplicated(t.Context(), orders, billing, false))
				require.NoError(t, empty(t.Context(), w.loaded("east").Subscriptions()))
				w.settle()
				require.Empty(t, w.unacked("east"))

				w.govern()
				w.settle()
				require.Equal(t, []string{"1", "3"}, w.unacked("west"))
			})
		})
	}
}

func TestADelayedMessageWaitsInTheOtherRegionAndAPartOfABatchCrosses(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.sendParcel("west", parcel{text: "later", due: time.Now().Add(time.Minute)}, unchunked)
		w.sendParcel("west", parcel{text: "batch", batch: 3}, unchunked)
		w.sendParcel("west", parcel{text: "acked"}, unchunked)
		c := w.newConsumer(subscription.Shared)
		c.options.Replicated = true
		c.goTo("west")
		sent := c.arrived()
		require.Len(t, sent, 2)
		c.Ack([]subscription.Ack{{ID: sent[0].ID, Remainder: []uint64{0b101}}, {ID: sent[1].ID}})
		w.settle()
		w.sever("west")

		c.options.Start = subscription.Start{}
		sent = c.goTo("east").arrived()
		require.Equal(t, []string{"batch"}, c.takeAll())
		require.EqualValues(t, []uint64{0b101}, sent[0].Remainder)
		time.Sleep(time.Minute)
		require.Equal(t, []string{"later"}, c.takeAll())
	})
}

func TestAcksMadeDuringACutCrossAfterARestart(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.settle()
		w.sever("east")
		w.acknowledge("west", "2")
		w.settle()
		w.powerCut("west", crashfs.Unsynced{})
		w.settle()
		require.Equal(t, []string{"1", "3"}, w.unacked("east"))
	})
}

func TestAcksCrossWhileEitherSideReloadsTheTopic(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.publish("west", 1, 5)
		for i, region := range []string{"east", "west", "east", "west"} {
			w.acknowledge("west", numbers(1, 5)[i])
			require.NoError(t, w.regions[region].Broker.Unload(t.Context(), orders))
		}
		w.settle()
		require.Equal(t, []string{"5"}, w.unacked("east"))
	})
}

func TestAWipedPeerIsToldAgain(t *testing.T) {
	for name, backlog := range map[string][]string{"with messages": {"1", "3"}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, setup{}, func(t *testing.T, w *world) {
				w.replicate("west", earliest)
				if backlog != nil {
					w.publish("west", 1, 3)
					w.acknowledge("west", "2")
				}
				w.settle()
				w.wipe("east")
				w.settle()
				require.Equal(t, []string{billing}, w.subscriptionsIn("east"))
				require.Equal(t, backlog, w.unacked("east"))
			})
		})
	}
}

func TestAddedPartitionsGetTheReplicatedSubscription(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		west, east := w.regions["west"], w.regions["east"]
		require.NoError(t, west.Broker.CreatePartitioned(t.Context(), orders, 1, true))
		w.replicate("west", subscription.Start{})
		require.NoError(t, west.Broker.GrowPartitioned(t.Context(), orders, 2, true))
		added := orders.Partition(1)
		west.Publish(added, brokertest.Message{Text: "1"}, brokertest.Message{Text: "2"})
		w.consumeBilling("west", added).Acknowledge("2")
		w.settle()

		status, err := east.Broker.Replicated(t.Context(), orders, billing)
		require.NoError(t, err)
		require.Equal(t, map[string]bool{orders.Partition(0).String(): true, added.String(): true}, status)
		require.Equal(t, []string{"1"}, w.consumeBilling("east", added).Take())
		require.True(t, w.stats("west").Protection[billing]["east"].Protected)
		require.Zero(t, w.stats("west").Protection[billing]["east"].Topic)
	})
}

func TestStateGoesOnlyWhereTheTopicMay(t *testing.T) {
	inWorld(t, threeRegions, func(t *testing.T, w *world) {
		w.setClusters("west", "west", "east")  // the sender leaves north out
		w.setClusters("east", "west", "north") // and east leaves itself out
		w.replicate("west", earliest)
		w.settle()
		require.False(t, w.exists("east"))
		require.False(t, w.exists("north"))

		w.setClusters("east", "west", "east")
		w.settle()
		require.Equal(t, []string{billing}, w.subscriptionsIn("east"))
	})
}

func TestBadStateIsRefusedAndCreatesNothing(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		hello := func(to string) *pb.LaneHello {
			return &pb.LaneHello{Origin: new("west"), OriginIdentity: new("w"), Destination: &to}
		}
		for want, cmd := range map[string]*pb.CommandSubscriptionState{
			"belongs to cluster east":        {Hello: hello("north"), Update: []byte{1}},
			"either an update or an inquiry": {Hello: hello("east")},
		} {
			_, err := w.regions["east"].Broker.SubscriptionState(t.Context(), orders, cmd)
			require.ErrorContains(t, err, want)
		}
		answer, err := w.regions["east"].Broker.SubscriptionState(t.Context(), orders, &pb.CommandSubscriptionState{Hello: hello("east"), Inquiry: []byte{8, 1}})
		require.NoError(t, err)
		require.True(t, answer.GetAbsent())
		require.False(t, w.exists("east"))
	})
}

func TestAwaitDeliveredCoversEntriesAndAcks(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		await := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			return w.loaded("west").AwaitDelivered(ctx, "east")
		}
		w.net.change("west", "east", func(l *line) { l.delay = 20 * time.Millisecond })
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.acknowledge("west", "2")
		require.NoError(t, await())
		w.sever("west")
		require.Equal(t, []string{"1", "3"}, w.unacked("east"))

		w.acknowledge("west", "3")
		err := await()
		require.ErrorContains(t, err, "east has yet to confirm the subscriptions")
		require.Equal(t, fault.Unavailable, fault.KindOf(err))
		w.publish("west", 4, 5)
		require.ErrorContains(t, await(), "east has yet to confirm 2 entries")

		w.mend("west")
		require.NoError(t, await())
		require.Equal(t, []string{"1", "4", "5"}, w.unacked("east"))
	})
}

func TestAwaitDeliveredPassesOnTheAcksOfARegionThatIsGone(t *testing.T) {
	inWorld(t, threeRegions, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.settle()
		w.cut("west", "north")
		w.acknowledge("west", "2")
		w.settle()
		w.sever("west")
		require.NoError(t, w.loaded("east").AwaitDelivered(t.Context(), "north"))
		require.Equal(t, []string{"1", "3"}, w.unacked("north"))
	})
}

func TestIdleRegionsFallSilent(t *testing.T) {
	inWorld(t, threeRegions, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.publish("west", 1, 3)
		w.settle()
		w.acknowledge("west", "1")
		w.acknowledge("east", "3")
		w.settle()
		for range w.names { // each region passes on what it has heard, when it is asked to
			for _, from := range w.names {
				for _, to := range w.names {
					require.NoError(t, w.loaded(from).AwaitDelivered(t.Context(), to))
				}
			}
		}
		for _, from := range w.names {
			for _, to := range w.names { // an update that was still being echoed would stay unconfirmed
				w.net.change(from, to, func(l *line) { l.deaf = true })
			}
		}
		time.Sleep(time.Second)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for _, from := range w.names {
			for _, to := range w.names {
				require.NoError(t, w.loaded(from).AwaitDelivered(ended, to))
			}
		}
	})
}

func TestAnInactiveTopicStaysUntilItsUnsubscribeHasCrossed(t *testing.T) {
	inWorld(t, collecting, func(t *testing.T, w *world) {
		w.replicate("west", earliest)
		w.settle()
		w.sever("west")
		require.NoError(t, w.regions["west"].Broker.DeleteSubscription(t.Context(), orders, billing, false))
		w.outlastInactivity()
		require.True(t, w.exists("west"))
		w.mend("west")
		w.outlastInactivity()
		w.requireGone()
	})
}
