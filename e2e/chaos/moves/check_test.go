package moves

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// recordOf has one producer, which sent message n at second 10n, had its receipt at 10n+2 and
// reconnected at 21. Its one receiver got the numbers given, the i-th at second 10i+3.
func recordOf(role Role, numbers ...int) Record {
	p := &Producer{Name: "p", Topic: "t", Reconnects: []time.Time{second(21)}}
	for n := range 3 {
		p.Sends = append(p.Sends, Send{second(10 * n), second(10*n + 2)})
	}
	r := &Receiver{Name: "r", Topic: "t", Role: role}
	for i, n := range numbers {
		r.Deliveries = append(r.Deliveries, Delivery{Message: Message{"p", n}, At: second(10*i + 3)})
	}
	return Record{[]*Producer{p}, []*Receiver{r}}
}

func TestCheckFindsExactlyWhatWasPromisedAgainst(t *testing.T) {
	planned, forced := Promise{Planned: true}, Promise{Settled: second(5)}
	for name, c := range map[string]struct {
		record  Record
		promise Promise
		want    []Kind
	}{
		"sound":                         {recordOf(Ordered, 0, 1, 2), planned, nil},
		"a gap":                         {recordOf(Shared, 0, 2), forced, []Kind{Skipped}},
		"a reader's gap":                {recordOf(Reader, 0, 1), forced, []Kind{Skipped}},
		"a stranger":                    {recordOf(Ordered, 0, 1, 2, 3), forced, []Kind{Invented}},
		"a swap":                        {recordOf(Ordered, 1, 0, 2), planned, []Kind{Reordered}},
		"a reader's swap":               {recordOf(Reader, 1, 0, 2), planned, []Kind{Reordered}},
		"a shared swap":                 {recordOf(Shared, 1, 0, 2), planned, nil},
		"a stored swap":                 {recordOf(Parked, 1, 0, 2), planned, []Kind{Reordered}},
		"a bystander's swap":            {recordOf(Parked, 1, 0, 2), Promise{Planned: true, Bystander: true}, nil},
		"a late arrival":                {recordOf(Ordered, 1, 0, 2), forced, nil},
		"a repeat in a switchover":      {recordOf(Shared, 0, 1, 2, 2), planned, []Kind{Repeated}},
		"a reader's repeat":             {recordOf(Reader, 0, 1, 0, 1, 2), planned, nil},
		"a repeat of a recent ack":      {recordOf(Ordered, 0, 1, 1, 2), forced, nil},
		"a repeat of a settled ack":     {recordOf(Ordered, 0, 1, 0, 2), forced, []Kind{Repeated}},
		"a resend that is stored":       {recordOf(Parked, 0, 1, 2, 2), forced, nil},
		"more copies than resends":      {recordOf(Parked, 0, 1, 2, 2, 2), forced, []Kind{Repeated}},
		"a copy that no resend excuses": {recordOf(Parked, 0, 1, 2, 1), forced, []Kind{Repeated}},
	} {
		var got []Kind
		for _, v := range Check(c.record, c.promise) {
			got = append(got, v.Kind)
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestARepeatDoesNotEndAPause(t *testing.T) {
	record := recordOf(Ordered, 0, 1, 0, 2)
	require.Equal(t, []Pause{{10 * time.Second, "producer p"}, {20 * time.Second, "r of t"}}, record.Pauses(second(0), second(15), second(40)))
	require.Equal(t, 12*time.Second, record.OldestRepeat(second(15), "t"))
	require.Zero(t, record.OldestRepeat(second(15), "another"))
}

func TestAPayloadWithAnothersChunkIsNobodysMessage(t *testing.T) {
	m := Message{"p", 12}
	whole, other := payload(m, 3), payload(Message{"p", 13}, 3)
	require.Equal(t, m, parsePayload(whole))
	require.Equal(t, m, parsePayload(payload(m, 0)))
	for _, damaged := range [][]byte{nil, whole[:chunkBytes], slices.Concat(whole[:chunkBytes], other[chunkBytes:])} {
		require.Contains(t, parsePayload(damaged).Producer, "damaged")
	}
}
