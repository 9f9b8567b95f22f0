package topiclog_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/offload"
	"parallax/ledger/offload/offloadtest"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
	"parallax/topology"
)

var ledgerBytes = uint64(perLedger * len(body(0)))

func TestLedgersMoveBySizeAndByAgeAndLeaveTheBookiesAfterTheLag(t *testing.T) {
	withTier(t, topiclog.OffloadPolicy{Bytes: int64(2 * ledgerBytes), Age: 3 * lag, Lag: lag}, func(r *tiered) {
		b := r.broker().add(2)
		require.Equal(r, "bb", b.places())
		require.Equal(r, "22bb", b.add(2).places())
		require.Equal(r, "22bb", b.after(lag-time.Second).places())
		require.Equal(r, "oobb", b.after(time.Second).places())
		u := b.Usage()
		require.Equal(r, [3]uint64{4 * ledgerBytes, 2 * ledgerBytes, 2 * ledgerBytes}, [3]uint64{u.Bytes, u.CopyBytes, u.OffloadedBytes})
		b.collect()
		require.Equal(r, 2, r.onBookie())
		require.Len(r, recorded(r, r.env.Meta), 3, "with the open one")

		require.Equal(r, "oo22", b.after(2*lag).places())
		r.policy.Store(&topiclog.OffloadPolicy{Lag: -1})
		require.Equal(r, "oo22", b.after(2*lag).restart().places())
		require.EqualValues(r, 4, r.objects.Calls(offloadtest.Begin))
	})
}

func TestEveryKindOfReadGoesThroughToObjectsInPagesToo(t *testing.T) {
	const ledgers = 110
	withTier(t, onDemand, func(r *tiered) {
		b, began := r.broker(), time.Now()
		for range ledgers {
			for range perLedger {
				b.publish(1)
				time.Sleep(time.Millisecond)
			}
		}
		want := requireIntact(r, b.Log)
		require.NoError(r, b.Offload(r.Context(), b.Next()))
		b = b.after(0).after(lag).restart()
		require.Equal(r, strings.Repeat("o", ledgers), b.places())
		b.collect()
		require.Zero(r, r.onBookie())
		require.Len(r, r.objects.Keys(), ledgers)
		require.Equal(r, want, requireIntact(r, b.Log))

		found, err := b.FirstSince(r.Context(), 0, began.Add(13*time.Millisecond))
		require.NoError(r, err)
		require.EqualValues(r, 13, found)
		found, ok, err := b.FindOrigin(r.Context(), func(entry.Route) bool { return true }, want[402].ID)
		require.NoError(r, err)
		require.True(r, ok)
		require.EqualValues(r, 402, found)
		headers, err := b.Read(r.Context(), 7, topiclog.Limit{Entries: 1, HeadersOnly: true}, nil)
		require.NoError(r, err)
		require.Equal(r, entry.Head(want[7].Entry), []byte(headers[0].Entry))
		_, err = b.Read(r.Context(), 7, topiclog.Limit{CachedOnly: true}, nil)
		require.ErrorIs(r, err, topiclog.ErrUncached)
		for _, stored := range listKeys(r, r.env.Meta, "topics/") {
			require.NotContains(r, string(stored.Value), `{"format":1`, "a build that would drop the objects must refuse it")
		}

		ackBelow(b.Cursors()[0], 3*perLedger) // which stay in their page
		b.after(0).collect()
		require.Len(r, r.objects.Keys(), ledgers-3)
		requireIntact(r, b.Log)
	})
}

func TestRequestIsStoredAndOutlastsItsBrokerAndTheStoresAbsence(t *testing.T) {
	withTier(t, onDemand, func(r *tiered) {
		b := r.broker().add(3)
		require.Equal(r, topiclog.OffloadStatus{First: b.IDAt(0)}, b.OffloadStatus())
		r.objects.Intercept(offloadtest.Down)
		require.NoError(r, b.Offload(r.Context(), 2*perLedger+1))
		status := b.after(10 * time.Minute).OffloadStatus()
		require.ErrorIs(r, status.Err, offloadtest.ErrDown)
		require.True(r, status.Requested)
		require.Equal(r, [2]uint64{2, 2 * ledgerBytes}, [2]uint64{uint64(status.Waiting), status.WaitingBytes})
		require.InDelta(r, 15, r.objects.Calls(offloadtest.Begin), 2, "about one a minute")
		require.Less(r, b.meta.commits.Load(), int64(20), "and a retry writes no metadata")

		b = b.restart()
		r.objects.Intercept(nil)
		require.Equal(r, "22b", b.after(time.Minute).places())
		require.Equal(r, topiclog.OffloadStatus{Offloaded: 2, Bytes: 2 * ledgerBytes, First: b.IDAt(2 * perLedger)}, b.OffloadStatus())
	})
}

