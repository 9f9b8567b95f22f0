package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parallax/e2e/harness"
)

// fault is a workload that breaks a production region and prints its own figures.
type fault struct {
	name, about string
	run         func(harness.T)
}

var faults = []fault{
	{"broker-kill", "kill -9 of a broker that owns 1,000 topics", brokerKill},
	{"broker-stop", "SIGTERM to a broker that owns 1,000 topics", brokerStop},
	{"bookie-kill", "kill -9 of one bookie of three, under 100 topics of 1 MiB", bookieKill},
	{"slow-bookie", "one bookie of three runs for 10 ms in every 100", slowBookie},
	{"consul-away", "the Consuls of two regions are killed, and started after 60 s", consulAway},
}

func (f fault) report(t harness.T) {
	printTitle(f.name, f.about)
	f.run(t)
}

func printTitle(name, about string) { fmt.Printf("\n%s: %s\n", name, about) }

func printFigure(what, format string, args ...any) {
	fmt.Printf("  %-58s %s\n", what, fmt.Sprintf(format, args...))
}

func printTime(what string, d time.Duration) { printFigure(what, "%.2f s", d.Seconds()) }

const (
	clientsAtOnce = 64
	afterFault    = 3 * time.Second // for which pauses are still watched
)

func startRegion(t harness.T, brokers int) *harness.Cluster {
	c := harness.StartCluster(t, "a", harness.Layout{Brokers: brokers, Bookies: 3})
	c.CreateTenant(c.Name)
	c.CreateNamespace(harness.Namespace, c.Name)
	return c
}

func manyTopics(n int) (topics []string) {
	for i := range n {
		topics = append(topics, harness.Topic(fmt.Sprint("topic-", i)))
	}
	return topics
}

// eachTopic visits topics, many at a time.
func eachTopic(t harness.T, topics []string, visit func(topic string) error) {
	var group errgroup.Group
	group.SetLimit(clientsAtOnce)
	for _, topic := range topics {
		group.Go(func() error { return visit(topic) })
	}
	require.NoError(t, group.Wait())
}

// publishTo has a new producer send a message of this size to each topic.
func publishTo(t harness.T, client pulsar.Client, topics []string, size int) {
	payload := make([]byte, size)
	eachTopic(t, topics, func(topic string) error {
		producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
		if err != nil {
			return err
		}
		defer producer.Close()
		_, err = producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: payload})
		return err
	})
}

// load gives the first broker the topics, each with a subscription that has a message to read.
func load(t harness.T, c *harness.Cluster, topics []string, size int) {
	moved := map[string]bool{}
	for _, topic := range topics {
		if bundle := c.BundlePath(topic); !moved[bundle] {
			moved[bundle] = true
			if c.Owner(topic) != c.Brokers[0] {
				c.Move(topic, c.Brokers[0])
			}
		}
	}
	client := c.Client()
	eachTopic(t, topics, func(topic string) error {
		consumer, err := client.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: subscription})
		if err == nil {
			consumer.Close()
		}
		return err
	})
	publishTo(t, client, topics, size)
	for _, topic := range topics {
		require.Equal(t, c.Brokers[0].Name(), c.Owner(topic).Name(), "the owner of %s", topic)
	}
}

// loadedBroker returns a region whose first broker owns 1,000 topics, ten of them with a stock producer.
func loadedBroker(t harness.T) (c *harness.Cluster, topics []string, producers []*pulse) {
	c, topics = startRegion(t, 2), manyTopics(1000)
	load(t, c, topics, payloadSize)
	began := time.Now()
	publishTo(t, c.Via(c.Brokers[1]).Client(), topics, payloadSize)
	printTime("with no fault, a new producer on every topic takes", time.Since(began))
	for _, topic := range topics[:10] {
		producers = append(producers, publishPulse(t, c.Client(), topic))
	}
	return c, topics, producers
}

func longestOf(pulses []*pulse, from, to time.Time) (longest time.Duration) {
	for _, p := range pulses {
		longest = max(longest, p.longestPause(from, to))
	}
	return longest
}

