package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"

	"parallax/internal/clock"
	"parallax/topology"
)

// grace is how long a commit that has been sent outlasts its context, since an
// answer costs less than recovering from ErrUnknown.
const grace = 200 * time.Millisecond

// commit is a Commit on its way through the writer.
type commit struct {
	ctx  context.Context
	txn  api.TxnOps
	size int

	// inFlight is set while txn may have been applied. The writer sets it and then
	// looks at ctx; the caller sees ctx end and then looks here. So a caller that
	// finds it clear knows that txn will never be sent.
	inFlight atomic.Bool

	version topology.Version
	err     error
	done    chan struct{} // closed once version and err are set
}

func (c *commit) finish(version topology.Version, err error) {
	c.version, c.err = version, err
	close(c.done)
}

// Commit implements topology.Store. Commits that share a transaction share its version.
func (s *Store) Commit(ctx context.Context, ops ...topology.Op) (_ topology.Version, err error) {
	if err := topology.CheckOps(ops); err != nil {
		return 0, err
	}
	defer s.agent.vitals.NoteCommit(time.Now(), &err)
	ctx, cancel := s.call(ctx)
	defer cancel()
	needsSession := slices.ContainsFunc(ops, func(op topology.Op) bool { return op.Verb == topology.VerbPutLive })
	for ctx.Err() == nil {
		var session string
		var err error
		if needsSession {
			if session, err = s.session.current(ctx); err != nil {
				return 0, err
			}
		}
		version, err := s.writer.submit(ctx, translate(s.root, session, ops))
		switch {
		case errors.Is(err, errNoSession):
			if err := s.session.discard(ctx, session); err != nil {
				return 0, err
			}
		case errors.Is(err, errLockDelay):
			clock.Sleep(ctx, time.Millisecond)
		default:
			return version, err
		}
	}
	return 0, ended(ctx)
}

// submit hands a transaction to the writer and waits for its outcome.
func (w *writer) submit(ctx context.Context, txn api.TxnOps) (topology.Version, error) {
	c := &commit{ctx: ctx, txn: txn, size: encodedSize(txn), done: make(chan struct{})}
	select {
	case w.commits <- c:
	case <-ctx.Done():
		return 0, ended(ctx)
	}
	select {
	case <-c.done:
		return c.version, c.err
	case <-ctx.Done():
	}
	if !c.inFlight.Load() {
		return 0, ended(ctx)
	}
	select {
	case <-c.done:
		return c.version, c.err
	case <-time.After(grace):
		return 0, unknown(ended(ctx))
	}
}

func unknown(cause error) error { return fmt.Errorf("%w: %w", topology.ErrUnknown, cause) }
