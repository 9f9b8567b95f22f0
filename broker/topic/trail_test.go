package topic

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/internal/entry"
)

func TestTrailOfBatchesIsThatOfTheirEntries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 8))
	batched, single := trail{TrailState: &TrailState{Here: new(Waypoint)}}, trail{TrailState: &TrailState{Here: new(Waypoint)}}
	numbers, next := map[entry.LaneID]uint64{}, entry.Offset(0)
	var drafts []entry.Draft
	for range 2000 {
		drafts = make([]entry.Draft, 1+random.IntN(6))
		for i := range drafts {
			drafts[i].Route = entry.AppendOrigin(nil, "west")
			for n, to := range []string{"west", "east", "cent"} {
				if id := entry.LaneID(n + 1); to != "cent" || random.IntN(10) > 0 {
					numbers[id]++
					drafts[i].Route = entry.AppendLane(drafts[i].Route, id, numbers[id], to)
				}
			}
			single.followBatch(drafts[i:i+1], next+entry.Offset(i), "east")
		}
		batched.followBatch(drafts, next, "east")
		next += entry.Offset(len(drafts))
		require.True(t, proto.Equal(single.Here, batched.Here), "%v\n%v", single.Here, batched.Here)
	}
	require.Zero(t, testing.AllocsPerRun(10, func() { batched.followBatch(drafts[:1], next, "east") }))
}
