package moves

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/e2e/harness"
)

// Side is a group of clients, and all that they know of the federation.
type Side struct {
	Name string
	URL  string // of gateways
	// Near is the region whose gateway a slow line leads to.
	Near harness.Host
}

// Load is producers, consumers and readers that stay open until their T ends. They
// have the client's defaults, its pauses between reconnects and its grouping of acks
// included, but for longer timeouts. Call its methods from the T's goroutine.
type Load struct {
	t       harness.T
	f       *harness.Governed
	library Library
	sides   []*Side
	topics  []Topic
	ctx     context.Context // ends with t
	workers sync.WaitGroup
	flow    sync.WaitGroup
	stop    chan struct{} // closed to end Flow; nil unless flowing

	producers []*producer
	receivers []*receiver

	mu      sync.Mutex // guards failure, and the records in producers and receivers
	failure error      // the first that a client gave its application
}

// Start opens each side's clients on every topic. They publish once Flow is called.
func Start(t harness.T, f *harness.Governed, library Library, topics []Topic, sides ...*Side) *Load {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	l := &Load{t: t, f: f, library: library, sides: sides, topics: topics, ctx: ctx}
	defer t.Cleanup(func() { // registered last, so that it runs before the clients close
		cancel()
		l.flow.Wait()
		l.workers.Wait()
	})
	slow := map[*Side]string{}
	for _, side := range sides {
		line := harness.NewRelay(t)
		line.Throttle(slowLineRate)
		gateway := side.Near.StartGateway(harness.Settings{"gatewayLookupAddress": "service-url"})
		slow[side] = "pulsar://" + line.Forward(gateway.BrokerAddr())
	}
	for _, topic := range topics {
		l.open(topic, slow)
	}
	return l
}

// open gives each side one client for all that it does on a topic, but for what goes over its slow line.
func (l *Load) open(topic Topic, slow map[*Side]string) {
	if topic.Partitions > 0 {
		l.f.Front.MustCall(http.MethodPut, harness.TopicPath(harness.Topic(topic.Name))+"/partitions", strconv.Itoa(topic.Partitions))
	}
	var clients []pulsar.Client
	for _, side := range l.sides {
		clients = append(clients, l.library.Connect(l.t, side.URL))
	}
	l.subscribe(clients[0], topic, parked).Close()
	for _, s := range subscriptions {
		r := l.addReceiver(s.name, topic, s.role, nil)
		for _, client := range slices.Repeat(clients, s.consumers) {
			l.consume(r, l.subscribe(client, topic, s), s)
		}
	}
	for i, side := range l.sides {
		l.read(clients[i], side, topic)
		for n, style := range topic.Styles {
			client := clients[i]
			if style.Slow {
				client = l.library.Connect(l.t, slow[side])
			}
			l.addProducer(client, side, topic, style, n%max(1, topic.Partitions))
		}
	}
}

func (l *Load) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *Load) fail(err error) {
	l.locked(func() {
		if l.failure == nil && l.ctx.Err() == nil {
			l.failure = err
		}
	})
}

// await waits until check, which has the lock, passes for every producer.
func (l *Load) await(check func(*producer) error) {
	l.t.Helper()
	harness.Eventually(l.t, func() (err error) {
		var failure error
		l.locked(func() {
			failure = l.failure
			for i := 0; i < len(l.producers) && err == nil; i++ {
				err = check(l.producers[i])
			}
		})
		if failure != nil {
			l.t.Fatalf("%v", failure)
		}
		return err
	})
}

// Flow has the producers publish until Rest or Finish.
func (l *Load) Flow() {
	stop := make(chan struct{})
	l.stop = stop
	for _, p := range l.producers {
		l.flow.Go(func() { l.publish(p, stop) })
	}
}

