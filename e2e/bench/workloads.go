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
	shape
}

var (
	unbatched   = workload{name: "unbatched", messages: 300_000, run: (*pair).live}
	batched     = workload{name: "batched", messages: 1_000_000, run: (*pair).live, batched: true}
	delay       = workload{name: "delay", messages: 10_000, run: (*pair).live, interval: time.Millisecond}
	catchUpNear = workload{name: "catch-up", messages: 200_000, run: (*pair).catchUp}
	catchUpFar  = workload{name: "catch-up-100ms", messages: 200_000, run: (*pair).catchUp, roundTrip: 100 * time.Millisecond}
)

// workloads are those that -workloads chose, of the ones that every system runs.
var workloads = []workload{unbatched, batched, delay, catchUpNear, catchUpFar}

// A catch-up is timed by asking A for its backlog, which costs A some CPU. So the
// polls are close only at the start and towards the end.
const (
	finestPoll   = 4 * time.Millisecond
	coarsestPoll = 250 * time.Millisecond
)

var topic = harness.Topic("bench")

// pair is the two regions of one workload.
type pair struct {
	t          harness.T
	federation *harness.Federation // nil, as a and b are, unless the regions are standalones
	a, b       *harness.Region
	regions    []*harness.Site      // A, B, and the third if there is one
	usage      func() harness.Usage // of all their servers
	from, to   *harness.Site        // where the producer reaches A, and the consumer B
	topic      string
	partitions int
	replicated bool      // whether the subscription is
	began      time.Time // payloads carry their time since this
	next       uint64    // the number of the next run's first message
}

func newPair(t harness.T, w workload) *pair { return pairOn(t, w.federate(t), topic, w) }

// pairOn prepares a new topic for w, on regions that may have run other workloads.
func pairOn(t harness.T, f *harness.Federation, topic string, w workload) *pair {
	p := &pair{t: t, federation: f, a: f.Regions[0], b: f.Regions[1], topic: topic, began: time.Now()}
	p.from, p.to = p.a.Site, p.b.Site
	for _, region := range f.Regions {
		p.regions = append(p.regions, region.Site)
	}
	p.usage = func() (sum harness.Usage) {
		for _, region := range f.Regions {
			sum = sum.Plus(region.Process().Usage())
		}
		return sum
	}
	f.Relay(p.a, p.b).Delay(w.roundTrip / 2)
	f.Relay(p.b, p.a).Delay(w.roundTrip / 2)
	p.partition(w.shape)
	if w.third {
		p.atThird().subscribe(w).Close()
	}
	p.subscribe(w).Close() // the subscription holds what arrives while it has no consumer
	return p
}

// run makes one run, whose messages follow the last one's.
func (p *pair) run(w workload, how func(*pair, workload) result) result {
	r := how(p, w)
	p.next += uint64(w.messages)
	return r
}

// measure runs w once to warm the servers up, and then as often as -runs says.
func (p *pair) measure(w workload) []result {
	p.run(w, w.run)
	return repeat(func() result { return p.run(w, w.run) })
}

// live times messages from the first publish on A to the last receive on B.
func (p *pair) live(w workload) result {
	consumer, publisher := p.subscribe(w), p.newPublisher(p.from, w)
	p.waitDrained(p.regions[1:]...)

	before := p.read()
	publisher.start()
	delays := p.consume(consumer, w)
	p.waitDrained(p.regions[2:]...)
	r := result{cost: p.since(before), messages: w.messages, delays: delays}

	publisher.finish()
	p.finish(consumer)
	if w.third {
		p.atThird().drain(w)
	}
	return r
}

// catchUp stores messages during a cut, and times them from the first to the
// last that B confirms, with no producer or consumer connected.
func (p *pair) catchUp(w workload) result {
	publisher := p.newPublisher(p.a.Site, w)
	p.a.WaitLink(p.topic, p.b, harness.Drained)
	p.federation.Cut(p.a, p.b)
	publisher.start()
	publisher.finish()

	backlog := func() int64 { return p.a.Stats(p.topic).Replication[p.b.Name].ReplicationBacklog }
	stored := backlog()
	if stored != int64(w.messages) {
		p.t.Fatalf("the backlog is %d after %d messages", stored, w.messages)
	}
	before := p.read()
	p.federation.Heal(p.a, p.b)
	for owed, pause, progressed := stored, finestPoll, time.Now(); owed > 0; {
		time.Sleep(pause)
		left := backlog()
		if left == stored {
			before = p.read() // the link has yet to be redialled
		} else {
			elapsed := time.Since(before.at)
			expected := time.Duration(float64(elapsed) * float64(left) / float64(stored-left))
			pause = max(finestPoll, min(expected/8, elapsed/8, coarsestPoll))
		}
		if left < owed {
			owed, progressed = left, time.Now()
		} else if time.Since(progressed) > harness.Patience {
			p.t.Fatalf("catching up is stuck with %d entries to go", owed)
		}
	}
	r := result{cost: p.since(before), messages: w.messages}

	p.drain(w)
	return r
}

// drain consumes and checks a run's messages, which are all stored.
func (p *pair) drain(w workload) {
	consumer := p.subscribe(w)
	p.consume(consumer, w)
	p.finish(consumer)
}
