package moves

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/e2e/harness"
)

// Topic is a topic in harness.Namespace, and who publishes to it from each Side.
type Topic struct {
	Name       string
	Partitions int // each of its Styles keeps to one
	Styles     []Style
}

// Style is a way to publish.
type Style struct {
	Name    string
	Every   time.Duration
	Batched bool
	Chunks  int // about how many a message has, if it has any
	// Slow has it send one message after another over a slow line, so that a move nearly always finds one half sent.
	Slow bool
}

const (
	chunkBytes   = 256
	slowLineRate = 16 << 10 // bytes a second
)

// The styles.
var (
	Batched = Style{Name: "batched", Every: 2 * time.Millisecond, Batched: true}
	Single  = Style{Name: "single", Every: 10 * time.Millisecond}
	Chunked = Style{Name: "chunked", Every: 40 * time.Millisecond, Chunks: 4}
	Trickle = Style{Name: "trickle", Every: time.Millisecond, Chunks: 10, Slow: true}
)

// The topics that every scenario has.
var (
	Plain  = Topic{Name: "plain", Styles: []Style{Batched, Single}}
	Parts  = Topic{Name: "parts", Partitions: 2, Styles: []Style{Single, Batched}}
	Chunks = Topic{Name: "chunks", Styles: []Style{Chunked, Trickle}}
)

// logs returns the full names of its partitions, or its own.
func (t Topic) logs() (logs []string) {
	if t.Partitions == 0 {
		return []string{harness.Topic(t.Name)}
	}
	for i := range t.Partitions {
		logs = append(logs, harness.Topic(t.Name)+"-partition-"+strconv.Itoa(i))
	}
	return logs
}

// subscription is a way to consume. Every topic has them all.
type subscription struct {
	name       string
	kind       pulsar.SubscriptionType
	role       Role
	consumers  int // on each Side
	cumulative bool
}

var subscriptions = []subscription{
	{name: "individual", kind: pulsar.Exclusive, role: Ordered, consumers: 1},
	{name: "cumulative", kind: pulsar.Failover, role: Ordered, consumers: 1, cumulative: true},
	{name: "shared", kind: pulsar.Shared, role: Shared, consumers: 2},
}

var parked = subscription{name: "parked", kind: pulsar.Exclusive, role: Parked, consumers: 1}

// payload fills every chunk with the message's name, so that a chunk of another shows.
func payload(m Message, chunks int) []byte {
	line := fmt.Sprintf("%s %d %d\n", m.Producer, m.Number, chunks)
	return []byte(strings.Repeat(line, max(1, chunks*chunkBytes/len(line))))
}

// parsePayload gives what is damaged a name that no producer has.
func parsePayload(data []byte) (m Message) {
	var chunks int
	line, _, _ := strings.Cut(string(data), "\n")
	if _, err := fmt.Sscan(line, &m.Producer, &m.Number, &chunks); err != nil || string(payload(m, chunks)) != string(data) {
		return Message{Producer: fmt.Sprintf("a damaged payload of %d bytes, %.40q", len(data), data)}
	}
	return m
}
