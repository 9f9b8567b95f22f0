package status

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/control/controltest"
	"parallax/federation/status/tally"
	"parallax/federation/sync"
)

// world is regions joined in memory, each of which has registered all the others.
type world struct {
	t        *testing.T
	services map[string]*Service
	net      *controltest.Network
}

func inWorld(t *testing.T, test func(*testing.T, world), regions ...string) {
	synctest.Test(t, func(t *testing.T) {
		w := world{t, map[string]*Service{}, new(controltest.Network)}
		for _, name := range regions {
			w.start(name)
			for _, peer := range regions {
				w.register(name, peer, peer)
			}
		}
		test(t, w)
	})
}

func (w world) start(name string) {
	t := w.t
	identity, config := controltest.NewRegion(t, name)
	calls := control.New(control.Options{Region: identity, Federation: config, Dial: w.net.Dialer(name)})
	w.services[name] = New(Options{
		Calls: calls, Federation: config, Bookies: func() []Bookie { return nil }, Metadata: func() error { return nil },
		Sync: func(context.Context) []sync.Peer { return nil },
		Survey: func(context.Context, tally.Scope) tally.Survey {
			return tally.Survey{Brokers: []tally.Broker{{Name: "of " + name}}}
		},
	})
	stop := w.net.Serve(t, name, controltest.Server(calls))
	t.Cleanup(func() {
		calls.Close()
		stop()
		time.Sleep(time.Minute) // for the calls and the connections that were given up to end
	})
}

func (w world) register(in, name, host string) {
	require.NoError(w.t, w.services[in].opts.Federation.CreateCluster(w.t.Context(), federation.Cluster{Name: name, ServiceURL: "http://" + host}))
}

// report also returns its kinds of problem.
func (w world) report(asked string, takes time.Duration) (r Report, problems []Kind) {
	began := time.Now()
	r = w.services[asked].Report(w.t.Context(), tally.Scope{})
	require.Equal(w.t, takes, time.Since(began))
	for _, p := range r.Problems {
		problems = append(problems, p.Kind)
	}
	return r, problems
}

func TestAHealthyFederationWaitsForNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		r, _ := w.report("a", 0)
		require.Equal(t, "Healthy: 3 regions, 0 links in use.", r.Summary)
		require.Len(t, r.Links, 6)
	}, "a", "b", "c")
}

func TestABlackHoleCostsUnderASecondAndHidesNoOtherRegion(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.net.Mute(controltest.Way{From: "a", To: "c"}, controltest.Way{From: "b", To: "c"})
		r, problems := w.report("a", 750*time.Millisecond)
		require.Equal(t, []Kind{KindRegionDown}, problems)
		require.Equal(t, Healthy, r.Regions[1].Health)
		require.Equal(t, Silent, r.Regions[2].Reach)
		require.Nil(t, r.Regions[2].Details)
	}, "a", "b", "c")
}

func TestARegionIsShownThroughAThird(t *testing.T) {
	for reach, takes := range map[Reach]time.Duration{Unreachable: 0, Silent: patience} {
		inWorld(t, func(t *testing.T, w world) {
			if way := (controltest.Way{From: "a", To: "c"}); reach == Unreachable {
				w.net.Cut(way)
			} else {
				w.net.Mute(way)
			}
			r, problems := w.report("a", takes)
			require.Equal(t, []Kind{KindNoContact}, problems)
			c := r.Regions[2]
			require.Equal(t, []string{string(reach), "b", "of c"}, []string{string(c.Reach), c.Via, c.Brokers[0].Name})
		}, "a", "b", "c")
	}
}

func TestARegionThatOnlyAPeerKnowsIsShown(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		require.NoError(t, w.services["a"].opts.Federation.DeleteCluster(t.Context(), "c"))
		r, problems := w.report("a", 0)
		require.Empty(t, problems)
		require.Equal(t, "b", r.Regions[2].Via)
	}, "a", "b", "c")
}

func TestAWrongAddressIsFoundInAnyRegionWithoutATopic(t *testing.T) {
	for host, says := range map[string]string{"b": "leads back to b itself", "a": "belongs to cluster a"} {
		inWorld(t, func(t *testing.T, w world) {
			w.register("b", "alias", host)
			for asked := range w.services {
				r, problems := w.report(asked, 0)
				require.Equal(t, []Kind{KindMisaddressed}, problems)
				require.Contains(t, r.Summary, says)
				require.Len(t, r.Links, 2)
			}
		}, "a", "b")
	}
}
