package logtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/internal/entry"
	"parallax/ledger/topiclog"
)

// Owner is a topiclog.Owner that has no state of its own.
type Owner struct {
	Log *topiclog.Log
	// OnStored may be nil.
	OnStored func(end entry.Offset)
}

// Stored calls OnStored.
func (o Owner) Stored(end entry.Offset) {
	if o.OnStored != nil {
		o.OnStored(end)
	}
}

// Failed does nothing: the Log's calls return the failure too.
func (o Owner) Failed(error) {}

// Snapshot covers every entry appended so far.
func (o Owner) Snapshot() (topiclog.Checkpoint, error) {
	return topiclog.Checkpoint{Covers: o.Log.Next()}, nil
}

// Draft returns one message, published in Region and addressed to no other.
func Draft(body []byte) entry.Draft {
	return entry.Draft{Messages: 1, Local: true, Route: entry.AppendOrigin(nil, Region), Body: body}
}

// Append appends the drafts as one batch, waits until they are stored, and
// returns the first one's offset and id.
func Append(t testing.TB, l *topiclog.Log, drafts ...entry.Draft) (entry.Offset, entry.ID) {
	t.Helper()
	first, id, err := l.Append(drafts)
	require.NoError(t, err)
	require.NoError(t, l.WaitStored(t.Context(), first+entry.Offset(len(drafts))))
	return first, id
}