func TestOffloadingNeedsAStoreAndTheFormatLevel(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		gate := topology.NewGate(topology.Level1)
		b := r.broker(func(o *topiclog.Options) { o.Formats = gate }).add(1)
		require.ErrorContains(r, b.Offload(r.Context(), b.Next()), "finalize")
		require.Equal(r, "b", b.after(lag).places())
		require.Zero(r, b.OffloadStatus().Waiting)
		require.Contains(r, string(listKeys(r, r.env.Meta, "topics/")[0].Value), `{"format":1`)
		gate.Raise(topology.Level2)
		require.Equal(r, "o2", b.after(0).after(lag).add(1).places())

		memory := open(r, b.bundle, names.Topic{Domain: names.NonPersistent, Namespace: names.Default, Local: "m"})
		require.Equal(r, fault.NotAllowed, fault.KindOf(memory.Offload(r.Context(), 0)))
		require.Zero(r, memory.OffloadStatus().Waiting)

		b = b.restart(func(o *topiclog.Options) { o.Offload.Tier = nil })
		require.Equal(r, fault.Precondition, fault.KindOf(b.Offload(r.Context(), b.Next())))
		require.Equal(r, "o2", b.after(2*lag).places())
		require.ErrorContains(r, b.tryRead(0), "no tiered storage")
		require.NoError(r, b.tryRead(perLedger))
	})
}

func TestUploadHoldsItsLedgerAndAFailedOneDoesNot(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		r.objects.Intercept(at(offloadtest.Complete, offloadtest.Hung))
		b := r.broker().add(2)
		defer b.runCollector()()
		ackBelow(b.Cursors()[0], b.Next())
		b.after(time.Minute).requireBounds(0, 2*perLedger)
		b.collect()
		require.Equal(r, 1, r.objects.Unfinished(), "it is not collected under its writer")

		b.after(2*time.Minute).requireBounds(2*perLedger, 2*perLedger)
		require.Zero(r, r.objects.Unfinished())
		require.NoError(r, b.OffloadStatus().Err)
	})
}

func TestLedgerThatCannotBeUploadedHoldsUpNoOther(t *testing.T) {
	withTier(t, onDemand, func(r *tiered) {
		b := r.broker().add(3)
		defer b.runCollector()()
		var first string
		r.objects.Intercept(at(offloadtest.Complete, func(_ context.Context, _ offloadtest.Op, key string) error {
			if first == "" || first == key {
				first = key
				return offloadtest.ErrDown
			}
			return nil
		}))
		require.NoError(r, b.Offload(r.Context(), b.Next()))
		require.Equal(r, "b22", b.after(time.Minute).places())
		r.objects.Intercept(nil)
		require.Equal(r, "222", b.after(2*time.Minute).places())
		require.Zero(r, r.objects.Unfinished())
	})
}

func TestBookiesKeepALedgerUntilItsObjectIsSoundAndACheckpointCoversIt(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		b := r.broker().add(3)
		time.Sleep(lag)
		require.NoError(r, b.store.Sweep(r.Context()))
		synctest.Wait()
		require.Equal(r, "222", b.places(), "there is no checkpoint")

		r.objects.Intercept(offloadtest.Down)
		require.Equal(r, "222", b.after(0).after(lag).places())
		before := r.objects.Keys()
		r.objects.Change(before[0], offloadtest.Flip)
		r.objects.Change(before[1], gone)
		r.objects.Intercept(nil)
		require.Equal(r, "22o", b.after(2*time.Minute).places(), "the new objects have a lag of their own")
		b = b.after(lag).restart()
		b.collect()
		require.Equal(r, "ooo", b.places())
		require.Len(r, requireIntact(r, b.Log), 3*perLedger)
		require.Len(r, r.objects.Keys(), 3)
		require.NotContains(r, r.objects.Keys(), before[0])
	})
}

func TestEitherCopyServesWhileTheOtherFails(t *testing.T) {
	for name, c := range map[string]struct {
		bookiesFirst bool
		fail         func(*tierBroker)
		uploads      int
	}{
		"store down":   {false, func(b *tierBroker) { b.r.objects.Intercept(offloadtest.Down) }, 2},
		"store hung":   {false, func(b *tierBroker) { b.r.objects.Intercept(offloadtest.Hung) }, 2},
		"damaged":      {false, func(b *tierBroker) { b.r.objects.Change(b.r.objects.Keys()[0], offloadtest.Flip) }, 3},
		"bookies down": {true, func(b *tierBroker) { b.bookie.down.Store(true) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withTier(t, topiclog.OffloadPolicy{Lag: lag, BookiesFirst: c.bookiesFirst}, func(r *tiered) {
				b := r.broker().add(2).restart()
				requireIntact(r, b.Log)
				require.Equal(r, c.bookiesFirst, b.tier.Stats().Reads.Done == 0)
				require.Zero(r, b.store.OffloadFallbacks())

				c.fail(b)
				began := time.Now()
				require.Len(r, requireIntact(r, b.Log), 2*perLedger)
				require.LessOrEqual(r, time.Since(began), 2*time.Second)
				require.EqualValues(r, 1, b.store.OffloadFallbacks(), "then the other is asked first")
				require.Equal(r, "22", b.after(time.Minute).places())
				require.Equal(r, c.uploads, r.objects.Calls(offloadtest.Begin))
			})
		})
	}
}

