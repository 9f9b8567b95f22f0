package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/internal/units"
)

func TestEveryPolicysExampleSetsIt(t *testing.T) {
	o, _, _ := operateWithStore(t)
	a := new(admin)
	o.ok("tenants create my-tenant")
	o.ok("namespaces create my-tenant/my-namespace")
	o.ok("topics create my-tenant/my-namespace/my-topic")
	run := func(cmd *cobra.Command) string { return o.ok(strings.TrimPrefix(cmd.Example, "  parallax admin")) }
	for _, holder := range []struct {
		holder
		table []policyCommands
	}{{tenantHolder, tenantPolicyTable}, {namespaceHolder, namespacePolicyTable()}, {topicHolder("topicPolicies"), topicPolicyTable()}} {
		for _, p := range holder.table {
			commands := a.policies(holder.holder, []policyCommands{p})
			get, set, remove := commands[0], commands[1], commands[2]
			if p.route == "isAllowAutoUpdateSchema" { // which is on already
				set.Example = strings.Replace(set.Example, "--enable", "--disable", 1)
			}
			unset := run(get)
			require.Empty(t, run(set))
			require.NotEqual(t, unset, run(get), set.Example)
			require.Empty(t, run(remove))
			require.Equal(t, unset, run(get), remove.Example)
		}
	}
}

func TestPolicyFlagsTakeUnits(t *testing.T) {
	o := operate(t, brokertest.Start(t, brokertest.Options{}))
	o.ok("topics create-partitioned-topic t -p 2 -m owner=a=b")
	const ns = " public/default"
	for _, c := range []struct{ set, get, want string }{
		{"namespaces set-retention -s 1G -t 2h" + ns, "namespaces get-retention" + ns, `{"retentionTimeInMinutes":120,"retentionSizeInMB":1024}`},
		{"namespaces set-retention --size -1 --time 30s" + ns, "topics get-retention t -ap", `{"retentionTimeInMinutes":1,"retentionSizeInMB":-1}`},
		{"topics set-backlog-quota t -t message_age -lt 30 -p consumer_backlog_eviction", "topicPolicies get-backlog-quota t",
			`{"message_age":{"limit":-1,"limitSize":-1,"limitTime":30,"policy":"consumer_backlog_eviction"}}`},
		{"namespaces set-message-ttl -ttl 1w" + ns, "namespaces get-message-ttl" + ns, "604800"},
		{"topics set-message-ttl t -t 90", "topicPolicies get-message-ttl t", "90"},
		{"namespaces set-subscription-expiration-time -t 90" + ns, "namespaces get-subscription-expiration-time" + ns, "90"},
		{"topicPolicies set-dispatch-rate t -bd 2K -dt 1m", "topics get-dispatch-rate t",
			`{"dispatchThrottlingRateInMsg":-1,"dispatchThrottlingRateInByte":2048,"relativeToPublishRate":false,"ratePeriodInSecond":60}`},
		{"namespaces set-replicator-dispatch-rate -md 5 -rp" + ns, "namespaces get-replicator-dispatch-rate" + ns,
			`{"dispatchThrottlingRateInMsg":5,"dispatchThrottlingRateInByte":-1,"relativeToPublishRate":true,"ratePeriodInSecond":1}`},
		{"topics set-subscribe-rate t -sr 3", "topics get-subscribe-rate t", `{"subscribeThrottlingRatePerConsumer":3,"ratePeriodInSecond":30}`},
		{"topicPolicies set-delayed-delivery t -e -t 1s -md 1m", "topicPolicies get-delayed-delivery t",
			`{"tickTime":1000,"active":true,"maxDeliveryDelayInMillis":60000,"maxDelayInMillis":60000}`},
		{"topicPolicies set-max-message-size t -m 2K", "topicPolicies get-max-message-size t", "2048"},
		{"topicPolicies set-persistence t -e 1 -w 1 -a 1 -r 5", "topicPolicies get-persistence t",
			`{"bookkeeperEnsemble":1,"bookkeeperWriteQuorum":1,"bookkeeperAckQuorum":1,"managedLedgerMaxMarkDeleteRate":5}`},
		{"namespaces set-max-topics-per-namespace -t 9" + ns, "namespaces get-max-topics-per-namespace" + ns, "9"},
		{"topics set-max-subscriptions t -m 3", "topicPolicies get-max-subscriptions-per-topic t", "3"},
		{"topics enable-deduplication t", "topics get-deduplication-enabled t", "true"},
		{"topicPolicies delete t", "topicPolicies get-deduplication t", "null"},
		{"tenants set-storage-cap public -s 2T", "tenants get-storage-cap public", "2199023255552"},
		{"topics update-properties t -p class=a,b", "topics get-properties t", `{"owner":"a=b","class":"a,b"}`},
		{"topics remove-properties t -k class", "topics get-properties t", `{"owner":"a=b"}`},
		{"tenants set-properties public -p a=1,b/c=2", "tenants get-property public -k b/c --json", `"2"`},
		{"tenants remove-property public -k b/c", "tenants get-properties public", `{"a":"1"}`},
		{"namespaces set-property -k a -v 1" + ns, "namespaces get-properties" + ns, `{"a":"1"}`},
		{"namespaces clear-properties" + ns, "namespaces get-property -k a" + ns, "null"},
	} {
		o.ok(c.set)
		require.JSONEq(t, c.want, o.ok(c.get), c.set)
	}
	require.Equal(t, "UNDEFINED\n", o.ok("namespaces get-schema-compatibility-strategy"+ns))

	for line, want := range map[string]string{
		"namespaces set-retention -s 1X -t 1h" + ns:                 "K, M, G or T",
		"namespaces set-retention -s 9000000T -t 1h" + ns:           "too large",
		"namespaces set-retention -s 0 -t 1h" + ns:                  "would keep nothing",
		"namespaces set-message-ttl -ttl 100y" + ns:                 "below 2^31",
		"namespaces set-backlog-quota -p producer_exception" + ns:   "needs --limit",
		"namespaces set-deduplication" + ns:                         "[enable disable]",
		"namespaces remove-property -k .." + ns:                     "cannot be put in a path",
		"topicPolicies set-subscription-dispatch-rate t -s one":     "one subscription is not supported",
		"topicPolicies get-retention absent":                        "does not exist",
		"topicPolicies set-replication-clusters t -c a":             "leaves out this cluster",
		"namespaces set-offload-threshold -s 1G" + ns:               "has no object store",
		"brokers update-dynamic-config --config a --value b":        "run time is not supported",
		"namespaces grant-permission --role r --actions sinks" + ns: "is not supported",
		"functions create --jar f.jar --inputs t":                   "Functions are not supported",
		"sinks list":                     "sinks are not supported",
		"transactions coordinator-stats": "Transactions are not supported",
	} {
		o.refused(line, want)
	}
}

