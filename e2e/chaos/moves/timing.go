package moves

import (
	"fmt"
	"slices"
	"time"
)

// Pause is the time between two receipts of a producer, or two new messages for a receiver.
type Pause struct {
	Length time.Duration
	Client string
}

func (p Pause) String() string {
	return fmt.Sprintf("%v (%s)", p.Length.Round(time.Millisecond), p.Client)
}

// Pauses returns, for each time but the last, the longest pause of any client
// that ended between it and the next. The times must rise.
func (r Record) Pauses(times ...time.Time) []Pause {
	longest := make([]Pause, len(times)-1)
	consider := func(client string, from, to time.Time) {
		after, _ := slices.BinarySearchFunc(times, to, time.Time.Compare)
		if i := after - 1; i >= 0 && i < len(longest) && to.Sub(from) > longest[i].Length {
			longest[i] = Pause{to.Sub(from), client}
		}
	}
	for _, p := range r.Producers {
		for i := 1; i < len(p.Sends); i++ {
			consider("producer "+p.Name, p.Sends[i-1].Confirmed, p.Sends[i].Confirmed)
		}
	}
	for _, receiver := range r.Receivers {
		firsts, _ := receiver.split()
		for i := 1; i < len(firsts); i++ {
			consider(receiver.String(), firsts[i-1].At, firsts[i].At)
		}
	}
	return longest
}

// OldestRepeat returns how long before a kill the earliest ack was made whose
// message a consumer of these topics got again. It is zero if there is none.
func (r Record) OldestRepeat(kill time.Time, topics ...string) (age time.Duration) {
	for _, receiver := range r.Receivers {
		if receiver.Role != Reader && slices.Contains(topics, receiver.Topic) {
			_, repeats := receiver.split()
			for _, repeat := range repeats {
				age = max(age, kill.Sub(repeat.first.At))
			}
		}
	}
	return age
}
