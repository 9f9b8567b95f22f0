package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func TestCLIGeoReplication(t *testing.T) {
	t.Parallel()
	const topic = "persistent://my-tenant/my-namespace/my-topic"
	regions := harness.StartRegions(t, nil, "us-west", "us-east", "us-cent").Regions
	for _, r := range regions {
		user := cliAt(t, r)
		user.fails("HTTP 412", "admin tenants create my-tenant --allowed-clusters us-west,us-east,us-cent")
		user.fails("give --url or --broker-url", "admin clusters create us-north")
		for _, peer := range regions {
			if peer != r {
				user.ok("admin clusters create", peer.Name, "--url", peer.WebURL(), "--broker-url", peer.BrokerURL())
			}
		}
		user.ok("admin tenants create my-tenant --admin-roles my-admin-role --allowed-clusters us-west,us-east,us-cent")
		user.ok("admin tenants update my-tenant --admin-roles my-admin-role --allowed-clusters us-west,us-east,us-cent")
		user.ok("admin namespaces create my-tenant/my-namespace")
		if r == regions[0] { // the others have its list
			require.Equal(t, []string{r.Name}, user.lines("admin namespaces get-clusters my-tenant/my-namespace"))
		}
		user.ok("admin namespaces set-clusters my-tenant/my-namespace --clusters us-west,us-east,us-cent")
		require.Equal(t, []string{"us-cent", "us-east", "us-west"}, user.lines("admin namespaces get-clusters my-tenant/my-namespace"))
	}

	west := cliAt(t, regions[0])
	west.ok("client produce -m for-east --replication-clusters us-east", topic)
	west.ok("client produce -m for-nobody --disable-replication", topic)
	typo := west.start("client produce -m for-a-typo --replication-clusters us-eats", topic).Wait()
	require.Contains(t, typo.Stderr, "us-eats will not get these messages")
	west.ok("client produce -m for-all", topic)
	for region, want := range map[string][]string{
		"us-west": {"for-east", "for-nobody", "for-a-typo", "for-all"},
		"us-east": {"for-east", "for-all"},
		"us-cent": {"for-all"},
	} {
		output := west.ok("client consume -s s -p Earliest", topic, "--region", region, "-n", strconv.Itoa(len(want)))
		require.Equal(t, want, cliContents(output), region)
	}
	for _, group := range []string{"persistent", "topics"} {
		var stats harness.Stats
		west.decode("admin "+group+" stats "+topic, &stats)
		require.Len(t, stats.Replication, 2)
		require.NotEmpty(t, stats.Replication["us-east"].State, "fields that the admin library lacks are printed")
	}
}

func TestCLIPublishingConsumingAndCleaningUp(t *testing.T) {
	t.Parallel()
	const topic = "persistent://your_project/dev/order-events"
	user := cliAt(t, harness.StartRegion(t, "standalone", nil))
	user.ok("admin tenants create your_project")
	user.ok("admin namespaces create your_project/dev")
	user.ok("admin topics create-partitioned-topic " + topic + " --partitions 1")

	consumer := user.start("client consume " + topic + " --subscription-name inventory-dev --subscription-type Exclusive --num-messages 1")
	consumer.WaitOutput(`Created subscription "inventory-dev" at the latest message`)
	require.Equal(t, "2 messages successfully produced\n",
		user.ok("client produce "+topic+" --messages event_id=evt-demo-001,status=CREATED --num-produce 1"))
	result := consumer.Wait()
	require.Zero(t, result.Code)
	require.Contains(t, result.Stderr, "--subscription-position Earliest")
	require.Equal(t, "----- got message -----\nkey:[null], properties:[], content:event_id=evt-demo-001\n1 messages successfully consumed\n", result.Stdout)
	require.Contains(t, user.ok("admin topics stats", topic), `"msgInCounter" : 2`)
	require.Equal(t, []string{"inventory-dev"}, user.lines("admin topics subscriptions", topic))

	user.ok("admin topics unsubscribe " + topic + " --subscription inventory-dev")
	require.Equal(t, []string{topic + "-partition-0"}, user.lines("admin topics list your_project/dev"))
	require.Equal(t, []string{topic}, user.lines("admin topics list-partitioned-topics your_project/dev"))
	user.fails("order-events-dlq.*HTTP 404", "admin topics delete", topic+"-dlq")
	user.fails("HTTP 409", "admin namespaces delete your_project/dev")
	user.ok("admin topics delete-partitioned-topic", topic)
	user.ok("admin namespaces delete your_project/dev")
	user.ok("admin tenants delete your_project")
	require.Equal(t, []string{"public"}, user.lines("admin properties list"))
	require.Equal(t, []string{"public/default"}, user.lines("admin namespaces list public"))
	user.fails(`namespace "your_project/dev" does not exist`, "client produce -m x", topic)
}