func TestSlowStoreServesWhenTheBookiesDoNot(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		b := r.broker().add(1).restart()
		b.bookie.down.Store(true)
		r.objects.Intercept(func(context.Context, offloadtest.Op, string) error { time.Sleep(10 * time.Second); return nil })
		require.Len(r, requireIntact(r, b.Log), perLedger)
	})
}

func TestOnlyCopyThatIsDamagedIsAnErrorUntilItIsPutBack(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		b := r.broker().add(2).after(lag).restart()
		key := r.objects.Keys()[0]
		r.objects.Change(key, offloadtest.Flip)
		for range 3 {
			err := b.tryRead(0)
			require.ErrorIs(r, err, offload.ErrDamaged)
			require.ErrorIs(r, err, topiclog.ErrOffloaded)
			require.ErrorContains(r, err, key)
			require.Equal(r, 1, b.after(time.Minute).OffloadStatus().Damaged)
			b.collect()
		}
		require.EqualValues(r, 1, b.tier.Stats().Verifications.Failures)
		require.NoError(r, b.tryRead(perLedger))

		r.objects.Change(key, offloadtest.Flip)
		require.Len(r, requireIntact(r, b.Log), 2*perLedger)
		require.Zero(r, b.after(5*time.Minute).OffloadStatus().Damaged)
	})
}

func TestTopicLoadsTakesMessagesAndClosesWhileTheStoreHangs(t *testing.T) {
	withTier(t, atOnce, func(r *tiered) {
		b := r.broker().add(1).after(lag).add(2)
		r.objects.Intercept(offloadtest.Hung)
		b.kill()
		began := time.Now()
		b = r.broker().add(1)
		require.Equal(r, "o22b", b.places())
		require.NoError(r, b.Close(r.Context()))
		require.Zero(r, time.Since(began))

		b.owner = open(r, b.bundle, topic)
		_, err := b.TotalsBefore(topiclog.Impatient(r.Context()), 1)
		require.ErrorIs(r, err, topiclog.ErrOffloaded)
		require.Equal(r, 2*time.Second, time.Since(began))

		l, err := b.bundle.Open(r.Context(), topic, false)
		require.NoError(r, err)
		began = time.Now()
		_, err = l.Read(r.Context(), perLedger, topiclog.Limit{}, nil) // as a replay does
		require.NoError(r, err)
		require.Zero(r, time.Since(began))
	})
}

func TestFormerOwnerHarmsNothingAtAnyMoment(t *testing.T) {
	for _, moment := range []offloadtest.Op{offloadtest.Begin, offloadtest.Complete, offloadtest.Answer, offloadtest.Get} {
		t.Run(string(moment), func(t *testing.T) {
			withTier(t, topiclog.OffloadPolicy{}, func(r *tiered) {
				paused := make(chan struct{})
				r.objects.Intercept(at(moment, func(context.Context, offloadtest.Op, string) error { <-paused; return nil }))
				former := r.broker().add(2).after(0)
				r.objects.Intercept(nil)
				b := r.broker().after(0)
				b.collect()
				keys := r.objects.Keys()
				require.Len(r, keys, 2)

				close(paused)
				time.Sleep(lag)
				require.ErrorIs(r, <-former.failed, topology.ErrConflict)
				former.collect()
				require.Equal(r, keys, r.objects.Keys())
				require.Zero(r, r.objects.Unfinished())
				require.Equal(r, "oo", b.places())
				require.Len(r, requireIntact(r, b.Log), 2*perLedger)
			})
		})
	}
}

func TestNothingIsUploadedBeforeItsAttemptIsStored(t *testing.T) {
	withTier(t, onDemand, func(r *tiered) {
		b := r.broker().add(1)
		b.meta.goAway()
		r.policy.Store(&atOnce)
		require.NoError(r, b.store.Sweep(r.Context()))
		time.Sleep(lag)
		require.Zero(r, r.objects.Calls(offloadtest.Begin))
		b.meta.heal()
		require.Equal(r, "2", b.after(2*time.Minute).places())
	})
}

