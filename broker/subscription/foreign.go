package subscription

import (
	"context"
	"math"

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
	// Joined says that a non-durable consumer has been attached, and where.
	Joined(name string, asked Start, at entry.Offset)
	// Began returns where the reader of a name began before a move, if it named the latest id then, or nil.
	Began(name string) *Foreign
	// Resume returns an offset before which is nothing that a reader at the id has yet to get.
	Resume(context.Context, Foreign) (entry.Offset, error)
}

// NamesLatest reports whether the start is the id that stands for the end of a topic.
func (s Start) NamesLatest() bool { return s.ID != nil && s.ID.Ledger == math.MaxInt64 }

// recognizeReader gives a reader that names the latest id the start that it had before a move.
func (s *Set) recognizeReader(o *Options) {
	if !o.Durable && s.config.Readers != nil && o.Start.NamesLatest() {
		o.Start.Foreign = s.config.Readers.Began(o.Subscription)
	}
}

// announceReader follows the attaching of a consumer.
func (s *Set) announceReader(c *Consumer) {
	if o := &c.options; !o.Durable && s.config.Readers != nil {
		s.config.Readers.Joined(o.Subscription, o.Start, c.sub.firstUnacked(0))
	}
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
