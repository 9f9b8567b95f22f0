package replicator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/replicator"
)

// slowly takes about ten entries of history a second.
const slowly = federation.MinBackfillRate

var smallLedgers = setup{logs: topiclog.Options{Rollover: topiclog.Rollover{MaxEntries: 10}}}

func (w *world) backfill(region string, rate int64, clusters ...string) {
	w.t.Helper()
	require.NoError(w.t, w.regions[region].Federation.SetClustersAndBackfill(w.t.Context(), namespace, clusters, rate))
}

// apart runs a test in which both regions keep all that they store, and west sends east nothing.
func apart(t *testing.T, s setup, test func(*testing.T, *world)) {
	t.Helper()
	inWorld(t, s, func(t *testing.T, w *world) {
		w.setClusters("west", "west")
		w.subscribe("west")
		w.subscribe("east")
		test(t, w)
	})
}

func (w *world) addEast(rate int64) { w.backfill("west", rate, "west", "east") }

func TestHistoryGoesAheadOfLiveEntriesAndIsNotLag(t *testing.T) {
	apart(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 200)
		time.Sleep(time.Hour)
		w.addEast(slowly)
		w.publish("west", 201, 205)
		w.settle()

		link := w.link("west", "east")
		require.Equal(t, replicator.Replicating, link.State)
		require.Contains(t, link.Reason, "backfilling")
		require.EqualValues(t, 200, link.Backfill.Entries)
		require.InDelta(t, 140, link.Backfill.Remaining, 40)
		require.Equal(t, link.Backfill.Remaining+5, link.ReplicationBacklog)
		require.InDelta(t, 5, link.LagSeconds, 1)

		time.Sleep(time.Minute)
		w.publish("west", 206, 2000) // minutes' worth at the backfill's rate
		time.Sleep(time.Second)
		require.Equal(t, numbers(1, 2000), w.texts("east"))

		w.settle()
		w.powerCut("west", crashfs.Unsynced{})
		w.settle()
		link = w.link("west", "east")
		require.Equal(t, &federation.BackfillProgress{Entries: 200}, link.Backfill)
		require.Empty(t, link.Reason)
		require.Zero(t, link.ReplicationBacklog+link.DroppedEntries+w.link("east", "west").MissedEntries)
	})
}

func TestBackfillSendsWhatARemovalLostAndNothingThatArrived(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.subscribe("west")
		w.subscribe("east")
		w.publish("west", 1, 5)
		w.loseReplies("west", "east")
		w.publish("west", 6, 10) // these arrive, and west never hears so
		time.Sleep(time.Second)
		w.cut("west", "east")
		w.publish("west", 11, 15)
		w.setClusters("west", "west")
		w.publish("west", 16, 20)
		require.Equal(t, numbers(1, 10), w.texts("east"))

		w.heal("west", "east")
		w.addEast(0)
		w.settle()
		require.Equal(t, numbers(1, 20), w.texts("east"))
	})
}

func TestBackfillHoldsHistoryAndCountsWhatWasTrimmed(t *testing.T) {
	apart(t, smallLedgers, func(t *testing.T, w *world) {
		trickle := func(first, last int) {
			for n := first; n <= last; n++ {
				w.publish("west", n, n)
				time.Sleep(time.Second)
			}
		}
		trickle(1, 35)
		w.catchUp("west")
		w.settle()
		trickle(36, 70)
		held := w.texts("west")
		require.Less(t, len(held), 70)

		w.cut("west", "east")
		w.addEast(0)
		w.settle()
		w.catchUp("west")
		w.powerCut("west", crashfs.Unsynced{})
		w.cut("west", "east")
		time.Sleep(10 * time.Minute)
		want := federation.BackfillProgress{Entries: uint64(len(held)), Remaining: uint64(len(held)), Trimmed: uint64(70 - len(held))}
		require.Equal(t, &want, w.link("west", "east").Backfill)

		w.heal("west", "east")
		time.Sleep(10 * time.Minute)
		require.Equal(t, held, w.texts("east"))
		require.Less(t, len(w.texts("west")), len(held), "the hold is released")
		require.Zero(t, w.link("west", "east").DroppedEntries+w.link("east", "west").MissedEntries)
	})
}

func TestTopicsShareOneBackfillRate(t *testing.T) {
	const topics, each, size, rate = 40, 10, 1000, 20 << 10
	apart(t, setup{}, func(t *testing.T, w *world) {
		for i := range topics {
			name := names.Topic{Domain: names.Persistent, Namespace: namespace, Local: fmt.Sprint("t", i)}
			require.NoError(t, w.regions["west"].Broker.CreateSubscription(t.Context(), name, "keep", earliest, nil))
			w.regions["west"].Publish(name, slices.Repeat([]brokertest.Message{{Text: strings.Repeat("x", size)}}, each)...)
		}
		report := func() federation.BackfillReport {
			reports, err := w.regions["west"].Broker.Backfills(t.Context(), namespace)
			require.NoError(t, err)
			return reports["east"]
		}
		w.addEast(rate)
		time.Sleep(10 * time.Second)
		r := report()
		require.Equal(t, topics, r.Topics)
		require.InEpsilon(t, 10*rate/size, r.Entries-r.Remaining, 0.15)

		w.addEast(federation.UnlimitedBackfill) // asking again changes only the rate
		time.Sleep(time.Second)
		require.Equal(t, federation.BackfillReport{BackfillProgress: federation.BackfillProgress{Entries: topics * each}, Topics: topics}, report())
	})
}

