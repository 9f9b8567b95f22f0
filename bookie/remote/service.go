package remote

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"parallax/bookie"
)

// maxUnwritten bounds the bytes of the frames whose adds wait for the disks, for
// all brokers together. A stream that finds no room is not read, and flow control
// then stops its sender. A larger frame waits until it is alone.
const maxUnwritten = 32 << 20

// Limits on one connection. A broker opens one stream on each.
const (
	maxStreams = 16
	maxHeaders = 16 << 10
)

// service answers brokers' streams from a bookie's disks.
type service struct {
	id        string
	disks     *bookie.Array
	mayDelete func(context.Context) error // may be nil
	patience  patience
	grpc      *grpc.Server
	unwritten *semaphore.Weighted
	// workers are the sessions' goroutines, which end soon after their streams.
	workers sync.WaitGroup
}

func newService(id string, disks *bookie.Array, p patience) *service {
	s := &service{id: id, disks: disks, patience: p, unwritten: semaphore.NewWeighted(maxUnwritten)}
	s.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(codec{}), grpc.MaxRecvMsgSize(maxFrameSize), experimental.BufferPool(buffers),
		grpc.StaticStreamWindowSize(flowWindow), grpc.StaticConnWindowSize(2*flowWindow),
		grpc.ReadBufferSize(socketBuffer), grpc.WriteBufferSize(socketBuffer),
		// Stop waits for connections that have not yet said anything.
		grpc.ConnectionTimeout(p.silence),
		// A broker that has vanished must not keep its unsent answers for ever.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}),
		grpc.WaitForHandlers(true), grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxHeaders),
	)
	s.grpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Streams: []grpc.StreamDesc{{
			StreamName: methodName, ClientStreams: true, ServerStreams: true,
			Handler: func(_ any, stream grpc.ServerStream) error { return s.handle(stream) },
		}},
	}, nil)
	return s
}

func (s *service) handle(stream grpc.ServerStream) error {
	if wanted := metadata.ValueFromIncomingContext(stream.Context(), idHeader); !slices.Equal(wanted, []string{s.id}) {
		return status.Errorf(codes.FailedPrecondition, "the bookie there has ID %s, not %s", s.id, strings.Join(wanted, ", "))
	}
	if err := seat(stream.Context()); err != nil {
		return err
	}
	return newSession(s, stream).run()
}

func (s *service) delete(ctx context.Context, ledgers []int64) error {
	if s.mayDelete != nil {
		if err := s.mayDelete(ctx); err != nil {
			return err
		}
	}
	return s.disks.Delete(ctx, ledgers)
}

// stop breaks every stream. Requests that have reached the disks go on there.
func (s *service) stop() {
	s.grpc.Stop()
	s.workers.Wait()
}
