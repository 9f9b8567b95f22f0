package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"

	"parallax/bookie"
	"parallax/internal/auditlog"
	"parallax/internal/limits"
	"parallax/internal/telemetry/export"
	"parallax/topology"
)

// step starts a part, or stops one.
type step func(context.Context) error

// parts is what has been started for one region, bookie or gateway, and how to end it.
type parts struct {
	options              Options
	log                  *slog.Logger
	fail                 func(error)
	servicePort, webPort port   // they outlast undo
	undo                 []step // in the order of starting
	secured

	security               // openWeb sets it
	audit    *auditlog.Log // likewise; nil without one

	web web

	waitedForConsul bool
	restored        topology.Restoration // as enterRegion read it
	tally           *bookie.Tally        // nil without a bookie, and in a restore
	// openWeb sets these three. closeWeb may be called again.
	exporter  *export.Exporter
	closeWeb  step
	limits    *limits.Set
	unmeasure []func()
}

func newParts(o Options) *parts {
	return &parts{options: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)).With("cluster", o.Config.Cluster)}
}

// inOrder runs the steps until one fails.
func inOrder(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if err := s(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *parts) onStop(end func() error) {
	p.undo = append(p.undo, func(context.Context) error { return end() })
}

// spawn runs f until its turn comes to stop.
func (p *parts) spawn(ctx context.Context, f func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	p.onStop(func() error { cancel(); running.Wait(); return nil })
}

// serve calls a server's Serve for each listener of a port. The server's end ends them.
func (p *parts) serve(serving *sync.WaitGroup, at port, serve func(net.Listener) error) {
	for _, l := range at {
		serving.Go(func() {
			if err := serve(l); err != nil && !errors.Is(err, http.ErrServerClosed) {
				p.fail(fmt.Errorf("%s cannot accept connections on %s: %w", p.options.Config.Cluster, l.Addr(), err))
			}
		})
	}
}

// unwind ends all that has been started, and keeps the ports.
func (p *parts) unwind(ctx context.Context) (err error) {
	for _, undo := range slices.Backward(p.undo) {
		err = errors.Join(err, undo(ctx))
	}
	p.undo = nil
	return err
}

func (p *parts) stop(ctx context.Context) error {
	defer p.closePorts()
	defer p.audit.Flush()
	err := p.unwind(ctx)
	defer p.authenticator.Close()
	if p.exporter != nil {
		p.certificates.Stop()
		err = errors.Join(err, p.closeWeb(ctx), p.exporter.Close(ctx))
	}
	if err != nil {
		return fmt.Errorf("stopping %s: %w", p.options.Config.Cluster, err)
	}
	return nil
}
