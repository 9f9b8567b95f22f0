package main

import (
	"fmt"
	"time"

	"parallax/e2e/harness"
)

const backlogName = "backlog"

// memoryBudget is what a broker's default limits let messages take: the cache, the
// publish buffer, reads from bookies, and what its links have unconfirmed.
const memoryBudget = (32 + 16 + 16 + 64) << 20

// drainPoll is the pause between looks at a backlog, each of which costs its broker some CPU.
const drainPoll = 50 * time.Millisecond

// sameMemory allows for where in its cycle the garbage collector happens to be.
var sameMemory = atMost(1.1)

// strain is what one region went through during one phase.
type strain struct {
	peak float64 // its largest resident set, in MiB
	p99  float64 // from publishing to the receipt on a quiet local topic, in ms
}

// strainDuring measures the strain of the pacer's region.
func (p pacer) strainDuring(work func()) (s strain) {
	p.region.Process().ResetPeak()
	s.p99 = p.p99(work)
	s.peak = float64(p.region.Process().Usage().PeakMemory) / (1 << 20)
	return s
}

// drain is one region's strain when it is idle, with live traffic, and while its backlog drains.
type drain struct {
	idle, live, draining strain
	elapsed              time.Duration // of the drain, with the start of its pacers
	bystander            float64       // the p99 of a region that takes no part in the drain
}

// measure fills in what happens while the backlog drains.
func (d *drain) measure(region, bystander pacer, work func()) {
	start := time.Now()
	d.bystander = bystander.p99(func() {
		d.draining = region.strainDuring(func() {
			work()
			d.elapsed = time.Since(start)
		})
	})
}

// drainBacklog stores ten times the memory budget on A during a cut. It drains to B, as fast
// as the machine allows, and from there to a consumer. Each time, the region that
// has the backlog is compared with itself: its memory with that under the batched
// workload, and the receipts of a local topic both with those under that workload
// and with those when it has nothing else to do.
//
// The drain, the other region and the clients fill the same cores and the same disk,
// which delays every process on the machine. The bystander shows by how much: it is a
// standalone outside the federation, with nothing to do but the same quiet topic.
func drainBacklog(t harness.T) {
	w := workload{messages: 10 * memoryBudget / payloadSize, batched: true}.sized()
	live := workload{messages: w.messages / 4, batched: true}
	p := newPair(t, w)
	a, b := newPacer(t, p.a), newPacer(t, p.b)
	bystander := newPacer(t, harness.Federate(t, nil, "bystander").Regions[0])
	pause := func() { time.Sleep(time.Second) }
	p.run(live, (*pair).live)

	type run struct{ toPeer, toConsumer drain }
	results := repeat(func() (r run) {
		r.toPeer.live = a.strainDuring(func() { r.toConsumer.live = b.strainDuring(func() { p.run(live, (*pair).live) }) })
		p.storeDuringCut(w)
		p.control("pause") // so that the measurement begins with the first byte
		p.federation.Heal(p.a, p.b)
		r.toPeer.idle = a.strainDuring(pause)
		r.toPeer.measure(a, bystander, func() {
			p.control("resume")
			p.awaitCaughtUp()
		})

		r.toConsumer.idle = b.strainDuring(pause)
		r.toConsumer.measure(b, bystander, func() { p.consumeStored(w) })
		return r
	})

	fmt.Printf("\nA backlog of %d MiB, against a memory budget of %d MiB\n", w.messages*payloadSize>>20, memoryBudget>>20)
	show := func(name string, of func(run) drain) {
		figure := func(f func(drain) float64) float64 { return medianOf(results, func(r run) float64 { return f(of(r)) }) }
		livePeak, peak := figure(func(d drain) float64 { return d.live.peak }), figure(func(d drain) float64 { return d.draining.peak })
		idleP99, p99 := figure(func(d drain) float64 { return d.idle.p99 }), figure(func(d drain) float64 { return d.draining.p99 })
		liveP99 := figure(func(d drain) float64 { return d.live.p99 })
		printFigure(name+": drains in", "%.1f s", figure(func(d drain) float64 { return d.elapsed.Seconds() }))
		printFigure(name+": peak memory", "%.0f MiB live, %.0f MiB draining", livePeak, peak)
		printTarget(name+": memory, draining / live", "%.2f", peak/livePeak, sameMemory)
		printFigure(name+": local publish p99", "%.1f ms idle, %.1f ms live, %.1f ms draining",
			idleP99, liveP99, p99)
		printTarget(name+": p99, draining / idle", "%.2f", p99/idleP99, atMost(2))
		printTarget(name+": p99, draining / live", "%.2f", p99/liveP99, atMost(2))
		bystanderP99 := figure(func(d drain) float64 { return d.bystander })
		printFigure(name+": a bystander's p99 meanwhile", "%.1f ms", bystanderP99)
		printFigure(name+": p99, draining / bystander", "%.2f", p99/bystanderP99)
	}
	show("to a peer", func(r run) drain { return r.toPeer })
	show("to a consumer", func(r run) drain { return r.toConsumer })
}

// storeDuringCut parts the regions and publishes one run's messages.
func (p *pair) storeDuringCut(w workload) {
	publisher := p.newPublisher(p.from, w)
	p.federation.Cut(p.a, p.b)
	publisher.start()
	publisher.finish()
}

// awaitCaughtUp waits for as long as the link's backlog shrinks.
func (p *pair) awaitCaughtUp() {
	for owed := p.a.Stats(p.topic).Replication[p.b.Name].ReplicationBacklog; owed > 0; {
		owed = p.a.WaitLink(p.topic, p.b, func(l harness.LinkStats) bool { return l.ReplicationBacklog < owed }).ReplicationBacklog
		time.Sleep(drainPoll)
	}
}

// consumeStored ends a run whose messages are all on B.
func (p *pair) consumeStored(w workload) {
	p.drain(w)
	p.next += uint64(w.messages)
}
