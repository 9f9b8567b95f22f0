package replicator

import "fmt"

// Missed returns, by origin, how many entries for this region were declared
// lost there. It includes origins that this region has no link to.
func (s *Set) Missed() map[string]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed := map[string]uint64{}
	for _, k := range s.marks {
		if k.missed > 0 {
			missed[k.origin] += k.missed
		}
	}
	return missed
}

// recordExpiry makes the count of what was given up durable before the peer hears
// of it: after a crash, a mark that had moved past those numbers would pass for
// their receipt. It takes Set.mu itself, and fails the link if it returns false.
func (l *link) recordExpiry(through uint64) bool {
	if through == 0 || through == l.recorded {
		return true
	}
	if err := l.set.log.Checkpoint(l.life); err != nil {
		l.set.mu.Lock()
		defer l.set.mu.Unlock()
		l.fail(Stalled, fmt.Errorf("record what was given up for %s: %w", l.remote, err))
		return false
	}
	l.recorded = through
	return true
}