// Progress waits until every client works: each producer has a receipt for a message
// sent after the call, which has reached every subscription and its side's readers.
func (l *Load) Progress() {
	l.t.Helper()
	marks := map[*producer]int{}
	l.locked(func() {
		for _, p := range l.producers {
			marks[p] = len(p.Sends)
		}
	})
	l.await(func(p *producer) error {
		m := Message{p.Producer.Name, marks[p]}
		if p.confirmed <= m.Number {
			return fmt.Errorf("%v has no receipt; %d have", m, p.confirmed)
		}
		for _, r := range l.receivers {
			if r.Topic == p.Topic && (r.side == nil || r.side == p.side) && r.highest[m.Producer] <= m.Number {
				return fmt.Errorf("%v waits for %v, and has got to %d", r, m, r.highest[m.Producer]-1)
			}
		}
		return nil
	})
}

func (l *Load) stopFlow() {
	l.t.Helper()
	close(l.stop)
	stopped := make(chan struct{})
	go func() {
		l.flow.Wait()
		close(stopped)
	}()
	l.await(func(p *producer) error {
		select {
		case <-stopped:
			if p.confirmed == len(p.Sends) {
				return nil
			}
		default:
		}
		return fmt.Errorf("producers are still at work; %s has %d receipts of %d", p.Producer.Name, p.confirmed, len(p.Sends))
	})
}

// Rest ends the Flow, and waits until every receiver has every message.
func (l *Load) Rest() {
	l.t.Helper()
	l.stopFlow()
	l.await(func(p *producer) error {
		for _, r := range l.receivers {
			for number := 0; r.Topic == p.Topic && number < len(p.Sends); number++ {
				if m := (Message{p.Producer.Name, number}); !r.got[m] {
					send := p.Sends[number]
					return fmt.Errorf("%v never got %v, sent at %s and confirmed at %s", r, m, send.Sent.Format(clock), send.Confirmed.Format(clock))
				}
			}
		}
		return nil
	})
}

// WaitDrained waits until no region owes another a message.
func (l *Load) WaitDrained() {
	l.t.Helper()
	for _, topic := range l.topics {
		for _, log := range topic.logs() {
			for _, r := range l.f.Sites {
				harness.WaitFor(l.t, r.Name+" to have "+log, func() bool { return slices.Contains(r.Topics(harness.Namespace), log) })
			}
			for _, from := range l.f.Sites {
				for _, to := range l.f.Sites {
					if from != to {
						from.WaitLink(log, to, harness.Drained)
					}
				}
			}
		}
	}
}

// WaitSettled waits until every region has all messages of these topics and all
// acks of their consumers, which takes no further traffic. Call it at Rest.
func (l *Load) WaitSettled(topics ...Topic) {
	l.t.Helper()
	l.WaitDrained()
	for _, topic := range topics {
		for _, log := range topic.logs() {
			for _, r := range l.f.Sites {
				for _, s := range subscriptions {
					r.WaitBacklog(log, s.name, 0)
				}
			}
		}
	}
}

// Finish ends the Flow, lets replication drain and reads the parked subscriptions.
// Last messages then follow all that is stored, so that no repeat is still to come.
func (l *Load) Finish() Record {
	l.t.Helper()
	l.stopFlow()
	l.WaitDrained()
	for _, topic := range l.topics {
		// Not every library says where a message is from, and the Go client cannot read every library's chunks.
		library := Go
		if slices.ContainsFunc(topic.Styles, func(s Style) bool { return s.Chunks > 0 }) {
			library = l.library
		}
		client := library.Connect(l.t, l.sides[0].URL)
		l.consume(l.addReceiver(parked.name, topic, Parked, nil), l.subscribe(client, topic, parked), parked)
	}
	l.Flow()
	l.Progress()
	l.Rest()
	return l.Record()
}

// Record returns a copy of what has happened so far.
func (l *Load) Record() (record Record) {
	l.locked(func() {
		for _, p := range l.producers {
			record.Producers = append(record.Producers, &Producer{p.Producer.Name, p.Topic, slices.Clone(p.Sends), slices.Clone(p.Reconnects)})
		}
		for _, r := range l.receivers {
			record.Receivers = append(record.Receivers, &Receiver{r.Name, r.Topic, r.Role, slices.Clone(r.Deliveries)})
		}
	})
	return record
}
