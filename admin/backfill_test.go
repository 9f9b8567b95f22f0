package admin_test

import "testing"

func TestBackfillCalls(t *testing.T) {
	const (
		list   = v2 + "/namespaces/acme/orders/replication"
		tenant = v2 + "/federation/tenants/acme/replication"
		both   = `["west","east"]`
	)
	start(t).run([]exchange{
		{"PUT " + v2 + "/clusters/east", "{}", 200, ""},
		{"POST " + tenant, `{"clusters":["west"]}`, 404, "does not exist"},
		{"PUT " + v2 + "/tenants/acme", `{"allowedClusters":["west","east"]}`, 204, ""},
		{"POST " + tenant, `{"clusters":["west"]}`, 412, "has no namespaces"},
		{"PUT " + v2 + "/namespaces/acme/orders", "", 204, ""},

		{"POST " + list + "?backfill=true", `["west"]`, 412, "only an added one can be backfilled"},
		{"POST " + list + "?backfill=soon", both, 400, "true or false"},
		{"POST " + list + "?backfillRate=5000", both, 400, "backfill is not true"},
		{"POST " + list + "?backfill=true&backfillRate=0", both, 400, "bytes a second"},
		{"POST " + list + "?backfill=true&backfillRate=-2", both, 400, "at least 1024"},
		{"POST " + tenant, `{"clusters":["west","east"],"backfillRate":5000}`, 400, "backfill is not true"},
		{"POST " + tenant, `{}`, 412, "at least one cluster"},
		{"POST " + tenant, `{"clusters":["east"],"dryRun":true}`, 200, `[{"namespace":"acme/orders","added":["east"],"removed":["west"]}]`},
		{"GET " + list, "", 200, `["west"]`},

		{"POST " + list + "?backfill=true&backfillRate=5000", both, 200, ""},
		{"POST " + tenant, `{"clusters":["west","east"],"backfill":true}`, 200, `[{"namespace":"acme/orders","backfilled":["east","west"]}]`},
	}...)
}
