package moves

import (
	"fmt"
	"slices"
	"time"
)

// Promise is what a scenario promises beyond what all do: that every receiver
// gets every message of its topic, and no other.
type Promise struct {
	// Planned says that every move was a switchover. Then no consumer gets a message
	// twice, and each producer's messages come in order, except on a Shared subscription.
	// Otherwise a message may be stored once more for each time that its producer resent it.
	Planned bool
	// Bystander says that a region took no part in some switchover. It may store the
	// messages from after that move ahead of the last from before, which a Parked subscription shows.
	Bystander bool
	// Settled is a time at which every region had every ack so far. Nothing acknowledged before it repeats.
	Settled time.Time
}

// Kind is a kind of violation.
type Kind string

// The kinds.
const (
	Skipped   Kind = "skipped"
	Repeated  Kind = "repeated"
	Reordered Kind = "reordered"
	Invented  Kind = "invented"
)

// Violation is a broken promise. Check gives a receiver's first of each kind, and counts the rest.
type Violation struct {
	Kind     Kind
	Receiver string
	First    string
	Count    int
}

func (v Violation) String() string {
	return fmt.Sprintf("%s: %s: %s (%d in all)", v.Kind, v.Receiver, v.First, v.Count)
}

// Check returns the violations in the Record of a Load that has finished.
func Check(r Record, promise Promise) (violations []Violation) {
	for _, receiver := range r.Receivers {
		c := checker{Promise: promise, receiver: receiver, producers: r.producersOf(receiver.Topic)}
		firsts, repeats := receiver.split()
		c.checkComplete(firsts)
		c.checkOrder(firsts)
		c.checkRepeats(repeats)
		violations = append(violations, c.found...)
	}
	return violations
}

type checker struct {
	Promise
	receiver  *Receiver
	producers []*Producer
	found     []Violation
}

const clock = "15:04:05.000"

func (c *checker) report(kind Kind, format string, args ...any) {
	if i := slices.IndexFunc(c.found, func(v Violation) bool { return v.Kind == kind }); i >= 0 {
		c.found[i].Count++
		return
	}
	c.found = append(c.found, Violation{kind, c.receiver.String(), fmt.Sprintf(format, args...), 1})
}

// sender returns nil for a message that was never sent.
func (c *checker) sender(m Message) *Producer {
	for _, p := range c.producers {
		if p.Name == m.Producer && m.Number >= 0 && m.Number < len(p.Sends) {
			return p
		}
	}
	return nil
}

func (c *checker) checkComplete(firsts []Delivery) {
	got := make(map[Message]bool, len(firsts))
	for _, d := range firsts {
		if got[d.Message] = true; c.sender(d.Message) == nil {
			c.report(Invented, "%v, as %s", d.Message, d.ID)
		}
	}
	for _, p := range c.producers {
		for number, send := range p.Sends {
			if m := (Message{p.Name, number}); !got[m] {
				c.report(Skipped, "%v, sent at %s and confirmed at %s", m, send.Sent.Format(clock), send.Confirmed.Format(clock))
			}
		}
	}
}

func (c *checker) checkOrder(firsts []Delivery) {
	if !c.Planned || c.receiver.Role == Shared || c.receiver.Role == Parked && c.Bystander {
		return
	}
	latest := map[string]int{}
	for _, d := range firsts {
		if d.Number < latest[d.Producer] {
			c.report(Reordered, "%v came after %d, as %s at %s", d.Message, latest[d.Producer], d.ID, d.At.Format(clock))
		}
		latest[d.Producer] = max(latest[d.Producer], d.Number)
	}
}

func (c *checker) checkRepeats(repeats []repeat) {
	if c.receiver.Role == Reader {
		return
	}
	copies := map[Message]int{}
	for _, r := range repeats {
		m := r.first.Message
		copies[m]++
		sender := c.sender(m)
		if sender == nil {
			continue
		}
		if c.Planned || r.first.At.Before(c.Settled) || c.receiver.Role == Parked && copies[m] > sender.resends(m.Number) {
			c.report(Repeated, "%v came as %s at %s, and as %s at %s",
				m, r.first.ID, r.first.At.Format(clock), r.again.ID, r.again.At.Format(clock))
		}
	}
}
