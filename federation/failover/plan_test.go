package failover

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/federation"
)

func TestALateRepetitionMustNameARegion(t *testing.T) {
	last := federation.Move{Region: "east", From: "west", Cause: federation.BySwitchover, Defaulted: true, Time: time.Now().Add(-repeatWindow - time.Minute)}
	_, err := alreadyMet(Request{Cause: federation.BySwitchover}, last)
	require.ErrorContains(t, err, "give --to, or --from east")
	why, err := alreadyMet(Request{Cause: federation.BySwitchover, From: "east"}, last)
	require.NoError(t, err)
	require.Empty(t, why)
}
