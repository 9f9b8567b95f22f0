package replicator_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/ledger/topiclog"
	"parallax/replicator"
)

// rarelySwept leaves only what happens between sweeps.
func rarelySwept(o *broker.Options) { o.SweepInterval = 24 * time.Hour }

func impose[T comparable](w *world, region string, rule policy.Rule[T], value T) {
	w.t.Helper()
	require.NoError(w.t, w.regions[region].Federation.Customize(w.t.Context(), federation.OfTenant(namespace.Tenant),
		func(c *federation.Custom) error { return rule.Set(&c.Overrides, value) }))
}

func (w *world) subscribe(region string) {
	w.t.Helper()
	require.NoError(w.t, w.regions[region].Broker.CreateSubscription(w.t.Context(), orders, "keep", earliest, nil))
}

func (w *world) catchUp(region string) {
	w.t.Helper()
	require.NoError(w.t, w.regions[region].Broker.Seek(w.t.Context(), orders, "keep", subscription.Target{Time: time.Now()}))
}

func (w *world) stats(region string) topic.Stats {
	w.t.Helper()
	stats, err := w.regions[region].Broker.Stats(w.t.Context(), orders)
	require.NoError(w.t, err)
	return stats
}

// publishBytes sends messages whose entries have a little over 1,000 bytes each.
func (w *world) publishBytes(region string, messages int) {
	w.t.Helper()
	batch := make([]brokertest.Message, messages)
	for i := range batch {
		batch[i].Text = strings.Repeat("x", 1000)
	}
	w.regions[region].Publish(orders, batch...)
}

func (w *world) refusal(region string) error {
	p, err := w.regions[region].Producer(orders)
	if err == nil {
		p.Close()
	}
	return err
}

func TestTTLGivesUpWhatIsOwedAndCountsItOnce(t *testing.T) {
	inWorld(t, setup{logs: trimAtOnce, configure: showing(10)}, func(t *testing.T, w *world) {
		w.subscribe("east")
		impose(w, "west", policy.RuleMessageTTL, time.Minute)
		w.publish("west", 1, 1)
		w.settle()
		w.cut("west", "east")
		w.publish("west", 2, 4)
		w.regions["west"].Publish(orders, brokertest.Message{Text: "not owed", To: []string{"west"}})
		time.Sleep(40 * time.Second)
		w.publish("west", 5, 6)
		time.Sleep(55 * time.Second)

		link := w.link("west", "east")
		require.EqualValues(t, 3, link.MsgExpiredCount)
		require.EqualValues(t, 2, link.ReplicationBacklog)
		require.InDelta(t, 55, link.LagSeconds, 0.01)
		require.Equal(t, numbers(5, 6), w.texts("west"), "what has expired holds no storage")
		w.requireMetrics("west", map[string]float64{"parallax_link_dropped_entries_total" + acmeToEast: 3})

		w.powerCut("west", crashfs.Unsynced{})
		w.settle()
		require.Equal(t, []string{"1", "5", "6"}, w.texts("east"))
		require.EqualValues(t, 3, w.link("west", "east").DroppedEntries)
		require.EqualValues(t, 3, w.link("east", "west").MissedEntries)
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
	})
}

func TestPeerThatReturnsBetweenSweepsGetsNothingExpired(t *testing.T) {
	inWorld(t, setup{configure: rarelySwept}, func(t *testing.T, w *world) {
		impose(w, "west", policy.RuleMessageTTL, time.Minute)
		w.cut("west", "east")
		w.publish("west", 1, 3)
		time.Sleep(2 * time.Minute)
		w.heal("west", "east")
		w.settle()
		require.Zero(t, w.link("west", "east").MsgOutCount)
		require.Zero(t, w.link("west", "east").ReplicationBacklog)

		w.publish("west", 4, 5)
		w.settle()
		require.Equal(t, numbers(4, 5), w.texts("east"))
		require.EqualValues(t, 3, w.link("west", "east").DroppedEntries)
	})
}

func TestExpiryIsLocalAndGoesByAppendTime(t *testing.T) {
	inWorld(t, setup{logs: topiclog.Options{CacheBytes: 1}, configure: showing(10)}, func(t *testing.T, w *world) {
		w.subscribe("west")
		w.subscribe("east")
		impose(w, "west", policy.RuleMessageTTL, 2*time.Minute)
		w.publish("west", 1, 3) // with a publish time in 1970
		time.Sleep(time.Minute)
		w.publish("east", 4, 5)
		w.regions["west"].Restart()
		time.Sleep(40 * time.Second)
		require.EqualValues(t, 5, w.stats("west").Subscriptions["keep"].MsgBacklog)

		time.Sleep(time.Minute)
		require.EqualValues(t, 2, w.stats("west").Subscriptions["keep"].MsgBacklog)
		require.EqualValues(t, 5, w.stats("east").Subscriptions["keep"].MsgBacklog)
		w.requireMetrics("west", map[string]float64{
			"parallax_subscription_expired_entries_total{namespace=acme/global,subscription=keep,topic=" + orders.String() + "}": 3,
		})
	})
}

