package advice

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommandsGetTheFlagsThatTheyLack(t *testing.T) {
	const given = " --admin-url 'http://a/$1' --region west`"
	for text, want := range map[string]string{
		"Run `parallax doctor`, or `parallax failover --from east`.": "Run `parallax doctor" + given + ", or `parallax failover --from east" + given + ".",
		"`parallax drill partition --regions a,b`":                   "`parallax drill partition --regions a,b" + given,
		In("east", "`parallax admin upgrade finalize`"):              "`parallax admin upgrade finalize --region east --admin-url 'http://a/$1'`",
		"`parallax up`, `pulsar-admin tenants list`, `parallax admi": "`parallax up`, `pulsar-admin tenants list`, `parallax admi",
	} {
		got := With(text, "--admin-url 'http://a/$1'", "--region west")
		require.Equal(t, want, got)
		require.Equal(t, got, In("north", got))
	}
}
