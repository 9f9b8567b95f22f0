package main

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"parallax/e2e/harness"
)

const fairnessName = "fairness"

// line is the way between two regions, and how many messages keep it busy for a second or two.
type line struct {
	roundTrip time.Duration
	megabits  int // a second; 0 for no limit
	messages  int
}

var lines = []line{
	{0, 0, 300_000},
	{100 * time.Millisecond, 0, 300_000},
	{0, 100, 20_000},
	{100 * time.Millisecond, 100, 20_000},
}

func (l line) String() string {
	if l.megabits == 0 {
		return fmt.Sprintf("%d ms", l.roundTrip.Milliseconds())
	}
	return fmt.Sprintf("%d ms, %d Mbit/s", l.roundTrip.Milliseconds(), l.megabits)
}

// measureFairness times a quiet topic's messages from A to a consumer on B: alone, beside a
// topic that runs the batched workload, and beside one that catches up after a cut. The
// figure is how far their p99 rises. A limited line has one deep queue for all
// connections, so whatever the busy link sends too early stands before the quiet one's messages.
func measureFairness(t harness.T) {
	fmt.Println("\nHow much a busy topic adds to the p99 delay of a quiet one's replication")
	for _, l := range lines {
		harness.Within(t, l.measure)
	}
}

func (l line) measure(t harness.T) {
	w := workload{messages: l.messages, batched: true, roundTrip: l.roundTrip}.sized()
	p := newPair(t, w)
	p.federation.Relay(p.a, p.b).Narrow(l.megabits * 1_000_000 / 8)
	quiet := replicationProbe(t, p.a, p.b, harness.Topic("quiet"))
	quiet.alone() // its first message waits for a handshake

	type run struct{ alone, live, catchingUp float64 }
	results := repeat(func() (r run) {
		r.alone = quiet.alone()
		r.live = quiet.p99(func() { p.run(w, (*pair).live) })

		// The pause lets the quiet link come back first, so it meets the catch-up from its first byte on.
		p.control("pause")
		p.storeDuringCut(w)
		p.federation.Heal(p.a, p.b)
		quiet.p99(func() {})
		r.catchingUp = quiet.p99(func() {
			p.control("resume")
			p.awaitCaughtUp()
		})
		p.consumeStored(w)
		return r
	})

	goal := atMost(float64(l.roundTrip.Milliseconds() + 50))
	printFigure(l.String()+": p99 alone", "%.1f ms", medianOf(results, func(r run) float64 { return r.alone }))
	printTarget(l.String()+": live", "%+.1f ms", medianOf(results, func(r run) float64 { return r.live - r.alone }), goal)
	printTarget(l.String()+": catching up", "%+.1f ms", medianOf(results, func(r run) float64 { return r.catchingUp - r.alone }), goal)
}

// control pauses or resumes the link of the pair's topic.
func (p *pair) control(action string) {
	scope := url.Values{"to": {p.b.Name}, "scope": {p.topic}}
	p.a.MustCall(http.MethodPost, "/admin/v2/federation/controls/"+action+"?"+scope.Encode(), "")
}
