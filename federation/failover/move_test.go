package failover_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/federation/status/tally"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func switchover(to string) failover.Request {
	return failover.Request{Namespace: orders, Cause: federation.BySwitchover, To: to}
}

func failOver(to string) failover.Request {
	return failover.Request{Namespace: orders, Cause: federation.ByFailover, To: to}
}

func forced(q failover.Request) failover.Request {
	q.Force = true
	return q
}

func (r *region) moves(q failover.Request, to string) failover.Result {
	t := r.world.t
	t.Helper()
	result, err := r.Move(t.Context(), q, nil)
	require.NoError(t, err)
	require.True(t, result.Moved, result.Needless)
	require.Equal(t, to, result.Active.Region)
	return result
}

func (r *region) leaves(q failover.Request, why string) {
	t := r.world.t
	t.Helper()
	result, err := r.Move(t.Context(), q, nil)
	require.NoError(t, err)
	require.False(t, result.Moved)
	require.Contains(t, result.Needless, why)
}

func (r *region) refuses(q failover.Request, why string) {
	t := r.world.t
	t.Helper()
	before := r.config.View().LastMove(orders)
	_, err := r.Move(t.Context(), q, nil)
	require.ErrorContains(t, err, why)
	require.Equal(t, before, r.config.View().LastMove(orders))
}

func lagging(entries uint64, seconds float64, state tally.State) tally.Link {
	return tally.Link{Figures: tally.Figures{Backlog: entries, LagSeconds: seconds}, States: map[tally.State]int{state: 1}}
}

func exposedBy(cause federation.Exposure) []federation.Protection {
	topic := names.Topic{Domain: names.Persistent, Namespace: orders, Local: "t"}
	return []federation.Protection{
		{Topic: topic, Subscription: "safe", Protected: true, PendingAcks: 3},
		{Topic: topic, Subscription: "audit", Cause: cause, Reason: "it is " + string(cause), PendingAcks: 1},
	}
}

func TestASwitchoverDoesItsSlowWorkBeforeTheHold(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		caughtUp := time.Now().Add(time.Minute)
		w.west.set(func(f *fake) {
			f.link = func() tally.Link {
				left := max(time.Until(caughtUp), 0)
				return lagging(uint64(left.Milliseconds())+5, left.Seconds(), tally.Replicating)
			}
			f.onDeliver = func(context.Context) error {
				if time.Until(caughtUp) > time.Second || w.east.active() != "west" {
					return errors.New("too early")
				}
				return nil
			}
		})
		var stages []failover.Stage
		r, err := w.north.Move(t.Context(), switchover("east"), func(s failover.Step) { stages = append(stages, s.Stage) })
		require.NoError(t, err)
		require.Equal(t, []failover.Stage{failover.Checking, failover.Draining, failover.Holding, failover.Telling}, slices.Compact(stages))
		require.Equal(t, []string{"west checks", "west holds for 18s", "west delivers to east", "west releases with east active"}, w.takeEvents())
		require.Equal(t, federation.Held{Producers: 2, Unacked: 7}, r.Held)
		require.Equal(t, federation.BySwitchover, r.Active.Cause)
		require.Empty(t, r.Unaware)
		w.requireActive("east", w.west, w.east, w.north)
	})
}

func TestTheLongestHoldEndsBeforeClientsGiveUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		q := switchover("east")
		q.AckWait = failover.MaxAckWait + 1
		w.west.refuses(q, "at most 12s")
		q.AckWait--
		w.west.moves(q, "east")
		require.Contains(t, w.takeEvents(), "west holds for 25s")
	})
}

func TestARepeatedRequestMovesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.west.moves(switchover(""), "east")
		w.north.leaves(switchover(""), "the same command moved it from west to east")

		away := switchover("")
		away.From = "east"
		w.west.moves(away, "north")
		w.west.leaves(away, "active in north, not in east")
		w.east.moves(switchover(""), "west")
		w.east.leaves(switchover(""), "the same command")
		w.east.moves(switchover("north"), "north")
		w.east.leaves(switchover("north"), "already active")

		w.isolate(w.north)
		w.east.moves(failOver(""), "west")
		w.isolate()
		w.north.leaves(failOver(""), "failed over from north to west")
	})
}

func TestAnInterruptedSwitchoverIsFinishedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx, interrupt := context.WithCancel(t.Context())
		w.west.set(func(f *fake) {
			f.onDeliver = func(ctx context.Context) error {
				interrupt()
				time.Sleep(3 * time.Second)
				return ctx.Err()
			}
		})
		_, err := w.north.Move(ctx, switchover(""), nil)
		require.ErrorContains(t, err, "safe to run the command again")
		w.east.moves(switchover(""), "east") // while the first still holds
		require.Equal(t, []string{"west checks", "west holds for 18s", "west delivers to east", "west checks", "west releases with east active"}, w.takeEvents())
	})
}

func TestASwitchoverOutlastsTheHoldOfABrokerThatDied(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		lapses := time.Now().Add(25 * time.Second)
		w.west.set(func(f *fake) { f.heldUntil = lapses })
		w.north.moves(switchover("east"), "east")
		require.False(t, time.Now().Before(lapses))
	})
}

func TestAFailedHandOverLeavesClientsWhereTheyAre(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.west.set(func(f *fake) { f.onDeliver = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() } })
		w.north.refuses(switchover("east"), "stays in west, where its clients go on")
		require.Contains(t, w.takeEvents(), "west releases with west active")

		w.west.set(func(f *fake) { f.onDeliver = func(context.Context) error { w.cut(w.east); return nil } })
		w.west.refuses(switchover("east"), "safe to run the command again")
		require.Contains(t, w.takeEvents(), "west releases with west active")
	})
}

func TestWhatStopsASwitchoverHoldsNobody(t *testing.T) {
	for why, c := range map[string]struct {
		arrange  func(*world)
		forcible bool
	}{
		`such as "audit"`: {func(w *world) {
			w.west.set(func(f *fake) {
				f.verdicts = func() []federation.Protection { return exposedBy(federation.ExposedGone) }
			})
		}, true},
		"it is unknown": {func(w *world) {
			w.west.set(func(f *fake) {
				f.verdicts = func() []federation.Protection { return exposedBy(federation.ExposedUnknown) }
			})
		}, true},
		"past its quota":            {func(w *world) { w.east.set(func(f *fake) { f.refusal = "past its quota" }) }, true},
		"east is not healthy: full": {func(w *world) { w.east.set(func(f *fake) { f.sick = errors.New("full") }) }, true},
		"maxMessageSize is 10,":     {func(w *world) { w.east.restart(func(o *failover.Options) { o.MaxMessageSize = 10 }) }, true},
		"needs 5 bookies": {func(w *world) {
			require.NoError(w.t, w.east.config.SetPersistence(w.t.Context(), orders, policy.Persistence{Ensemble: 5, Write: 2, Ack: 2}))
		}, true},
		"federationSyncEnabled is false in east":                    {func(w *world) { w.east.restart(func(o *failover.Options) { o.SyncOff = true }) }, false},
		"use `parallax failover " + orders.String() + " --to east`": {func(w *world) { w.isolate(w.west) }, false},
		"east is not healthy: ":                                     {func(w *world) { w.isolate(w.east) }, false},
		"resume --from west --to east " + orders.String(): {func(w *world) {
			w.west.set(func(f *fake) { f.link = func() tally.Link { return lagging(0, 0, tally.Paused) } })
		}, false},
		"has come no nearer": {func(w *world) {
			w.west.set(func(f *fake) { f.link = func() tally.Link { return lagging(9, 0.1, tally.Refused) } })
		}, false},
	} {
		t.Run(why, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c.arrange(w)
				w.north.refuses(switchover("east"), why)
				require.NotContains(t, w.takeEvents(), "west holds for 18s")
				if c.forcible {
					require.Contains(t, w.north.moves(forced(switchover("east")), "east").Forced[0].Reason, why)
				} else {
					w.north.refuses(forced(switchover("east")), why)
				}
			})
		})
	}
}