func TestBackfillFindsATopicThatWasNotLoaded(t *testing.T) {
	apart(t, setup{}, func(t *testing.T, w *world) {
		a, b := w.writtenIn("west", "a", "int"), w.writtenIn("west", "a", "string")
		w.writtenIn("east", "e", "int")
		w.regions["west"].Publish(orders, a, brokertest.Message{Text: "private", To: []string{"__local__"}}, b, a)
		require.NoError(t, w.regions["west"].Broker.Close(t.Context()))
		w.addEast(0)
		w.regions["west"].Restart()
		w.settle()
		w.requireDecodable("east", a, b, a)
	})
}

func TestHistoryThatIsNotForThePeerCreatesNoTopic(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.setClusters("west", "west")
		w.regions["west"].Publish(orders, brokertest.Message{Text: "private", To: []string{"west"}})
		w.addEast(0)
		w.settle()
		require.False(t, w.exists("east"))
		require.Equal(t, &federation.BackfillProgress{Entries: 1}, w.link("west", "east").Backfill)
	})
}

func TestAnOrderIsObeyedOnce(t *testing.T) {
	allow := func(w *world, clusters ...string) {
		require.NoError(w.t, w.regions["west"].Federation.UpdateTenant(w.t.Context(), federation.Tenant{Name: namespace.Tenant, AllowedClusters: clusters}))
		w.settle()
	}
	t.Run("tenant's list", func(t *testing.T) {
		apart(t, setup{}, func(t *testing.T, w *world) {
			w.publish("west", 1, 200)
			w.addEast(slowly)
			w.settle()
			allow(w, "west")
			got := w.texts("east")
			require.EqualValues(t, 200-len(got), w.stats("west").ReplicationDropped["east"])
			allow(w, "west", "east")
			w.publish("west", 201, 201)
			time.Sleep(time.Minute)
			require.Equal(t, append(got, "201"), w.texts("east"))
		})
	})
	t.Run("topic's list", func(t *testing.T) {
		apart(t, setup{}, func(t *testing.T, w *world) {
			config := w.regions["west"].Federation
			require.NoError(t, config.SetTopicClusters(t.Context(), orders, []string{"west"}))
			w.publish("west", 1, 5)
			w.addEast(0)
			w.settle()
			require.NoError(t, config.SetTopicClusters(t.Context(), orders, nil))
			w.publish("west", 6, 6)
			w.settle()
			require.Equal(t, []string{"6"}, w.texts("east"))
		})
	})
}

func TestBackfillUnderControls(t *testing.T) {
	t.Run("pause and limit", func(t *testing.T) {
		apart(t, setup{}, func(t *testing.T, w *world) {
			w.publish("west", 1, 100)
			w.control(policy.LinkControls{Paused: new(true), Limit: &policy.OwedLimit{Bytes: 2000, Action: policy.OwedDrop}})
			w.addEast(0)
			w.publish("west", 101, 101)
			time.Sleep(5 * time.Minute)
			require.Empty(t, w.texts("east"))
			link := w.link("west", "east")
			require.Equal(t, replicator.Paused, link.State)
			require.EqualValues(t, 101, link.ReplicationBacklog)

			w.control(policy.LinkControls{})
			w.settle()
			require.Equal(t, numbers(1, 101), w.texts("east"))
		})
	})
	t.Run("TTL", func(t *testing.T) {
		apart(t, setup{configure: rarelySwept}, func(t *testing.T, w *world) {
			w.publish("west", 1, 10)
			time.Sleep(time.Hour)
			w.publish("west", 11, 15)
			impose(w, "west", policy.RuleMessageTTL, 30*time.Minute)
			w.addEast(0)
			w.settle()
			require.Equal(t, numbers(11, 15), w.texts("east"))
			link := w.link("west", "east")
			require.Equal(t, &federation.BackfillProgress{Entries: 15, Expired: 10}, link.Backfill)
			require.Zero(t, link.DroppedEntries+w.link("east", "west").MissedEntries)
		})
	})
	t.Run("skip", func(t *testing.T) {
		smallInEast := func(o *broker.Options) {
			if o.Region.Name == "east" {
				o.MaxMessageSize = 1000
			}
		}
		apart(t, setup{configure: smallInEast}, func(t *testing.T, w *world) {
			w.regions["west"].Publish(orders, brokertest.Message{Text: "1"}, brokertest.Message{Text: "private", To: []string{"west"}},
				brokertest.Message{Text: strings.Repeat("x", 100_000)}, brokertest.Message{Text: "2"})
			w.addEast(0)
			w.publish("west", 3, 3)
			w.settle()
			require.Equal(t, []string{"1"}, w.texts("east"))
			require.Equal(t, replicator.Refused, w.link("west", "east").State)

			_, err := w.skip(replicator.Skip{Remote: "east"})
			require.NoError(t, err)
			w.settle()
			require.Equal(t, numbers(1, 3), w.texts("east"))
			require.EqualValues(t, 1, w.link("west", "east").DroppedEntries)
		})
	})
}

func TestBackfillStartsAgainForAWipedPeer(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.subscribe("west")
		w.publish("west", 1, 20) // passed over at first, since east has them
		w.settle()
		w.setClusters("west", "west")
		w.publish("west", 21, 200)
		w.addEast(slowly)
		w.settle()
		require.Positive(t, w.link("west", "east").Backfill.Remaining)
		w.wipe("east")
		time.Sleep(time.Minute)
		require.Equal(t, numbers(1, 200), w.texts("east"))
	})
}
