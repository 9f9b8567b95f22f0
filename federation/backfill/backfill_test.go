package backfill

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
)

func TestABackfillIsDoneOnlyByItsOriginsWord(t *testing.T) {
	order := federation.Backfill{Cluster: "cent", ID: 20}
	same, older := []federation.Backfill{order}, []federation.Backfill{{Cluster: "cent", ID: 10}}
	for name, c := range map[string]struct {
		account account
		synced  bool
		state   State
		reason  string
	}{
		"no order yet":           {account{}, true, Waiting, "has not reached east"},
		"an earlier order":       {account{Orders: older}, true, Waiting, "has not reached east"},
		"no order, and no sync":  {account{}, false, Waiting, "give the same command there"},
		"its own order, no sync": {account{Orders: older}, false, Done, ""},
		"a silent broker":        {account{Orders: same, Failure: "no answer"}, true, Unknown, "no answer"},
		"topics left":            {account{Orders: same, Reports: map[string]federation.BackfillReport{"cent": {TopicsLeft: 1}}}, true, Running, ""},
		"left for another":       {account{Orders: same, Reports: map[string]federation.BackfillReport{"west": {TopicsLeft: 1}}}, true, Done, ""},
	} {
		line := Line{From: "east", To: "cent", State: Unknown}
		line.read(c.account, order, c.synced)
		require.Equal(t, c.state, line.State, name)
		require.Contains(t, line.Reason, c.reason, name)
	}
}
