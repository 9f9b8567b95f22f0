package admin_test

import "testing"

func TestTopicAndAllowedClusterCalls(t *testing.T) {
	const (
		orders  = v2 + "/namespaces/acme/orders"
		allowed = orders + "/allowedClusters"
		placed  = v2 + "/persistent/acme/orders/placed"
		own     = placed + "/replication"
	)
	start(t).run([]exchange{
		{"PUT " + v2 + "/clusters/east", "{}", 200, ""},
		{"PUT " + v2 + "/clusters/cent", "{}", 200, ""},
		{"PUT " + v2 + "/tenants/acme", `{"allowedClusters":["west","east"]}`, 204, ""},
		{"GET " + allowed, "", 404, "does not exist"},
		{"POST " + allowed, `["west"]`, 404, "does not exist"},
		{"PUT " + orders, `{"allowed_clusters":["east"]}`, 400, `must include "west"`},
		{"PUT " + orders, `{"allowed_clusters":["west"]}`, 204, ""},
		{"GET " + allowed, "", 200, `["west"]`},
		{"POST " + allowed, `["west","cent"]`, 403, "allowed clusters of tenant"},
		{"POST " + allowed, `["west","global"]`, 403, "does not exist"},
		{"POST " + allowed, `["east"]`, 400, `must include "west"`},
		{"POST " + allowed, `[]`, 400, "remove-allowed-clusters"},
		{"POST " + allowed, `"west"`, 400, "where an array belongs"},

		{"GET " + own, "", 404, "does not exist"},
		{"POST " + own, `["west"]`, 404, "does not exist"},
		{"PUT " + placed, "", 204, ""},
		{"GET " + own, "", 200, ""},
		{"GET " + own + "?applied=true", "", 200, `["west"]`},
		{"POST " + own, `["west","east"]`, 403, "namespace's allowed clusters"},
		{"POST " + allowed, `["west","east"]`, 200, ""},
		{"POST " + own, `[]`, 412, "at least one cluster"},
		{"POST " + own, `["east"]`, 412, "leaves out this cluster"},
		{"POST " + placed + "-partition-0/replication", `["west"]`, 412, "names a partition"},
		{"POST " + own, `["west","east"]`, 204, ""},
		{"GET " + own, "", 200, `["east","west"]`},

		{"POST " + allowed, `["west"]`, 200, ""},
		{"GET " + own, "", 200, `["east","west"]`},
		{"GET " + own + "?applied=true", "", 200, `["west"]`},
		{"DELETE " + allowed, "", 204, ""},
		{"GET " + allowed, "", 200, `[]`},

		{"POST " + own + "?isGlobal=true", `["east"]`, 204, ""},
		{"DELETE " + placed + "?force=true", "", 204, ""},
		{"PUT " + placed, "", 412, "topic persistent://acme/orders/placed takes no messages in cluster west"},
		{"GET " + own, "", 200, `["east"]`},
		{"DELETE " + own, "", 204, ""},
		{"PUT " + placed, "", 204, ""},
		{"GET " + own, "", 200, ""},
	}...)
}
