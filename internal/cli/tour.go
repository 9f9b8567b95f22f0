package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"parallax/internal/auth"
	"parallax/internal/node"
)

const (
	tourPatience = 20 * time.Second
	// tourProperty marks a run's messages, so that one left in flight by an
	// earlier run is not taken for an arrival.
	tourProperty = "tour"
)

var tourTopic = "persistent://" + demo.String() + "/greetings"

// greeting is what became of the message that one region published.
type greeting struct {
	text string
	err  error // why it was not published
	// expected names the other regions that are configured to get it.
	expected []string
	// arrived holds how long it took to be read in each region where it was.
	arrived map[string]time.Duration
	sent    time.Time
}

// tour publishes a message in each region with a stock client, and reads it in
// the others. Readers leave no subscription that would hold a backlog.
func tour(ctx context.Context, regions []*node.Region) []*greeting {
	ctx, cancel := context.WithTimeout(ctx, tourPatience)
	defer cancel()
	run := rand.Text()
	greetings, stops := make([]*greeting, len(regions)), make([]tourStop, len(regions))
	for i, r := range regions {
		greetings[i] = &greeting{
			text:     "hello from " + r.Name,
			expected: destinations(r, regions), arrived: map[string]time.Duration{},
		}
	}
	together(regions, func(i int) { greetings[i].err = stops[i].open(regions[i]) })
	defer together(regions, func(i int) { stops[i].close() })

	together(regions, func(i int) {
		if g := greetings[i]; g.err == nil {
			g.sent = time.Now()
			_, g.err = stops[i].producer.Send(ctx, &pulsar.ProducerMessage{
				Payload: []byte(g.text), Properties: map[string]string{tourProperty: run},
			})
		}
	})
	var mu sync.Mutex // guards every greeting's arrived
	together(regions, func(i int) {
		here := regions[i].Name
		awaited := map[string]*greeting{}
		for _, g := range greetings {
			if g.err == nil && slices.Contains(g.expected, here) {
				awaited[g.text] = g
			}
		}
		for len(awaited) > 0 && stops[i].reader != nil {
			m, err := stops[i].reader.Next(ctx)
			if err != nil {
				return
			}
			if g := awaited[string(m.Payload())]; g != nil && m.Properties()[tourProperty] == run {
				delete(awaited, g.text)
				mu.Lock()
				g.arrived[here] = time.Since(g.sent)
				mu.Unlock()
			}
		}
	})
	return greetings
}

func together(regions []*node.Region, do func(i int)) {
	var running sync.WaitGroup
	for i := range regions {
		running.Go(func() { do(i) })
	}
	running.Wait()
}

// destinations names the other regions that origin sends the demo namespace to
// and that accept it.
func destinations(origin *node.Region, regions []*node.Region) (names []string) {
	for _, r := range regions {
		if r != origin && hasDemo(r) && slices.Contains(origin.View().Replicas(demo), r.Name) {
			names = append(names, r.Name)
		}
	}
	return names
}

func hasDemo(r *node.Region) bool { return slices.Contains(r.View().Replicas(demo), r.Name) }

// tourStop is the tour's connection to one region. Fields are nil until opened.
type tourStop struct {
	client   pulsar.Client
	reader   pulsar.Reader
	producer pulsar.Producer
}

var errNoDemo = errors.New(demo.String() + " is not in this region")

func (s *tourStop) open(r *node.Region) (err error) {
	if !hasDemo(r) {
		return errNoDemo
	}
	if s.client, err = newClient(auth.Caller{}, r.BrokerServiceURL, tourPatience); err != nil {
		return err
	}
	// A reader cannot span partitions, which the topic has if new ones do by default.
	partitions, err := s.client.TopicPartitions(tourTopic)
	if err != nil {
		return refusal("find", tourTopic, err)
	}
	reader, err := s.client.CreateReader(pulsar.ReaderOptions{Topic: partitions[0], StartMessageID: pulsar.LatestMessageID()})
	if err != nil {
		return refusal("read", tourTopic, err)
	}
	s.reader = reader
	if s.producer, err = s.client.CreateProducer(pulsar.ProducerOptions{
		Topic: partitions[0], DisableBatching: true, SendTimeout: tourPatience,
	}); err != nil {
		return refusal("publish to", tourTopic, err)
	}
	return nil
}

func (s *tourStop) close() {
	if s.client != nil {
		s.client.Close()
	}
}
