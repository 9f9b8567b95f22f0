package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/internal/wire/client"
	"parallax/internal/wire/pb"
)

const (
	// Limits on one connection's requests that wait for a broker. A client asks
	// about all of a topic's partitions at once, so there is room for 16,000.
	maxRequestBytes = 64 << 20
	requestOverhead = 4 << 10 // counted for each, on top of its encoded size

	// holdTimeout is how long a request is held. It is less than clients wait, so
	// that they learn the reason.
	holdTimeout = 25 * time.Second
	// pinnedHoldTimeout is shorter, since a replicator or gateway tries again itself.
	pinnedHoldTimeout = 10 * time.Second
	// The pause between attempts doubles from one to the other.
	firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	// maxDoubts is how often, in a little over a second, a MetadataError is asked
	// about again. A broker says it both when it is stopping and when the
	// federation's rules exclude a request. So is its refusal of a credential
	// that holds at the gateway, while the client is asked for a new one.
	maxDoubts = 7
)

// noRequest is the request id of a frame that answers none.
const noRequest = ^uint64(0)

var errTooManyRequests = fault.New(fault.Unavailable, "too many requests are unanswered on this connection")

// hold has a worker call attempt until it succeeds, fails for good, or has had
// its time. Stock clients double their pause after each failure, and the Go
// client gives up a first creation at once, so it is better to keep them
// waiting. If no attempt succeeds, fail is called, unless the connection is
// ending: clients repeat what that cuts short, but not what was refused.
func (c *conn) hold(parent context.Context, cmd *pb.BaseCommand, attempt func(context.Context) error, fail func(error)) {
	cost := int64(requestOverhead + proto.Size(cmd))
	if c.pending.Load()+cost > maxRequestBytes {
		fail(errTooManyRequests)
		return
	}
	c.pending.Add(cost)
	c.workers.Go(func() {
		defer c.pending.Add(-cost)
		timeout := holdTimeout
		if c.pinned {
			timeout = pinnedHoldTimeout
		}
		ctx, cancel := context.WithTimeout(parent, timeout)
		defer cancel()
		if err := persist(ctx, attempt); err != nil && c.ctx.Err() == nil {
			c.log.Info("request failed", "request", cmd.GetType(), "error", err)
			fail(err)
		}
	})
}

// persist returns nil, or the latest error that was not caused by ctx's end.
func persist(ctx context.Context, attempt func(context.Context) error) (last error) {
	doubts := 0
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			if last == nil {
				last = fault.New(fault.Unavailable, "the gateway gave up waiting: %w", err)
			}
			return last
		}
		last = err
		switch code := codeOf(err); {
		case code == pb.ServerError_ServiceNotReady:
		case doubts < maxDoubts && (code == pb.ServerError_MetadataError && fault.KindOf(err) == fault.Internal || code == pb.ServerError_AuthenticationError):
			doubts++
		default:
			return err
		}
		if !clock.Sleep(ctx, pause) {
			return last
		}
	}
}

// codeOf keeps a broker's code, and chooses one for the gateway's own errors.
func codeOf(err error) pb.ServerError {
	switch fault.KindOf(err) {
	case fault.Unavailable:
		return pb.ServerError_ServiceNotReady
	case fault.Unauthenticated:
		return pb.ServerError_AuthenticationError
	case fault.Denied:
		return pb.ServerError_AuthorizationError
	case fault.BadName:
		return pb.ServerError_InvalidTopicName
	case fault.BadRequest, fault.TooLarge, fault.OverLimit, fault.Unsupported:
		return pb.ServerError_NotAllowedError
	}
	if refusal, ok := errors.AsType[*client.RefusedError](err); ok {
		return refusal.Code
	}
	return pb.ServerError_MetadataError // After it, every client keeps reconnecting.
}

func explain(err error) (*pb.ServerError, *string) {
	return codeOf(err).Enum(), new(wire.WithoutCodes(err.Error()))
}

// explainLookup is for the responses in which ServiceNotReady makes clients drop the whole connection.
func explainLookup(err error) (*pb.ServerError, *string) {
	code, text := explain(err)
	if *code == pb.ServerError_ServiceNotReady {
		code = pb.ServerError_MetadataError.Enum()
	}
	return code, text
}

func errorReply(requestID uint64, err error) *pb.BaseCommand {
	code, text := explain(err)
	return &pb.BaseCommand{Type: pb.BaseCommand_ERROR.Enum(), Error: &pb.CommandError{RequestId: &requestID, Error: code, Message: text}}
}
