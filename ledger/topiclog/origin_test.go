package topiclog_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
)

func TestFindOriginFindsEachOriginsEntriesAmongTheOthers(t *testing.T) {
	log := logtest.New(t, topiclog.Options{}).Open(logtest.Topic("mixed"))
	random := rand.New(rand.NewPCG(1, 2))
	var origins []string
	var ids []entry.ID
	for range 300 {
		origin := []string{"west", "west", "west", "west", "east", "east", "rare"}[random.IntN(7)]
		_, id, err := log.Append([]entry.Draft{{Messages: 1, Local: true, Route: entry.AppendOrigin(nil, origin), Body: []byte("m")}})
		require.NoError(t, err)
		origins, ids = append(origins, origin), append(ids, id)
	}
	require.NoError(t, log.WaitStored(t.Context(), log.Next()))

	for i, id := range ids {
		for _, origin := range []string{"west", "east", "rare", "absent"} {
			at, found, err := log.FindOrigin(t.Context(), func(r entry.Route) bool { return string(r.Origin()) == origin }, id)
			require.NoError(t, err)
			require.Equal(t, origin == origins[i], found, "entry %d from %s", i, origin)
			if found {
				require.EqualValues(t, i, at)
			}
		}
	}
}
