package sync

import (
	"context"
	"time"

	"parallax/federation"
	"parallax/federation/control"
)

const (
	greetCall = control.Method[none, welcome]("sync.greet")
	meetCall  = control.Method[addressed, none]("sync.meet")
	readCall  = control.Method[reading, page]("sync.read")
	listCall  = control.Method[comparison, listing]("sync.list")
	fetchCall = control.Method[wish, page]("sync.fetch")
	pushCall  = control.Method[offer, receipt]("sync.push")
)

const (
	// greetPatience is how long a peer may be silent before it counts as unreachable.
	greetPatience = 5 * time.Second
	// callPatience is how long any other call may take.
	callPatience = 15 * time.Second
)

type none struct{}

// welcome is how a region stands towards the one that greets it.
type welcome struct {
	Off    bool   `json:"off,omitzero"`
	Trusts bool   `json:"trusts,omitzero"`
	Met    bool   `json:"met,omitzero"`
	Digest uint64 `json:"digest"` // of all its records
}

// addressed is part of each question that only the region that was greeted may
// answer, and not one that has taken its name since.
type addressed struct {
	Identity string `json:"identity"`
}

// reading asks for the records that say where namespaces are, or for all, from the key after this one.
type reading struct {
	All   bool   `json:"all,omitzero"`
	After string `json:"after,omitzero"`
}

// comparison asks for the digest of each key after a given one, in the buckets whose sums differ from these.
type comparison struct {
	addressed
	Sums  []uint64 `json:"sums"`
	After string   `json:"after,omitzero"`
}

type listing struct {
	Buckets []int             `json:"buckets,omitempty"` // that differ
	Digests map[string]uint64 `json:"digests,omitempty"` // by key
	Last    string            `json:"last,omitzero"`     // the key after which there is more, if there is
}

type wish struct {
	addressed
	Keys []string `json:"keys"`
}

type page struct {
	Records []federation.Keyed `json:"records,omitempty"`
	More    bool               `json:"more,omitzero"` // some were left out, for their size
}

type offer struct {
	addressed
	Records []federation.Keyed `json:"records,omitempty"`
}

// receipt says that an offer is stored and in force, with all that came before it.
type receipt struct {
	Refused []federation.Refusal `json:"refused,omitempty"`
}

// call asks a link's peer, and gives up on a silent one.
func call[Q, A any](ctx context.Context, l *link, m control.Method[Q, A], question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return m.Call(ctx, l.calls, l.region, question)
}
