package tally

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/names"
)

func TestCostsMergeInAnyOrderAndNameTheLastingCausesFirst(t *testing.T) {
	var parts []Tally
	for i, cause := range []federation.Exposure{federation.ExposedUnknown, "", federation.ExposedBackfilling, federation.ExposedUnknown, federation.ExposedGone} {
		c := Cost{Topics: 1, Stranded: Stranded{Entries: 1, Messages: 2, Bytes: 10, Seconds: float64(i % 3), Estimated: i == 1}}
		c.AddSubscription(federation.Protection{Subscription: fmt.Sprint("s", i), Protected: cause == "", Cause: cause, PendingAcks: 3})
		var part Tally
		part.Costs.Add(names.Default.String(), "east", c)
		parts = append(parts, part)
	}
	var forwards, backwards Tally
	for i := range parts {
		forwards.Merge(parts[i])
		backwards.Merge(parts[len(parts)-1-i])
	}
	require.Equal(t, forwards, backwards)

	c := forwards.Costs.Of(names.Default, "east")
	require.Equal(t, Stranded{Entries: 5, Messages: 10, Bytes: 50, Seconds: 2, Estimated: true}, c.Stranded)
	all, lasting := c.Exposures()
	require.Equal(t, []int{5, 5, 15, 4, 1}, []int{c.Topics, c.Subscriptions, int(c.PendingAcks), all, lasting})
	require.Len(t, c.Exposed, ExposedKept)
	require.Equal(t, []string{"s4", "s0", "s2"}, []string{c.Exposed[0].Subscription, c.Exposed[1].Subscription, c.Exposed[2].Subscription})
	require.Zero(t, forwards.Costs.Of(names.Default, "north"))
}
