package replicator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/replicator"
)

var westToEast = federation.LinkScope{From: "west", To: "east"}

// control replaces the controls of all that west sends to east.
func (w *world) control(c policy.LinkControls) {
	w.t.Helper()
	west := w.regions["west"]
	require.NoError(w.t, west.Federation.SetLinkControls(w.t.Context(), westToEast, func(set *policy.LinkControls) error {
		*set = c
		return nil
	}))
	west.Broker.Spread(w.t.Context())
}

func TestAPauseNamesTheScopeThatLiftsIt(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		scope := westToEast
		scope.Namespace = orders.Namespace
		require.NoError(t, w.regions["west"].Federation.SetLinkControls(t.Context(), scope, func(c *policy.LinkControls) error {
			c.Paused = new(true)
			return nil
		}))
		time.Sleep(time.Minute)
		require.Contains(t, w.link("west", "east").Reason, "resume --from west --to east "+orders.Namespace.String()+"`")
	})
}

func TestPauseKeepsTheBacklogOneWayAndThroughACrash(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		w.control(policy.LinkControls{Paused: new(true)})
		w.publish("west", 2, 3)
		w.publish("east", 4, 4)
		for range 2 {
			time.Sleep(time.Minute)
			link := w.link("west", "east")
			require.Equal(t, replicator.Paused, link.State)
			require.Contains(t, link.Reason, "`parallax admin replication resume --from west --to east`")
			require.EqualValues(t, 2, link.ReplicationBacklog)
			require.NotZero(t, link.OwedBytes)
			require.Equal(t, []string{"1", "4"}, w.texts("east"))
			require.Equal(t, numbers(1, 4), w.texts("west"))
			w.powerCut("west", crashfs.Unsynced{})
		}

		w.control(policy.LinkControls{})
		w.settle()
		require.Equal(t, []string{"1", "4", "2", "3"}, w.texts("east"))
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
		require.Zero(t, w.link("west", "east").OwedBytes)
	})
}

func TestPausedLinkCreatesNothingAtThePeer(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Paused: new(true)})
		w.publish("west", 1, 1)
		w.settle()
		require.False(t, w.exists("east"))
	})
}

func TestPauseInMidBacklogLeavesExactCounts(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Rate: &policy.Rate{Messages: 10}})
		w.publish("west", 1, 100)
		time.Sleep(3 * time.Second)
		w.control(policy.LinkControls{Paused: new(true)})
		sent := int(w.link("west", "east").MsgOutCount)
		time.Sleep(time.Minute)
		require.Equal(t, numbers(1, sent), w.texts("east"))
		require.EqualValues(t, 100-sent, w.link("west", "east").ReplicationBacklog)
	})
}

func TestRatesSlowALink(t *testing.T) {
	byDefault := func(o *broker.Options) { o.Defaults.ReplicatorDispatchRate.Messages = 10 }
	for name, c := range map[string]struct {
		configure func(*broker.Options)
		rate      *policy.Rate
		perSecond float64
	}{
		"the broker's":       {byDefault, nil, 10},
		"the peer's over it": {byDefault, &policy.Rate{Messages: 20}, 20},
		"in bytes":           {nil, &policy.Rate{Bytes: 5200}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, setup{configure: c.configure}, func(t *testing.T, w *world) {
				w.control(policy.LinkControls{Rate: c.rate})
				w.publishBytes("west", 500)
				time.Sleep(20 * time.Second)
				link := w.link("west", "east")
				require.InEpsilon(t, 21*c.perSecond, link.MsgOutCount, 0.05, "with a second's worth at the start")
				require.Equal(t, replicator.Replicating, link.State)
				require.True(t, link.Throttled)
				require.Contains(t, link.Reason, "held to a rate limit")

				w.control(policy.LinkControls{Rate: &policy.Rate{}})
				time.Sleep(time.Second)
				link = w.link("west", "east")
				require.Zero(t, link.ReplicationBacklog)
				require.False(t, link.Throttled)
				require.Empty(t, link.Reason)
			})
		})
	}
}

