package admin_test

import "testing"

func TestReplicatedSubscriptionStatus(t *testing.T) {
	const (
		status = "/replicatedSubscriptionStatus"
		plain  = topics + "/plain/subscription/s"
		parts  = topics + "/parts/subscription/s"
		name   = `"persistent://public/default/`
	)
	start(t).run([]exchange{
		{"GET " + plain + status, "", 404, "does not exist"},
		{"PUT " + plain + "?replicated=true", "", 204, ""},
		{"GET " + plain + status, "", 200, `{` + name + `plain":true}`},
		{"GET " + plain + "2" + status, "", 404, `"s2"`},
		{"POST " + plain + "2" + status, "true", 404, `"s2"`},
		{"POST " + plain + status, "", 400, "true or false"},
		{"POST " + plain + status, `"no"`, 400, "true or false"},
		{"POST " + plain + status, "false", 204, ""},
		{"GET " + plain + status, "", 200, `{` + name + `plain":false}`},

		{"PUT " + topics + "/parts/partitions", "2", 204, ""},
		{"PUT " + parts, "", 204, ""},
		{"POST " + topics + "/parts-partition-1/subscription/s" + status, "true", 204, ""},
		{"GET " + parts + status, "", 200, `{` + name + `parts-partition-0":false,` + name + `parts-partition-1":true}`},
		{"POST " + parts + status, "true", 204, ""},
		{"GET " + parts + status, "", 200, `{` + name + `parts-partition-0":true,` + name + `parts-partition-1":true}`},

		{"POST " + v2 + "/non-persistent/public/default/t/subscription/s" + status, "true", 405, "replicating a subscription"},
	}...)
}