func TestAmounts(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "-1": -1, "-1M": -1, "7": 7, "512m": 512 << 20, "1GB": 1 << 30, "2KiB": 2048} {
		var size sizeFlag
		require.NoError(t, size.Set(text))
		require.EqualValues(t, want, size, text)
	}
	for _, text := range []string{"", "G", "-2", "1.5G", "1 G", "1GG", "9223372036854775808", "8388608T", "-99999999999999999999"} {
		require.Error(t, new(sizeFlag).Set(text), text)
	}
	_, err := units.ParseTime("293y", time.Second)
	require.ErrorContains(t, err, "too large")
}

func TestPolicyValuesAreNotSilentlyChanged(t *testing.T) {
	o := operate(t, brokertest.Start(t, brokertest.Options{}))
	const ns, count, period = " public/default", "from -1 to 2147483647", "from 1 to 2147483647 seconds"
	for line, want := range map[string]string{
		"set-publish-rate -m -7":                      count,
		"set-publish-rate -b -7":                      "whole number",
		"set-dispatch-rate -md -2":                    count,
		"set-subscription-dispatch-rate -md -2":       count,
		"set-replicator-dispatch-rate -md 5 -dt 0":    period,
		"set-dispatch-rate -md 5 -dt -1":              period,
		"set-subscribe-rate -sr -2":                   count,
		"set-subscribe-rate -sr 1 -st 0":              period,
		"set-delayed-delivery -e -t -1":               "from 0 to",
		"set-auto-topic-creation -d -n 4":             "no other type takes one",
		"set-auto-topic-creation -d -t partitioned":   "1 or more",
		"set-max-consumers-per-subscription -c -7":    "HTTP 412",
		"set-max-producers-per-topic -p -7":           "HTTP 412",
		"set-max-topics-per-namespace -t -7":          "HTTP 412",
		"set-max-unacked-messages-per-consumer -c -7": "HTTP 412",
		"set-max-message-size -m -1":                  "HTTP 412",
		"set-compaction-threshold -t -1":              "HTTP 412",
		"set-message-ttl -ttl -1":                     "HTTP 412",
	} {
		o.refused("namespaces "+line+ns, want)
	}
	o.refused("namespaces create public/n -b -7", "HTTP 4")
	o.refused("replication set-rate --to east --msg-rate 1 --period 0", period)
	o.refused("replication set-rate --to east --msg-rate 1 --period 137y", period)
	for _, none := range []string{"-1", "0"} {
		o.ok("namespaces set-publish-rate -b 5 -m " + none + ns)
		require.JSONEq(t, `{"publishThrottlingRateInMsg":-1,"publishThrottlingRateInByte":5}`, o.ok("namespaces get-publish-rate"+ns))
	}
}