func brokerKill(t harness.T) {
	c, topics, producers := loadedBroker(t)
	survivor := c.Via(c.Brokers[1]).Client()
	killed := time.Now()
	c.Brokers[0].Kill()
	publishTo(t, survivor, topics, payloadSize)
	printTime("until every topic has confirmed a new producer's message", time.Since(killed))
	printTime("until the last of 10 connected producers is confirmed", longestOf(producers, killed, time.Now()))
}

func brokerStop(t harness.T) {
	c, topics, producers := loadedBroker(t)
	stopped := time.Now()
	c.Brokers[0].Stop()
	printTime("until it has exited", time.Since(stopped))
	publishTo(t, c.Via(c.Brokers[1]).Client(), topics, payloadSize)
	printTime("until every topic has confirmed a new producer's message", time.Since(stopped))
	printTime("longest pause of 10 connected producers", longestOf(producers, stopped, time.Now()))
}

func bookieKill(t harness.T) {
	c, topics := startRegion(t, 2), manyTopics(100)
	load(t, c, topics, 1<<20)
	producer, dead := publishPulse(t, c.Client(), topics[0]), c.Bookies[0]

	killed := time.Now()
	dead.Kill()
	printTime("longest pause of a producer", producer.longestPause(killed, killed.Add(afterFault)))

	began := time.Now()
	publishTo(t, c.Client(), []string{harness.Topic("new")}, payloadSize)
	printTime("then a new topic confirms a message after", time.Since(began))

	began = time.Now()
	c.Brokers[0].Kill()
	publishTo(t, c.Via(c.Brokers[1]).Client(), topics, payloadSize)
	printTime("then their broker is killed, and all are served after", time.Since(began))

	ledgers := c.Survey().Of(dead).Ledgers
	c.AddBookie()
	c.WaitSurvey("three copies", func(s harness.Survey) bool { return s.UnderReplicated == 0 && s.Of(dead).Ledgers == 0 })
	printFigure("then a fourth joins: three copies, since the bookie's kill",
		"%.2f s (%d ledgers; lostBookieRecoveryDelay is 30 s)", time.Since(killed).Seconds(), ledgers)
}

func slowBookie(t harness.T) {
	for _, slow := range []bool{false, true} {
		c, what := startRegion(t, 1), "all healthy"
		c.Consumer(topic, subscription).Close()
		publisher := (&pair{t: t, topic: topic, began: time.Now()}).newPublisher(c.Site, workload{messages: 300_000})
		resume := func() {}
		if slow {
			what, resume = "one slow", throttle(c.Bookies[0].Process())
		}
		start := time.Now()
		publisher.start()
		<-publisher.done
		elapsed := time.Since(start)
		resume()
		publisher.finish()
		printFigure(what, "%.0f messages/s, broker's peak %d MiB",
			float64(publisher.workload.messages)/elapsed.Seconds(), c.Brokers[0].Process().Usage().PeakMemory>>20)
	}
}

// throttle lets a process run for a tenth of the time, until resume is called.
func throttle(p *harness.Process) (resume func()) {
	enough, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			p.Signal(syscall.SIGSTOP)
			time.Sleep(90 * time.Millisecond)
			p.Signal(syscall.SIGCONT)
			select {
			case <-enough:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(enough)
		<-done
	}
}

func consulAway(t harness.T) {
	const away, watched = time.Minute, 15 * time.Second
	m := harness.StartMesh(t, harness.Layout{Brokers: 2, Bookies: 3}, "a", "b")
	a, b := m.Clusters[0], m.Clusters[1]
	near, far := consumePulse(t, a.Client(), topic), consumePulse(t, b.Client(), topic)
	producer := publishPulse(t, a.Client(), topic)
	near.waitFirst()
	far.waitFirst()

	killed := time.Now()
	a.Consul.Kill()
	b.Consul.Kill()
	time.Sleep(away)
	back := time.Now()
	a.Consul.Start()
	b.Consul.Start()
	end := time.Now().Add(watched)

	report := func(what string, p *pulse) {
		printFigure("longest pause "+what, "%.2f s meanwhile, %.2f s in the %.0f s after",
			p.longestPause(killed, back).Seconds(), p.longestPause(back, end).Seconds(), watched.Seconds())
	}
	report("of a producer", producer)
	report("of a consumer in its region", near)
	report("of a consumer in the other region", far)
}
