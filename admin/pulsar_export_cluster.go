package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"parallax/federation/manifest"
	"parallax/federation/policy"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// pulsarDefaults are the keys of broker.conf that stand in for policies, with Pulsar's own values.
var pulsarDefaults = map[string]string{
	"allowAutoSubscriptionCreation":                     "true",
	"allowAutoTopicCreation":                            "true",
	"allowAutoTopicCreationType":                        "non-partitioned",
	"backlogQuotaDefaultLimitBytes":                     "-1",
	"backlogQuotaDefaultLimitGB":                        "-1.0",
	"backlogQuotaDefaultLimitSecond":                    "-1",
	"backlogQuotaDefaultRetentionPolicy":                "producer_request_hold",
	"brokerDeduplicationEnabled":                        "false",
	"brokerDeleteInactiveTopicsEnabled":                 "true",
	"brokerDeleteInactiveTopicsMode":                    "delete_when_no_subscriptions",
	"defaultRetentionSizeInMB":                          "0",
	"defaultRetentionTimeInMinutes":                     "0",
	"dispatchThrottlingRatePerReplicatorInByte":         "0",
	"dispatchThrottlingRatePerReplicatorInMsg":          "0",
	"dispatchThrottlingRatePerSubscriptionInByte":       "0",
	"dispatchThrottlingRatePerSubscriptionInMsg":        "0",
	"dispatchThrottlingRatePerTopicInByte":              "0",
	"dispatchThrottlingRatePerTopicInMsg":               "0",
	"isAllowAutoUpdateSchemaEnabled":                    "true",
	"isSchemaValidationEnforced":                        "false",
	"maxConsumersPerSubscription":                       "0",
	"maxConsumersPerTopic":                              "0",
	"maxMessageSize":                                    "5242880",
	"maxProducersPerTopic":                              "0",
	"maxSubscriptionsPerTopic":                          "0",
	"maxUnackedMessagesPerConsumer":                     "50000",
	"maxUnackedMessagesPerSubscription":                 "200000",
	"schemaCompatibilityStrategy":                       "FULL",
	"subscriptionExpirationTimeMinutes":                 "0",
	"managedLedgerOffloadAutoTriggerSizeThresholdBytes": "-1",
	"managedLedgerOffloadThresholdInSeconds":            "-1",
	"ttlDurationDefaultInSeconds":                       "0",
}

func (e *pulsarExport) local() string { return e.settings["clusterName"] }

func (e *pulsarExport) readSettings() error {
	const path = "/admin/v2/brokers/configuration/runtime"
	if err := e.read(path, &e.settings); err != nil {
		return err
	}
	if e.local() == "" {
		return fmt.Errorf("this is neither Parallax nor Apache Pulsar: %s names no cluster", path)
	}
	// Some are shown as Java names them, such as NON_PARTITIONED.
	plain := func(value string) string { return strings.ToLower(strings.ReplaceAll(value, "_", "-")) }
	for _, key := range slices.Sorted(maps.Keys(pulsarDefaults)) {
		if value := e.settings[key]; value != "" && plain(value) != plain(pulsarDefaults[key]) {
			e.entry("cluster", e.local()).carries(key, fmt.Errorf("its brokers have %.100q: give each region's the same setting", value))
		}
	}
	return nil
}

func (e *pulsarExport) readClusters() error {
	var all []string
	if err := e.read("/admin/v2/clusters", &all); err != nil {
		return err
	}
	for _, name := range slices.Sorted(slices.Values(all)) {
		if entry := e.entry("cluster", name); name != "global" && entry.carries("", names.CheckCluster(name)) {
			if err := entry.readCluster(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e pulsarEntry) readCluster(name string) error {
	path := "/admin/v2/clusters/" + url.PathEscape(name)
	var fields map[string]json.RawMessage
	if err := e.read(path, &fields); err != nil {
		return err
	}
	var c manifest.Cluster
	f := form{into: map[string]any{"listenerName": &c.ListenerName}, defaults: maps.Clone(clusterDefaults)}
	f.defaults["brokerClientTlsEnabled"] = []string{`false`}
	addresses := []struct {
		key   string
		url   *string
		check func(string) error
	}{
		{"serviceUrl", &c.ServiceURL, policy.CheckServiceURL},
		{"brokerServiceUrl", &c.BrokerServiceURL, policy.CheckBrokerURL},
		{"serviceUrlTls", &c.ServiceURLTLS, policy.CheckServiceURLTLS},
		{"brokerServiceUrlTls", &c.BrokerServiceURLTLS, policy.CheckBrokerURLTLS},
	}
	for _, a := range addresses {
		f.into[a.key] = a.url
	}
	e.fill(f, fields)
	for _, a := range addresses {
		if a.check(*a.url) != nil { // whose error would quote a password
			*a.url = ""
			e.carries(a.key, fault.New(fault.BadRequest, "it is not a URL that a cluster can have here"))
		}
	}
	if c.ListenerName != "" && !e.carries("listenerName", policy.CheckName("listener", c.ListenerName)) {
		c.ListenerName = ""
	}
	e.Clusters[name] = c
	for _, key := range []string{"failureDomains", "namespaceIsolationPolicies"} { // both name Pulsar's brokers
		if err := e.noteIfSet(key, path+"/"+key); err != nil {
			return err
		}
	}
	return nil
}