func TestCLIConsumeAcknowledgesExactlyWhatItPrinted(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "standalone", nil)
	user := cliAt(t, r)
	user.ok("client produce batch -m a,b,c,d,e,f -z zstd")
	require.Equal(t, []string{"a", "b"}, cliContents(user.ok("client consume batch -s s -p Earliest -n 2")))
	r.Kill()
	r.Start()
	require.Equal(t, []string{"c"}, cliContents(user.ok("client consume batch -s s -t Shared")))

	endless := user.start("client consume batch -s s -n 0")
	endless.WaitOutput("content:f")
	endless.Stop()
	require.Equal(t, []string{"d", "e", "f"}, cliContents(endless.Stdout()))
	require.Contains(t, endless.Stdout(), "3 messages successfully consumed")
	r.WaitBacklog("persistent://public/default/batch", "s", 0)

	unsure := user.start("client consume batch -s late --url", r.BrokerURL())
	unsure.WaitOutput("--subscription-position Earliest")
	unsure.Stop()
}

func TestCLIProduceOptions(t *testing.T) {
	t.Parallel()
	user := cliAt(t, harness.StartRegion(t, "standalone", harness.Settings{"maxMessageSize": "2048"}))
	file := filepath.Join(t.TempDir(), "message.bin")
	payload := []byte(strings.Repeat("\xff\x00", 3000))
	require.NoError(t, os.WriteFile(file, payload, 0o600))

	require.JSONEq(t, `{"produced":4}`, user.ok("client produce t -m a,b|c -s | -n 2 -k id -p y=2,x=1 -db -r 1000 --json"))
	output := user.ok("client consume t -s s -p Earliest -n 4")
	require.Equal(t, []string{"a,b", "c", "a,b", "c"}, cliContents(output))
	require.Contains(t, output, "key:[id], properties:[x=1, y=2], content:a,b\n")

	user.fails("maxMessageSize", "client produce t --files", file)
	user.ok("client produce t --chunking --files", file)
	var message struct{ ContentBase64 []byte }
	user.decode("client consume t -s s --json", &message)
	require.Equal(t, payload, message.ContentBase64)
}

func TestCLIAdminCommands(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	user := cliAt(t, r)

	// Registered, and never dialled: no namespace is replicated there.
	user.ok("admin clusters create east --url http://127.0.0.1:1 --broker-url pulsar://127.0.0.1:2")
	user.ok("admin clusters update east --broker-url pulsar://127.0.0.1:3")
	require.JSONEq(t, `{"serviceUrl":"http://127.0.0.1:1","brokerServiceUrl":"pulsar://127.0.0.1:3"}`, user.ok("admin clusters get east"))
	user.ok("admin tenants create acme")
	user.ok("admin tenants update acme -r ops")
	require.JSONEq(t, `{"adminRoles":["ops"],"allowedClusters":["east","west"]}`, user.ok("admin tenants get acme"))
	user.ok("admin tenants update acme -c west")
	user.fails("HTTP 403", "admin namespaces create acme/ns -c west,east")
	user.ok("admin namespaces create acme/ns -c west")
	require.Contains(t, user.ok("admin namespaces policies acme/ns"), `"replication_clusters" : [`)
	user.ok("admin clusters delete east")
	require.JSONEq(t, `["west"]`, user.ok("admin clusters list --json"))
	user.fails(`finding region east: .*does not exist`, "admin tenants list --region east")

	user.ok("admin topics create-partitioned-topic acme/ns/p -p 1")
	user.ok("admin topics update-partitioned-topic acme/ns/p -p 2 -ulo")
	require.Contains(t, user.ok("admin topics get-partitioned-topic-metadata acme/ns/p"), `"partitions" : 2`)
	require.Contains(t, user.ok("admin topics partitioned-stats acme/ns/p --per-partition -gpb"), "acme/ns/p-partition-1")
	require.Len(t, user.lines("admin namespaces topics acme/west/ns"), 2)

	const local, subscription = "a b+c%d?é#", "x/y +%z"
	topic, legacy := "persistent://acme/ns/"+local, "persistent://acme/west/ns/"+local
	user.ok("admin topics create", topic)
	require.Contains(t, user.lines("admin topics list acme/ns"), topic)
	require.Equal(t, []string{r.BrokerURL()}, user.lines("admin topics lookup", legacy))
	user.fails("elsewhere", "admin topics delete", "persistent://acme/elsewhere/ns/"+local)
	user.ok("client produce -m 1,2,3 -db", legacy)
	user.ok("admin topics create-subscription -m earliest -p a=b", topic, "-s", subscription)
	require.Equal(t, []string{subscription}, user.lines("admin topics subscriptions", legacy))

	next := func() (message struct{ ID, Content string }) {
		require.NoError(t, json.Unmarshal([]byte(user.ok("client consume --json", topic, "-s", subscription)), &message))
		return message
	}
	first := next()
	require.Equal(t, "1", first.Content)
	id := strings.Join(strings.Split(first.ID, ":")[:2], ":")
	user.ok("admin topics reset-cursor -t 1h", topic, "-s", subscription)
	require.Equal(t, "1", next().Content)
	user.ok("admin topics reset-cursor -m", id, topic, "-s", subscription)
	require.Equal(t, "1", next().Content)
	user.ok("admin topics reset-cursor -m latest", topic, "-s", subscription)
	user.ok("admin topics reset-cursor -e -m", id, topic, "-s", subscription)
	user.ok("admin topics unload", topic)
	require.Equal(t, "2", next().Content)
	user.ok("admin topics delete -f", topic)
	require.Len(t, user.lines("admin topics list acme/ns"), 2)
}

