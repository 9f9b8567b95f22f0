package federation_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/names"
)

func TestReopenGivesTheSameView(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	c := seeded(t, s)
	east := federation.Cluster{Name: "east", ServiceURL: "http://a:8080", BrokerServiceURL: "pulsar://a:6650,b:6650"}
	dotted := names.Namespace{Tenant: "acme", Name: "a.b=c:d"}
	odd := topicNamed("50% a+b =2F ü")
	require.NoError(t, c.UpdateCluster(ctx, east))
	require.NoError(t, c.DeleteCluster(ctx, "cent"))
	require.NoError(t, c.UpdateTenant(ctx, federation.Tenant{Name: "acme", AdminRoles: []string{"z", "a"}, AllowedClusters: []string{"west"}}))
	require.NoError(t, c.CreateNamespace(ctx, dotted, nil))
	require.NoError(t, c.CreatePartitioned(ctx, events, 1))
	require.NoError(t, c.CreatePartitioned(ctx, odd, 2))

	v := open(t, s, "west").View()
	require.Equal(t, c.View(), v)
	require.Equal(t, []string{"east", "west"}, v.Clusters())
	require.Equal(t, []string{"acme"}, v.Tenants())
	require.Equal(t, []names.Namespace{dotted, orders}, v.Namespaces("acme"))
	require.Equal(t, []names.Namespace{dotted, orders}, v.AllNamespaces())
	require.Equal(t, []names.Topic{odd, events}, v.PartitionedTopics(orders))
	cluster, _ := v.Cluster("east")
	require.Equal(t, east, cluster)
	tenant, _ := v.Tenant("acme")
	require.Equal(t, []string{"a", "z"}, tenant.AdminRoles)
}

func TestStoredForm(t *testing.T) {
	s := newStore(t)
	require.NoError(t, seeded(t, s).UpdateTenant(t.Context(), acme("west")))
	r, err := s.Get(t.Context(), tenantKey)
	require.NoError(t, err)

	order := map[string]int{}
	numbered := regexp.MustCompile(`\d{10,}`).ReplaceAllStringFunc(string(r.Value), func(micros string) string {
		if order[micros] == 0 {
			order[micros] = len(order) + 1
		}
		return fmt.Sprint(order[micros])
	})
	require.JSONEq(t, `{"format": 1, "data": {
		"exists": {"value": true, "stamp": {"micros": 1, "region": "west"}},
		"lists": {"allowedClusters": {
			"east": {"value": false, "stamp": {"micros": 2, "region": "west"}, "replaced": {"micros": 1, "region": "west"}},
			"west": {"value": true, "stamp": {"micros": 1, "region": "west"}}}}}}`, numbered)
}

func TestWhatOnlyANewerReleaseKnowsIsKept(t *testing.T) {
	s := newStore(t)
	seeded(t, s).Close()
	r := stored(t, s, namespaceKey)
	at := r.Latest()
	newer := r.SetField("ttl", "60", at).Grow("moves", 3, at).SetMembers("standby", []string{"east"}, at)
	value, err := format.Marshal(newer)
	require.NoError(t, err)
	overwrite(t, s, namespaceKey, string(value))
	overwrite(t, s, "federation/quotas/acme", "not even JSON")

	require.NoError(t, open(t, s, "west").SetClusters(t.Context(), orders, []string{"east"}))
	after := stored(t, s, namespaceKey)
	require.Equal(t, newer.SetMembers("clusters", []string{"east"}, after.Latest()), after)
}

func TestAStoreThatWasRestoredKeyByKeyTakesWrites(t *testing.T) {
	s := newStore(t)
	seeded(t, s).Close()
	all, err := s.List(t.Context(), "federation/")
	require.NoError(t, err)
	for _, r := range all { // the head comes before the namespaces
		overwrite(t, s, r.Key, string(r.Value))
	}
	c := open(t, s, "west")
	require.NoError(t, c.SetClusters(t.Context(), orders, []string{"east"}))
	require.Equal(t, []string{"east"}, c.View().Replicas(orders))
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	for _, tc := range []struct{ key, value, cause string }{
		{tenantKey, `{"format":2,"data":[]}`, "newer Parallax"},
		{"federation/head", `{"format":2,"data":[]}`, "newer Parallax"},
		{tenantKey, `{"format":1,"data":{"exists":7}}`, "damaged"},
		{"federation/namespaces/acme", `{"format":1,"data":{}}`, "1 parts, not 2"},
	} {
		s := newStore(t)
		seeded(t, s).Close()
		overwrite(t, s, tc.key, tc.value)
		_, err := federation.Open(t.Context(), s, "west", nil)
		require.ErrorContains(t, err, tc.cause)
		require.ErrorContains(t, err, tc.key)
	}
}

func TestStampsRiseAfterTheClockIsSetBack(t *testing.T) {
	s := newStore(t)
	const future = 1 << 60
	overwrite(t, s, "federation/head", fmt.Sprintf(`{"format":1,"data":{"writes":1,"clock":{"micros":%d,"region":"west"}}}`, future))
	seeded(t, s)
	const records = 3*2 + 2 // each cluster has an own and a shared one; then the tenant and the namespace
	require.Equal(t, policy.Stamp{Micros: future + records, Region: "west"}, stored(t, s, namespaceKey).Latest())
}
