package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
)

func TestAdminReplicatesASubscription(t *testing.T) {
	o := operate(t, brokertest.Start(t, brokertest.Options{Name: "west"}))
	const get, set = "topics get-replicated-subscription-status t -s a", "topics set-replicated-subscription-status t -s a"
	o.ok("topics create-subscription t -s a --replicated")
	require.JSONEq(t, `{"persistent://public/default/t":true}`, o.ok(get))
	o.refused(set, "--enable and --disable")
	o.refused(set+" -e -d", "--enable and --disable")
	o.ok(set + " --disable")
	require.JSONEq(t, `{"persistent://public/default/t":false}`, o.ok(get))
	o.ok(set + " --enable")
	require.JSONEq(t, `{"persistent://public/default/t":true}`, o.ok(get))
}