func TestCLIFindsItsRegion(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	dir := t.TempDir()
	conf := filepath.Join(dir, "client.conf")
	require.NoError(t, os.WriteFile(conf, []byte("webServiceUrl="+r.WebURL()+"/\nbrokerServiceUrl="+r.BrokerURL()+"/\n"), 0o600))
	user := cliUser{t, harness.Settings{"PULSAR_CLIENT_CONF": conf}}
	user.ok("client produce t -m x")
	require.Equal(t, []string{"west"}, user.lines("admin clusters list"))

	link := filepath.Join(dir, "pulsar-admin")
	require.NoError(t, os.Symlink(harness.Binary(t), link))
	output, err := exec.CommandContext(t.Context(), link, "--admin-url", r.WebURL(), "clusters", "list").Output()
	require.NoError(t, err)
	require.Equal(t, "west\n", string(output))

	r.Stop()
	user.fails(r.WebAddr()+" was refused; start a region with .* standalone", "admin clusters list")
	user.fails(r.BrokerAddr()+" was refused; start a region with .* standalone", "client consume t -s s")
}

func TestCLIRefusedStarts(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	user := cliUser{t: t}
	const standalone = "standalone -nfw -nss -a localhost --port 0 --web-port 0"
	user.fails("is in use by process", standalone+" --cluster west --data", r.Dir)
	user.fails(fmt.Sprintf("port %d is already in use.* --web-port ", r.WebPort), "standalone --port 0 --web-port", strconv.Itoa(r.WebPort))
	r.Stop()
	user.fails(`cluster "west", not "east"`, standalone+" --cluster east --data", r.Dir)
	cliUser{t, harness.Settings{"authenticationEnabled": "true"}}.fails("set authenticationProviders too", standalone)

	offset := cliPortOffset(t, 3)
	user.fails(`of "parallax standalone"`, "up --port-offset", strconv.Itoa(offset), "--data", r.Dir)
	taken, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 8084+offset))
	require.NoError(t, err)
	defer taken.Close()
	dir := filepath.Join(t.TempDir(), "data")
	user.fails(fmt.Sprintf("us-cent: port %d is already in use.* --port-offset ", 8084+offset),
		"up --port-offset", strconv.Itoa(offset), "--data", dir)
	require.NoDirExists(t, dir)
}

func TestCLISecondSignalEndsAStuckCommand(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	relay := harness.NewRelay(t)
	consumer := cliUser{t: t}.start("client consume t -s s --url", "pulsar://"+relay.Forward(r.BrokerAddr()))
	consumer.WaitOutput("Nothing yet")
	relay.Swallow(harness.Replies) // so that closing the consumer gets no answer
	harness.WaitFor(t, "the consumer to end", func() bool {
		consumer.Signal(os.Interrupt)
		return !consumer.Running()
	})
	result := consumer.Wait()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "a second signal")
}
