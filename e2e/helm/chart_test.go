package helm

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// documented returns the values files that the manual shows.
func documented(t *testing.T) (files []string) {
	page, err := os.ReadFile(inCheckout(t, "docs/kubernetes.md"))
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		files = append(files, string(block[1]))
	}
	require.NotEmpty(t, files)
	return files
}

func TestTheManualsValuesPassLintAndSelectTheirOwnPods(t *testing.T) {
	t.Parallel()
	files := documented(t)
	for _, values := range [][]string{files[:1], files} {
		result := helm(t, []string{"lint", "--strict"}, values...)
		require.Zero(t, result.Code, "%s%s", result.Stdout, result.Stderr)
	}
	r := render(t, "west", files...)
	require.Empty(t, r.all("ConfigMap", "Secret"))
	require.Len(t, r.all("PodMonitor"), len(roles))
	for _, o := range r.all("StatefulSet", "Deployment", "Service", "PodDisruptionBudget", "PodMonitor") {
		for _, role := range roles {
			own := regexp.MustCompile("^west-" + role + "(-pods)?$").MatchString(o.Metadata.Name)
			pods := r.workloads().of(t, role).Spec.Template.Metadata.Labels
			require.Equal(t, own, o.selector(t).selects(pods), "%s %s, and a %s", o.Kind, o.Metadata.Name, role)
		}
	}
	for _, o := range r.workloads() {
		require.Equal(t, new(false), o.Spec.Template.Spec.ServiceLinks)
	}
}

func TestBookiesAreEvictedOnlyIfTheQuorumCanSpareOne(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ bookies, ensemble, write, ack, want int }{
		{3, 3, 3, 2, 1}, {3, 3, 3, 3, 0}, {3, 3, 2, 2, 0}, {4, 3, 2, 2, 1}, {3, 1, 1, 1, 0}, {3, 3, 3, 1, 0}, {7, 5, 5, 3, 1},
	} {
		r := render(t, "west", fmt.Sprintf("{bookie: {replicas: %d}, quorum: {ensemble: %d, write: %d, ack: %d}}", c.bookies, c.ensemble, c.write, c.ack))
		require.Equal(t, &c.want, r.all("PodDisruptionBudget").of(t, "bookie").Spec.MaxUnavailable, "%+v", c)
	}
}

func TestSettingsReachAProcessAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	r := render(t, "west", `
region: "1e3"
broker:
  settings:
    replicationRateByBytes: 1099511627776
    backlogQuotaDefaultLimitGB: 0.5
    defaultRetentionSizeInMB: -1
    allowAutoTopicCreation: false
    tlsProtocols: [TLSv1.3, TLSv1.2]
    tokenAudience: 'a "b" $(POD_NAME) $$ \ é'
    lostBookieRecoveryDelay: null
  secretSettings: {basicAuthConf: {secret: passwords, key: file}}
bookie:
  imageTag: "1.1"
  resources: {requests: {memory: 2048Mi}}
  settings: {bookieZone: a}
gateway: {drainSeconds: 100, port: 30640, webPort: 30070, externalHost: west.example, service: {type: NodePort, allowUnauthenticated: true}}`)
	env := func(role string) map[string]string {
		return r.workloads().of(t, role).container().environment(t, "pod", secrets{"passwords": {"file": "hidden"}})
	}
	require.Subset(t, env("broker"), map[string]string{
		"PULSAR_PREFIX_clusterName": "1e3", "PULSAR_PREFIX_replicationRateByBytes": "1099511627776", "PULSAR_PREFIX_backlogQuotaDefaultLimitGB": "0.5",
		"PULSAR_PREFIX_defaultRetentionSizeInMB": "-1", "PULSAR_PREFIX_allowAutoTopicCreation": "false", "PULSAR_PREFIX_tlsProtocols": "TLSv1.3,TLSv1.2",
		"PULSAR_PREFIX_tokenAudience": `a "b" $(POD_NAME) $$ \ é`, "PULSAR_PREFIX_basicAuthConf": "hidden",
		"PULSAR_PREFIX_publishedBrokerServiceUrl": "pulsar://west.example:30640", "PULSAR_PREFIX_publishedWebServiceUrl": "http://west.example:30070",
	})
	require.NotContains(t, env("broker"), "PULSAR_PREFIX_lostBookieRecoveryDelay")
	require.Subset(t, env("bookie"), map[string]string{"PULSAR_PREFIX_bookieZone": "a", "PULSAR_PREFIX_bookieRack": "node-of-pod"})
	require.Equal(t, "parallax:1.1", r.workloads().of(t, "bookie").container().Image)
	require.Equal(t, "parallax:1.0", r.workloads().of(t, "broker").container().Image)
	require.Equal(t, 130, r.workloads().of(t, "gateway").Spec.Template.Spec.Grace)
	require.Equal(t, []servicePort{{30640, 30640, "service"}, {30070, 30070, "web"}}, r.all("Service").of(t, "gateway").Spec.Ports)
}

