package replicator

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/internal/wire/pb"
)

func TestBackfilledEntryIsStoredUnderItsOriginsOwnLane(t *testing.T) {
	const own, former, elsewhere = 1, 2, 3
	set := &Set{local: "east", service: &Service{opts: Options{Log: slog.New(slog.DiscardHandler)}}}
	set.marks.raise("west", former, 4)
	route := func(number, inFormer uint64) []byte {
		r := entry.AppendLane(entry.AppendOrigin(nil, "west"), own, number, "west")
		return entry.AppendLane(entry.AppendLane(r, former, inFormer, "east"), elsewhere, 9, "cent")
	}
	in, mark := set.Greet(&pb.LaneHello{Origin: new("west"), LaneId: new(uint64(own)), Backfill: new(true)}, "")
	require.Zero(t, mark)
	require.Len(t, in.Earlier(), 1)
	require.EqualValues(t, 4, in.Earlier()[0].GetNumber())

	_, err := in.Admit(1, route(6, 4))
	require.ErrorContains(t, err, "arrived by another lane")

	stored, err := in.Admit(1, route(7, 5))
	require.NoError(t, err)
	require.Equal(t, entry.Lane{ID: own, Number: 7, Destination: []byte("east")}, stored.Into("east"))
	require.EqualValues(t, own, stored.Into("west").ID)
	require.EqualValues(t, 9, stored.Number(elsewhere))
	require.Zero(t, stored.Number(former))

	stored, err = in.Admit(1, route(7, 5))
	require.NoError(t, err)
	require.Nil(t, stored, "a duplicate")
	_, err = in.Admit(10, route(12, 7)) // follows an entry numbered 9, which has not come
	require.ErrorContains(t, err, "out of turn")
}
