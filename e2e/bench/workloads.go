package main

import (
	"time"

	"parallax/e2e/harness"
)

type workload struct {
	name     string
	messages int
	run      func(*pair, workload) result

	batched   bool
	ackEach   bool          // on a Shared subscription, instead of cumulatively
	interval  time.Duration // between messages; 0 is as fast as they are confirmed
	roundTrip time.Duration // that the relay adds
}

var workloads = []workload{
	{name: "unbatched", messages: 300_000, run: (*pair).live},
	{name: "batched", messages: 1_000_000, run: (*pair).live, batched: true},
	{name: "delay", messages: 10_000, run: (*pair).live, interval: time.Millisecond},
	{name: "catch-up", messages: 200_000, run: (*pair).catchUp},
	{name: "catch-up-100ms", messages: 200_000, run: (*pair).catchUp, roundTrip: 100 * time.Millisecond},
}

// backlogPoll is the resolution of a catch-up's timing. Each poll costs A a
// little CPU, which is counted.
const backlogPoll = 10 * time.Millisecond

var topic = harness.Topic("bench")

// pair is the two regions of one workload.
type pair struct {
	t          harness.T
	federation *harness.Federation
	a, b       *harness.Region
	from, to   *harness.Site // where the producer reaches A, and the consumer B
	topic      string
	replicated bool      // whether the subscription is
	began      time.Time // payloads carry their time since this
	next       uint64    // the number of the next run's first message
}

func newPair(t harness.T, w workload) *pair {
	f := harness.Federate(t, nil, "a", "b")
	p := &pair{t: t, federation: f, a: f.Regions[0], b: f.Regions[1], topic: topic, began: time.Now()}
	p.from, p.to = p.a.Site, p.b.Site
	f.Relay(p.a, p.b).Delay(w.roundTrip / 2)
	f.Relay(p.b, p.a).Delay(w.roundTrip / 2)
	p.subscribe(w).Close() // the subscription holds what arrives while it has no consumer
	return p
}

// run makes one run, whose messages follow the last one's.
func (p *pair) run(w workload, how func(*pair, workload) result) result {
	r := how(p, w)
	p.next += uint64(w.messages)
	return r
}

func (w workload) measure(t harness.T) result {
	p := newPair(t, w)
	p.run(w, w.run)
	r := p.run(w, w.run)
	r.peakA, r.peakB = p.a.Process().Usage().PeakMemory, p.b.Process().Usage().PeakMemory
	return r
}

func (p *pair) cpu() time.Duration { return p.a.Process().Usage().CPU + p.b.Process().Usage().CPU }

// live times messages from the first publish on A to the last receive on B.
func (p *pair) live(w workload) result {
	consumer, publisher := p.subscribe(w), p.newPublisher(p.from, w)
	p.a.WaitLink(p.topic, p.b, harness.Drained)

	cpu, start := p.cpu(), time.Now()
	publisher.start()
	delays := p.consume(consumer, w)
	r := result{elapsed: time.Since(start), cpu: p.cpu() - cpu, delays: delays}

	publisher.finish()
	p.finish(consumer)
	return r
}

// catchUp stores messages during a cut, and times them from the first to the
// last that B confirms, with no producer or consumer connected.
func (p *pair) catchUp(w workload) result {
	publisher := p.newPublisher(p.a.Site, w)
	p.federation.Cut(p.a, p.b)
	publisher.start()
	publisher.finish()

	p.federation.Heal(p.a, p.b)
	cpu, start := p.cpu(), time.Now()
	owed := int64(w.messages)
	for progressed := time.Now(); owed > 0; {
		time.Sleep(backlogPoll)
		left := p.a.Stats(p.topic).Replication[p.b.Name].ReplicationBacklog
		if left == int64(w.messages) {
			cpu, start = p.cpu(), time.Now() // the link has yet to be redialled
		}
		if left < owed {
			owed, progressed = left, time.Now()
		} else if time.Since(progressed) > harness.Patience {
			p.t.Fatalf("catching up is stuck with %d entries to go", owed)
		}
	}
	r := result{elapsed: time.Since(start), cpu: p.cpu() - cpu}

	consumer := p.subscribe(w)
	p.consume(consumer, w)
	p.finish(consumer)
	return r
}
