package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/federation"
	"parallax/federation/control"
	"parallax/federation/doctor"
	"parallax/federation/trace"
	"parallax/internal/porttest"
	"parallax/topology"
)

// doctorFinds waits until the doctor's findings are of exactly these checks, and what it prints matches a pattern.
// The JSON and the text come from two examinations, which a slow moment can make differ.
func doctorFinds(u cliUser, code int, pattern string, checks ...doctor.Check) {
	u.t.Helper()
	prints := regexp.MustCompile(pattern)
	harness.Eventually(u.t, func() error {
		var report doctor.Report
		asking := u.start("doctor")
		result := u.start("doctor --json").Wait()
		require.NoError(u.t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
		var found []doctor.Check
		for _, f := range report.Findings {
			found = append(found, f.Check)
		}
		plain := asking.Wait()
		if !prints.MatchString(plain.Stdout) || !slices.Equal(found, checks) || result.Code != code || plain.Code != code {
			return fmt.Errorf("the doctor finds %v, exits with %d, and should print %q:\n%s", found, result.Code, pattern, plain.Stdout)
		}
		return nil
	})
}

func TestDoctorFindsAOneWayFirewallFromEitherSide(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east := f.Regions[0], f.Regions[1]
	doctorFinds(cliAt(t, west), 0, `(?s)west +east +ok +ok .*Problems: 0. Warnings: 0.`)

	f.Relay(west, east).Cut()
	// West gets east's survey through north.
	doctorFinds(cliAt(t, west), 2, `(?s)east reaches west, but west cannot reach east.*Let west's brokers open connections to`, doctor.OneWay)

	f.Regions[2].Kill()
	doctorFinds(cliAt(t, east), 2, "no region reaches north", doctor.OneWay, doctor.Reachability)
}

func TestDoctorFindsAWrongAdvertisedAddressAndAWrongName(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, harness.Unsynced, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	east.Stop()
	nowhere := "pulsar://" + porttest.Address(t)
	east.Settings["advertisedListeners"] = "outside:" + nowhere
	east.Start()
	doctorFinds(cliAt(t, west), 2, `problem: west reaches east, but not the address .* `+nowhere+`.*\n.*--advertised-address`,
		doctor.Advertised, doctor.Advertised)

	east.Stop()
	delete(east.Settings, "advertisedListeners")
	east.Start()
	cliAt(t, west).ok("admin clusters create second --url " + west.WebURL() + " --broker-url " + west.BrokerURL())
	doctorFinds(cliAt(t, west), 2, "which leads to a region named west", doctor.Names)
}

// A process's clock cannot be set, so the skewed peer is the doctor's own service in this one.
func TestDoctorFindsASkewedClock(t *testing.T) {
	t.Parallel()
	west := harness.StartRegion(t, "west", harness.Unsynced)
	meta, err := topology.OpenEmbedded(vfs.NewMem(), "metadata", nil)
	require.NoError(t, err)
	defer meta.Close()
	config, err := federation.Open(t.Context(), meta, "east", nil)
	require.NoError(t, err)
	defer config.Close()
	require.NoError(t, config.CreateCluster(t.Context(), federation.Cluster{Name: "west", ServiceURL: west.WebURL(), BrokerServiceURL: west.BrokerURL()}))
	calls := control.New(control.Options{Region: topology.Region{Name: "east", Identity: "skewed"}, Federation: config})
	defer calls.Close()
	doctor.New(doctor.Options{
		Calls: calls, Federation: config, Brokers: func() []doctor.Broker { return nil }, Version: "another",
		Now: func() time.Time { return time.Now().Add(time.Hour) },
	})
	server := httptest.NewUnstartedServer(calls.Before(http.NotFoundHandler()))
	server.Config.Protocols = control.Protocols()
	server.Start()
	defer server.Close()

	cliAt(t, west).ok("admin clusters create east --url " + server.URL)
	doctorFinds(cliAt(t, west), 2, `the clock of east is (1h0m|59m)\S+ ahead of that of west\n  Run NTP`,
		doctor.Clock, doctor.Versions, doctor.MessageSize)
}

func TestDoctorReachesRegionsBehindGateways(t *testing.T) {
	t.Parallel()
	west, east := harness.StartRegion(t, "west", nil), harness.StartRegion(t, "east", nil)
	front := west.StartGateway(nil)
	harness.Front(front, east.StartGateway(nil))
	doctorFinds(cliUser{t, harness.Settings{"PULSAR_ADMIN_URL": front.WebURL()}}, 0, `east +west +ok +ok .*\nwest +east +ok +ok `)
}

func TestTraceFollowsAMessage(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east", "north")
	west, east, north := f.Regions[0], f.Regions[1], f.Regions[2]
	topic, u := harness.Topic("traced"), cliAt(t, north)
	audit := west.Consumer(topic, "audit")
	consumer := east.Consumer(topic, "billing")
	producer := west.Producer(entryEach(topic))
	send := func(list ...string) string {
		return harness.Send(t, producer, &pulsar.ProducerMessage{Payload: []byte("m"), ReplicationClusters: list}).String()
	}
	traces := func(u cliUser, id string, want ...string) {
		t.Helper()
		harness.Eventually(t, func() error {
			var report trace.Report
			result := u.start("trace --json", topic, id).Wait()
			if result.Code == 0 {
				require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
			}
			var got []string
			for _, p := range report.Regions {
				got = append(got, fmt.Sprintf("%s %s %s", p.Region, p.Fate, p.Reason))
			}
			if !slices.EqualFunc(got, want, strings.HasPrefix) {
				return fmt.Errorf("the trace of %s is %q %s", id, got, result.Stderr)
			}
			return nil
		})
	}

	selective := send("west", "east")
	received := harness.Receive(t, consumer)
	require.NoError(t, consumer.Ack(received))
	east.WaitBacklog(topic, "billing", 0)
	for _, id := range []string{selective, received.ID().String()} {
		traces(u, id, "west held", "east held", `north not-addressed its own replication list is ["west" "east"]`)
	}
	require.Regexp(t, `published in west .*\n\nwest +held +as \d+:0; in the backlog of audit\neast +held +as \d+:0, \S+ later; acknowledged by billing\n`,
		u.ok("trace", topic, selective))

	west.WaitLink(topic, east, harness.Drained) // or the cut could take the receipt
	f.Relay(west, east).Cut()
	send()
	owed := send()
	traces(u, owed, "west held", "east owed west has yet to deliver it, after 1 other entry; the link is unreachable", "north held")
	west.SetClusters(harness.Namespace, west, north)
	traces(u, owed, "west held", "east dropped before it crossed, east was taken off", "north held")
	traces(cliAt(t, west), send(), "west held", "east not-addressed the topic's clusters are [north west]", "north held")

	history := send()
	cliAt(t, west).start("admin namespaces set-clusters --clusters west,east,north --backfill --detach", harness.Namespace).Wait()
	traces(u, history, "west held", "east owed west has yet to deliver it", "north held")
	f.Relay(west, east).Heal()
	traces(u, history, "west held", "east held", "north held")

	f.Relay(west, east).Cut()
	owed = send()
	traces(u, owed, "west held", "east owed", "north held")
	producer.Close()
	audit.Close()
	west.Kill()
	traces(u, owed, "west unknown west cannot be asked", "east owed it has not arrived", "north held")
	u.fails("west could not be asked", "trace", topic, "1:1")
	u.fails("is not a message id", "trace", topic, "latest")
}
