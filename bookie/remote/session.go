package remote

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
)

// A session takes no request while those that it has, with their unsent answers,
// weigh maxHeld. So a broker that reads slowly holds up only itself. An answer's
// size is not known beforehand, so requests that may have a large one weigh
// enough that only a few are under way.
const (
	maxHeld     = 32 << 20
	lightWeight = 512
	heavyWeight = 1 << 20
)

// session is a bookie's end of one stream. One goroutine hands requests to the
// disks, and the stream's handler sends the answers.
type session struct {
	*service
	stream grpc.ServerStream
	// Each holds a token when there may be answers to send, or room for requests.
	answered, relieved chan struct{}
	held               atomic.Int64

	requests int64 // how many were taken; the receiver's

	// The sender's.
	out      frame
	readOnly bool // as last sent

	mu      sync.Mutex // a leaf; guards waiting
	waiting []reply
}

// reply is an answer with what it counts for in held.
type reply struct {
	answer
	weight int64
}

// intake is a received frame. Its adds borrow from it, so it is given up when
// the last of them is done.
type intake struct {
	frame
	users    atomic.Int32
	reserved int64 // of service.unwritten
}

func newSession(s *service, stream grpc.ServerStream) *session {
	return &session{service: s, stream: stream, answered: make(chan struct{}, 1), relieved: make(chan struct{}, 1)}
}

func (s *session) run() error {
	if err := s.beat(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	s.workers.Go(func() { ended <- s.receive(s.stream.Context()) })
	tick := time.NewTicker(min(heartbeat, s.patience.silence/4))
	defer tick.Stop()
	var batch []reply
	for {
		var err error
		select {
		case err = <-ended:
		case <-tick.C:
			err = s.beat()
		case <-s.answered:
			s.mu.Lock()
			batch, s.waiting = s.waiting, batch[:0]
			s.mu.Unlock()
			err = s.send(batch)
			clear(batch)
		}
		if err != nil {
			return err
		}
	}
}

// beat says that the bookie is alive, unless a disk hangs: brokers are better
// off without it then.
func (s *session) beat() error {
	if err := s.disks.Stalled(s.patience.disk); err != nil {
		return err
	}
	s.putStatus(s.disks.Writable())
	return s.flush()
}

func (s *session) putStatus(err error) {
	s.readOnly = err != nil
	s.out.putAnswer(&answer{request: statusRequest, err: err})
}

func (s *session) flush() error {
	defer s.out.reset()
	return s.stream.SendMsg(&s.out)
}

func (s *session) send(batch []reply) error {
	for len(batch) > 0 {
		// Whoever is refused for a full disk must find Writable saying so.
		if err := s.disks.Writable(); (err != nil) != s.readOnly {
			s.putStatus(err)
		}
		var weight int64
		for ; len(batch) > 0 && s.out.size < frameTarget; batch = batch[1:] {
			s.out.putAnswer(&batch[0].answer)
			weight += batch[0].weight
			batch[0] = reply{}
		}
		if err := s.flush(); err != nil {
			return err
		}
		s.held.Add(-weight)
		signal(s.relieved)
	}
	return nil
}

// reply never blocks.
func (s *session) reply(a answer, weight int64) {
	var size int64
	for _, b := range a.blobs {
		size += int64(len(b))
	}
	s.held.Add(size)
	s.mu.Lock()
	s.waiting = append(s.waiting, reply{a, weight + size})
	s.mu.Unlock()
	signal(s.answered)
}

// receive returns why the stream ended, which is never nil.
func (s *session) receive(ctx context.Context) error {
	for {
		in := &intake{}
		if err := s.stream.RecvMsg(&in.frame); err != nil {
			return err
		}
		in.users.Store(1)
		err := s.startAll(ctx, in)
		s.release(in)
		if err != nil {
			return err
		}
	}
}

func (s *session) release(in *intake) {
	if in.users.Add(-1) == 0 {
		in.buffer.Free()
		s.unwritten.Release(in.reserved)
	}
}

func (s *session) startAll(ctx context.Context, in *intake) error {
	for in.more() {
		r, err := in.takeRequest()
		if err == nil {
			err = s.awaitRoom(ctx, in, r.op)
		}
		if err != nil {
			return err
		}
		s.start(ctx, in, &r)
	}
	return nil
}

func (s *session) awaitRoom(ctx context.Context, in *intake, o op) error {
	for s.held.Load() >= maxHeld {
		// This wait is up to the broker, so it must not keep what others need.
		s.unwritten.Release(in.reserved)
		in.reserved = 0
		select {
		case <-s.relieved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if o != opAdd || in.reserved > 0 {
		return nil
	}
	size := min(int64(in.size), maxUnwritten)
	err := s.unwritten.Acquire(ctx, size)
	if err == nil {
		in.reserved = size
	}
	return err
}

func (s *session) start(ctx context.Context, in *intake, r *request) {
	s.requests++
	n := s.requests
	switch r.op {
	case opAdd:
		s.held.Add(lightWeight)
		in.users.Add(1)
		s.disks.Add(r.add, func(err error) {
			s.release(in)
			s.reply(answer{request: n, err: err}, lightWeight)
		})
	case opFence:
		s.held.Add(lightWeight)
		s.disks.Fence(r.ledger, func(lac int64, err error) {
			s.reply(answer{request: n, err: err, numbers: []int64{lac}}, lightWeight)
		})
	case opRead:
		s.held.Add(heavyWeight)
		r.read.MaxBytes = min(r.read.MaxBytes, maxReadSize)
		s.disks.Read(r.read, func(entries [][]byte, err error) {
			s.reply(answer{request: n, err: err, blobs: entries}, heavyWeight)
		})
	case opDelete:
		s.held.Add(heavyWeight)
		ledgers := r.ledgers
		s.workers.Go(func() { s.reply(answer{request: n, err: s.delete(ctx, ledgers)}, heavyWeight) })
	case opList:
		s.held.Add(heavyWeight)
		s.workers.Go(func() { s.reply(s.list(ctx, n), heavyWeight) })
	}
}

func (s *session) list(ctx context.Context, request int64) answer {
	infos, err := s.disks.Ledgers(ctx)
	a := answer{request: request, err: err}
	for _, info := range infos {
		a.numbers, a.blobs = append(a.numbers, info.Ledger), append(a.blobs, info.Label)
	}
	return a
}
