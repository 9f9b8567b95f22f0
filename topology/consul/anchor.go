package consul

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/topology"
)

// A Consul that has lost its data answers every read with "absent", which a
// collector would take for leave to delete everything. So a store that is anchored
// reads its witness in each request, as it rewrites it in each commit, and makes
// the witness anew only beside the record of the region that it is anchored to.
// Without that record it behaves as if Consul were away, and keeps a live key under
// bereftPrefix, which tells others that the region did exist.

// bereftPrefix is outside the alphabet of the store's keys.
const bereftPrefix = ".bereft/"

// ErrBereft is in the errors of an anchored Store whose region is no longer in Consul.
var ErrBereft = errors.New("the region's metadata is gone from Consul")

type anchor struct {
	region     topology.Region
	index      uint64 // that it gave anchoredKey
	superseded func(error)
	logged     bool // that the region has gone, once its key says so; only checkAnchor uses it
}

// Anchor ties the store to the region that it holds now. superseded is called,
// perhaps many times, once a restore or an older copy has replaced that region. It must not block.
func (s *Store) Anchor(ctx context.Context, region topology.Region, superseded func(error)) error {
	index, err := s.apply(ctx, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: s.root + anchoredKey, Flags: nonce()}})
	if err == nil {
		s.writer.witnessed.Store(0) // that may have been in a Consul that was wiped before the region's founding
		s.anchor.Store(&anchor{region: region, index: index, superseded: superseded})
	}
	return err
}

// apply sends a transaction past the writer, and returns its index.
func (s *Store) apply(ctx context.Context, txn ...*api.TxnOp) (uint64, error) {
	reply, _, err := s.writer.transact(ctx, txn)
	switch {
	case err != nil:
		return 0, err
	case len(reply.Errors) > 0:
		return 0, refusal(reply.Errors[0])
	}
	return indexOf(reply), nil
}

// readAnchored is read for a transaction that must see the store's region.
func (s *Store) readAnchored(ctx context.Context, txn api.TxnOps) (*api.TxnResponse, error) {
	if s.anchor.Load() == nil {
		return s.read(ctx, txn)
	}
	own := len(txn)
	txn = append(slices.Clip(txn), &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVGet, Key: s.writer.witness}})
	for {
		witnessed := s.writer.witnessed.Load()
		reply, err := s.read(ctx, txn)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(reply.Errors, func(e *api.TxnError) bool { return e.OpIndex == own })
		switch {
		case slices.ContainsFunc(reply.Results, func(r *api.TxnResult) bool { return r.KV.Key == s.writer.witness && r.KV.ModifyIndex < witnessed }):
		case i < 0:
			reply.Results = slices.DeleteFunc(reply.Results, func(r *api.TxnResult) bool { return r.KV.Key == s.writer.witness })
			return reply, nil
		case !isAbsent(reply.Errors[i]):
			return nil, refusal(reply.Errors[i])
		}
		if _, err := s.reattach(ctx); err != nil {
			return nil, err
		}
	}
}

// reattach writes the witness and returns its index, unless the store is anchored and its region has gone.
func (s *Store) reattach(ctx context.Context) (index uint64, err error) {
	err = topology.Retry(ctx, func() error {
		txn := api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVSet, Key: s.writer.witness, Flags: nonce()}}}
		if a := s.anchor.Load(); a != nil {
			version, err := s.checkRegion(ctx, a)
			if err != nil {
				return err
			}
			txn = append(txn, translate(s.root, "", []topology.Op{topology.Check(topology.RegionKey, version)})...)
		}
		index, err = s.apply(ctx, txn...)
		return err
	})
	return index, err
}

// checkRegion returns the version of the region's record, if that is still the anchor's and has not gone back.
func (s *Store) checkRegion(ctx context.Context, a *anchor) (topology.Version, error) {
	witnessed := s.writer.witnessed.Load()
	found, err := s.tree(ctx, s.read, topology.RegionKey, topology.RestorationKey, anchoredKey, strings.TrimPrefix(s.writer.witness, s.root))
	if err != nil {
		return 0, err
	}
	var stored, restored topology.Record
	for _, pair := range found {
		if r := s.record(pair); r.Key == topology.RegionKey {
			stored = r
		} else if r.Key == topology.RestorationKey {
			restored = r
		}
	}
	region, _, err := topology.DecodeRegion(stored)
	if err != nil {
		return 0, err
	}
	if region == a.region {
		return stored.Version, s.endRewound(ctx, a, stored, restored, s.fallen(found, a, witnessed))
	}
	s.bereft.Store(true)
	if restored.Version != 0 {
		err = fault.New(fault.Unavailable, "%w: a restore has replaced it, and this process must be started again", ErrBereft)
		a.superseded(err)
		return 0, err
	}
	return 0, fault.New(fault.Unavailable, "%w: put Consul's data back, or stop the brokers and run %q", ErrBereft, topology.RestoreCommand)
}

// checkAnchor follows each renewal of the session. After trouble it returns why the
// region is not in Consul, and has the process's key under bereftPrefix say the same.
func (s *Store) checkAnchor(ctx context.Context, session string, troubled bool) error {
	a := s.anchor.Load()
	if a == nil || !troubled && !s.bereft.Load() {
		return nil
	}
	key := s.root + bereftPrefix + strings.TrimPrefix(s.writer.witness, s.root+witnessPrefix)
	_, err := s.checkRegion(ctx, a)
	switch {
	case errors.Is(err, ErrBereft):
		// The next renewal tries again. Locking a key that the session has changes nothing.
		reply, _, failed := s.writer.transact(ctx, api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVLock, Key: key, Session: session}}})
		if failed == nil && len(reply.Errors) == 0 && !a.logged {
			a.logged = true
			s.log.Error("only what needs no metadata goes on, and nothing is collected", "error", err)
		}
	case err == nil && s.bereft.Load():
		_, _, err = s.writer.transact(ctx, api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVDelete, Key: key}}})
		s.bereft.Store(err != nil)
		a.logged = false
	}
	return err
}

// Bereft lists, as ROLE/ID, the running processes whose region has gone from Consul.
func (s *Store) Bereft(ctx context.Context) (processes []string, err error) {
	ctx, cancel := s.call(ctx)
	defer cancel()
	found, err := s.tree(ctx, s.read, bereftPrefix)
	for _, pair := range found {
		role, segment, _ := strings.Cut(strings.TrimPrefix(pair.Key, s.root+bereftPrefix), "/")
		if id, err := names.ParseKeySegment(segment); err == nil {
			processes = append(processes, role+"/"+id)
		}
	}
	return processes, err
}

// Evict makes every anchored store look at the region's record before its next read or write.
func (s *Store) Evict(ctx context.Context) error {
	_, err := s.apply(ctx, s.eviction())
	return err
}

func (s *Store) eviction() *api.TxnOp {
	return &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVDeleteTree, Key: s.root + witnessPrefix}}
}
