package remote

import (
	"errors"
	"slices"
	"time"

	"parallax/bookie"
	"parallax/internal/fault"
)

// The service has one method, a stream of frames each way, and its name carries
// the protocol's version. A broker's frames hold requests, which count from 1:
//
//	        numbers                                   strings
//	add     1 ledger first LAC flags n                label, n entries
//	read    2 ledger first last maxBytes flags
//	fence   3 ledger
//	delete  4 n ledger...
//	list    5
//
// A bookie's frames hold answers, in any order but that of one ledger's adds:
//
//	request outcome n m number...             m strings
//
// A read's answer has entries, a fence's the LAC, a list's ledgers and their
// labels, and a failure's its text. Request 0 stands for "are you writable?",
// which a bookie answers unasked: at once, when that changes, and as a heartbeat.
const (
	serviceName = "parallax.bookie.v1.Bookie"
	methodName  = "Session"
	// idHeader names the bookie that a stream is meant for.
	idHeader = "parallax-bookie"

	statusRequest = 0
	heartbeat     = 500 * time.Millisecond

	// A frame takes no more requests or answers once it has this many bytes.
	frameTarget = 256 << 10
	// maxFrameSize has room for the largest add behind a frame that is nearly full.
	maxFrameSize = bookie.MaxAddSize + 4*frameTarget
	// maxReadSize caps a read's MaxBytes.
	maxReadSize = 4 << 20

	// A sender may be this far ahead of what its receiver has taken.
	flowWindow = 4 << 20
	// socketBuffer is the most that one system call moves.
	socketBuffer = 256 << 10
)

type op int64

const (
	opAdd op = iota + 1
	opRead
	opFence
	opDelete
	opList
)

// The flags of an add, and those of a read.
const (
	flagRecovery, flagHeadersOnly = 1, 1
	flagEssential, flagFence      = 2, 2
)

func flag(set bool, bit int64) int64 {
	if set {
		return bit
	}
	return 0
}

// request is one call. Its op says which field it uses.
type request struct {
	op      op
	add     bookie.Add
	read    bookie.Read
	ledger  int64   // to fence
	ledgers []int64 // to delete
}

func (f *frame) putRequest(r *request) {
	f.put(int64(r.op))
	switch r.op {
	case opAdd:
		a := &r.add
		f.put(a.Ledger, a.First, a.LAC, flag(a.Recovery, flagRecovery)|flag(a.Essential, flagEssential), int64(len(a.Entries)))
		f.putBlobs(a.Label)
		f.putBlobs(a.Entries...)
	case opRead:
		rd := &r.read
		f.put(rd.Ledger, rd.First, rd.Last, int64(rd.MaxBytes), flag(rd.HeadersOnly, flagHeadersOnly)|flag(rd.Fence, flagFence))
	case opFence:
		f.put(r.ledger)
	case opDelete:
		f.put(int64(len(r.ledgers)))
		f.put(r.ledgers...)
	}
}

func (f *frame) takeRequest() (request, error) {
	r := request{op: op(f.take())}
	var flags int64
	switch r.op {
	case opAdd:
		a := &r.add
		a.Ledger, a.First, a.LAC, flags = f.take(), f.take(), f.take(), f.take()
		a.Recovery, a.Essential = flags&flagRecovery != 0, flags&flagEssential != 0
		a.Label = f.takeBlob()
		a.Entries = cut(f, &f.blobs, f.take())
	case opRead:
		rd := &r.read
		rd.Ledger, rd.First, rd.Last, rd.MaxBytes, flags = f.take(), f.take(), f.take(), int(f.take()), f.take()
		rd.HeadersOnly, rd.Fence = flags&flagHeadersOnly != 0, flags&flagFence != 0
	case opFence:
		r.ledger = f.take()
	case opDelete:
		r.ledgers = cut(f, &f.numbers, f.take())
	case opList:
	default:
		return r, errMalformed
	}
	if f.short || flags&^(flagRecovery|flagEssential) != 0 {
		return r, errMalformed
	}
	return r, nil
}

// answer is a request's result. With an error it has no numbers or blobs.
type answer struct {
	request int64
	err     error
	numbers []int64
	blobs   [][]byte
}

// The outcomes. A failure's is outcomeFailed plus its kind's place in failureKinds.
const (
	outcomeOK = iota
	outcomeFenced
	outcomeAbsent
	outcomeFailed
)

// failureKinds may only grow at its end. A kind that it lacks travels as the first.
var failureKinds = []fault.Kind{
	fault.Internal, fault.BadRequest, fault.TooLarge, fault.Unavailable, fault.DiskFull, fault.Precondition,
}

func (f *frame) putAnswer(a *answer) {
	switch {
	case a.err == nil:
		f.put(a.request, outcomeOK, int64(len(a.numbers)), int64(len(a.blobs)))
		f.put(a.numbers...)
		f.putBlobs(a.blobs...)
	case errors.Is(a.err, bookie.ErrFenced):
		f.put(a.request, outcomeFenced, 0, 0)
	case errors.Is(a.err, bookie.ErrAbsent):
		f.put(a.request, outcomeAbsent, 0, 0)
	default:
		f.put(a.request, outcomeFailed+int64(max(slices.Index(failureKinds, fault.KindOf(a.err)), 0)), 0, 1)
		f.putBlobs([]byte(a.err.Error()))
	}
}

// takeAnswer borrows from the frame. The name of its sender goes into failures.
func (f *frame) takeAnswer(sender string) (answer, error) {
	request, outcome, n, m := f.take(), f.take(), f.take(), f.take()
	numbers, blobs := cut(f, &f.numbers, n), cut(f, &f.blobs, m)
	switch {
	case f.short:
		return answer{}, errMalformed
	case outcome == outcomeOK:
		return answer{request: request, numbers: numbers, blobs: blobs}, nil
	case outcome == outcomeFenced:
		return answer{request: request, err: bookie.ErrFenced}, nil
	case outcome == outcomeAbsent:
		return answer{request: request, err: bookie.ErrAbsent}, nil
	}
	kind := fault.Internal
	if outcome >= outcomeFailed && outcome-outcomeFailed < int64(len(failureKinds)) {
		kind = failureKinds[outcome-outcomeFailed]
	}
	return answer{request: request, err: fault.New(kind, "bookie %s: %s", sender, slices.Concat(blobs...))}, nil
}
