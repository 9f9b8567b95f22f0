package prose

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyOneIsSingular(t *testing.T) {
	for n, want := range []string{"0 entries", "1 entry", "2 entries"} {
		require.Equal(t, want, Count(n, "entry", "entries"))
	}
}

func TestListsOfEachLength(t *testing.T) {
	names := []string{"a", "b", "c"}
	for n, want := range []struct{ list, few string }{{"", ""}, {"a", "a"}, {"a and b", "a, b"}, {"a, b and c", "a, b and 1 more"}} {
		require.Equal(t, want.list, List(names[:n]))
		require.Equal(t, want.few, Few(names[:n], 2))
	}
}
