package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/topology"
)

func TestUndoSpansBrokersSplitsAndTakeovers(t *testing.T) {
	ctx := t.Context()
	r := startRegion(t, 2, func(o *broker.Options) { o.UndoGrace = time.Hour })
	r.fill()
	first, second := r.brokers[0].Broker, r.brokers[1].Broker
	require.NoError(t, first.GiveUp(ctx, orders, "billing", subscription.Cut{All: true}))
	require.NoError(t, second.DeletePartitioned(ctx, orders, false))
	require.NoError(t, first.SplitBundle(ctx, r.bundleOf(orders), false))

	rescued := names.Topic{Domain: names.Persistent, Namespace: orders.Namespace, Local: "rescued"}
	was, err := second.RestoreTopic(ctx, broker.Restore{Topic: orders, As: rescued})
	require.NoError(t, err)
	require.EqualValues(t, 16, was.Entries)
	require.NoError(t, second.DeletePartitioned(ctx, rescued, false))

	r.brokers[1].Stop()
	_, err = first.RestoreTopic(ctx, broker.Restore{Topic: rescued, As: orders})
	require.NoError(t, err)
	r.requireBacklog(0)
	undone, err := first.Rewind(ctx, broker.Backlogs{Namespace: orders.Namespace, Topic: orders}, false, false)
	require.NoError(t, err)
	require.Len(t, undone, 16)
	r.requireBacklog(16)
}

func TestARestoreBeforeFinalisingSaysWhyNothingIsKept(t *testing.T) {
	r := brokertest.Start(t, brokertest.Options{Logs: topiclog.Options{Formats: topology.NewGate(topology.Level1)}})
	_, err := r.Broker.RestoreTopic(t.Context(), broker.Restore{Topic: names.Topic{Domain: names.Persistent, Namespace: names.Default, Local: "gone"}})
	require.Equal(t, fault.NotFound, fault.KindOf(err))
	require.ErrorContains(t, err, topology.FinalizeCommand)
}
