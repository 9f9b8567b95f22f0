package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/spf13/cobra"

	"parallax/internal/names"
	"parallax/internal/perf"
	"parallax/internal/prose"
)

// acksInAGroup is the most acknowledgments that Pulsar's clients send together.
const acksInAGroup = 1000

type perfConsume struct {
	load
	run           perf.Consumption
	names         list
	subscriptions int
	ackDelay      time.Duration
	kind          *choice[pulsar.SubscriptionType]
	position      *choice[pulsar.SubscriptionInitialPosition]
}

func perfConsumeCommand() *cobra.Command {
	c := &perfConsume{
		kind:     choose("Exclusive|Shared|Failover|Key_Shared", pulsar.Exclusive, pulsar.Shared, pulsar.Failover, pulsar.KeyShared),
		position: choose("Latest|Earliest", pulsar.SubscriptionPositionLatest, pulsar.SubscriptionPositionEarliest),
	}
	cmd := c.command("consume", "Consume, and measure the time from producer to consumer",
		"demo/global/load --region us-east -i 5", 0, lackedByPerfConsume, c.consume)
	flags, o := cmd.Flags(), &c.run.Options
	flags.Var(&c.names, "subscriptions", "the subscriptions' names (default sub)")
	flags.VarP(&c.names, "subscriber-name", "s", "the older name of --subscriptions")
	flags.Lookup("subscriber-name").Hidden = true
	flags.Var(within(&c.subscriptions, 1, 1, mostHandles), "num-subscriptions", "subscriptions on each topic: one NAME stands for NAME-0, NAME-1 and so on")
	flags.VarP(within(&c.run.Consumers, 1, 1, mostHandles), "num-consumers", "n", "consumers on each subscription")
	flags.Var(c.kind, "subscription-type", "the subscriptions' `type`: Exclusive, Shared, Failover or Key_Shared")
	flags.Var(c.position, "subscription-position", "where a new subscription starts")
	flags.BoolVar(&o.ReplicateSubscriptionState, "replicated", false, "replicate the subscriptions to the topic's other regions")
	flags.VarP(within(&o.ReceiverQueueSize, defaultQueueSize, 1, mostQueued), "receiver-queue-size", "q", "how many messages to fetch ahead, for each consumer and partition")
	flags.BoolVar(&o.EnableAutoScaledReceiverQueueSize, "auto-scaled-receiver-queue-size", false, "let that queue start at 1 and grow")
	flags.Var(milliseconds(&c.ackDelay, 100*time.Millisecond), "acks-delay-millis", "how long acknowledgments gather; 0 sends each at once")
	flags.BoolVar(&o.EnableBatchIndexAcknowledgment, "batch-index-ack", false, "acknowledge the messages of a batch one by one")
	for name, short := range map[string]string{
		"subscriptions": "-ss", "num-subscriptions": "-ns", "subscription-type": "-st", "subscription-position": "-sp",
		"replicated": "-rs", "auto-scaled-receiver-queue-size": "-aq",
	} {
		spell(cmd, name, short)
	}
	return cmd
}

func (c *perfConsume) consume(cmd *cobra.Command, args []string) error {
	if err := c.prepare(cmd, args); err != nil {
		return err
	}
	run := c.run
	client, err := c.client(cmd.Context(), run.Topics[0])
	if err != nil {
		return err
	}
	report := &perfReport{cmd: cmd, asJSON: c.asJSON}
	run.Progress = report.progress
	run.Started = func() {
		note(cmd, "Consuming from %s with %s, %s. Latency is from producer to consumer, and relies on their clocks agreeing.",
			describeTopics(run.Topics), prose.Count(len(run.Topics)*len(run.Subscriptions)*run.Consumers, "consumer", "consumers"), describeLimits(run.Run))
	}
	summary, err := perf.Consume(cmd.Context(), client, run)
	if err != nil {
		return notBegun("subscribe to", err)
	}
	if err := report.summary(summary); err != nil {
		return err
	}
	c.explain(cmd, summary)
	if summary.FirstFailure != nil {
		return fmt.Errorf("receiving or acknowledging failed %s; the first: %w", prose.Count(summary.Failed, "time", "times"), summary.FirstFailure)
	}
	return nil
}

// prepare checks the flags and completes the run from them.
func (c *perfConsume) prepare(cmd *cobra.Command, args []string) (err error) {
	o := &c.run.Options
	o.Type, o.SubscriptionInitialPosition = c.kind.value(), c.position.value()
	o.AckGroupingOptions = &pulsar.AckGroupingOptions{MaxTime: c.ackDelay}
	if c.ackDelay > 0 {
		o.AckGroupingOptions.MaxSize = acksInAGroup
	}
	switch {
	case o.Type == pulsar.Exclusive && c.run.Consumers > 1:
		return fmt.Errorf("an Exclusive subscription takes one consumer, not %d: give --subscription-type Shared, Failover or Key_Shared", c.run.Consumers)
	case c.names == nil:
		c.names = list{"sub"}
	case len(c.names) == 0:
		return errors.New("--subscriptions names no subscription")
	}
	if c.run.Subscriptions, err = numbered(cmd, c.names, "num-subscriptions", c.subscriptions); err != nil {
		return err
	}
	for _, name := range c.run.Subscriptions {
		if err := names.CheckSubscription(name); err != nil {
			return err
		}
	}
	if c.run.Run, err = c.plan(cmd, args, len(c.run.Subscriptions)*c.run.Consumers); err != nil {
		return err
	}
	return distinct("subscription", c.run.Subscriptions)
}

// explain notes what limits the worth of a summary, and what the run leaves behind.
func (c *perfConsume) explain(cmd *cobra.Command, s perf.Summary) {
	if s.Messages == 0 && c.position.value() == pulsar.SubscriptionPositionLatest {
		note(cmd, "A new subscription starts at the latest message. %s", latestHint)
	}
	if s.Unstamped > 0 {
		note(cmd, "%s not from perf produce: latency counts from the publish time, which is in whole milliseconds.",
			prose.Count(s.Unstamped, "message was", "messages were"))
	}
	if s.Early > 0 {
		note(cmd, "Warning: this clock is behind the producer's, so the latencies are too low: %s before the time of sending.",
			prose.Count(s.Early, "message arrived", "messages arrived"))
	}
	note(cmd, `A subscription keeps its backlog until it is removed: "%s admin topics unsubscribe %s -s %s%s".`,
		program(), shellQuote(c.run.Topics[0]), shellQuote(c.run.Subscriptions[0]), c.sameRegion())
}
