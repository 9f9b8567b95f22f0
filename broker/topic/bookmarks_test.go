package topic_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/broker/brokertest"
	"parallax/broker/topic"
	"parallax/internal/fault"
)

func TestBookmarksThatAreDamagedOrNewerAreRefused(t *testing.T) {
	loaded, err := brokertest.Start(t, brokertest.Options{}).Broker.Topic(t.Context(), orders, true)
	require.NoError(t, err)
	newer, err := proto.Marshal(&topic.Bookmarks{Version: 2})
	require.NoError(t, err)
	require.Equal(t, fault.Unsupported, fault.KindOf(loaded.Merge(t.Context(), "east", append([]byte{0}, newer...))))
	require.Equal(t, fault.BadRequest, fault.KindOf(loaded.Merge(t.Context(), "east", []byte{0, 0xff})))
}
