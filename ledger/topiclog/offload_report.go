package topiclog

import "parallax/ledger/offload"

// Tier returns the Store's tiered storage, or nil.
func (s *Store) Tier() *offload.Tier { return s.options.Offload.Tier }

// LastOffload returns the retained ledger whose object was made last, and when in Unix milliseconds, or zeros.
func (l *Log) LastOffload() (ledger, at int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.spans {
		if s := &l.spans[i]; s.hasObject() && s.Offload.Verified >= at {
			ledger, at = s.Ledger.ID, s.Offload.Verified
		}
	}
	return ledger, at
}

// LastOffloadFailure returns when a step of offloading last failed since the Log was opened, in Unix milliseconds, or 0.
func (l *Log) LastOffloadFailure() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offloading.failedAt
}
