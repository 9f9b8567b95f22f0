package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/e2e/harness"
)

// shape is how a workload departs from the plain one, which is the zero shape.
type shape struct {
	size       int // of a payload
	partitions int
	consumers  int // of one subscription, which needs ackEach
	keys       int // that messages take in turn; the subscription is then Key_Shared
	third      bool
	tls        bool
}

func (s shape) payloadBytes() int { return cmp.Or(s.size, payloadSize) }

// key returns the key of the message with a number.
func (s shape) key(number uint64) string {
	if s.keys == 0 {
		return ""
	}
	return "key-" + strconv.FormatUint(number%uint64(s.keys), 10)
}

func (s shape) federate(t harness.T) *harness.Federation {
	names := []string{"a", "b"}
	if s.third {
		names = append(names, "c")
	}
	if s.tls {
		return harness.FederateOverTLS(t, names...)
	}
	return harness.Federate(t, nil, names...)
}

// partition creates the topic with the shape's partitions, if it has any.
func (p *pair) partition(s shape) {
	if p.partitions = s.partitions; s.partitions > 0 {
		p.a.MustCall(http.MethodPut, harness.TopicPath(p.topic)+"/partitions", strconv.Itoa(s.partitions))
		p.a.WaitApplied(p.b)
	}
}

// topics returns the topic's partitions, or else itself.
func (p *pair) topics() (topics []string) {
	for i := range p.partitions {
		topics = append(topics, fmt.Sprintf("%s-partition-%d", p.topic, i))
	}
	if topics == nil {
		return []string{p.topic}
	}
	return topics
}

// team is several consumers of a subscription, whose messages all come on one channel.
type team struct {
	pulsar.Consumer // the first
	others          []pulsar.Consumer
}

func newTeam(site *harness.Site, options pulsar.ConsumerOptions, size int) *team {
	options.MessageChannel = make(chan pulsar.ConsumerMessage, 10) // as the client's own
	t := &team{Consumer: site.Subscribe(options)}
	for range size - 1 {
		t.others = append(t.others, site.Subscribe(options))
	}
	return t
}

func (t *team) Close() {
	t.Consumer.Close()
	for _, c := range t.others {
		c.Close()
	}
}

// arrivals checks that each message of a run comes once, and in order within its
// strand: its key, its partition or else the topic. Several Shared consumers keep no order.
type arrivals struct {
	shape
	first   uint64 // the number of the run's first message
	seen    []bool
	strands []strand
}

type strand struct {
	latest  pulsar.ConsumerMessage
	number  uint64 // of latest
	unacked int    // messages since the last cumulative ack
}

func newArrivals(s shape, first uint64, messages int) *arrivals {
	return &arrivals{s, first, make([]bool, messages), make([]strand, max(s.keys, s.partitions, 1))}
}

// add takes the message with a number, and returns its strand.
func (a *arrivals) add(m pulsar.ConsumerMessage, number uint64) (*strand, error) {
	switch i := number - a.first; {
	case i >= uint64(len(a.seen)):
		return nil, fmt.Errorf("message %d is not of this run", number)
	case a.seen[i]:
		return nil, fmt.Errorf("message %d arrived twice", number)
	default:
		a.seen[i] = true
	}
	s := &a.strands[0]
	if a.keys > 0 {
		s = &a.strands[number%uint64(a.keys)]
	} else if a.partitions > 0 {
		s = &a.strands[m.ID().PartitionIdx()]
	}
	if ordered := a.consumers <= 1 || a.keys > 0; ordered && number < s.number {
		return nil, fmt.Errorf("message %d arrived after %d", number, s.number)
	}
	s.latest, s.number = m, number
	return s, nil
}

// ackThrough acknowledges cumulatively what has come since it last did.
func (s *strand) ackThrough() error {
	if s.unacked == 0 {
		return nil
	}
	s.unacked = 0
	return s.latest.AckCumulative(s.latest.Message)
}

// waitDrained waits until A's links to the peers are up and owe nothing.
func (p *pair) waitDrained(peers ...*harness.Site) {
	for _, peer := range peers {
		for _, topic := range p.topics() {
			p.regions[0].WaitLink(topic, peer, harness.Drained)
		}
	}
}

// atThird returns the pair that has the third region in B's place.
func (p *pair) atThird() *pair {
	other := *p
	other.regions, other.to = []*harness.Site{p.regions[0], p.regions[2]}, p.regions[2]
	return &other
}