func TestMistakesAreRefusedByName(t *testing.T) {
	t.Parallel()
	// The schema's findings come all at once.
	result := helm(t, []string{"template", "west"}, `
brokers: {}
region: no
image: {repository: "parallax:1", tag: 1.10}
consul: {address: "a:8500,b:8500", token: abc}
bookie: {volumes: [{name: data, size: 100}], antiAffinity: hard}
broker: {resources: {limits: {memory: 512m}}, settings: {nested: {a: b}, maxMessageSize: 9007199254740993}}
gateway: {port: 443, replicas: 0}`)
	require.NotZero(t, result.Code)
	for _, name := range []string{
		"brokers", "region", "repository", "tag", "address", "token", "size", "antiAffinity", "memory", "nested", "maxMessageSize", "port", "replicas",
	} {
		require.Contains(t, result.Stderr, name)
	}
	for values, want := range map[string]string{
		`quorum: {ack: 4}`:                                                                  "ensemble >= write >= ack",
		`bookie: {replicas: 2}`:                                                             "below quorum.ensemble",
		`{region: "", image: {tag: ""}}`:                                                    "must be set: image.tag, region",
		`broker: {resources: {requests: {memory: 2.2G}}}`:                                   "above its limit of 2Gi",
		`bookie: {replaceLost: true, updateStrategy: RollingUpdate}`:                        "needs the updateStrategy OnDelete",
		`broker: {settings: {managedLedgerOffloadDriver: filesystem}}`:                      "goes with its pod",
		`gateway: {podLabels: {app.kubernetes.io/name: a}}`:                                 "finds its pods by",
		`bookie: {env: [{name: POD_NAME, value: a}]}`:                                       "the chart's own",
		`bookie: {volumes: [{name: a, size: 1Gi}, {name: a, size: 1Gi}]}`:                   `"a" is taken`,
		`auth: {keySecret: keys}`:                                                           "auth.keySecret needs auth.brokerTokenSecret",
		`gateway: {service: {type: LoadBalancer}}`:                                          "needs gateway.externalHost",
		`gateway: {externalHost: a, service: {type: LoadBalancer}}`:                         "would let in anybody",
		`broker: {settings: {clusterName: other}}`:                                          "follows from the chart's other values",
		`gateway: {settings: {servicePortTls: 6651}}`:                                       "the chart decides ports",
		`broker: {settings: {tokenSecretKey: abc}}`:                                         "use the values under auth",
		`broker: {settings: {s3ManagedLedgerOffloadCredentialSecret: abc}}`:                 "is a secret",
		`broker: {env: [{name: CONSUL_HTTP_TOKEN, value: abc}]}`:                            "is a secret",
		`gateway: {settings: {tlsRequireTrustedClientCertOnConnect: true}}`:                 "would turn away the probes",
		`gateway: {externalHost: a, service: {type: NodePort, allowUnauthenticated: true}}`: "from 30000 to 32767",
	} {
		result := helm(t, []string{"template", "west"}, least, values)
		require.NotZero(t, result.Code, values)
		require.Contains(t, result.Stderr, want)
	}
}
