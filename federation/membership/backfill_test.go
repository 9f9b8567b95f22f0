package membership_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/backfill"
	"parallax/internal/names"
)

func TestABackfillWaitsForOriginsThatAreNotOnTheList(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		local := names.Namespace{Tenant: orders.Tenant, Name: "local"} // north is never on its list
		require.NoError(t, w.west.config.CreateNamespace(t.Context(), local, nil))
		w.west.setClusters("west")
		for _, ns := range []names.Namespace{orders, local} {
			require.NoError(t, w.west.config.SetClustersAndBackfill(t.Context(), ns, []string{"east", "west"}, 0))
		}
		settle()
		fromNorth := func(ns names.Namespace) backfill.State {
			report := w.west.backfills.Report(t.Context(), []names.Namespace{ns})
			for _, line := range report.Backfills {
				if line.From == "north" && line.To == "east" {
					require.False(t, report.Done)
					return line.State
				}
			}
			require.True(t, report.Done)
			return ""
		}
		require.Empty(t, fromNorth(orders)+fromNorth(local), "it has no history")

		w.north.with(func() { w.north.history = map[string]federation.BackfillReport{"east": {Topics: 1, TopicsLeft: 1}} })
		require.Equal(t, backfill.Running, fromNorth(orders))
		require.Equal(t, backfill.Running, fromNorth(local))

		w.isolate(w.north)
		require.Equal(t, backfill.Unknown, fromNorth(orders))
		require.Empty(t, fromNorth(local))
	})
}
