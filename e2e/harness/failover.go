package harness

import "slices"

// Failover is a Federation that is Governed.
// A gateway reaches other regions through its own region's relays, so a Cut parts it from them too.
type Failover struct {
	*Federation
	*Governed
}

// StartFailover starts the named regions, which are also the policy's, and their
// gateways. It returns once every region knows that the first is active.
func StartFailover(t T, settings Settings, policy Policy, names ...string) *Failover {
	t.Helper()
	f := Federate(t, settings, names...)
	return &Failover{f, Govern(policy, f.Regions...)}
}

// Gateway returns a region's gateway.
func (f *Failover) Gateway(r *Region) *Gateway { return f.Gateways[slices.Index(f.Regions, r)] }

// Lose ends a region and its gateway at one moment, as kill -9 does.
func (f *Failover) Lose(r *Region) {
	f.t.Helper()
	// Frozen first, so that the gateway cannot tell its clients of the region's end.
	f.Gateway(r).Pause()
	r.Kill()
	f.Gateway(r).Kill()
}

// Return starts a lost region and its gateway again.
func (f *Failover) Return(r *Region) {
	f.t.Helper()
	r.Start()
	f.Gateway(r).Start()
}

// Isolate cuts a region and its gateway off from all others. Clients still reach both.
func (f *Failover) Isolate(r *Region) {
	for _, peer := range f.Peers(r) {
		f.Cut(r, peer)
	}
}

// Rejoin undoes Isolate.
func (f *Failover) Rejoin(r *Region) {
	for _, peer := range f.Peers(r) {
		f.Heal(r, peer)
	}
}

// WaitActive waits until each of the witnesses takes a region for the active one.
func (f *Failover) WaitActive(active *Region, witnesses ...*Region) {
	f.t.Helper()
	for _, r := range witnesses {
		r.WaitActive(active)
	}
}
