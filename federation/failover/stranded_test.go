package failover_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/failover"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
)

var (
	paid    = names.Topic{Domain: names.Persistent, Namespace: orders, Local: "paid"}
	refunds = names.Topic{Domain: names.Persistent, Namespace: orders, Local: "refunds"}
)

// send publishes n messages, for the regions given or else for all, and returns their ids.
func (s *site) send(t names.Topic, n int, to ...string) (ids []entry.ID) {
	messages := make([]brokertest.Message, n)
	for i := range messages {
		messages[i] = brokertest.Message{Text: "text", To: to}
	}
	for _, receipt := range s.Publish(t, messages...) {
		ids = append(ids, receipt.ID)
	}
	after(10 * time.Millisecond)
	return ids
}

func (r *realm) move(to *site, why federation.Cause) {
	c := to.Federation
	require.NoError(r.t, c.Activate(r.t.Context(), orders, c.View().LastMove(orders).Number, to.Name, why))
	after(10 * time.Millisecond)
}

// strand has west deliver three messages, store four more alone, and lose to east.
func (r *realm) strand() (stranded []entry.ID) {
	r.west.send(paid, 3)
	r.cut(r.west, dataPort, controlPort)
	stranded = r.west.send(paid, 4)
	r.move(r.east, federation.ByFailover)
	return stranded
}

func (r *realm) bringBack(s *site) {
	r.mend(s, dataPort, controlPort)
	after(8 * time.Second)
}

func (r *realm) failovers(asked *site) []failover.StrandedFailover {
	r.t.Helper()
	report, err := asked.sentinel.Stranded(r.t.Context(), orders)
	require.NoError(r.t, err)
	return report.Failovers
}

func (r *realm) entries(f failover.StrandedFailover, t names.Topic) (all []federation.StrandedEntry) {
	r.t.Helper()
	for more := true; more; {
		page, err := r.north.sentinel.StrandedEntries(r.t.Context(), f.Move.From, federation.StrandedQuery{Topic: t, Move: f.Move.Number, Skip: uint64(len(all))})
		require.NoError(r.t, err)
		all, more = append(all, page.Entries...), page.More
	}
	return all
}

func (r *realm) requireStranded(f failover.StrandedFailover, want map[names.Topic][]entry.ID) {
	r.t.Helper()
	require.True(r.t, f.Exact, f.Reason)
	require.Len(r.t, f.Topics, len(want))
	total := 0
	for t, ids := range want {
		var got []entry.ID
		for _, e := range r.entries(f, t) {
			got = append(got, entry.ID{Ledger: e.Ledger, Entry: e.Entry})
		}
		require.Equal(r.t, ids, got)
		total += len(ids)
	}
	require.EqualValues(r.t, total, f.Entries)
	require.EqualValues(r.t, total, f.Messages)
}

func TestTheListIsWhatTheTargetLackedAndOutlivesRestartsAndTrimming(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		require.Empty(t, r.failovers(r.north))
		delivered := time.Now().UTC()
		stranded := r.strand()
		r.west.send(paid, 2, "north")
		stranded = append(stranded, r.west.send(paid, 1200)...) // west has not heard
		unknown := r.west.send(refunds, 2)
		r.east.send(paid, 5)
		r.crash(r.west)

		f := r.failovers(r.north)[0]
		require.False(t, f.Exact)
		require.Contains(t, f.Reason, "only west knows")
		require.Len(t, f.Survivors, 2)
		for _, s := range f.Survivors {
			require.Equal(t, delivered.Truncate(time.Millisecond), s.CompleteThrough, s.Region)
		}

		r.mend(r.west, controlPort)
		after(4 * time.Second)
		r.west.send(paid, 3) // a standby's own, after it has heard
		want := map[names.Topic][]entry.ID{paid: stranded, refunds: unknown}
		f = r.failovers(r.north)[0]
		r.requireStranded(f, want)
		require.Equal(t, &failover.StrandedArrivals{Awaited: 1206}, f.Arrivals)
		first := r.entries(f, paid)[1]
		require.NotEmpty(t, first.Producer)
		require.Equal(t, new(uint64(1)), first.SequenceID)

		r.bringBack(r.west)
		r.crash(r.west)
		r.crash(r.east)
		after(40 * time.Second)
		f = r.failovers(r.west)[0]
		r.requireStranded(f, want)
		require.Equal(t, &failover.StrandedArrivals{Arrived: 1206}, f.Arrivals)
		require.True(t, r.entries(f, paid)[0].Trimmed, "the list holds nothing")

		_, err := r.east.sentinel.StrandedEntries(t.Context(), "west", federation.StrandedQuery{Topic: paid, Move: 1 + f.Move.Number})
		require.Equal(t, fault.NotFound, fault.KindOf(err))
	})
}