func TestEntriesLargerThanTheRatePassWithoutAStall(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Rate: &policy.Rate{Bytes: 10}})
		w.publishBytes("west", 3)
		w.settle()
		since := w.link("west", "east").OutboundConnectedSince
		for arrived := 1; arrived <= 3; arrived++ {
			link := w.link("west", "east")
			require.Len(t, w.texts("east"), arrived)
			require.Equal(t, replicator.Replicating, link.State)
			require.Equal(t, since, link.OutboundConnectedSince)
			time.Sleep(110 * time.Second)
		}
	})
}

func TestDeadPeerBlocksNoProducerWithoutALimit(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		impose(w, "west", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 5000, Action: policy.FailProducers})
		impose(w, "west", policy.RuleAgeQuota, policy.BacklogQuota[time.Duration]{Limit: time.Second, Action: policy.FailProducers})
		impose(w, "west", policy.RuleTenantStorageCap, 5000)
		w.cut("west", "east")
		for range 3 {
			w.publishBytes("west", 10)
			time.Sleep(time.Minute)
			require.NoError(t, w.refusal("west"))
		}
		require.EqualValues(t, 30, w.link("west", "east").ReplicationBacklog)
	})
}

func TestLimitHoldsProducersUntilThePeerCatchesUp(t *testing.T) {
	for name, limit := range map[string]policy.OwedLimit{"size": {Bytes: 5000}, "age": {Age: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, setup{}, func(t *testing.T, w *world) {
				limit.Action = policy.OwedHold
				w.control(policy.LinkControls{Limit: &limit})
				w.cut("west", "east")
				w.publishBytes("west", 4)
				w.settle()
				require.NoError(t, w.refusal("west"))
				w.publishBytes("west", 2)
				time.Sleep(2 * time.Minute)
				require.Equal(t, &limit, w.link("west", "east").Limit)
				require.Equal(t, fault.QuotaHold, fault.KindOf(w.refusal("west")))
				require.ErrorContains(t, w.refusal("west"), "on backlog owed to east")

				w.publish("east", 1, 1)
				w.settle()
				require.Len(t, w.texts("west"), 7, "other regions' messages still come in")

				w.heal("west", "east")
				time.Sleep(time.Minute)
				require.NoError(t, w.refusal("west"))
				require.Len(t, w.texts("east"), 7)
			})
		})
	}
}

func TestLimitDropsTheOldestDurablyAndDeclaresTheGap(t *testing.T) {
	inWorld(t, setup{configure: rarelySwept}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Paused: new(true), Limit: &policy.OwedLimit{Bytes: 5000, Action: policy.OwedDrop}})
		w.publishBytes("west", 10)
		w.publish("west", 1, 1)
		time.Sleep(500 * time.Millisecond)
		w.powerCut("west", crashfs.Unsynced{})
		w.control(policy.LinkControls{Paused: new(true)})
		link := w.link("west", "east")
		require.EqualValues(t, 6, link.DroppedEntries)
		require.EqualValues(t, 5, link.ReplicationBacklog)
		require.InDelta(t, 4250, link.OwedBytes, 250)
		require.Zero(t, link.MsgExpiredCount)

		w.control(policy.LinkControls{})
		w.settle()
		require.Len(t, w.texts("east"), 5)
		require.EqualValues(t, 6, w.link("east", "west").MissedEntries)
		require.EqualValues(t, 6, w.link("west", "east").DroppedEntries)
	})
}

func TestLimitOnAgeDropsWhatIsOld(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.control(policy.LinkControls{Limit: &policy.OwedLimit{Age: 2 * time.Minute, Action: policy.OwedDrop}})
		w.cut("west", "east")
		w.publish("west", 1, 2)
		time.Sleep(100 * time.Second)
		w.publish("west", 3, 3)
		time.Sleep(time.Minute)
		w.heal("west", "east")
		time.Sleep(20 * time.Second)
		require.Equal(t, []string{"3"}, w.texts("east"))
		require.EqualValues(t, 2, w.link("east", "west").MissedEntries)
	})
}

func TestLimitDropsAlsoWhileNothingGetsConfirmed(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.loseReplies("west", "east")
		w.control(policy.LinkControls{Limit: &policy.OwedLimit{Bytes: 5000, Action: policy.OwedDrop}})
		w.publishBytes("west", 20)
		time.Sleep(2 * time.Minute)
		require.EqualValues(t, 4, w.link("west", "east").ReplicationBacklog)
	})
}

