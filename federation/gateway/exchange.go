package gateway

import (
	"context"

	"google.golang.org/protobuf/encoding/protowire"

	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
)

// request is a command that the gateway may give to several brokers in turn,
// and that the client gets one answer to.
type request struct {
	cmd     *pb.BaseCommand
	id      uint64
	creates *handle // nil unless it is a PRODUCER or SUBSCRIBE
	// outcome has nil once a broker's answer is being relayed, or why an attempt failed.
	outcome  chan error
	answered bool // later answers are dropped; under conn.mu
}

func newRequest(cmd *pb.BaseCommand, id uint64) *request {
	return &request{cmd: cmd, id: id, outcome: make(chan error, 1)}
}

// report ends an attempt. conn.mu is held.
func (r *request) report(err error) {
	if h := r.creates; h != nil && err != nil {
		h.via = nil
	}
	select {
	case r.outcome <- err:
	default: // The worker has yet to see an earlier one, and then looks at answered.
	}
}

// debt is an answer that a broker owes. The zero value is one that is just relayed.
type debt struct {
	request *request // the gateway's, to be tried again if this broker cannot serve it
	// The handle that the broker ends without a notice: if it succeeds, if it
	// fails, or if the topic turns out to be gone from there.
	endsOnSuccess, endsOnFailure, endsIfMoved *handle
}

// requestIDField returns where a broker's answer has its request's id, or 0.
func requestIDField(t pb.BaseCommand_Type) protowire.Number {
	switch t {
	case pb.BaseCommand_ACK_RESPONSE:
		return 6
	case pb.BaseCommand_PARTITIONED_METADATA_RESPONSE, pb.BaseCommand_GET_LAST_MESSAGE_ID_RESPONSE:
		return 2
	case pb.BaseCommand_SUCCESS, pb.BaseCommand_ERROR, pb.BaseCommand_PRODUCER_SUCCESS, pb.BaseCommand_CONSUMER_STATS_RESPONSE,
		pb.BaseCommand_GET_TOPICS_OF_NAMESPACE_RESPONSE, pb.BaseCommand_GET_SCHEMA_RESPONSE, pb.BaseCommand_GET_OR_CREATE_SCHEMA_RESPONSE,
		pb.BaseCommand_SUBSCRIPTION_STATE_RESPONSE:
		return 1
	}
	return 0
}

// exchange gives a request to a broker, and returns nil once the client has its answer.
func (c *conn) exchange(ctx context.Context, u *upstream, r *request) error {
	if sent, err := c.submit(u, r); !sent {
		return err
	}
	select {
	case err := <-r.outcome:
		return err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.answered {
		return nil
	}
	return fault.New(fault.Unavailable, "broker %s did not answer %v: %w", u, r.cmd.GetType(), ctx.Err())
}

func (c *conn) submit(u *upstream, r *request) (sent bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case r.answered:
		return false, nil
	case u.ended != nil:
		return false, u.ended
	case u.owed[r.id].request == r: // An earlier attempt is still waiting here.
		return true, nil
	}
	if r.creates != nil {
		r.creates.via = u
	}
	u.owed[r.id] = debt{request: r}
	u.out.Command(r.cmd)
	return true, nil
}

// refuse is the gateway's own answer to a request. conn.mu is held.
func (c *conn) refuse(r *request, err error) {
	if !r.answered {
		r.answered = true
		c.down.out.Command(failure(r.cmd.GetType(), r.id, err))
	}
}

// settle takes note of a broker's answer, and reports whether the client gets it.
func (c *conn) settle(u *upstream, f wire.Frame, idField protowire.Number) (relay bool, err error) {
	id, present, err := f.Number(idField)
	if !present {
		return true, err
	}
	var notHere error
	failed := f.Type == pb.BaseCommand_ERROR
	if failed {
		cmd, err := wire.Decode(f)
		if err != nil {
			return false, err
		}
		if e := cmd.GetError(); e.GetError() == pb.ServerError_ServiceNotReady {
			notHere = &client.RefusedError{Code: e.GetError(), Message: e.GetMessage()}
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	d := u.owed[id]
	delete(u.owed, id)
	r := d.request
	switch {
	case d.endsOnSuccess != nil && !failed:
		c.forget(d.endsOnSuccess)
	case d.endsOnFailure != nil && failed:
		c.forget(d.endsOnFailure)
	case d.endsIfMoved != nil && notHere != nil:
		c.forget(d.endsIfMoved)
	case r == nil:
	case r.answered:
		return false, nil
	case notHere != nil:
		r.report(notHere)
		return false, nil
	default:
		r.answered = true
		if h := r.creates; h != nil {
			c.created(h, f)
			if waits(f) { // A second answer is to come.
				u.owed[id] = debt{endsOnFailure: h}
			}
		}
		r.report(nil)
	}
	return true, nil
}
