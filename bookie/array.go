package bookie

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"parallax/internal/fault"
)

// Array is one bookie made of several disks. Each has its own log, and each
// ledger lives on one of them, with its fence.
//
// It must be given every disk that it ever had, in any order: a ledger that none
// of them knows is taken to be new. An empty disk may be added at any start.
type Array struct {
	disks  []*Bookie
	router *router
}

var _ Client = (*Array)(nil)

// NewArray joins one or more disks, which are then closed with it.
func NewArray(disks ...*Bookie) *Array { return &Array{disks, newRouter(disks)} }

// Close is Bookie.Close for every disk.
func (a *Array) Close() (err error) {
	a.router.queue.close()
	for _, b := range a.disks {
		err = errors.Join(err, b.Close())
	}
	return err
}

// Add implements Client.
func (a *Array) Add(add Add, done func(error)) {
	if len(a.disks) == 1 {
		a.disks[0].Add(add, done)
		return
	}
	a.router.route(add.Ledger, true, func(b *Bookie, err error) {
		b.submit(add, cmp.Or(add.Check(), err), done)
	})
}

// Read implements Client.
func (a *Array) Read(r Read, done func([][]byte, error)) {
	a.router.route(r.Ledger, r.Fence, func(b *Bookie, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		b.Read(r, done)
	})
}

// Fence implements Client.
func (a *Array) Fence(ledger int64, done func(lac int64, err error)) {
	a.router.route(ledger, true, func(b *Bookie, err error) {
		if err != nil {
			done(-1, err)
			return
		}
		b.Fence(ledger, done)
	})
}

// Delete implements Client. A disk that fails does not keep the others' ledgers.
func (a *Array) Delete(ctx context.Context, ledgers []int64) error {
	if err := checkLedgers(ledgers...); err != nil {
		return err
	}
	shares := map[*Bookie][]int64{}
	var failed error
	for _, id := range ledgers {
		b, err := await(ctx, func(done func(*Bookie, error)) { a.router.route(id, true, done) })
		if failed = cmp.Or(failed, err); err == nil {
			shares[b] = append(shares[b], id)
		}
	}
	for b, share := range shares {
		failed = cmp.Or(failed, b.Delete(ctx, share))
	}
	return failed
}

// Ledgers implements Client.
func (a *Array) Ledgers(ctx context.Context) ([]Info, error) {
	var all []Info
	for _, b := range a.disks {
		infos, err := b.Ledgers(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, infos...)
	}
	slices.SortFunc(all, func(x, y Info) int { return cmp.Compare(x.Ledger, y.Ledger) })
	return all, nil
}

// Writable implements Client. It is nil while any disk takes new ledgers, though
// a full one refuses the adds of those that it has.
func (a *Array) Writable() (err error) {
	for _, b := range a.disks {
		if err = b.Writable(); err == nil {
			break
		}
	}
	return err
}

// Usage adds up the used and total bytes of each directory's file system.
func (a *Array) Usage() (used, total int64) {
	for _, b := range a.disks {
		u, t := b.disk.space.usage()
		used, total = used+u, total+t
	}
	return used, total
}

// Stalled returns an error while a disk has been at one write for longer than limit.
func (a *Array) Stalled(limit time.Duration) error {
	for _, b := range a.disks {
		if began := b.disk.writer.began.Load(); began != nil && time.Since(*began) > limit {
			return fault.New(fault.Unavailable, "the disk of %s has not finished a write in %v", b.disk.dir.path, limit)
		}
	}
	return nil
}
