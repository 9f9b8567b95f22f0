package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
)

// placeOrders keeps the namespace in west, and gives its topic both regions.
func (w *world) placeOrders() {
	for _, region := range w.names {
		w.setClusters(region, "west")
		require.NoError(w.t, w.regions[region].Federation.SetTopicClusters(w.t.Context(), orders, w.names))
	}
}

func TestTopicsListReachesARegionOutsideItsNamespace(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.placeOrders()
		w.publish("west", 1, 2)
		w.settle()
		w.publish("east", 3, 3)
		w.settle()
		for _, region := range w.names {
			require.Equal(t, numbers(1, 3), w.texts(region), region)
			require.Equal(t, []string{"east", "west"}, w.regions[region].Federation.View().TopicClusters(orders), "creating the topic keeps its list")
		}
	})
}

func TestEveryListStopsQueuedBacklogAndCountsIt(t *testing.T) {
	for name, set := range map[string]func(*testing.T, *federation.Config, []string) error{
		"tenant's allowed": func(t *testing.T, c *federation.Config, clusters []string) error {
			return c.UpdateTenant(t.Context(), federation.Tenant{Name: namespace.Tenant, AllowedClusters: clusters})
		},
		"namespace's allowed": func(t *testing.T, c *federation.Config, clusters []string) error {
			return c.SetAllowedClusters(t.Context(), namespace, clusters)
		},
		"topic's own": func(t *testing.T, c *federation.Config, clusters []string) error {
			return c.SetTopicClusters(t.Context(), orders, clusters)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, setup{}, func(t *testing.T, w *world) {
				west := w.regions["west"].Federation
				w.placeOrders()
				w.publish("west", 1, 1)
				w.settle()
				w.cut("west", "east")
				w.publish("west", 2, 4)

				// East is not told, and would take the backlog.
				require.NoError(t, set(t, west, []string{"west"}))
				w.heal("west", "east")
				w.settle()
				require.Equal(t, numbers(1, 1), w.texts("east"))

				require.NoError(t, set(t, west, w.names))
				w.publish("west", 5, 5)
				w.settle()
				require.Equal(t, []string{"1", "5"}, w.texts("east"))
				require.Equal(t, numbers(1, 5), w.texts("west"))
				require.EqualValues(t, 3, w.link("west", "east").DroppedEntries)
			})
		})
	}
}