func TestOverloadedLinkKeepsSendingAndBothSidesAgreeOnTheDrops(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.net.change("west", "east", func(l *line) { l.delay = 200 * time.Millisecond })
		w.control(policy.LinkControls{Rate: &policy.Rate{Messages: 10}, Limit: &policy.OwedLimit{Bytes: 10_000, Action: policy.OwedDrop}})
		for range 200 {
			w.publishBytes("west", 3)
			time.Sleep(100 * time.Millisecond)
		}
		require.Greater(t, len(w.texts("east")), 40)
		time.Sleep(time.Minute)
		dropped := w.link("west", "east").DroppedEntries
		require.NotZero(t, dropped)
		require.Equal(t, dropped, w.link("east", "west").MissedEntries)
		require.Len(t, w.texts("east"), 600-int(dropped))
	})
}

func (w *world) skip(q replicator.Skip) (federation.Skipped, error) {
	q.Remote = "east"
	return w.regions["west"].Broker.SkipEntry(w.t.Context(), orders, q)
}

func TestSkipGivesUpOneRefusedEntryDurably(t *testing.T) {
	inWorld(t, setup{configure: func(o *broker.Options) {
		if o.Region.Name == "east" {
			o.MaxMessageSize = 1 << 10
		}
	}}, func(t *testing.T, w *world) {
		large := brokertest.Message{Text: strings.Repeat("x", 32<<10)}
		receipts := w.regions["west"].Publish(orders, brokertest.Message{Text: "1"}, large, large, brokertest.Message{Text: "4"})
		w.settle()
		require.Contains(t, w.link("west", "east").Reason, "parallax admin replication skip --from west --to east "+orders.String())

		found, err := w.skip(replicator.Skip{DryRun: true})
		require.NoError(t, err)
		require.Equal(t, receipts[1].ID, found.ID())
		require.False(t, found.Skipped)
		require.Contains(t, found.Refusal, "raise maxMessageSize")
		_, err = w.skip(replicator.Skip{Only: &receipts[2].ID})
		require.ErrorContains(t, err, "only the next can be skipped")
		require.Zero(t, w.link("west", "east").DroppedEntries)

		skipped, err := w.skip(replicator.Skip{Only: new(found.ID())})
		require.NoError(t, err)
		require.True(t, skipped.Skipped)
		w.powerCut("west", crashfs.Unsynced{})
		w.settle()
		again, err := w.skip(replicator.Skip{Only: new(found.ID())})
		require.NoError(t, err)
		require.True(t, again.Gone)
		require.EqualValues(t, 1, w.link("west", "east").DroppedEntries)

		skipped, err = w.skip(replicator.Skip{})
		require.NoError(t, err)
		require.Equal(t, receipts[2].ID, skipped.ID())
		w.settle()
		require.Equal(t, []string{"1", "4"}, w.texts("east"))
		require.EqualValues(t, 2, w.link("east", "west").MissedEntries)
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
		_, err = w.skip(replicator.Skip{Force: true})
		require.ErrorContains(t, err, "owes east nothing")
	})
}

func TestSkipPassesARefusedSchema(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.writtenIn("east", "amount", "string")
		w.regions["west"].Publish(orders, brokertest.Message{Text: "1"}, w.writtenIn("west", "amount", "int"), brokertest.Message{Text: "3"})
		w.settle()
		skipped, err := w.skip(replicator.Skip{})
		require.NoError(t, err)
		require.Contains(t, skipped.Refusal, "refuses this region's schema")
		w.settle()
		require.Equal(t, []string{"1", "3"}, w.texts("east"))
	})
}

func TestSkipNeedsForceUnlessTheEntryIsTheTrouble(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.setClusters("east", "west") // east refuses the whole topic
		w.publish("west", 1, 2)
		w.settle()
		require.Equal(t, replicator.Refused, w.link("west", "east").State)
		_, err := w.skip(replicator.Skip{})
		require.ErrorContains(t, err, "is not stuck on an entry")

		_, err = w.skip(replicator.Skip{Force: true})
		require.NoError(t, err)
		w.setClusters("east", "west", "east")
		w.settle()
		require.Equal(t, []string{"2"}, w.texts("east"))
	})
}
