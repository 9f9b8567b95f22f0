package failover_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

// sentinelHost is a region's broker, without topics.
type sentinelHost struct {
	*region
	follower bool
}

func (h sentinelHost) Leads() bool { return !h.follower }

func (sentinelHost) Strandings(context.Context, names.Namespace) ([]federation.Stranding, error) {
	return nil, nil
}

func (sentinelHost) ListStranded(context.Context, names.Topic, federation.Survival) error {
	return errors.ErrUnsupported
}

func (sentinelHost) StrandedEntries(context.Context, federation.StrandedQuery) (federation.StrandedPage, error) {
	return federation.StrandedPage{}, errors.ErrUnsupported
}

func (r *region) guard(changes ...func(*failover.SentinelOptions)) *failover.Gate {
	o := failover.SentinelOptions{
		Calls: r.calls, Federation: r.config, Sync: r.sync, Broker: sentinelHost{region: r}, Healthy: r.Healthy, Gate: failover.NewGate(r.config),
	}
	for _, change := range changes {
		change(&o)
	}
	r.world.t.Cleanup(failover.StartSentinel(r.world.t.Context(), o).Close)
	return o.Gate
}

// automate makes the policy automatic, and guards the regions given.
func (w *world) automate(guarded ...*region) {
	require.NoError(w.t, w.west.config.SetFailover(w.t.Context(), orders, policy.Failover{Regions: everyone, Automatic: true}))
	for _, r := range guarded {
		r.guard()
	}
	after(10 * time.Millisecond)
}

// seeingWest has a region's checks of west end as a test says.
func seeingWest(check func(context.Context) error) func(*failover.SentinelOptions) {
	return func(o *failover.SentinelOptions) {
		healthy := o.Healthy
		o.Healthy = func(ctx context.Context, region string) error {
			if region == "west" {
				return check(ctx)
			}
			return healthy(ctx, region)
		}
	}
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAMajorityReplacesALostRegionAndNeverMovesBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.automate(w.west, w.east, w.north)
		w.cut(w.west)
		after(5100 * time.Millisecond)
		w.requireActive("east", w.east, w.north)
		move := w.east.config.View().LastMove(orders)
		require.Equal(t, federation.ByMajority, move.Cause)
		require.Equal(t, "west", move.From)

		w.isolate()
		w.requireActive("east", w.west, w.east, w.north)
		require.Equal(t, move, w.west.config.View().LastMove(orders), "it moved once")

		w.cut(w.east)
		after(5100 * time.Millisecond)
		w.requireActive("north", w.west, w.north)
	})
}

func TestARegionThatHangsIsReplaced(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.automate(w.west)
		hang := seeingWest(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		w.east.guard(hang)
		w.north.guard(hang)
		after(6100 * time.Millisecond)
		w.requireActive("east", w.west, w.east, w.north)
	})
}

func TestARegionThatAnswersButCannotStoreIsReplaced(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.automate(w.west, w.east, w.north)
		w.west.set(func(f *fake) { f.sick = errors.New("no bookies") })
		w.cut(w.north) // so west's own ballot decides
		after(5100 * time.Millisecond)
		w.requireActive("east", w.west, w.east)
	})
}

func TestNothingMovesWithoutAMajorityOrAnAutomaticPolicy(t *testing.T) {
	for name, upset := range map[string]func(*world){
		"the policy is manual": func(w *world) {
			w.east.guard()
			w.north.guard()
			w.cut(w.west)
		},
		"a standby is cut off": func(w *world) {
			w.automate(w.west, w.east, w.north)
			w.cut(w.east)
		},
		"two regions are lost": func(w *world) {
			w.automate(w.west, w.east, w.north)
			w.cut(w.west, w.north)
		},
		"only one region cannot reach it": func(w *world) {
			w.automate(w.west, w.north)
			w.east.guard(seeingWest(func(context.Context) error { return errors.New("no route") }))
		},
		"it is back within the window": func(w *world) {
			w.automate(w.west, w.east, w.north)
			w.cut(w.west)
			after(3500 * time.Millisecond)
			w.cut()
		},
		"it is only slow": func(w *world) {
			w.automate(w.west)
			slow := seeingWest(func(ctx context.Context) error {
				select {
				case <-time.After(3 * time.Second):
				case <-ctx.Done():
				}
				return ctx.Err()
			})
			w.east.guard(slow)
			w.north.guard(slow)
		},
		"regions without the namespace count": func(w *world) {
			w.automate(w.west, w.east, w.north)
			require.NoError(w.t, w.west.config.CreateCluster(w.t.Context(), federation.Cluster{Name: "south", ServiceURL: "http://south"}))
			require.NoError(w.t, w.west.config.Meet(w.t.Context(), topology.Region{Name: "south", Identity: "south's"}))
			after(10 * time.Millisecond)
			w.cut(w.west)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				upset(w)
				after(11 * time.Second)
				w.requireActive("west", w.west, w.east, w.north)
			})
		})
	}
}

func TestAPeerThatNeverSyncedHasNoVote(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.automate(w.west, w.east, w.north)
		require.NoError(t, w.west.config.CreateCluster(t.Context(), federation.Cluster{Name: "pulsar", ServiceURL: "http://pulsar"}))
		after(10 * time.Millisecond)
		require.True(t, w.east.config.View().Trusts("pulsar"))
		w.cut(w.west)
		after(11 * time.Second)
		w.requireActive("east", w.east, w.north)
	})
}

func TestAStandbyThatIsUnfitVotesAndIsPassedOver(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.automate(w.west, w.east, w.north)
		w.east.set(func(f *fake) { f.sick = errors.New("no bookies") })
		w.cut(w.west)
		after(5100 * time.Millisecond)
		w.requireActive("north", w.east, w.north)
	})
}

func TestTheNextStandbyTakesOverIfThePreferredOneDoesNot(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.automate(w.west, w.north)
		w.east.guard(func(o *failover.SentinelOptions) { o.Broker = sentinelHost{w.east, true} })
		w.cut(w.west)
		after(10 * time.Second)
		w.requireActive("west", w.east, w.north)
		after(6 * time.Second)
		w.requireActive("north", w.east, w.north)
	})
}

func TestAStandbyThatMissedAMoveDoesNotMoveOverIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.automate(w.east, w.north)
		w.east.sync.Close()
		w.north.sync.Close()
		w.cut(w.west)
		require.NoError(t, w.north.config.Activate(t.Context(), orders, w.north.config.View().LastMove(orders).Number, "north", federation.ByFailover))
		after(11 * time.Second)
		w.requireActive("west", w.east)
		w.requireActive("north", w.north)
	})
}

func TestAReturningRegionAsksWhoIsActiveBeforeItServes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.automate(w.east, w.north)
		w.isolate(w.west)
		gate := w.west.guard()
		after(2 * time.Second)
		require.Equal(t, fault.Unavailable, fault.KindOf(gate.Check(orders)))
		require.ErrorContains(t, gate.Check(orders), "asks [east north] for up to 5s")
		require.NoError(t, gate.Check(names.Default), "it has no policy")

		w.cut()
		after(500 * time.Millisecond)
		require.NoError(t, gate.Check(orders))
		w.requireActive("east", w.west)
	})
}

func TestAReturningRegionServesByItsOwnRecordAfterTheStatedTime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.isolate(w.north)
		gate := w.west.guard()
		after(failover.ReturnPatience - time.Millisecond)
		require.ErrorContains(t, gate.Check(orders), "asks [north]")
		after(time.Millisecond)
		require.NoError(t, gate.Check(orders))
	})
}
