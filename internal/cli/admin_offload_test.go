package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/ledger/offload"
	"parallax/ledger/offload/offloadtest"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

func operateWithStore(t *testing.T) (operator, *brokertest.Region, *offloadtest.Store) {
	store := offloadtest.New()
	tier := offload.New(store, offload.Options{Region: topology.Region{Name: "west", Identity: "one"}})
	t.Cleanup(tier.Close)
	r := brokertest.Start(t, brokertest.Options{Name: "west", Logs: topiclog.Options{Offload: topiclog.OffloadOptions{Tier: tier}}})
	return operate(t, r), r, store
}

func TestAdminOffloads(t *testing.T) {
	o, r, store := operateWithStore(t)
	o.ok("topics create-partitioned-topic t -p 2")
	o.ok("topics create-subscription t -s keep")
	name, err := r.Broker.Resolve("t-partition-1")
	require.NoError(t, err)
	for range 3 { // sealed ledgers of a little over 10,000 bytes
		r.Publish(name, brokertest.Message{Text: strings.Repeat("x", 10_000)})
		o.ok("topics unload t-partition-1")
	}

	require.Contains(t, o.ok("topics offload-status t"), "Offload has not been run")
	require.Equal(t, "Nothing to offload\n", o.ok("topics offload t -s 1M"))
	require.JSONEq(t, "[]", o.ok("topics offload t -s 1M --json"))
	require.Regexp(t, `^Offload triggered for persistent://public/default/t-partition-1 for messages before \d+:0:-1\n$`, o.ok("topics offload t -s 25000"))
	require.Equal(t, "Offload was a success\n", o.ok("topics offload-status -w t"))
	require.Len(t, store.Keys(), 1)
	require.Equal(t, 1, strings.Count(o.ok("topics stats-internal t-partition-1"), `"offloaded" : true`))
	require.Regexp(t, `(?m)^  "offloadedStorageSize" : 10\d\d\d,\n  "lastOffloadLedgerId" : [1-9]`, o.ok("topics partitioned-stats t"))
	require.Regexp(t, `"lastOffloadFailureTimeStamp" : 0\b`, o.ok("topics partitioned-stats t"))

	store.Intercept(offloadtest.Down)
	o.ok("topics offload t-partition-1 --size-threshold 0")
	o.refused("topics offload-status -w t", offloadtest.ErrDown.Error())
	store.Intercept(nil)
	require.Eventually(t, func() bool {
		_, status, _ := o.runIn(t.Context(), "topics offload-status --json t")
		return strings.Contains(status, `"SUCCESS"`) && strings.Contains(status, `"offloadedLedgers": 3`)
	}, time.Minute, 20*time.Millisecond)
	require.Regexp(t, `"lastOffloadFailureTimeStamp" : [1-9]\d{12}\b`, o.ok("topics partitioned-stats t"), "it outlasts the success")

	o.refused("topics offload absent -s 0", "not exist")
	o.refused("topics offload t -s -1", "0 or more")
}

func TestAdminSetsOffloadPolicies(t *testing.T) {
	const ns = " public/default"
	o, _, _ := operateWithStore(t)
	require.Contains(t, o.ok("namespaces get-offload-deletion-lag"+ns), "Unset")
	o.ok("namespaces set-offload-threshold -s 10M" + ns)
	o.ok("namespaces set-offload-threshold -t 2h" + ns)
	o.ok("namespaces set-offload-deletion-lag -l 90" + ns)
	require.Equal(t, "offloadThresholdInBytes: 10485760\noffloadThresholdInSeconds: 7200\n", o.ok("namespaces get-offload-threshold"+ns))
	require.Equal(t, "90s\n", o.ok("namespaces get-offload-deletion-lag"+ns))
	o.ok("namespaces set-offload-deletion-lag -l -1" + ns)
	require.Equal(t, "-1\n", o.ok("namespaces get-offload-deletion-lag --json"+ns))
	o.ok("namespaces clear-offload-deletion-lag" + ns)
	require.Equal(t, "null\n", o.ok("namespaces get-offload-deletion-lag --json"+ns))

	o.ok("topics create t")
	const want = `{"managedLedgerOffloadThresholdInBytes":0,"managedLedgerOffloadThresholdInSeconds":60,
		"managedLedgerOffloadDeletionLagInMillis":3000,"managedLedgerOffloadedReadPriority":"BOOKKEEPER_FIRST"}`
	for _, c := range [][3]string{{"namespaces ", ns, " -oat 0 -oats 1m -oae 3s"}, {"topicPolicies ", " t", " -t 0 --offloadThresholdInSeconds 60 -dl 3000"}} {
		group, holder, flags := c[0], c[1], c[2]
		o.ok(group + "set-offload-policies -orp bookkeeper-first" + flags + holder)
		require.JSONEq(t, want, o.ok(group+"get-offload-policies"+holder))
		o.ok(group + "remove-offload-policies" + holder)
		require.Equal(t, "null\n", o.ok(group+"get-offload-policies"+holder))
	}
	o.refused("namespaces set-offload-policies"+ns, "give a threshold")
	o.refused("namespaces set-offload-policies -oat 0 -b other"+ns, "a region has one object store")
	o.refused("namespaces set-offload-policies -oat 0 -s hunter2"+ns, "credentials in a policy are not supported")
}