func TestASwitchoverWaitsForProtectionThatIsOnItsWay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		arrives := time.Now().Add(4 * time.Second)
		w.west.set(func(f *fake) {
			f.verdicts = func() []federation.Protection {
				if time.Now().Before(arrives) {
					return exposedBy(federation.ExposedAwaitingThird)
				}
				return nil
			}
		})
		require.Empty(t, w.west.moves(switchover("east"), "east").Forced)
		require.False(t, time.Now().Before(arrives))
	})
}

func TestAFailoverNeedsOnlyItsTarget(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.north.refuses(failOver(""), "which is healthy")
		w.isolate(w.west)
		w.north.refuses(failOver("west"), "give --from west")
		w.east.set(func(f *fake) { f.sick = errors.New("full") })
		require.ErrorContains(t, w.north.Healthy(t.Context(), "east"), "full")
		w.north.refuses(failOver("east"), "east is not healthy")
		require.Equal(t, []string{"west"}, w.east.moves(failOver(""), "north").Unaware)
		require.Empty(t, w.takeEvents())
		w.requireActive("north", w.east, w.north)

		w.isolate(w.north, w.west)
		w.east.refuses(failOver(""), "no healthy region")
		w.east.moves(forced(failOver("east")), "east")
		w.isolate()
		w.requireActive("east", w.west, w.east, w.north)
	})
}

func TestARegionThatMissedAMoveLearnsOfItFirst(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.isolate(w.north)
		stale := w.west.config.View().LastMove(orders).Number
		w.west.moves(switchover("east"), "east")
		w.takeEvents()
		synctest.Wait()
		w.cut()
		w.requireActive("west", w.north)
		require.Equal(t, "east", w.north.moves(switchover("west"), "west").From)
		require.Contains(t, w.takeEvents(), "east releases with west active")

		q := failOver("north")
		q.After = stale
		_, err := w.north.Move(t.Context(), q, nil)
		require.ErrorIs(t, err, federation.ErrMovedSince)
		require.Equal(t, fault.Conflict, fault.KindOf(err))
	})
}

func TestAssessSaysTheCostAndChangesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		stranded := tally.Stranded{Entries: 4, Messages: 40, Bytes: 400, Seconds: 2}
		w.west.set(func(f *fake) {
			f.stranded, f.verdicts = stranded, func() []federation.Protection { return exposedBy(federation.ExposedElsewhere) }
		})
		w.east.set(func(f *fake) { f.refusal = "past its quota" })
		a, err := w.north.Assess(t.Context(), failOver("east"))
		require.NoError(t, err)
		require.True(t, a.Possible)
		require.Equal(t, failover.Source{
			Unconfirmed: stranded, PendingAcks: 4, Subscriptions: 2, Exposed: 1, Lasting: 1,
			Unprotected: exposedBy(federation.ExposedElsewhere)[1:], MaxMessageSize: 5000,
		}, a.Source)
		require.Equal(t, failover.Target{Healthy: true, Refusals: []string{"past its quota"}, MaxMessageSize: 5000}, a.Target)

		a, err = w.north.Assess(t.Context(), switchover(""))
		require.NoError(t, err)
		require.False(t, a.Possible)
		require.Len(t, a.Obstacles, 2)

		w.isolate(w.west)
		a, err = w.north.Assess(t.Context(), failOver(""))
		require.NoError(t, err)
		require.True(t, a.Possible)
		require.NotEmpty(t, a.Source.Unknown)
		require.Equal(t, []string{"west checks", "west checks"}, w.takeEvents())
		w.requireActive("west", w.west, w.east, w.north)
	})
}

func TestForceDoesNotPromiseATargetThatIsGone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.isolate(w.east)
		for _, q := range []failover.Request{switchover("east"), failOver("east")} {
			w.north.refuses(q, "(--dry-run says more): east is not healthy")
			w.north.refuses(forced(q), "east is not healthy")
			a, err := w.north.Assess(t.Context(), forced(q))
			require.NoError(t, err)
			require.False(t, a.Possible)
		}
		require.NotContains(t, w.takeEvents(), "west holds for 18s")
		w.requireActive("west", w.west, w.north)
	})
}
