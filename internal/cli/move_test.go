package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	api "parallax/admin"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/failover"
	"parallax/federation/status/tally"
	"parallax/federation/sync"
	"parallax/internal/porttest"
	"parallax/topology"
)

// command runs one that is not below admin, and returns all that it printed.
func (o operator) command(wantCode int, line string) (stdout, stderr string) {
	o.t.Helper()
	var out, notes bytes.Buffer
	code := run(o.t.Context(), append(strings.Fields(line), "--admin-url", o.url), &out, &notes)
	require.Equal(o.t, wantCode, code, "%s: %s%s", line, &out, &notes)
	return out.String(), notes.String()
}

// survivor is the region west, whose peer east is gone.
func survivor(t *testing.T) operator {
	r := brokertest.Start(t, brokertest.Options{Name: "west"})
	calls := control.New(control.Options{Region: topology.Region{Name: "west"}, Federation: r.Federation})
	t.Cleanup(calls.Close)
	syncer := sync.Start(t.Context(), sync.Options{Calls: calls, Federation: r.Federation, Broker: r.Broker})
	t.Cleanup(syncer.Close)
	moves := failover.Start(t.Context(), failover.Options{Calls: calls, Federation: r.Federation, Sync: syncer, Broker: r.Broker})
	t.Cleanup(moves.Close)
	r.Mux.Handle("/", api.NewHandler(api.Options{Broker: r.Broker, Federation: r.Federation, Meta: r.Meta, Bookies: r.Bookies, Failover: moves}))
	require.NoError(t, r.Federation.CreateCluster(t.Context(), federation.Cluster{Name: "east", ServiceURL: "http://" + porttest.Address(t)}))
	o := operator{t, r.WebURL}
	o.ok("tenants create acme")
	for _, name := range []string{"a", "b", "bare"} {
		o.ok("namespaces create acme/" + name + " --clusters east,west")
	}
	return o
}

func TestAFailoverPolicyIsSetShownAndRemoved(t *testing.T) {
	o := survivor(t)
	require.Equal(t, "null\n", o.ok("namespaces get-failover acme/a"))
	o.refused("namespaces get-failover acme/none", "HTTP 404")
	o.refused("namespaces set-failover acme/a --regions west", "from 2 to 16 regions")
	o.refused("namespaces set-failover acme/a --regions west,mars", "not among the namespace's clusters")
	stdout, stderr := o.command(0, "admin namespaces set-failover acme/a --regions west,east --automatic")
	require.Equal(t, "acme/a is active in west.\n", stdout)
	require.Contains(t, stderr, "at least 3")

	var state failover.State
	require.NoError(t, json.Unmarshal([]byte(o.ok("namespaces get-failover acme/global/a")), &state))
	require.Equal(t, []string{"west", "east"}, state.Regions)
	require.True(t, state.Automatic)
	require.NotZero(t, state.Move.Number)
	_, stderr = o.command(0, "admin namespaces set-failover acme/a --regions east,west")
	require.Contains(t, stderr, "was automatic, and is now manual")
	_, stderr = o.command(0, "admin namespaces set-failover acme/a --regions east,west")
	require.Empty(t, stderr)
	o.ok("namespaces remove-failover acme/a")
	require.Equal(t, "null\n", o.ok("namespaces get-failover acme/a"))
}

func TestFailoverMovesWhatALostRegionHad(t *testing.T) {
	o := survivor(t)
	_, stderr := o.command(1, "failover --tenant acme")
	require.Contains(t, stderr, "no namespace of acme has a failover policy")
	o.ok("namespaces set-failover acme/a --regions east,west")
	o.ok("namespaces set-failover acme/b --regions west,east")
	for line, want := range map[string]string{
		"failover":                        "say what to move",
		"failover --tenant acme --from=":  "--from: invalid",
		"failover acme/a --tenant acme":   "not both",
		"failover --from mars":            "mars",
		"failover --tenant nobody":        "HTTP 404",
		"failover acme/bare":              "has no failover policy",
		"failover acme/a --to mars":       "not in the failover policy",
		"switchover acme/a --ack-wait 1m": "--ack-wait is from",
		"switchover acme/a --to west":     "use `parallax failover acme/a --to west --admin-url " + o.url + "`",
	} {
		_, stderr := o.command(1, line)
		require.Contains(t, stderr, want, line)
	}

	stdout, _ := o.command(exitDegraded, "switchover --from east --to west --dry-run")
	require.Contains(t, stdout, "acme/a would NOT move from east to west.")
	require.Contains(t, stdout, "use `parallax failover acme/a --to west --admin-url "+o.url+"`")
	require.Contains(t, stdout, "acme/bare has no failover policy")

	o.ok("topics create-subscription acme/a/t -s billing")
	stdout, _ = o.command(0, "failover acme/a --dry-run")
	require.Contains(t, stdout, "west has had nothing from east\n")
	require.Contains(t, stdout, "west holds 1 subscription\n      \"billing\" of persistent://acme/a/t\n")

	stdout, stderr = o.command(0, "failover --from east --to west --force")
	require.Contains(t, stdout, "acme/a moved from east to west.")
	require.Contains(t, stdout, "acme/b needs no move")
	require.Contains(t, stderr, "acme/a: making west active in place of east")

	var again moveReport
	stdout, _ = o.command(0, "failover --from east --json")
	require.NoError(t, json.Unmarshal([]byte(stdout), &again))
	require.Equal(t, []string{"acme/bare"}, again.NoPolicy)
	require.Len(t, again.Moves, 2)
	require.False(t, again.Moves[0].Moved)
	require.Equal(t, federation.ByFailover, again.Moves[0].Active.Cause)
}

func TestOneNamespaceThatFailsDoesNotStopTheOthers(t *testing.T) {
	o := operateMock(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{
			"/admin/v2/federation/failover":             `[{"namespace":"t/cut","active":"a"},{"namespace":"t/fine","active":"a"}]`,
			"/admin/v2/namespaces/t/cut/failover/move":  `{"step":{"stage":"holding","text":"holding"}}`,
			"/admin/v2/namespaces/t/fine/failover/move": `{"result":{"namespace":"t/fine","from":"a","to":"b","moved":true,"held":{"unacked":3}}}`,
		}[r.URL.Path])
	})
	stdout, stderr := o.command(1, "switchover --tenant t")
	require.Contains(t, stdout, "t/fine moved from a to b.\n  Not acknowledged within --ack-wait, and so delivered again: 3 messages.")
	require.Contains(t, stdout, "t/cut may or may not have moved")
	require.Contains(t, stderr, "1 of 2 namespaces could not be moved")
}

func TestADryRunGivesNoSizeForEntriesThatItCouldNotMeasure(t *testing.T) {
	var b block
	b.addSource(failover.Assessment{Source: failover.Source{Unconfirmed: tally.Stranded{Entries: 1}}})
	require.Contains(t, b, "  Stranded:    1 entry on the way")
}
