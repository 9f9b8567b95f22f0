package federation_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation"
	"parallax/internal/fault"
	"parallax/internal/names"
)

func deletionOf(t names.Topic, regions ...string) federation.Order {
	return federation.Order{Namespace: t.Namespace, Topic: t, Regions: regions}
}

func TestFinishedOrdersLeaveNoMoreRecordsThanWereOpenAtOnce(t *testing.T) {
	s := newStore(t)
	c := seeded(t, s)
	waiting, err := c.GiveOrder(t.Context(), deletionOf(events, "east"))
	require.NoError(t, err)
	var previous federation.Order
	for _, local := range []string{"a", "b", "c", "d"} {
		o, err := c.GiveOrder(t.Context(), deletionOf(topicNamed(local), "west"))
		require.NoError(t, err)
		if previous.ID != "" { // a slow broker's word on the slot's last order does not finish this one
			require.NoError(t, c.FinishOrder(t.Context(), previous))
		}
		due := c.View().OrdersDue()
		require.Len(t, due, 1)
		require.Equal(t, o.ID, due[0].ID)
		previous = due[0]
		require.NoError(t, c.FinishOrder(t.Context(), previous))
		require.Empty(t, c.View().Awaited(o.ID))
	}
	records, err := s.List(t.Context(), "federation/orders/")
	require.NoError(t, err)
	require.Len(t, records, 2)
	require.Equal(t, []string{"east"}, c.View().Awaited(waiting.ID))
}

func TestADeletedNameIsKeptFromEachRegionUntilThatHasDeletedIt(t *testing.T) {
	c := seeded(t, newStore(t))
	require.NoError(t, c.CreatePartitioned(t.Context(), events, 2))
	_, err := c.GiveOrder(t.Context(), deletionOf(events, "west", "east"))
	require.NoError(t, err)
	require.Zero(t, c.View().Partitions(events))
	requireFault(t, fault.Unavailable, "west has yet to delete", c.View().CheckLink(events.Partition(1), "cent"))
	require.NoError(t, c.View().CheckLink(topicNamed("other"), "east"))

	require.NoError(t, c.FinishOrder(t.Context(), c.View().OrdersDue()[0]))
	require.NoError(t, c.View().CheckLink(events, "cent"))
	requireFault(t, fault.Unavailable, "east has yet to delete", c.View().CheckLink(events, "east"))
}

func TestANamespaceWithoutAListIsOnlyInItsAllowedClusters(t *testing.T) {
	c := seeded(t, newStore(t))
	require.True(t, c.View().IsIn(orders, "east"))
	require.NoError(t, c.SetAllowedClusters(t.Context(), orders, []string{"west"}))
	require.False(t, c.View().IsIn(orders, "east"))
	require.True(t, c.View().IsIn(orders, "west"))
}

func TestDelistLeavesOnlyTheListsThatWouldBeEmpty(t *testing.T) {
	c := seeded(t, newStore(t))
	both, alone := []string{"east", "west"}, topicNamed("alone")
	require.NoError(t, c.SetClusters(t.Context(), orders, both))
	require.NoError(t, c.SetAllowedClusters(t.Context(), orders, both))
	require.NoError(t, c.SetTopicClusters(t.Context(), events, both))
	require.NoError(t, c.SetTopicClusters(t.Context(), alone, []string{"east"}))
	require.Len(t, c.View().Listings("east"), 5)

	require.NoError(t, c.Delist(t.Context(), "east"))
	left := c.View().Listings("east")
	require.Len(t, left, 1)
	require.Equal(t, "the clusters of topic "+alone.String(), left[0].String())
	require.Empty(t, c.View().TopicReplicas(alone), "it must not fall back to a cluster that it left out")
	require.Len(t, c.View().Listings("west"), 4)
}

func TestADebtCountsOnlyWhatWasOwedEarlier(t *testing.T) {
	earlier := federation.Debt{Lane: 7, Last: 100, Entries: 40}
	for now, left := range map[federation.Debt]uint64{
		{Lane: 7, Last: 100, Entries: 40}:  40,
		{Lane: 7, Last: 900, Entries: 810}: 10,
		{Lane: 7, Last: 900, Entries: 800}: 0,
		{Lane: 7, Last: 900, Entries: 5}:   0,
		{Lane: 9, Last: 100, Entries: 100}: 0, // the topic was created again
	} {
		require.Equal(t, left, now.LeftOf(earlier), "%+v", now)
	}
}
