package bookie

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

func TestAGroupIsWrittenInAlignedPiecesAndReadsBackWhole(t *testing.T) {
	dir := &directory{fs: vfs.NewMem(), path: testDir}
	require.NoError(t, dir.fs.MkdirAll(testDir, 0o755))
	a := &appender{dir: dir, head: position{segment: 1}}
	defer a.seal()

	bodies := map[position][]byte{}
	for _, sizes := range [][]int{
		{writeSize - 2*headerSize}, // with the segment's first record, it ends on a multiple
		{100},
		{writeSize / 3, writeSize / 3, writeSize / 3, 1},
		{3*writeSize + 7, 100, writeSize},
		{maxKeptBuffer + 1, 100},
	} {
		for i, size := range sizes {
			body := payload(int64(len(bodies)), int64(i), size)
			at, _ := a.append(header{kind: kindLabel}, body, nil)
			bodies[at] = body
			end := a.head.offset + a.grouped
			require.Equal(t, max(end-end%writeSize, a.head.offset), a.head.offset+a.written)
		}
		require.NoError(t, a.commit())
		require.Equal(t, a.head.offset, logSize(t, dir.fs))
		require.LessOrEqual(t, cap(a.buffer), maxKeptBuffer)
	}

	segment := readFile(t, dir.fs, dir.segmentPath(1))
	for at, body := range bodies {
		h, ok := parseHeader(segment[at.offset:], dir.salt, at)
		require.True(t, ok, at)
		require.True(t, h.matches(body), at)
		require.Equal(t, body, segment[at.offset:][headerSize:h.size()], at)
	}
}
