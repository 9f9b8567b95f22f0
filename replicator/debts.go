package replicator

import "parallax/federation"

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
