package status

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation/status/tally"
	"parallax/federation/sync"
)

// pair is two healthy regions, of which west was asked.
func pair() (found map[string]*finding, west, east *snapshot) {
	found = map[string]*finding{}
	for name, peer := range map[string]string{"west": "east", "east": "west"} {
		s := &snapshot{
			Peers: []string{peer}, Sync: []sync.Peer{{Region: peer, State: sync.InStep}},
			Bookies: []Bookie{{Name: "k1", Live: true, FreeBytes: 1e6, TotalBytes: 2e6}},
			Survey:  tally.Survey{Brokers: []tally.Broker{{Name: "b1"}}},
		}
		s.Survey.Add(peer, tally.Topic{Name: "idle", State: tally.Replicating})
		found[name] = &finding{direct: Contact{Reach: Reachable}, snapshot: s, contacts: map[string]Contact{peer: {Reach: Reachable}}}
	}
	return found, found["west"].snapshot, found["east"].snapshot
}

func TestJudgements(t *testing.T) {
	toEast := func(state tally.State, reason string, f tally.Figures) func(west, _ *snapshot) {
		return func(west, _ *snapshot) {
			west.Survey.Add("east", tally.Topic{Name: "t", State: state, Reason: reason, Figures: f})
		}
	}
	const fine = "Healthy: 2 regions, 2 links in use."
	for name, c := range map[string]struct {
		change       func(west, east *snapshot)
		health, link Health
		summary      string
	}{
		"busy":          {toEast(tally.Replicating, "", tally.Figures{Backlog: 1e6, LagSeconds: 30}), Healthy, Healthy, fine},
		"dropped, once": {toEast(tally.Replicating, "", tally.Figures{Dropped: 5}), Healthy, Healthy, fine},
		"paused":        {toEast(tally.Paused, "by you", tally.Figures{Backlog: 9, LagSeconds: 1e4}), Healthy, Healthy, "2 links in use, 1 with a pause."},
		"paused into its limit": {
			toEast(tally.Paused, "", tally.Figures{TopicsAtLimit: 1}), Degraded, Degraded, "west → east has 1 topic at the limit",
		},
		"dropping": {toEast(tally.Paused, "", tally.Figures{DropRate: 20}), Degraded, Degraded, "giving up 20 entries a second"},
		"refused": {
			toEast(tally.Refused, "too large", tally.Figures{}), Degraded, Degraded,
			"Degraded: west → east is refused for 1 of 2 topics: too large. Remove that cause",
		},
		"connecting":         {toEast(tally.Connecting, "no handshake yet", tally.Figures{}), Unknown, Unknown, "Unknown: west → east is connecting"},
		"a later state":      {toEast("novel", "", tally.Figures{}), Unknown, Unknown, "is novel for 1 of 2 topics"},
		"a silent broker":    {func(w, _ *snapshot) { w.Survey.Brokers[0].Silent = true }, Unknown, Unknown, "west has no answer from broker b1"},
		"an unserved bundle": {func(w, _ *snapshot) { w.Survey.Unserved = 1 }, Unknown, Unknown, "1 bundle that no broker serves"},
		"topics not loaded":  {func(w, _ *snapshot) { w.Survey.NotLoaded = 2 }, Unknown, Unknown, "west has not loaded 2 topics"},
		"a bookie down":      {func(_, e *snapshot) { e.Bookies[0].Live = false }, Degraded, Healthy, "east has 1 bookie down: k1. See `parallax admin bookies list --region east`."},
		"half retired":       {func(_, e *snapshot) { e.Retiring = true }, Degraded, Healthy, "east is being retired, and refuses producers"},
		"retired":            {func(w, _ *snapshot) { w.Retired = true }, Degraded, Healthy, "west was retired, so the other regions refuse it. Stop it"},
		"no metadata":        {func(w, _ *snapshot) { w.Metadata = "no leader" }, Degraded, Healthy, "metadata store: no leader"},
		"a disk fills later": {func(w, _ *snapshot) { w.Survey.DiskGrowth = 10 }, Healthy, Healthy, fine},
		"a disk fills soon":  {func(w, _ *snapshot) { w.Survey.DiskGrowth = 1e4 }, Degraded, Healthy, "fills its disks in 1m40s"},
		"waiting to offload": {func(w, _ *snapshot) { w.Survey.Brokers[0].Offload = tally.Offload{WaitingBytes: 1, Unenforced: 1} }, Healthy, Healthy, fine},
		"a failing store":    {func(w, _ *snapshot) { w.Survey.Brokers[0].Offload.Failure = "refused" }, Degraded, Healthy, "the object store of west fails broker b1: refused"},
		"a damaged object":   {func(w, _ *snapshot) { w.Survey.Brokers[0].Offload = tally.Offload{Damaged: 2, DamagedTopic: "t"} }, Degraded, Healthy, "2 ledgers whose only copy is a damaged object, as in t"},
		"two stores": {func(w, _ *snapshot) {
			w.Survey.Brokers = []tally.Broker{{Name: "b1", Offload: tally.Offload{Location: "/a"}}, {Name: "b2", Offload: tally.Offload{Location: "/b"}}}
		}, Degraded, Healthy, "the brokers of west have different object stores"},
		"conflicts":   {func(w, _ *snapshot) { w.Conflicts = 3 }, Healthy, Healthy, fine},
		"sync is off": {func(w, _ *snapshot) { w.Sync[0].State = sync.Off }, Healthy, Healthy, fine},
		"sync waits": {func(w, e *snapshot) {
			for _, s := range []*snapshot{w, e} {
				s.Sync[0].State, s.Sync[0].Namespaces = sync.Waiting, []string{"acme/orders"}
			}
		}, Degraded, Healthy, "Degraded: east and west share no configuration yet, because that would start or stop the replication of acme/orders."},
		"degraded outranks unknown": {func(w, e *snapshot) {
			e.Survey.NotLoaded = 1
			toEast(tally.Stalled, "no receipt", tally.Figures{})(w, e)
		}, Degraded, Degraded, "Degraded (1 of 2 problems): west → east is stalled"},
	} {
		t.Run(name, func(t *testing.T) {
			found, west, east := pair()
			c.change(west, east)
			r := judge("west", found)
			require.Equal(t, c.health, r.Health)
			require.Equal(t, "west → east", r.Links[1].name())
			require.Equal(t, c.link, r.Links[1].Health)
			require.Contains(t, r.Summary, c.summary)
			require.Equal(t, c.health == Healthy, len(r.Problems) == 0)
		})
	}
}