func TestQuotaCutsProducersOffAndLetsThemBack(t *testing.T) {
	for action, kind := range map[policy.QuotaAction]fault.Kind{policy.HoldProducers: fault.QuotaHold, policy.FailProducers: fault.QuotaExceeded} {
		for by, set := range map[string]func(*world){
			"size": func(w *world) {
				impose(w, "west", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 5000, Action: action})
			},
			"age": func(w *world) {
				impose(w, "west", policy.RuleAgeQuota, policy.BacklogQuota[time.Duration]{Limit: time.Minute, Action: action})
			},
		} {
			t.Run(string(action)+" by "+by, func(t *testing.T) {
				inWorld(t, setup{regions: []string{"west"}, configure: rarelySwept}, func(t *testing.T, w *world) {
					w.subscribe("west")
					set(w)
					p, err := w.regions["west"].Producer(orders)
					require.NoError(t, err)
					p.Send(brokertest.Message{Text: "within the quota"})
					time.Sleep(2 * time.Minute)
					require.False(t, p.Dismissed())

					p.Send(brokertest.Message{Text: strings.Repeat("x", 5000)})
					time.Sleep(time.Second)
					require.True(t, p.Dismissed())
					require.Len(t, p.Receipts(), 2)
					require.Contains(t, w.stats("west").ProducersBlocked, `subscription "keep"`)
					w.requireMetrics("west", map[string]float64{"parallax_topics_blocked{namespace=acme/global}": 1})

					w.regions["west"].Restart()
					require.Equal(t, kind, fault.KindOf(w.refusal("west")))
					w.catchUp("west")
					require.NoError(t, w.refusal("west"))
					require.Empty(t, w.stats("west").ProducersBlocked)
				})
			})
		}
	}
}

func TestEvictionSparesWhatIsOwedToAPeer(t *testing.T) {
	inWorld(t, setup{logs: trimAtOnce}, func(t *testing.T, w *world) {
		w.subscribe("west")
		w.subscribe("east")
		w.cut("west", "east")
		impose(w, "west", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 10_000, Action: policy.EvictBacklog})
		impose(w, "west", policy.RuleAgeQuota, policy.BacklogQuota[time.Duration]{Limit: time.Minute, Action: policy.EvictBacklog})
		for range 3 {
			w.publishBytes("west", 10)
			w.settle()
		}
		keep := w.stats("west").Subscriptions["keep"]
		require.EqualValues(t, 8, keep.MsgBacklog, "as many as fit in nine tenths")
		require.EqualValues(t, 22, keep.TotalMsgEvicted)

		time.Sleep(2 * time.Minute)
		require.Zero(t, w.stats("west").Subscriptions["keep"].MsgBacklog)
		impose(w, "west", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 10_000, Action: policy.FailProducers})
		require.NoError(t, w.refusal("west"), "what is owed is no backlog")
		w.heal("west", "east")
		w.settle()
		require.Len(t, w.texts("east"), 30)
	})
}

func TestRegionPastItsQuotaRefusesLinksAndLosesNothing(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.subscribe("east")
		impose(w, "east", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 500, Action: policy.HoldProducers})
		w.publish("west", 1, 20)
		w.settle()
		w.publish("west", 21, 22)
		w.settle()
		link := w.link("west", "east")
		require.Equal(t, replicator.Refused, link.State)
		require.Contains(t, link.Reason, "backlog quota of 500 bytes in cluster east")
		require.EqualValues(t, 2, link.ReplicationBacklog)

		w.catchUp("east")
		w.settle()
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
		require.Equal(t, numbers(1, 22), w.texts("east"))
	})
}

func TestRegionsThatOweMoreThanATenantsCapDoNotWaitForEachOther(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.cut("west", "east")
		w.cut("east", "west")
		for _, region := range w.names {
			impose(w, region, policy.RuleTenantStorageCap, 5000)
			w.publishBytes(region, 10)
			w.settle()
			require.NoError(t, w.refusal(region), "what is only owed does not count")
		}
		w.heal("west", "east")
		w.heal("east", "west")
		w.settle()
		for region, peer := range map[string]string{"west": "east", "east": "west"} {
			require.NoError(t, w.refusal(region))
			require.EqualValues(t, 10, w.link(region, peer).MsgInCount)
		}
	})
}

func TestRetentionIsInForceFromLoading(t *testing.T) {
	inWorld(t, setup{regions: []string{"west"}, logs: trimAtOnce}, func(t *testing.T, w *world) {
		impose(w, "west", policy.RuleRetention, policy.Retention{Time: time.Minute, Bytes: policy.Unlimited})
		w.publish("west", 1, 2)
		w.settle()
		w.powerCut("west", crashfs.Unsynced{})
		w.settle()
		require.Equal(t, numbers(1, 2), w.texts("west"))
		time.Sleep(time.Minute)
		require.Empty(t, w.texts("west"))
	})
}

func TestEveryEntryArrivesOrIsMissedUnderATTL(t *testing.T) {
	inWorld(t, setup{configure: func(o *broker.Options) { o.SweepInterval, o.Defaults.Inactivity.Delete = time.Second, false }}, func(t *testing.T, w *world) {
		const last = 120
		w.subscribe("east")
		impose(w, "west", policy.RuleMessageTTL, 3*time.Second)
		random := rand.New(rand.NewPCG(1, 1))
		for n := 1; n <= last; n++ {
			w.publish("west", n, n)
			time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
			switch random.IntN(20) {
			case 0, 1:
				w.cut("west", "east")
			case 2:
				w.net.change("west", "east", func(l *line) { l.deaf = true })
			case 3:
				w.powerCut("west", crashfs.Unsynced{})
			case 4, 5:
				w.heal("west", "east")
			}
		}
		w.heal("west", "east")
		time.Sleep(time.Minute)

		arrived, missed := w.texts("east"), w.link("east", "west").MissedEntries
		require.NotEmpty(t, arrived)
		require.NotZero(t, missed)
		require.Len(t, arrived, last-int(missed))
		inOrder := slices.DeleteFunc(numbers(1, last), func(n string) bool { return !slices.Contains(arrived, n) })
		require.Equal(t, inOrder, arrived)
		require.GreaterOrEqual(t, w.link("west", "east").DroppedEntries, missed)
		require.Zero(t, w.link("west", "east").ReplicationBacklog)
	})
}
