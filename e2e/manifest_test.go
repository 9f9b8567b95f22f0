package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// documentedFile returns the docs' example, with the addresses of two running regions.
func documentedFile(t *testing.T, west, east *harness.Region) string {
	page, err := os.ReadFile("../docs/configuration-file.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	return strings.NewReplacer(
		"http://localhost:8080", west.WebURL(), "pulsar://localhost:6650", west.BrokerURL(),
		"http://localhost:8082", east.WebURL(), "pulsar://localhost:6652", east.BrokerURL(),
	).Replace(example)
}

func TestTheConfigurationFile(t *testing.T) {
	t.Parallel()
	west, east := harness.StartRegion(t, "us-west", nil), harness.StartRegion(t, "us-east", nil)
	gateway := west.StartGateway(nil)
	atWest, atEast := cliUser{t, harness.Settings{"PULSAR_ADMIN_URL": gateway.WebURL()}}, cliAt(t, east)
	path := filepath.Join(t.TempDir(), "federation.yaml")
	save := func(text string) string {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	example, empty := documentedFile(t, west, east), atWest.ok("admin export")

	require.Contains(t, atWest.ok("admin apply --dry-run -f", save(example)), "+ topic acme/orders/placed\n    + partitions: 8\n")
	refused := atWest.start("admin apply -f", save("version: 1\ntenants:\n  a: {allowedClusters: [us-west]}\n  b: {allowedClusters: [mars]}\n"+
		"namespaces:\n  c/d:\n")).Wait()
	require.Equal(t, 1, refused.Code)
	require.Regexp(t, `^.*yaml:4: tenant b: cluster "mars" does not exist.*\n.*yaml:6: namespace c/d: tenant "c" does not exist\nError: .*nothing has changed\n$`,
		refused.Stderr)
	require.Equal(t, empty, atWest.ok("admin export"))

	atEast.ok("admin clusters create us-west --url " + west.WebURL() + " --broker-url " + west.BrokerURL())
	require.Regexp(t, `\nCreated 8 and changed \d.\nus-east: `, atWest.ok("admin apply -f", save(example)))
	west.WaitApplied(east)
	for _, entry := range strings.Split(example, "\n\n")[2:6] { // tenants to links
		require.Contains(t, atEast.ok("admin export"), entry)
	}
	require.Regexp(t, "\nNothing to change.\nus-east: applied\n$", atWest.ok("admin apply -f", path))

	for _, export := range []string{"admin export", "admin export --json"} {
		var report struct{ Changes, Unlisted []json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(atWest.ok("admin apply --prune --json -f", save(atWest.ok(export)))), &report))
		require.Equal(t, []json.RawMessage{}, append(report.Changes, report.Unlisted...), export)
	}

	const placed = "persistent://acme/orders/placed"
	atWest.ok("admin topics create-subscription -s billing " + placed)
	fromInput := harness.Start(t, harness.Command{Program: "/bin/sh", Env: atWest.env, Args: []string{
		"-c", `"$0" admin apply -f - < "$1"`, harness.Binary(t), save("version: 1\ntopics:\n  acme/orders/placed: {partitions: 9}\n"),
	}}).Wait()
	require.Contains(t, fromInput.Stdout, "~ topic acme/orders/placed\n    ~ partitions: 8 -> 9\n", fromInput.Stderr)
	require.Equal(t, []string{"billing"}, atWest.lines("admin topics subscriptions "+placed+"-partition-8"))

	// A gateway serves a topic from its own clusters, and takes settings while its region is down.
	atWest.ok("admin apply -f", save("version: 1\ntopics:\n  acme/orders/eastern: {partitions: 2, clusters: [us-east]}\n"))
	west.WaitApplied(east)
	const eastern = "persistent://acme/orders/eastern"
	consumer := east.Consumer(eastern, "s")
	publishText(t, harness.Through(gateway).Producer(entryEach(eastern)), "kept in the east")
	requireNext(t, consumer, "kept in the east")
	require.Equal(t, []string{"s"}, atWest.lines("admin topics subscriptions "+eastern))

	west.Kill()
	harness.WaitFor(t, "the gateway to pass a setting on", func() bool {
		return atWest.start("admin namespaces set-message-ttl acme/orders -ttl 3h").Wait().Code == 0
	})
	west.Start()
	east.WaitApplied(west)
	require.Contains(t, cliAt(t, west).ok("admin export"), "    messageTTL: 3h\n")
}
