package replicator

import (
	"slices"

	"parallax/federation"
)

// settled returns the last number that the link no longer owes.
func (l *link) settled() uint64 {
	if l.past != nil {
		return max(l.confirmed, l.past.passed)
	}
	return max(l.confirmed, l.expired)
}

// owed returns how many entries the link has yet to deliver.
func (l *link) owed() uint64 { return l.last - l.settled() }

// backlog is owed with the history that is left.
func (l *link) backlog() uint64 {
	if l.history != nil {
		return l.owed() + l.history.owed()
	}
	return l.owed()
}

// Owes reports whether any region has yet to confirm an entry, or the state of the subscriptions.
func (s *Set) Owes() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.links, func(l *link) bool { return l.backlog() > 0 || l.courier.owes() })
}

// Debts describes the links that owe anything.
func (s *Set) Debts() (debts []federation.Debt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		if stats := l.stats(); stats.ReplicationBacklog > 0 {
			debts = append(debts, federation.Debt{To: l.remote, Lane: uint64(l.id), Last: l.last, Entries: stats.ReplicationBacklog, Reason: stats.Reason})
		}
	}
	return debts
}
