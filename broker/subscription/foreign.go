package subscription

import (
	"context"

	"parallax/federation/policy"
	"parallax/internal/entry"
)

// Foreign is an id that a client was given under another move number.
type Foreign struct {
	Move policy.MoveNumber
	ID   entry.ID // as the region that gave it stores it
}

// Readers is what lets a reader go on in another region. No lock is held while it is called.
type Readers interface {
	// Joined says that a non-durable consumer has been attached.
	Joined()
	// Resume returns an offset before which is nothing that a reader at the id has yet to get.
	Resume(context.Context, Foreign) (entry.Offset, error)
}

// HasReaders reports whether any subscription is non-durable.
func (s *Set) HasReaders() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subs {
		if !sub.cursor.Durable() {
			return true
		}
	}
	return false
}
