package topic

import (
	"slices"

	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/entry"
)

// Post returns the region's post for the topic. Once that changes, the clients that it no longer keeps are closed.
func (t *Topic) Post() federation.Post {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconfigure()
	return t.post
}

// Move returns the number in the ids of the producer's receipts.
func (p *Producer) Move() policy.MoveNumber { return p.move }

// takePost closes the clients that a move leaves behind, or whose ids it changes.
// Their sends that wait are dropped, so they send them again where they arrive. Topic.mu is held.
func (t *Topic) takePost(post federation.Post) {
	earlier := t.post
	t.subscriptions.SetMove(post.Move)
	if t.post = post; post == earlier {
		return
	}
	goes := func(c subscription.Client) bool { return !post.Keeps(earlier, c.Routed) }
	for _, p := range slices.Clone(t.access.queue) { // first, or one would become the holder on its way out
		if goes(p.opts.Client) {
			p.dismiss()
		}
	}
	for _, p := range t.producers {
		if p.inbound == nil && goes(p.opts.Client) {
			p.dismiss()
		}
	}
	t.subscriptions.Dismiss(goes)
}

// firstEpoch is the least that a new exclusive producer gets. It rises with each
// move, so that the holder is not fenced by those that the next region had before.
func (t *Topic) firstEpoch() uint64 { return uint64(t.post.Move) << entry.LedgerBits }