func TestRetentionAndDeletionRemoveObjectsOnceTheStoreAnswers(t *testing.T) {
	withTier(t, topiclog.OffloadPolicy{}, func(r *tiered) {
		b := r.broker()
		defer b.runCollector()()
		b.Retain(topiclog.Retention{Time: 3 * lag, Bytes: -1})
		b.add(2).after(2 * lag).add(1)
		ackBelow(b.Cursors()[0], b.Next())
		require.Equal(r, "ooo", b.after(0).places())
		require.Equal(r, "o", b.after(lag).after(time.Minute).places())
		require.Len(r, r.objects.Keys(), 1)

		r.objects.Intercept(offloadtest.Down)
		require.NoError(r, b.Delete(r.Context(), nil))
		b.owner = open(r, b.bundle, topic)
		b.cursor("all", 0)
		b.add(2).after(lag)
		r.objects.Intercept(nil)
		require.Equal(r, "oo", b.after(3*time.Minute).places())
		require.Len(r, r.objects.Keys(), 2, "those of the name's next topic")
	})
}

func TestKeptLogKeepsItsObjectsUnderAnyName(t *testing.T) {
	withTier(t, topiclog.OffloadPolicy{}, func(r *tiered) {
		b := r.broker().add(2).after(0)
		defer b.runCollector()()
		keep := func(deletion string) topiclog.Kept {
			require.NoError(r, b.Keep(r.Context(), nil, topiclog.Keeping{Deletion: deletion}))
			b.collect()
			kept, err := b.store.Kept(r.Context(), names.Default)
			require.NoError(r, err)
			return kept[len(kept)-1]
		}
		other := logtest.Topic("u")
		require.NoError(r, b.bundle.Restore(r.Context(), keep("1"), other, unrevised))
		b.owner = open(r, b.bundle, other)
		b.add(1).after(0).collect()
		require.Equal(r, "ooo", b.places())
		require.Len(r, requireIntact(r, b.Log), 3*perLedger)

		_, err := b.store.Purge(r.Context(), keep("2"))
		require.NoError(r, err)
		time.Sleep(time.Minute)
		require.Empty(r, r.objects.Keys())
	})
}

func TestNoObjectIsCollectedInDoubt(t *testing.T) {
	for want, spoil := range map[string]func(r *tiered) topology.Op{
		"damaged": func(*tiered) topology.Op { return topology.Put("topics/a/b/00000000/c", []byte("?"), 0) },
		"not that of the region": func(r *tiered) topology.Op {
			return topology.Delete(topology.RegionKey, listKeys(r, r.env.Meta, topology.RegionKey)[0].Version)
		},
		"": func(r *tiered) topology.Op {
			return topology.Restoration{Stage: topology.StageHeld, Former: []string{r.region.Identity}}.Put(0)
		},
	} {
		withTier(t, atOnce, func(r *tiered) {
			b := r.broker().add(1)
			require.NoError(r, b.Delete(r.Context(), nil))
			// It happens in the middle of the pass.
			r.objects.Intercept(at(offloadtest.List, func(ctx context.Context, _ offloadtest.Op, _ string) error {
				_, err := r.env.Meta.Commit(ctx, spoil(r))
				return err
			}))
			err := b.collector.Collect(r.Context())
			r.objects.Intercept(nil)
			require.Len(r, r.objects.Keys(), 1)
			if want != "" {
				require.ErrorContains(r, err, want)
				return
			}
			require.NoError(r, err)
			orphans, err := b.collector.Orphans(r.Context())
			require.NoError(r, err)
			require.Len(r, orphans, 1)
			defer b.runCollector()()
			time.Sleep(lag)
			require.Len(r, r.objects.Keys(), 1)
			require.NoError(r, topology.ReleaseCollection(r.Context(), r.env.Meta))
			time.Sleep(2 * time.Minute)
			require.Empty(r, r.objects.Keys())
		})
	}
}

func TestTwoRegionsOfOneNameShareABucketUnharmed(t *testing.T) {
	withTier(t, topiclog.OffloadPolicy{}, func(r *tiered) {
		twin := &tiered{T: r.T, env: logtest.New(r, manual(0)), objects: r.objects}
		twin.policy.Store(r.policy.Load())
		var err error
		twin.region, err = topology.InitRegion(r.Context(), twin.env.Meta, logtest.Region)
		require.NoError(r, err)
		b, other := r.broker().add(2).after(0).restart(), twin.broker().add(3).after(0)
		require.Len(r, r.objects.Keys(), 5)
		require.NoError(r, other.Delete(r.Context(), nil))
		other.collect()
		b.collect()
		require.Len(r, r.objects.Keys(), 2)
		require.Len(r, requireIntact(r, b.Log), 2*perLedger)
	})
}