func TestARegionThatDeliversBeforeItHearsKeepsWhatItMustList(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		stranded := r.strand()
		after(15 * time.Second) // so that they are older than the grace
		r.crash(r.west)
		r.mend(r.west, dataPort)
		after(6 * time.Second)
		r.bringBack(r.west)
		f := r.failovers(r.east)[0]
		r.requireStranded(f, map[names.Topic][]entry.ID{paid: stranded})
		require.Equal(t, &failover.StrandedArrivals{Arrived: 4}, f.Arrivals)
	})
}

func TestWhatWasTrimmedBeforeTheRegionHeardIsStillCounted(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		r.strand()
		r.mend(r.west, dataPort)
		after(40 * time.Second)
		r.bringBack(r.west)
		f := r.failovers(r.east)[0]
		require.False(t, f.Exact)
		require.Equal(t, federation.StrandedTotals{Entries: 4, Messages: 4, Unlisted: 4}, f.StrandedTotals)
	})
}

func TestATargetThatCrashesBeforeItsCheckpointKeepsItsMark(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		r.west.send(paid, 3)
		after(2 * time.Second)
		r.cut(r.west, controlPort)
		r.move(r.east, federation.ByFailover)
		stranded := r.west.send(paid, 4)
		require.Len(t, r.east.Read(paid), 7)
		r.crash(r.east)
		r.bringBack(r.west)
		r.requireStranded(r.failovers(r.east)[0], map[names.Topic][]entry.ID{paid: stranded})
	})
}

func TestARegionThatMissedSeveralMovesListsWhatItsOwnStranded(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		stranded := r.strand()
		r.move(r.north, federation.BySwitchover)
		r.move(r.east, federation.BySwitchover) // which takes the failover out of the record
		r.bringBack(r.west)
		all := r.failovers(r.north)
		require.Len(t, all, 1)
		r.requireStranded(all[0], map[names.Topic][]entry.ID{paid: stranded})
	})
}

func TestEachFailoverHasItsOwnListAndASwitchoverHasNone(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		first := r.strand()
		r.bringBack(r.west)
		r.move(r.west, federation.BySwitchover)
		second := r.strand()
		r.bringBack(r.west)
		r.east.send(paid, 2)
		r.move(r.north, federation.ByMajority)
		all := r.failovers(r.north)
		require.Len(t, all, 3)
		r.requireStranded(all[0], nil)
		r.requireStranded(all[1], map[names.Topic][]entry.ID{paid: second})
		r.requireStranded(all[2], map[names.Topic][]entry.ID{paid: first})
	})
}

func TestAWipedRegionDoesNotClaimThatNothingWasStranded(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		r.strand()
		r.restartOn(r.west, crashfs.New())
		r.register(r.west)
		r.bringBack(r.west)
		f := r.failovers(r.east)[0]
		require.False(t, f.Exact)
		require.Contains(t, f.Reason, "it was wiped")
	})
}

func TestScatteredEntriesThatExpiredAreListedAsGivenUp(t *testing.T) {
	inRealm(t, func(t *testing.T, r *realm) {
		require.NoError(t, r.west.Federation.Customize(t.Context(), federation.OfTenant(orders.Tenant),
			func(c *federation.Custom) error { return policy.RuleMessageTTL.Set(&c.Overrides, 5*time.Second) }))
		stranded := r.strand()
		for range 20 {
			r.west.send(paid, 1, "west")
			stranded = append(stranded, r.west.send(paid, 2)...)
		}
		after(8 * time.Second)
		r.bringBack(r.west)
		f := r.failovers(r.east)[0]
		r.requireStranded(f, map[names.Topic][]entry.ID{paid: stranded})
		require.Equal(t, &failover.StrandedArrivals{GivenUp: 44}, f.Arrivals)
		require.Equal(t, 21, len(f.Topics[0].Ranges)+f.Topics[0].MoreRanges)
	})
}
