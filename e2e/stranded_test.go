package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/internal/entry"
)

func TestStrandedNamesTheMessagesOnceTheirRegionIsBack(t *testing.T) {
	t.Parallel()
	f := harness.Federate(t, nil, "west", "east")
	west, east := f.Regions[0], f.Regions[1]
	topic := harness.Topic("orders")
	west.Operate("admin", "namespaces", "set-failover", harness.Namespace, "--regions", "west,east")
	west.WaitApplied(east)
	require.Contains(t, east.Operate("stranded", harness.Namespace), "has had no failover")

	consumer := east.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "billing", SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest})
	producer := west.Producer(pulsar.ProducerOptions{Topic: topic, Name: "till", DisableBatching: true})
	send := func() entry.ID {
		id, err := producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("x")})
		require.NoError(t, err)
		return entry.ID{Ledger: id.LedgerID(), Entry: id.EntryID()}.Unmoved()
	}
	send()
	_, err := consumer.Receive(t.Context())
	require.NoError(t, err)
	f.Cut(west, east)
	first, last := send(), send()
	producer.Close()
	west.Kill()
	east.Operate("failover", harness.Namespace)

	early := east.TryOperate("stranded", harness.Namespace)
	require.Equal(t, 2, early.Code, early.Stderr)
	require.Regexp(t, `from west to east .*\n  The list is not complete: only west knows.*\n  east was complete through 20`, early.Stdout)

	west.Start()
	f.Heal(west, east)
	harness.Eventually(t, func() error {
		if r := east.TryOperate("stranded", harness.Namespace); r.Code != 0 || !strings.Contains(r.Stdout, "all have arrived since") {
			return fmt.Errorf("exit code %d: %s%s", r.Code, r.Stdout, r.Stderr)
		}
		return nil
	})
	require.Regexp(t, fmt.Sprintf(`(?s)Stranded: 2 messages in 2 entries.*\n    %s to %s\n$`, first, last), west.Operate("stranded", harness.Namespace))
	require.Regexp(t, fmt.Sprintf(`^\d+\twest\t%[1]s\t%[2]s\t\S+\ttill\t\d+\t1\n\d+\twest\t%[1]s\t%[3]s\t\S+\ttill\t\d+\t1\n$`, topic, first, last),
		east.Operate("stranded", harness.Namespace, "--messages"))

	for query, status := range map[string]int{
		"region=west&move=65535&topic=" + topic:           http.StatusNotFound,
		"region=west&move=65536&topic=" + topic:           http.StatusBadRequest,
		"region=west&move=1&skip=-1&topic=" + topic:       http.StatusBadRequest,
		"region=west&move=1&topic=public/default/another": http.StatusBadRequest,
		"region=south&move=1&topic=" + topic:              http.StatusNotFound,
	} {
		answer := east.Call(http.MethodGet, "/admin/v2/namespaces/"+harness.Namespace+"/failover/stranded/entries?"+query, "")
		require.Equal(t, status, answer.Status, query)
	}
}
