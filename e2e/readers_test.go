package e2e

import (
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

func readerAt(t *testing.T, r *harness.Region, start pulsar.MessageID, inclusive bool) pulsar.Reader {
	t.Helper()
	reader, err := r.Client().CreateReader(pulsar.ReaderOptions{Topic: subTopic, StartMessageID: start, StartMessageIDInclusive: inclusive})
	require.NoError(t, err)
	return reader
}

// readerRest reads to the end of the topic, as applications do.
func readerRest(t *testing.T, reader pulsar.Reader) (numbers []int) {
	t.Helper()
	for reader.HasNext() {
		numbers = append(numbers, subNumber(t, readNext(t, reader)))
	}
	return numbers
}

func TestReaderStartsWhereItIsTold(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", harness.Settings{
		"managedLedgerMaxEntriesPerLedger": "4", "managedLedgerMinLedgerRolloverTimeMinutes": "0",
	})
	retains := r.Consumer(subTopic, "retains")
	empty := readerAt(t, r, pulsar.EarliestMessageID(), false)
	require.False(t, empty.HasNext())
	empty.Close()

	ids := append(subPublish(t, r, 0, 10, 1), subPublish(t, r, 10, 20, 5)...)
	foreign := pulsar.NewMessageID(ids[0].LedgerID()-1, 7, -1, 0)
	for name, c := range map[string]struct {
		start     pulsar.MessageID
		inclusive bool
		first     int
	}{
		"earliest":       {pulsar.EarliestMessageID(), false, 0},
		"at an entry":    {ids[5], true, 5},
		"after an entry": {ids[5], false, 6},
		"in a batch":     {ids[12], true, 12},
		"after the last": {ids[19], false, 20},
		"a foreign id":   {foreign, false, 0},
		"latest":         {pulsar.LatestMessageID(), false, 20},
		"at the latest":  {pulsar.LatestMessageID(), true, 19},
	} {
		reader := readerAt(t, r, c.start, c.inclusive)
		require.Equal(t, subRange(c.first, 20), readerRest(t, reader), name)
		reader.Close()
	}
	require.NoError(t, retains.Unsubscribe())
	require.Empty(t, r.Stats(subTopic).Subscriptions, "a reader leaves nothing behind")
}

func TestReaderAtLatestGetsWhatFollows(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	subPublish(t, r, 0, 3, 1)
	reader := readerAt(t, r, pulsar.LatestMessageID(), false)
	ids := subPublish(t, r, 3, 7, 4)
	require.Equal(t, 3, subNumber(t, readNext(t, reader)))
	require.Equal(t, []int{4, 5, 6}, readerRest(t, reader))

	last, err := reader.GetLastMessageID()
	require.NoError(t, err)
	require.Equal(t, []int64{ids[3].LedgerID(), ids[3].EntryID(), 3}, []int64{last.LedgerID(), last.EntryID(), int64(last.BatchIdx())})
	for _, stats := range r.Stats(subTopic).Subscriptions {
		require.False(t, stats.IsDurable)
	}
}

func TestReaderCarriesOnAfterARestart(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	subPublish(t, r, 0, 5, 1)
	reader := readerAt(t, r, pulsar.EarliestMessageID(), false)
	require.Equal(t, subRange(0, 5), readerRest(t, reader))
	r.Restart()
	subPublish(t, r, 5, 10, 1)
	require.Equal(t, 5, subNumber(t, readNext(t, reader)))
	require.Equal(t, subRange(6, 10), readerRest(t, reader))
}

func TestReaderSeeksByID(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	ids := subPublish(t, r, 0, 12, 4)
	reader := readerAt(t, r, pulsar.EarliestMessageID(), true)
	require.Equal(t, subRange(0, 12), readerRest(t, reader))
	for _, to := range []int{6, 0, 11} {
		require.NoError(t, reader.Seek(ids[to]))
		require.Equal(t, to, subNumber(t, readNext(t, reader)))
		require.Equal(t, subRange(to+1, 12), readerRest(t, reader))
	}
}

func TestReaderSeeksToAPublishTime(t *testing.T) {
	t.Parallel()
	r := harness.StartRegion(t, "west", nil)
	watcher := readerAt(t, r, pulsar.EarliestMessageID(), false)
	var times []time.Time
	for n := range 6 {
		subPublish(t, r, n, n+1, 1)
		times = append(times, readNext(t, watcher).PublishTime())
		harness.WaitFor(t, "the next millisecond", func() bool { return time.Since(times[n]) > 2*time.Millisecond })
	}
	for to, want := range map[time.Time]int{
		times[0].Add(-time.Hour):       0,
		times[3]:                       3,
		times[3].Add(time.Millisecond): 4,
		times[5].Add(time.Millisecond): 6,
	} {
		reader := readerAt(t, r, pulsar.EarliestMessageID(), false)
		require.NoError(t, reader.SeekByTime(to))
		require.Equal(t, subRange(want, 6), readerRest(t, reader))
		reader.Close()
	}
}
