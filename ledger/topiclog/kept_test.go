package topiclog_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"parallax/internal/names"
	"parallax/ledger"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
	"parallax/topology"
)

func unrevised(state, _ []byte) ([]byte, error) { return state, nil }

// stalledMeta stops a broker before it reads a key that has some text in it.
type stalledMeta struct {
	topology.Store
	text   string
	resume chan struct{}
}

func (m *stalledMeta) Get(ctx context.Context, key string) (topology.Record, error) {
	if strings.Contains(key, m.text) {
		<-m.resume
	}
	return m.Store.Get(ctx, key)
}

// stalling takes the bundle for a broker that stalls at a key until it is resumed.
func (r *tiered) stalling(text string) (b *topiclog.Bundle, resume func()) {
	meta := &stalledMeta{r.env.Meta, text, make(chan struct{})}
	s := topiclog.NewStore(meta, ledger.NewClient(logtest.Region, meta, ledger.Single("bookie", r.env.Bookie)), manual(perLedger))
	r.Cleanup(s.Close)
	b, err := s.OpenBundle(r.Context(), bundle)
	require.NoError(r, err)
	return b, func() { close(meta.resume) }
}

func (b *tierBroker) keep() topiclog.Kept {
	b.r.Helper()
	require.NoError(b.r, b.Keep(b.r.Context(), nil, topiclog.Keeping{Deletion: "d"}))
	kept, err := b.store.Kept(b.r.Context(), names.Default)
	require.NoError(b.r, err)
	return kept[0]
}

func (b *tierBroker) restore(k topiclog.Kept, name names.Topic) {
	b.r.Helper()
	require.NoError(b.r, b.bundle.Restore(b.r.Context(), k, name, unrevised))
	b.owner = open(b.r, b.bundle, name)
}

func TestFormerOwnersRestoreCannotPutOldPagesBack(t *testing.T) {
	const ledgers = 110
	withTier(t, onDemand, func(r *tiered) {
		k, other := r.broker().add(ledgers).keep(), logtest.Topic("other")
		former, resume := r.stalling("/other/")
		outcome := make(chan error)
		go func() { outcome <- former.Restore(r.Context(), k, other, unrevised) }()
		synctest.Wait()

		b := r.broker()
		b.restore(k, other)
		r.policy.Store(&topiclog.OffloadPolicy{})
		require.Equal(r, strings.Repeat("o", ledgers), b.after(0).places())
		b.collect()

		resume()
		require.Error(r, <-outcome)
		b.collect()
		require.Len(r, r.objects.Keys(), ledgers)
		require.Len(r, requireIntact(r, open(r, r.broker().bundle, other).Log), ledgers*perLedger)
	})
}

// An order to delete is carried out under one id, however often it is tried.
func TestNoOtherDeletionUnderItsIDChangesAKeptLogsCursors(t *testing.T) {
	terms := topiclog.Keeping{Deletion: "d"}
	t.Run("a former owner's", func(t *testing.T) {
		withTier(t, onDemand, func(r *tiered) {
			r.broker().add(1)
			former, resume := r.stalling("/state-")
			l, outcome := open(r, former, topic), make(chan error)
			go func() { outcome <- l.Keep(r.Context(), nil, terms) }()
			synctest.Wait()

			b := r.broker().add(1)
			b.cursor("later", 3)
			want, k := describeCursors(b.Log), b.keep()
			resume()
			require.ErrorIs(r, <-outcome, topology.ErrConflict)
			b.restore(k, topic)
			require.Equal(r, want, describeCursors(b.Log))
		})
	})
	t.Run("a successor's", func(t *testing.T) {
		withTier(t, onDemand, func(r *tiered) {
			b := r.broker().add(1)
			want, k := describeCursors(b.Log), b.keep()
			require.ErrorIs(r, open(r, b.bundle, topic).Keep(r.Context(), nil, terms), topology.ErrConflict)
			b.restore(k, logtest.Topic("other"))
			require.Equal(r, want, describeCursors(b.Log))
		})
	})
}

func TestPagesOfAFailedRestoreAreNotInALaterOnesWay(t *testing.T) {
	const twoPages, trimmed, more = 165, 70, 64
	withTier(t, onDemand, func(r *tiered) {
		b, other := r.broker().add(twoPages), logtest.Topic("other")
		k := b.keep()
		require.Error(r, b.bundle.Restore(r.Context(), k, other, unrevised, topology.Check("absent", 1)))

		// The log has one page fewer by the next attempt, and then needs another.
		b.restore(k, topic)
		spent, err := b.store.Kept(r.Context(), names.Default)
		require.NoError(r, err)
		require.NoError(r, b.store.Tidy(r.Context(), spent[0]))
		ackBelow(b.Cursors()[0], trimmed*perLedger)
		b.restore(b.after(0).keep(), other)
		require.Len(r, requireIntact(r, b.add(more).Log), (twoPages-trimmed+more)*perLedger)
	})
}
