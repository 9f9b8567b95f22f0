package replicator

import (
	"parallax/internal/entry"
	"parallax/internal/names"
)

// A non-persistent topic has the same lanes and links, but its log loses entries
// that wait too long, and nothing outlives an unload: the lanes then start again
// under new ids, and a receiver takes the sender's word for its mark.
//
// A link that has lost one entry gives up all that it owes. Going on from the
// oldest that is left would not do: that one is lost during the handshake that
// declares the gap, and so on for as long as the topic is busy.

func (s *Set) inMemory() bool { return s.topic.Domain == names.NonPersistent }

// Needed returns the first entry that some link may have to send.
func (s *Set) Needed() (from entry.Offset, some bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		if l.owed() > 0 && (!some || l.cursor < from) {
			from, some = l.cursor, true
		}
	}
	return from, some
}

// Losing says that a non-persistent topic is about to lose the entries below end.
func (s *Set) Losing(end entry.Offset) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		// Entries in flight may yet arrive. Their session meets the gap by itself, or fails.
		if l.cursor < end && (l.session == nil || len(l.session.flights) == 0) {
			l.dropBacklog(whyLost)
		}
	}
}

// dropIfLost makes up for a loss that came while the last session had entries in flight.
func (l *link) dropIfLost() {
	if !l.set.inMemory() {
		return
	}
	if start, _ := l.set.log.Bounds(); l.cursor < start {
		l.dropBacklog(whyLost)
	}
}

// dropBacklog ceases to owe anything. The next handshake declares the gap.
func (l *link) dropBacklog(why string) {
	entries := l.owed()
	if entries == 0 {
		return
	}
	l.set.drop(l.remote, entries, why)
	l.expired, l.maybeSent, l.cursor = l.last, l.last, l.end
	if l.session != nil {
		l.endSession()
		l.wake()
	}
}

// dropRate is nil for a persistent topic.
func (l *link) dropRate() *float64 {
	if !l.set.inMemory() {
		return nil
	}
	return new(l.drops.Rate().Messages)
}
