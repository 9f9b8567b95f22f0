package consul

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/consul/api"

	"parallax/topology"
)

// witnessPrefix is outside the alphabet of the store's keys.
const witnessPrefix = ".writers/"

// writer sends commits to Consul, all that are waiting in one transaction, and
// one transaction at a time.
//
// A transaction whose answer is lost may land at any later time. Sending it
// again and looking at its keys settles only some cases: a deletion leaves no
// trace, another process may have overwritten a put, and a creation can land
// after its key was made and deleted. So each transaction also rewrites the
// process's witness key, by compare-and-swap. Rewriting the witness again then
// either succeeds, and the lost transaction never can, or fails and finds that
// transaction's nonce. And where Consul stays away too long for that, the
// process's next commit shuts the lost one out just the same.
type writer struct {
	agent   *agent
	commits chan *commit
	witness string
	// reattach writes the witness whatever it holds, and returns its index.
	reattach func(context.Context) (uint64, error)
	// witnessed is the index that the last commit gave the witness.
	witnessed atomic.Uint64

	// Only run uses these, once it has started and until it has ended.
	index   uint64    // of the witness as last seen; 0 if it was never written
	stale   bool      // the witness is known not to have that index
	waiting []*commit // received but not finished, oldest first; at most two transactions' worth
}

func newWriter(a *agent, witness string) *writer {
	return &writer{agent: a, commits: make(chan *commit), witness: witness}
}

func (w *writer) run(life context.Context) {
	for life.Err() == nil {
		if len(w.waiting) == 0 {
			select {
			case c := <-w.commits:
				w.waiting = append(w.waiting, c)
			case <-life.Done():
				return
			}
		}
		if g := w.gather(); len(g.commits) > 0 {
			again := w.send(life, g)
			for _, c := range again {
				c.inFlight.Store(false)
			}
			w.waiting = append(again, w.waiting...)
		}
	}
}

// gather groups the commits that are waiting, and waits for none.
func (w *writer) gather() *group {
	for more := true; more && len(w.waiting) < maxTxnOps; {
		select {
		case c := <-w.commits:
			w.waiting = append(w.waiting, c)
		default:
			more = false
		}
	}
	g := new(group)
	w.waiting = slices.DeleteFunc(w.waiting, func(c *commit) bool {
		c.inFlight.Store(true)
		if c.ctx.Err() != nil {
			c.finish(0, ended(c.ctx))
			return true
		}
		taken := g.add(c)
		c.inFlight.Store(taken)
		return taken
	})
	return g
}

// send finishes the group's commits, or returns those that are certainly
// unapplied and should be sent again.
func (w *writer) send(life context.Context, g *group) (again []*commit) {
	finish := func(index uint64, err error) []*commit {
		for _, c := range g.commits {
			c.finish(topology.Version(index), err)
		}
		return nil
	}
	if w.stale {
		if err := w.resetWitness(life); err != nil {
			return finish(0, err)
		}
	}
	txn, mark := g.txn(), nonce()
	witnessed := len(txn) < maxTxnOps // the very largest commit leaves no room
	if witnessed {
		txn = append(txn, w.rewrite(mark))
	}
	reply, doubtful, err := w.transact(life, txn)
	switch {
	case err == nil && len(reply.Errors) > 0:
		return w.refused(g, reply.Errors)
	case err == nil && witnessed:
		w.index = indexOf(reply)
		w.witnessed.Store(w.index)
		return finish(w.index, nil)
	case err == nil:
		return finish(indexOf(reply), nil)
	case !doubtful:
		return finish(0, err)
	case !witnessed:
		return finish(0, unknown(err))
	}
	switch applied, settled := w.settle(life, mark); {
	case !settled:
		return finish(0, unknown(err))
	case applied:
		w.witnessed.Store(w.index)
		return finish(w.index, nil)
	case statusOf(err) != 0: // Consul itself failed it, and might do so for ever
		return finish(0, err)
	}
	return g.commits
}

// refused fails the commits that Consul objected to, and returns the others.
func (w *writer) refused(g *group, errs api.TxnErrors) []*commit {
	// Without the witness, the other objections may be those of a Consul that has lost its data.
	if w.stale = slices.ContainsFunc(errs, func(e *api.TxnError) bool { return e.OpIndex >= g.ops }); w.stale {
		return g.commits
	}
	innocent := g.fail(errs)
	w.stale = len(innocent) == len(g.commits) // any objection that no commit owns is to the witness
	return innocent
}

// settle finds out whether the transaction that carried mark was applied, and
// makes sure that it will not be later.
func (w *writer) settle(ctx context.Context, mark uint64) (applied, settled bool) {
	reply, _, err := w.transact(ctx, api.TxnOps{w.rewrite(nonce())})
	if err != nil {
		return false, false
	}
	if len(reply.Errors) == 0 {
		w.index = indexOf(reply)
		return false, true
	}
	reply, _, err = w.transact(ctx, api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVGet, Key: w.witness}}})
	if err != nil || len(reply.Results) == 0 || reply.Results[0].KV.Flags != mark {
		return false, false
	}
	w.index = indexOf(reply)
	return true, true
}

func (w *writer) rewrite(mark uint64) *api.TxnOp {
	return &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVCAS, Key: w.witness, Index: w.index, Flags: mark}}
}

// resetWitness writes the witness whatever it holds. That also shuts out what an
// earlier run of this process left on its way.
func (w *writer) resetWitness(ctx context.Context) error {
	index, err := w.reattach(ctx)
	if err == nil {
		w.index, w.stale = index, false
	}
	return err
}

// removeWitness leaves alone one that a successor has rewritten.
func (w *writer) removeWitness(ctx context.Context) error {
	if w.index == 0 {
		return nil
	}
	_, _, err := w.transact(ctx, api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVDeleteCAS, Key: w.witness, Index: w.index}}})
	return err
}

// transact sends one transaction. With an error, doubtful says that it may be applied nonetheless.
func (w *writer) transact(ctx context.Context, txn api.TxnOps) (reply *api.TxnResponse, doubtful bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// The transport asks for a second connection only if the first carried nothing.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	ok, reply, _, err := w.agent.writes.Txn().Txn(txn, consistentQuery(ctx))
	if err == nil && !ok && len(reply.Errors) == 0 {
		err = errors.New("a transaction was refused without a reason")
	}
	return reply, err != nil && connected.Load() && !turnedAway(err), w.agent.failure(err)
}

// turnedAway reports whether Consul refused a request before acting on it.
func turnedAway(err error) bool {
	status := statusOf(err)
	return status != 0 && (status < http.StatusInternalServerError || strings.Contains(err.Error(), "No cluster leader"))
}

// indexOf returns the highest index among a transaction's results, which is its
// own if it put a key. Results do not line up with operations.
func indexOf(reply *api.TxnResponse) (index uint64) {
	for _, r := range reply.Results {
		index = max(index, r.KV.ModifyIndex)
	}
	return index
}
