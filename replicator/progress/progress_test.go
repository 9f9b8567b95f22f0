package progress

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/federation/policy"
	"parallax/internal/ackset"
	"parallax/internal/entry"
	"parallax/internal/fault"
)

// The rules of merging are tested with real logs, in broker/subscription.

const lane = entry.LaneID(7)

var firstEntry = entry.Route(entry.AppendLane(entry.AppendOrigin(nil, "a"), lane, 1, "a"))

func numbered(n uint64) Name { return Name{firstEntry, n - 1} }

func created() *State {
	s := New(policy.Stamp{})
	s.Start("a", nil)
	return s
}

func TestUpdatesKeepToTheirLimitAndMergeInAnyOrder(t *testing.T) {
	const limit = 500
	s := created()
	s.Move(time.UnixMilli(1), "a", Position{lane: {Before: 2, Last: 9}})
	for n := uint64(10); n < 2000; n += 4 {
		s.Ack(lane, n, n+2)
		s.AckPart(lane, n+2, ackset.Remainder{n})
	}
	w := Writer{Limit: limit}
	require.NoError(t, w.Add(Subscription{Name: "s", State: s}))
	updates, err := w.Updates()
	require.NoError(t, err)
	require.Greater(t, len(updates), 10)

	merged := New(policy.Stamp{})
	for _, u := range slices.Backward(updates) {
		require.LessOrEqual(t, len(u), limit)
		list, err := Read(u)
		require.NoError(t, err)
		for _, sub := range list {
			require.False(t, sub.State.Unreviewed())
			merged.Merge(sub.State)
		}
	}
	merged.Reviewed()
	require.True(t, proto.Equal(s.Encode(), merged.Encode()))
	require.Empty(t, merged.Merge(s))

	err = w.Add(Subscription{Name: string(make([]byte, limit)), State: s})
	require.Equal(t, fault.TooLarge, fault.KindOf(err))
}

func TestForgettingBoundsTheStateAndOnlyRepeats(t *testing.T) {
	const end = 3 * (maxRanges + 1000)
	s := created()
	s.Ack(lane, 1, 99)
	for n := uint64(102); n < end; n += 3 {
		s.Ack(lane, n, n+1)
		if n > end-3*maxPartBytes/partOverhead {
			s.AckPart(lane, n+1, ackset.Remainder{1})
		}
	}
	for id := range entry.LaneID(2 * maxLanes) {
		s.Ack(100+id, 1, 2)
	}
	s.Forget()
	require.Less(t, proto.Size(s.Encode()), 1<<20)
	require.Len(t, s.latest().acks, maxLanes)
	for n := uint64(99); n < end; n += 7 {
		if s.Judge(numbered(n)).Done && (n%3 != 0 || n == 99) {
			t.Fatalf("%d was never acknowledged", n)
		}
	}
	require.True(t, s.Judge(numbered(98)).Done, "the first range stays")
	require.False(t, s.Judge(numbered(102)).Done)
	require.True(t, s.Judge(numbered(end-3)).Done)
	require.NotNil(t, s.Judge(numbered(end-2)).Rest)
}

func TestAnEchoKeepsARegionsOwnLaneInOnePiece(t *testing.T) {
	const intoB = entry.LaneID(8)
	route := entry.Route(entry.AppendLane(slices.Clone(firstEntry), intoB, 1, "b"))
	s := created()
	for n := uint64(1); n < 100; n += 2 {
		s.Ack(intoB, n, n+1)
		s.Ack(lane, n+1, n+2)
		s.Judge(Name{route, n}).Echo(Name{route, n}, "b")
	}
	require.Equal(t, ackset.Ranges[uint64]{{From: 1, End: 101}}, s.latest().acks[intoB].whole)
}

func TestMalformedAndNewerUpdatesAreRefused(t *testing.T) {
	read := func(version uint32, generations ...*EncodedGeneration) fault.Kind {
		data, err := proto.Marshal(&Update{Version: version, Subscriptions: []*EncodedSubscription{{Name: "s", State: &Encoded{Generations: generations}}}})
		require.NoError(t, err)
		_, err = Read(data)
		require.Error(t, err)
		return fault.KindOf(err)
	}
	require.Equal(t, fault.Unsupported, read(updateVersion+1, &EncodedGeneration{}))
	require.Equal(t, fault.BadRequest, read(updateVersion))
	require.Equal(t, fault.BadRequest, read(updateVersion, &EncodedGeneration{}, &EncodedGeneration{Micros: 1}))
	for _, acks := range []*EncodedLane{{Steps: []uint64{1}}, {Steps: []uint64{1, 0}}, {Steps: []uint64{1 << 63, 1 << 63}}, {Parts: []*EncodedRest{{Number: 1}}}} {
		require.Equal(t, fault.BadRequest, read(updateVersion, &EncodedGeneration{Acks: []*EncodedLane{acks}}))
	}
}
