package replicator

import "slices"

// Owes reports whether any region has yet to confirm an entry, or the state of the subscriptions.
func (s *Set) Owes() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.links, func(l *link) bool { return l.backlog() > 0 || l.courier.owes() })
}
