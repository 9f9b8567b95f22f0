package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/names"
	"parallax/replicator"
	"parallax/topology"
)

// skipPatience is how long a skip waits for its sending region.
const skipPatience = 30 * time.Second

// methodSkip is safe to repeat, since it is only made as a dry run or with its entry's id.
var methodSkip = control.Method[skipQuestion, federation.Skipped]("SkipEntry")

type skipQuestion struct {
	Topic names.Topic     `json:"topic"`
	Skip  replicator.Skip `json:"skip"`
}

// serveSkips lets other regions' operators move this region's links past an entry.
func (h *handler) serveSkips(calls *control.Endpoint) {
	if h.skips = calls; calls == nil {
		return
	}
	methodSkip.Serve(calls, func(ctx context.Context, from topology.Region, q skipQuestion) (federation.Skipped, error) {
		if !h.config.View().Trusts(from.Name) {
			return federation.Skipped{}, fault.New(fault.Forbidden, "%s has only discovered %s, and gives up no message on its word: "+
				"run the command in %[1]s", h.config.Local(), from.Name)
		}
		return h.broker.SkipEntry(ctx, q.Topic, q.Skip)
	})
}

func (h *handler) skipEntry(c *call) (any, error) {
	s, err := h.linkScope(c, "topic")
	if err != nil {
		return nil, err
	}
	if s.Topic == (names.Topic{}) {
		return nil, fault.New(fault.BadRequest, "a skip is of one entry: name a topic or a partition")
	}
	q := skipQuestion{s.Topic, replicator.Skip{Remote: s.To, Force: c.on("force"), DryRun: c.on("dryRun")}}
	if c.query.Has("ledgerId") || c.query.Has("entryId") {
		q.Skip.Only = new(entry.ID)
		if err := cmp.Or(c.readNumber("ledgerId", &q.Skip.Only.Ledger), c.readNumber("entryId", &q.Skip.Only.Entry)); err != nil {
			return nil, err
		}
		*q.Skip.Only = q.Skip.Only.Unmoved()
	}
	if q.Skip.Only == nil && !q.Skip.DryRun {
		// With its entry named, a call that is repeated on the way skips no second one.
		look := q
		look.Skip.DryRun = true
		found, err := h.skipAt(c.ctx, s.From, look)
		if err != nil {
			return nil, err
		}
		q.Skip.Only = new(found.ID())
	}
	skipped, err := h.skipAt(c.ctx, s.From, q)
	if errors.Is(err, control.ErrUnreachable) && !q.Skip.DryRun {
		err = fmt.Errorf("message %s may or may not have been skipped; repeat the skip with that id: %w", q.Skip.Only, err)
	}
	return skipped, err
}

func (h *handler) skipAt(ctx context.Context, region string, q skipQuestion) (federation.Skipped, error) {
	switch {
	case region == h.config.Local():
		return h.broker.SkipEntry(ctx, q.Topic, q.Skip)
	case h.skips == nil:
		return federation.Skipped{}, errNoDiagnosis
	}
	ctx, cancel := context.WithTimeout(ctx, skipPatience)
	defer cancel()
	return methodSkip.Call(ctx, h.skips, region, q)
}
