package replicator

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
