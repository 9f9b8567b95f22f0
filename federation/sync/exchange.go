package sync

import (
	"context"
	"math"

	"parallax/federation"
	"parallax/internal/fault"
)

// pushRecords is the most changes that are pushed unasked. More than that have
// probably come by sync, or piled up while another broker pushed them, so the
// peer is first asked what it lacks.
const pushRecords = 64

// progress is what a link remembers of earlier rounds. It only ever saves work.
type progress struct {
	to       addressed // the peer, as last greeted
	upTo     uint64    // it has confirmed the writes up to this one; 0 if that is unknown
	differed bool      // the last round saw a difference, and did not remove it
	verdict  verdict   // of the last check of a first exchange
}

// exchange is the work of one round. It returns nil if the peer is in step.
func (l *link) exchange(ctx context.Context, e effort) error {
	switch local := l.config.Local(); {
	case l.config.View().IsPulsar(l.region):
		l.upTo, l.differed = 0, false
		return isPulsar(l.region)
	case l.off:
		return offIn(local)
	case !l.config.View().Trusts(l.region):
		l.upTo = 0
		return unregistered(local, l.region)
	}
	// Or its records would still come in, by this region's own calls.
	if cluster, _ := l.config.View().Cluster(l.region); cluster.Role == "" && l.calls.Checks() {
		l.upTo = 0
		return blocked(Refused, "the record of %s in %s has no role: run `parallax admin clusters update %[1]s --role ROLE --region %[2]s`", l.region, l.config.Local())
	}
	if e == push && l.upTo != 0 {
		// A refusal may only mean that the peer is not what it was, which a greeting tells.
		if done, err := l.pushChanges(ctx); done || err != nil && fault.KindOf(err) != fault.Precondition {
			return err
		}
	}

	confirmed := l.upTo
	l.upTo = 0
	_, upTo, err := l.config.Shared(math.MaxUint64)
	if err != nil {
		return err
	}
	before, ours := l.to, l.config.Digest()
	theirs, err := l.greet(ctx)
	if err != nil {
		return err
	}
	if l.to != before {
		confirmed = 0
	}
	var lacking []federation.Keyed
	var untaken []federation.Refusal
	same := theirs == ours
	l.differed = !same
	switch {
	case same && (e == look || confirmed == upTo):
		l.upTo = confirmed
		return nil
	case e == look:
		l.upTo = confirmed
		return blocked(CatchingUp, "changes are on their way")
	case !same:
		if lacking, untaken, err = l.reconcile(ctx); err != nil {
			return err
		}
	}
	if err := l.offer(ctx, lacking); err != nil {
		return err
	}
	if err := refusal(l.config.Local(), untaken); err != nil {
		return err
	}
	l.upTo, l.differed = upTo, false
	return nil
}

// pushChanges sends what has changed since the peer last confirmed, unless that is much.
func (l *link) pushChanges(ctx context.Context) (done bool, err error) {
	changes, upTo, err := l.config.Shared(l.upTo)
	if err != nil || len(changes) > pushRecords {
		return false, err
	}
	if len(changes) > 0 {
		if err := l.offer(ctx, changes); err != nil {
			l.upTo = 0
			return false, err
		}
	}
	l.upTo = upTo
	return true, nil
}

// offer returns nil once the peer has the records in force, with all that it had. There may be none.
func (l *link) offer(ctx context.Context, records []federation.Keyed) error {
	var refused []federation.Refusal
	for more := true; more; more = len(records) > 0 {
		first := firstPage(records)
		r, err := call(ctx, l, pushCall, offer{l.to, first})
		if err != nil {
			return err
		}
		l.sent.Add(uint64(len(first)))
		records, refused = records[len(first):], append(refused, r.Refused...)
	}
	return refusal(l.region, refused)
}

func refusal(region string, refused []federation.Refusal) error {
	if len(refused) == 0 {
		return nil
	}
	return blocked(Refused, "%s has taken all records but %d, such as %.300s: %.1000s", region, len(refused), refused[0].Key, refused[0].Reason)
}
