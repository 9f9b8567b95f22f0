package failover

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"parallax/federation"
	"parallax/internal/clock"
	"parallax/internal/fault"
	"parallax/internal/names"
)

const (
	// ReturnPatience is how long a broker that has just started asks the other regions who is active.
	ReturnPatience = 5 * time.Second
	returnAttempt  = time.Second
	returnRetry    = 200 * time.Millisecond
)

// Gate keeps the gateways' clients from a broker that has just started, and whose
// record of who is active may be as old as its region's outage. It opens for a
// namespace once the other regions of its policy have answered, and for all after ReturnPatience.
type Gate struct {
	config *federation.Config
	heard  atomic.Pointer[[]string]
	open   atomic.Bool
}

// NewGate returns a closed Gate, which a Sentinel opens.
func NewGate(config *federation.Config) *Gate {
	g := &Gate{config: config}
	g.heard.Store(&[]string{config.Local()})
	return g
}

// Check returns why a namespace's clients must wait, or nil. It never blocks.
func (g *Gate) Check(ns names.Namespace) error {
	if g.open.Load() {
		return nil
	}
	if silent := g.silent(g.config.View(), ns); len(silent) > 0 {
		return fault.New(fault.Unavailable, "region %s has just started, and asks %v for up to %v where namespace %s is active",
			g.config.Local(), silent, ReturnPatience, ns)
	}
	return nil
}

// silent lists the regions that may know of a later move, and have not answered.
func (g *Gate) silent(v *federation.View, ns names.Namespace) []string {
	f, _ := v.Failover(ns)
	heard := *g.heard.Load()
	return slices.DeleteFunc(v.WithoutPulsar(f.Regions), func(region string) bool { return slices.Contains(heard, region) || !v.Trusts(region) })
}

func (g *Gate) awaited() (regions []string) {
	v := g.config.View()
	for _, ns := range v.FailoverNamespaces() {
		regions = append(regions, g.silent(v, ns)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(regions)))
}

// askWhoIsActive takes in the other regions' configuration, and opens the Gate.
func (s *Sentinel) askWhoIsActive(life context.Context) {
	g := s.Gate
	defer g.open.Store(true)
	ctx, cancel := context.WithTimeout(life, ReturnPatience)
	defer cancel()
	for len(g.awaited()) > 0 {
		// A region that stays silent must not keep the others' answers from counting.
		attempt, cancel := context.WithTimeout(ctx, returnAttempt)
		heard := slices.Clone(*g.heard.Load())
		for _, a := range s.Sync.CatchUp(attempt) {
			if a.Applied {
				heard = append(heard, a.Region)
			}
		}
		cancel()
		g.heard.Store(&heard)
		if silent := g.awaited(); len(silent) > 0 && !clock.Sleep(ctx, returnRetry) {
			if life.Err() == nil {
				s.Log.Warn("regions have not said who is active, so this one serves by its own record", "silent", silent)
			}
			return
		}
	}
}
