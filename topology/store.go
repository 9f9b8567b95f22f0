// Package topology holds a region's metadata: the store itself, the region's identity,
// format level and last restore, its processes, and which broker owns which bundle.
//
// A Store is a small versioned key-value store. Its interface and its limits
// are those that Consul can also meet, so code written against the embedded
// store runs unchanged in a region of many processes; topology/storetest is
// the contract in executable form. Every change is a compare-and-swap, and
// nothing is visible to a reader before it is durable.
//
// This package keeps its own records at "region" and "restored", and under
// "bundles/" and "owners/".
package topology

import (
	"context"
	"errors"

	"parallax/internal/fault"
)

// Version names one write of a key, and 0 says that the key is absent. A
// commit's version is above that of every commit that returned before it began,
// whatever is deleted or restarted. Concurrent commits of different keys may
// share one.
type Version uint64

// Record is a key as it stood at some moment. An empty value is nil.
type Record struct {
	Key     string
	Value   []byte
	Version Version
}

var (
	// ErrConflict says that a key did not have the version that a commit
	// expected, and so that none of the commit was applied.
	ErrConflict = fault.New(fault.Unavailable, "the metadata changed meanwhile")
	// ErrUnknown says that a commit may have been applied, or may yet be, even
	// after a read has shown the old value. A later commit that rewrites one of
	// its keys settles the matter.
	ErrUnknown = fault.New(fault.Unavailable, "the outcome of a metadata write is unknown")
	// ErrClosed is the answer of a store after Close.
	ErrClosed = fault.New(fault.Unavailable, "the metadata store is closed")
)

// Store is a region's metadata. It is safe for concurrent use. Callers may keep
// and change the records that they get, and the store keeps none of their bytes.
type Store interface {
	// Get reads a key, seeing every commit that has returned. An absent key has
	// Version 0 and is no error.
	Get(ctx context.Context, key string) (Record, error)

	// List reads, at one moment and as consistently as Get, the keys that begin
	// with prefix, in byte order. A prefix is bytes, not a path: "a" matches "ab".
	List(ctx context.Context, prefix string) ([]Record, error)

	// Commit applies all of ops durably, or none. Every key that it puts gets the
	// returned version. Any error but ErrUnknown means that nothing was applied.
	// Concurrent commits share the cost of a write.
	Commit(ctx context.Context, ops ...Op) (Version, error)

	// Watch delivers what List would, at once and then after changes under the
	// prefix. States may be skipped, but never the last, and none is older than
	// the one before. The channel closes when ctx ends or the store closes.
	Watch(ctx context.Context, prefix string) <-chan []Record

	// Close ends the store's watches and gives up the keys made by PutLive.
	Close() error
}

// A store that cannot settle a few writes in a row is down, and its caller
// should hear so.
const maxUnknownOutcomes = 3

// Retry calls attempt again after ErrConflict, and a few times after ErrUnknown.
// Each attempt must read afresh, and be right whether or not an earlier one took
// effect.
func Retry(ctx context.Context, attempt func() error) error {
	for unknown := 0; ; {
		err := attempt()
		switch {
		case errors.Is(err, ErrUnknown):
			unknown++
		case !errors.Is(err, ErrConflict):
			return err
		}
		if unknown == maxUnknownOutcomes || ctx.Err() != nil {
			return err
		}
	}
}
