package topic

import (
	"slices"

	"parallax/broker/subscription"
	"parallax/federation"
	"parallax/internal/names"
)

// stillness is a topic's part in a hold, which keeps its namespace still ahead of
// a planned move. Clients' sends wait where those over a publish rate do, and
// other regions' go on. Topic.mu guards it, and is held for the unexported methods here.
type stillness struct {
	hold *Hold // nil unless there is one
	// shut says that no send passes any more. Until then, those pass that lead up
	// to the end of a chunked message that their producer has begun.
	shut     bool
	cut      int  // chunked messages that were unfinished then
	answered bool // the sends that passed have their receipts
}

// Hold stands for one hold on a namespace, from its beginning to its end.
type Hold struct{ federation.HoldTerms }

// FollowHold takes up the hold that Options.Hold gives now, or the end of one.
func (t *Topic) FollowHold() {
	if t.opts.Hold == nil || t.name.Domain != names.Persistent {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconfigure() // after a move, the clients are gone before their sends could pass
	hold := t.opts.Hold(t.name.Namespace)
	if hold == t.still.hold {
		return
	}
	if t.still = (stillness{hold: hold}); hold == nil {
		t.endHold()
		return
	}
	t.subscriptions.Pause(subscription.Finishing)
	for _, p := range slices.Clone(t.pace.turns) {
		if n := p.finishing(p.waiting.sends); n > 0 && t.refusal() == nil && !p.detached {
			p.appendWaiting(n)
		}
		if len(p.waiting.sends) > 0 && !p.opts.Intake.fits(0, t.opts) {
			p.spill()
		}
	}
}

func (t *Topic) endHold() {
	t.subscriptions.Pause(subscription.Running)
	for _, p := range t.producers {
		if p.spilled {
			p.dismiss()
		}
	}
	if len(t.pace.turns) > 0 {
		t.releaseIn(0)
	}
}

// keepStill is Producer.hold during a hold.
func (p *Producer) keepStill(sends []Send) []Send {
	if p.spilled {
		return nil
	}
	passed := 0
	if len(p.waiting.sends) == 0 {
		passed = p.finishing(sends)
	}
	if rest := sends[passed:]; len(rest) > 0 {
		if p.opts.Intake.fits(heldSize(rest), p.topic.opts) {
			p.keep(rest)
		} else {
			p.spill()
		}
	}
	return sends[:passed]
}

// finishing returns how many of the producer's next sends must pass for it to be between messages.
func (p *Producer) finishing(sends []Send) (n int) {
	if p.topic.still.shut {
		return 0
	}
	for ; n < len(sends); n++ {
		m := &sends[n].Meta
		chunk := sends[n].Refused == nil && m.Chunks > 1
		// A producer that has just reconnected may be in the middle of a message too.
		if p.begun.Open() == 0 && (!chunk || m.ChunkID == 0) {
			break
		}
		if chunk {
			p.begun.Note(m)
		}
	}
	return n
}

// spill drops the producer's sends from here to the end of the hold, and closes
// it then, so that its client sends them again. To stop reading its connection
// would stop the acknowledgments that the hold is waiting for.
func (p *Producer) spill() {
	p.spilled = true
	p.forgetHeld(len(p.waiting.sends))
}

// Settle takes a hold a step further, and reports whether the topic has come to
// rest. Once the hold is overdue, it waits for nothing but receipts.
func (t *Topic) Settle(overdue bool) (found federation.Held, settled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.still
	if s.hold == nil || t.closed {
		return found, false
	}
	if !s.shut {
		for _, p := range t.producers {
			s.cut += p.begun.Open()
		}
		if s.cut > 0 && !overdue {
			s.cut = 0
			return found, false
		}
		s.shut = true
		hold := s.hold
		t.afterAnswers(func() { s.answered = s.answered || s.hold == hold })
	}
	if overdue {
		t.subscriptions.Pause(subscription.Stopped)
	}
	left := t.subscriptions.Outstanding()
	found = federation.Held{
		Topics: 1, Producers: t.clientProducers(), Consumers: t.subscriptions.Consumers(),
		Unacked: left.Unacked, OpenChunks: max(s.cut, left.OpenChunks), // mostly the same messages
	}
	return found, s.answered && (overdue || left == subscription.Outstanding{})
}
