package progress

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"parallax/internal/fault"
)

const (
	// updateVersion is the newest Update that this build reads, and the one it writes.
	updateVersion = 1
	// framing is more than an Update's version, and the tags and lengths around one subscription.
	framing = 32
)

// Subscription is one subscription of an update.
type Subscription struct {
	Name       string
	Properties map[string]string
	State      *State
}

// Writer gathers subscriptions into updates of at most Limit bytes, which merge in any order.
type Writer struct {
	Limit int

	updates []*Update
	left    int // in the last
}

// Add takes a subscription as it is now.
func (w *Writer) Add(sub Subscription) error {
	outline := proto.Size(&EncodedSubscription{Name: sub.Name, Properties: sub.Properties, State: sub.State.outline()})
	room := w.Limit - outline - framing*(1+len(sub.State.generations))
	if room < 2*laneOverhead {
		return fault.New(fault.TooLarge, "subscription %q takes %d bytes to describe, and an update has room for %d", sub.Name, outline, w.Limit)
	}
	for _, piece := range sub.State.split(room) {
		encoded := &EncodedSubscription{Name: sub.Name, Properties: sub.Properties, State: piece}
		size := proto.Size(encoded) + framing
		if size > w.left {
			w.updates, w.left = append(w.updates, &Update{Version: updateVersion}), w.Limit
		}
		last := w.updates[len(w.updates)-1]
		last.Subscriptions, w.left = append(last.Subscriptions, encoded), w.left-size
	}
	return nil
}

// Updates returns the updates, or none if nothing was added.
func (w *Writer) Updates() (all [][]byte, err error) {
	for _, u := range w.updates {
		data, err := proto.Marshal(u)
		if err != nil {
			return nil, fmt.Errorf("encode replicated subscriptions: %w", err)
		}
		all = append(all, data)
	}
	return all, nil
}

// Read decodes one of a Writer's updates.
func Read(data []byte) ([]Subscription, error) {
	var u Update
	if err := proto.Unmarshal(data, &u); err != nil {
		return nil, fault.New(fault.BadRequest, "malformed update of replicated subscriptions: %w", err)
	}
	if u.Version > updateVersion {
		return nil, fault.New(fault.Unsupported,
			"format %d of replicated subscriptions is from a newer Parallax; this one reads up to %d", u.Version, updateVersion)
	}
	all := make([]Subscription, len(u.Subscriptions))
	for i, sub := range u.Subscriptions {
		state, err := Decode(sub.State)
		if err != nil {
			return nil, fault.New(fault.BadRequest, "subscription %q: %w", sub.Name, err)
		}
		all[i] = Subscription{sub.Name, sub.Properties, state}
	}
	return all, nil
}
