package admin_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/internal/names"
)

func TestCallsTakeAnIDInEitherForm(t *testing.T) {
	r := start(t)
	move := r.Govern(names.Default, "standby")
	r.fill("t", 3, "s")
	given := must(must(r.client().CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true}))(t).
		Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("last")}))(t)
	stored := given.LedgerID() - int64(move)<<entry.LedgerBits

	for i, ledger := range []int64{given.LedgerID(), stored} {
		status, header, _ := r.do(fmt.Sprintf("GET %s/t/ledger/%d/entry/3", topics, ledger), "", nil)
		require.Equal(t, http.StatusOK, status)
		require.Equal(t, fmt.Sprint(stored, ":3"), header.Get("X-Pulsar-Message-ID"))

		id, created := fmt.Sprintf(`{"ledgerId":%d,"entryId":%d}`, ledger, 3-i), fmt.Sprint("new", i)
		r.run(
			exchange{"POST " + topics + "/t/subscription/s/resetcursor", id, 204, ""},
			exchange{"PUT " + topics + "/t/subscription/" + created, id, 204, ""},
		)
		require.EqualValues(t, 1+i, r.backlogs("t")["s"])
		require.EqualValues(t, 1+i, r.backlogs("t")[created])
	}
}
