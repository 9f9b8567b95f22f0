package regions

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/internal/names"
)

// seenByC is the sight of c's gateway when regions a, b and c all give one placement.
func seenByC(p placement, topic string) sight {
	s, now := sight{local: "c", ns: names.Default}, time.Now()
	rec := &record{found: true, placement: p, read: now}
	for _, name := range []string{"a", "b", "c"} {
		s.regions = append(s.regions, seen{name: name, state: healthy, addressed: true, tenant: said("abc"), namespace: rec.listing(now, topic)})
	}
	return s
}

func TestATopicThatTheActiveRegionLacksIsServedFromItsHome(t *testing.T) {
	p := placement{
		Clusters: []string{"a", "b", "c"}, Move: move{"a", 40, true},
		Topics: map[string][]string{"homed": {"b", "c"}, "never active": {"b", "c"}}, Homes: map[string]string{"homed": "b"},
	}
	for topic, want := range map[string]string{"plain": "a", "homed": "b", "never active": "c"} {
		v, err := seenByC(p, topic).decide(Consuming)
		require.NoError(t, err)
		require.Equal(t, want, v.region, topic)
	}
}

func TestConsumersWaitWhileTheClustersLackTheActiveRegion(t *testing.T) {
	s := seenByC(placement{Clusters: []string{"b", "c"}, Move: move{"a", 40, true}}, "")
	_, err := s.decide(Consuming)
	require.ErrorContains(t, err, "active in region a, which is not among its clusters")
	v, err := s.decide(Producing)
	require.NoError(t, err)
	require.Equal(t, "c", v.region)
}

func TestAGatewayThatTheTenantDisallowsRedirectsToTheActiveRegion(t *testing.T) {
	s := seenByC(placement{Clusters: []string{"a", "b"}, Move: move{"b", 40, true}}, "")
	for i := range s.regions {
		s.regions[i].tenant = said("ab")
	}
	v, err := s.decide(Consuming)
	require.NoError(t, err)
	require.Equal(t, verdict{region: "b", restricted: true}, v)
}