func TestLinksOfAnAbsentRegionAreNeverHealthy(t *testing.T) {
	found, _, _ := pair()
	found["east"] = &finding{direct: Contact{Silent, "no answer"}}
	r := judge("west", found)
	require.Equal(t, Degraded, r.Health)
	require.Nil(t, r.Regions[0].Details)
	require.Equal(t, []tally.State{tally.Unknown, tally.Replicating}, []tally.State{r.Links[0].State, r.Links[1].State})
	require.Equal(t, []Health{Unknown, Unknown}, []Health{r.Links[0].Health, r.Links[1].Health})
	require.Nil(t, r.Links[1].Missed)
}

func TestALinkTakesWhatWasMissedFromItsReceiver(t *testing.T) {
	found, west, east := pair()
	east.Survey.AddMissed("west", 7)
	west.Conflicts, west.Pauses = 1, map[string][]string{"east": {"acme/orders"}}
	west.Survey.Add("east", tally.Topic{State: tally.Replicating, Figures: tally.Figures{BackfillLeft: 500, BackfillTotal: 2000}})
	r := judge("west", found)
	require.Equal(t, []uint64{0, 7}, []uint64{*r.Links[0].Missed, *r.Links[1].Missed})
	require.Len(t, r.Notes, 3)
	require.Equal(t, []string{"west → east is paused for acme/orders.", "west → east is backfilling: 75% done, 500 of 2k entries to go."}, r.Notes[:2])
	require.Contains(t, r.Notes[2], "1 conflict,")
}

func TestAmountsForPeople(t *testing.T) {
	for want, got := range map[string]string{
		"0": Number(0), "0.1": Number(0.01), "999": Number(999), "1.0k": Number(999.7), "12M": Number(12e6),
		"0 B": Size(0), "1.0 KiB": Size(1000), "34 GiB": Size(34 << 30),
		"0s": Span(0), "40ms": Span(0.04), "2.5s": Span(2.5), "3m05s": Span(185), "47h59m": Span(172799), "2d": Span(172800), ">1y": Span(1e300),
	} {
		require.Equal(t, want, got)
	}
}
