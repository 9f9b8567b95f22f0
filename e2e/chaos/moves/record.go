package moves

import (
	"fmt"
	"slices"
	"time"
)

// Record is all that the clients of a Load saw.
type Record struct {
	Producers []*Producer
	Receivers []*Receiver
}

// Message names one message. Each producer numbers its own from 0.
type Message struct {
	Producer string
	Number   int
}

func (m Message) String() string { return fmt.Sprintf("message %d of %s", m.Number, m.Producer) }

// Producer is what one producer did.
type Producer struct {
	Name, Topic string
	Sends       []Send      // by number
	Reconnects  []time.Time // when each began
}

// Send is the publishing of one message.
type Send struct{ Sent, Confirmed time.Time }

// resends returns how often the client may have sent a message again.
func (p *Producer) resends(number int) (n int) {
	s := p.Sends[number]
	for _, began := range p.Reconnects {
		if !began.Before(s.Sent) && !began.After(s.Confirmed) {
			n++
		}
	}
	return n
}

// Role is what a Receiver is there for.
type Role int

// The roles.
const (
	Ordered Role = iota // a subscription that gives each producer's messages to one consumer at a time
	Shared              // a subscription that promises no order
	Parked              // an ordered subscription that is read only after the last move, and so shows what is stored
	Reader
)

// Receiver is a subscription, over all its consumers, or a reader.
type Receiver struct {
	Name, Topic string
	Role        Role
	Deliveries  []Delivery
}

func (r *Receiver) String() string { return r.Name + " of " + r.Topic }

// Delivery is a message as it reached the application, which acknowledges at once.
type Delivery struct {
	Message
	ID   string
	From string // the region that it was published in, unless that delivered it
	At   time.Time
}

// repeat is a delivery of a message that the receiver already had.
type repeat struct{ first, again Delivery }

// split parts the first delivery of each message from the later ones.
func (r *Receiver) split() (firsts []Delivery, repeats []repeat) {
	seen := make(map[Message]int, len(r.Deliveries))
	for _, d := range r.Deliveries {
		if i, had := seen[d.Message]; had {
			repeats = append(repeats, repeat{firsts[i], d})
		} else {
			seen[d.Message], firsts = len(firsts), append(firsts, d)
		}
	}
	return firsts, repeats
}

func (r Record) producersOf(topic string) []*Producer {
	return slices.DeleteFunc(slices.Clone(r.Producers), func(p *Producer) bool { return p.Topic != topic })
}

func (r Record) String() string {
	var sent, delivered, repeated, reread int
	for _, p := range r.Producers {
		sent += len(p.Sends)
	}
	for _, receiver := range r.Receivers {
		firsts, repeats := receiver.split()
		if delivered += len(firsts); receiver.Role == Reader {
			reread += len(repeats)
		} else {
			repeated += len(repeats)
		}
	}
	return fmt.Sprintf("%d messages, %d deliveries, %d repeats to consumers, %d to readers", sent, delivered, repeated, reread)
}
