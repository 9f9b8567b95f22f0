package upkeep_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/ledger/offload"
	"parallax/ledger/offload/offloadtest"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
	"parallax/ledger/upkeep"
	"parallax/topology"
)

func TestNoObjectIsDeletedUntilTheBookiesVouchForTheRecords(t *testing.T) {
	withCluster(t, threeCopies, 3, func(c *cluster) {
		region, err := topology.InitRegion(c.Context(), c.meta, logtest.Region)
		require.NoError(c, err)
		objects := offloadtest.New()
		tier := offload.New(objects, offload.Options{Region: region})
		c.Cleanup(tier.Close)
		l := c.publish(c.tieredBroker(tier).topic("t"), 2, 10)
		pass(lostAfter)
		require.NoError(c, l.Keep(c.Context(), nil, topiclog.Keeping{Deletion: "d"}))
		records, err := c.meta.List(c.Context(), "topics/")
		require.NoError(c, err)
		for _, r := range records { // as in a copy from before the topic
			_, err := c.meta.Commit(c.Context(), topology.Delete(r.Key, r.Version))
			require.NoError(c, err)
		}

		collector, bookies := upkeep.NewObjectCollector(c.meta, tier, nil), bookieSet{}
		collector.Bookies = bookies
		require.ErrorContains(c, collector.Collect(c.Context()), "only 0 of 0 bookies")
		for _, id := range []string{"a", "b", "c"} {
			bookies[id] = &watchedBookie{Client: c.node(id), deleteErr: topology.ErrRewound}
		}
		bookies["a"].deleteErr, bookies["b"].deleteErr = nil, nil
		require.ErrorContains(c, collector.Collect(c.Context()), "only 2 of 3 bookies")
		require.Len(c, objects.Keys(), 2)
		bookies["c"].deleteErr = nil
		require.NoError(c, collector.Collect(c.Context()))
		require.Empty(c, objects.Keys())
	})
}
