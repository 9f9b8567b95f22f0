package bookie

import (
	"bytes"
	"context"
	"errors"
)

// Limits on one Add. A request past them is refused with a fault.TooLarge.
const (
	MaxAddSize   = 1 << 30 // the entries together
	MaxLabelSize = 16 << 10
)

// Add asks a bookie to store consecutive entries of one ledger.
type Add struct {
	Ledger int64
	// First is the id of Entries[0]; the others follow it.
	First int64
	// LAC is the writer's last add confirmed.
	LAC int64
	// Label is opaque to the bookie. A writer sends it until one of its adds to
	// this bookie is confirmed, and nil afterwards.
	Label []byte
	// Recovery adds are accepted by a fenced ledger, unless it is deleted, and
	// may use the disk's reserve. They take none of it for entries that the
	// bookie has already, and then their LAC is not stored either.
	Recovery bool
	// Essential adds hold state, not messages, and may use the disk's reserve.
	Essential bool
	// Entries are immutable. The bookie keeps the slices until it calls done. An
	// add without entries stores its LAC and label.
	Entries [][]byte
}

// Read asks a bookie for consecutive entries of one ledger.
type Read struct {
	Ledger int64
	// First and Last are inclusive.
	First, Last int64
	// MaxBytes ends the read before the entry that would take it past this many
	// bytes. The first entry is given whatever its size.
	MaxBytes int
	// HeadersOnly cuts each entry to entry.Head, after its checksum was verified.
	HeadersOnly bool
	// Fence fences the ledger first, durably, so that the read sees every add
	// that was not refused.
	Fence bool
}

// Own replaces borrowed entries by copies in one allocation, which Join does not clear first.
func Own(entries [][]byte) {
	all := bytes.Join(entries, nil)
	if all == nil {
		all = []byte{} // an empty entry is still one
	}
	for i, e := range entries {
		entries[i], all = all[:len(e):len(e)], all[len(e):]
	}
}

// Info describes a ledger that a bookie holds.
type Info struct {
	Ledger int64
	// Label is nil if none of the ledger's adds had one.
	Label []byte
}

// The two definite refusals. Every other error means that the answer is unknown.
var (
	ErrFenced = errors.New("the ledger is fenced")
	ErrAbsent = errors.New("the entry is not on this bookie")
)

// Client is a bookie as its users see it.
//
// Callbacks run on the bookie's goroutines, never inside the call itself. They
// must not block, and may call the Client again.
type Client interface {
	// Add never blocks, and calls done once the entries are fsynced or refused.
	// One ledger's adds complete in order. Callers bound what is in flight. A
	// full disk is a fault.DiskFull.
	Add(a Add, done func(error))
	// Read gives consecutive entries from r.First, stopping early at one that is
	// not here or cannot be read, or ErrAbsent if r.First is definitely not here.
	// A bookie in another process also stops at a size limit of its own. The
	// caller keeps the entries.
	Read(r Read, done func(entries [][]byte, err error))
	// Fence durably refuses the ledger's later ordinary adds, and gives the
	// highest LAC that its adds carried, or -1 if none is known.
	Fence(ledger int64, done func(lac int64, err error))
	// Delete durably removes the ledgers' entries. A deleted ledger stays fenced.
	Delete(ctx context.Context, ledgers []int64) error
	// Ledgers lists, in id order, the ledgers that have had an add and are not deleted.
	Ledgers(ctx context.Context) ([]Info, error)
	// Writable costs one atomic load. It returns nil, or why messages should not
	// be sent now: a fault.DiskFull that names the directory and its free space,
	// or a failed fsync.
	Writable() error
}
