package server_test

import (
	"bytes"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/wire/pb"
)

func TestMessagesCostNoAllocation(t *testing.T) {
	const count = 1000
	f := newFixture(t, net.Listen)
	f.serveTCP()
	c := f.connect().produce("t")
	id := c.publish("first")[0]
	c.consume("t", nil).expectMessage("first")
	frames := bytes.Repeat(slices.Concat(sendFrame(0, bodyOf("m", nil)), ackFrame(id, nil), flowFrame()), count)

	perRun := testing.AllocsPerRun(5, func() {
		c.write(frames)
		for answers := 0; answers < 2*count; {
			f, ok, err := c.in.Next()
			if err == nil && !ok {
				err = c.in.Fill()
			}
			if err != nil {
				t.Fatal(err)
			}
			if f.Type == pb.BaseCommand_SEND_RECEIPT || f.Type == pb.BaseCommand_MESSAGE {
				answers++
			}
		}
	})
	require.Less(t, perRun, float64(count/2), "the whole region allocates per read, not per message")
}
