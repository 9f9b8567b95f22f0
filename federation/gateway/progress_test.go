package gateway_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/wire/pb"
)

func TestAnotherRegionHearsHowFarItsUnfinishedFrameHasCome(t *testing.T) {
	s, flags := startStage(t), &pb.FeatureFlags{SupportsLanes: new(true)}
	c, owner := s.attach(dialRaw(t, s.url).connect(flags))
	send := sendFrame(1, strings.Repeat("x", 1000))
	read := len(connectFrame(flags)) + len(subscribeFrame("t", 1)) + len(producerFrame("t", 2))
	for _, part := range [][]byte{send[:100], send[100:200]} {
		c.write(part)
		read += len(part)
		var reported uint64
		for reported < uint64(read) {
			reported = c.expect(pb.BaseCommand_PONG).GetPong().GetBytesRead()
		}
		require.EqualValues(t, read, reported)
		owner.expect(pb.BaseCommand_PING) // which keeps the broker from hanging up
	}
	c.write(send[200:])
	owner.expect(pb.BaseCommand_SEND)
}
