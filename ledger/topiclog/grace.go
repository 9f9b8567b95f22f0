package topiclog

import (
	"time"

	"parallax/internal/entry"
)

// graceHold returns the start of the first ledger that has an entry within the
// Retention's Grace, or Next if none has. It needs mu held.
func (l *Log) graceHold(now time.Time, diskFull bool) entry.Offset {
	if l.retention.Grace == 0 || diskFull {
		return l.next.Offset
	}
	for i := range l.spans {
		end := l.stored
		if l.spans[i].closed() {
			end = l.spans[i].End
		}
		if end.Offset > max(l.graceless, l.spans[i].from.Offset) && now.Sub(time.UnixMilli(end.Time)) < l.retention.Grace {
			return max(l.spans[i].from.Offset, l.graceless)
		}
	}
	return l.next.Offset
}
