package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"parallax/internal/names"
)

const (
	defaultQueueSize = 1000
	// quietSpell is how long a consumer waits before it explains why it may be waiting.
	quietSpell = time.Second
	latestHint = "To read earlier messages, use another subscription name with --subscription-position Earliest."
)

type consume struct {
	*target
	subscription     string
	kind             *choice[pulsar.SubscriptionType]
	mode             *choice[pulsar.SubscriptionMode]
	position         *choice[pulsar.SubscriptionInitialPosition]
	count, queueSize int
	rate             float64
	regex            bool
	replicated       bool
	hex, hide        bool
}

func consumeCommand(t *target) *cobra.Command {
	c := &consume{
		target:   t,
		kind:     choose("Exclusive|Shared|Failover|Key_Shared", pulsar.Exclusive, pulsar.Shared, pulsar.Failover, pulsar.KeyShared),
		mode:     choose("Durable|NonDurable", pulsar.Durable, pulsar.NonDurable),
		position: choose("Latest|Earliest", pulsar.SubscriptionPositionLatest, pulsar.SubscriptionPositionEarliest),
	}
	cmd := command("consume TOPIC", "Print and acknowledge messages", "client consume my-topic -s my-sub -p Earliest -n 0", c.run)
	flags := cmd.Flags()
	flags.StringVarP(&c.subscription, "subscription-name", "s", "", "the subscription's `name`")
	flags.VarP(c.kind, "subscription-type", "t", "the subscription's `type`: Exclusive, Shared, Failover or Key_Shared")
	flags.VarP(c.mode, "subscription-mode", "m", "whether the subscription outlives this command")
	flags.VarP(c.position, "subscription-position", "p", "where a new subscription starts")
	flags.IntVarP(&c.count, "num-messages", "n", 1, "how many messages to wait for; 0 is until interrupted")
	flags.Float64VarP(&c.rate, "rate", "r", 0, "messages a second; 0 is as fast as possible")
	flags.IntVarP(&c.queueSize, "queue-size", "q", 0, "how many messages to fetch ahead (default those waited for, up to 1000)")
	flags.BoolVar(&c.regex, "regex", false, "take TOPIC as a pattern for the topics of one namespace")
	flags.BoolVar(&c.hex, "hex", false, "print content as a hex dump")
	flags.BoolVar(&c.hide, "hide-content", false, "print only how many messages there were")
	flags.BoolVar(&c.replicated, "replicated", false, "replicate the subscription to the topic's other regions")
	spell(cmd, "replicated", "-rs")
	mandatory(cmd, "subscription-name")
	return cmd
}

func (c *consume) run(cmd *cobra.Command, args []string) error {
	if c.count < 0 || c.queueSize < 0 {
		return fmt.Errorf("--num-messages and --queue-size must be 0 or more, not %d", min(c.count, c.queueSize))
	}
	if c.replicated && c.mode.value() == pulsar.NonDurable {
		return errors.New("--replicated needs a Durable subscription")
	}
	limiter, err := pace(c.rate)
	if err = cmp.Or(err, names.CheckSubscription(c.subscription)); err != nil {
		return err
	}
	s, err := c.connect(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	defer s.Close()
	isNew, known := c.isNew(s)
	consumer, err := s.Subscribe(c.options(s.topic))
	if err != nil {
		return refusal("subscribe to", s.topic.String(), err)
	}
	var whyQuiet string
	switch atLatest := c.position.value() == pulsar.SubscriptionPositionLatest; {
	case s.topic.Domain == names.NonPersistent:
		note(cmd, "Subscribed. A non-persistent topic has only the messages that are published from now on.")
	case atLatest && isNew:
		note(cmd, "Created subscription %q at the latest message, so it waits for new ones. %s", c.subscription, latestHint)
	case atLatest && !known:
		whyQuiet = fmt.Sprintf("If subscription %q is new, it started at the latest message. %s", c.subscription, latestHint)
	case !atLatest && known && !isNew:
		whyQuiet = fmt.Sprintf(`Subscription %q already existed and keeps its place: Earliest applies only to a new one. `+
			`To read earlier messages, use another name, or move it with "admin topics reset-cursor -m earliest%s".`, c.subscription, c.sameRegion())
	}
	consumed, err := c.receive(cmd, consumer, limiter, whyQuiet)
	if err != nil || c.asJSON {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d messages successfully consumed\n", consumed)
	return err
}

func (c *consume) options(topic topicName) pulsar.ConsumerOptions {
	o := pulsar.ConsumerOptions{
		Topic: topic.String(), SubscriptionName: c.subscription,
		Type: c.kind.value(), SubscriptionMode: c.mode.value(), SubscriptionInitialPosition: c.position.value(),
		ReplicateSubscriptionState: c.replicated,
		ReceiverQueueSize:          cmp.Or(c.queueSize, min(c.count, defaultQueueSize), defaultQueueSize),
		// So that exactly what was printed is acknowledged, and is known to be.
		EnableBatchIndexAcknowledgment: true, AckWithResponse: true,
	}
	// Each acknowledgment waits for a sync, so let many messages gather to share it.
	o.MessageChannel = make(chan pulsar.ConsumerMessage, min(o.ReceiverQueueSize, defaultQueueSize))
	if c.regex {
		o.Topic, o.TopicsPattern = "", o.Topic
	}
	return o
}

// isNew reports whether subscribing will create the subscription. The binary
// protocol does not tell, so it is known only where the REST API can be asked.
func (c *consume) isNew(s session) (isNew, known bool) {
	if c.mode.value() == pulsar.NonDurable {
		return true, true
	}
	if s.api == nil || c.regex {
		return false, false
	}
	var existing []string
	if err := s.api.get(s.topic.path()+"/subscriptions", nil, &existing); err != nil && !isNotFound(err) {
		return false, false
	}
	return !slices.Contains(existing, c.subscription), true
}

// receive prints and acknowledges until it has enough or the command is
// interrupted. If the first message is slow to come, it notes whyQuiet, if any.
func (c *consume) receive(cmd *cobra.Command, consumer pulsar.Consumer, limiter *rate.Limiter, whyQuiet string) (int, error) {
	var quiet <-chan time.Time
	if whyQuiet != "" {
		quiet = time.After(quietSpell)
	}
	ctx, out := cmd.Context(), bufio.NewWriter(cmd.OutOrStdout())
	consumed := 0
	for c.count == 0 || consumed < c.count {
		var first pulsar.ConsumerMessage
		select {
		case <-ctx.Done():
			return consumed, nil
		case <-quiet:
			note(cmd, "Nothing yet. %s", whyQuiet)
			continue
		case first = <-consumer.Chan():
			quiet = nil
		}
		room := defaultQueueSize
		if c.count > 0 {
			room = min(room, c.count-consumed)
		}
		var printed []pulsar.MessageID
		for _, m := range gather(ctx, first, consumer, limiter, room) {
			if err := c.print(out, m); err != nil {
				return consumed, err
			}
			printed = append(printed, m.ID())
		}
		if err := out.Flush(); err != nil {
			return consumed, err
		}
		consumed += len(printed)
		if err := consumer.AckIDList(printed); err != nil {
			err = fmt.Errorf("the last %d messages may be delivered again, since their acknowledgment was not confirmed: %w",
				len(printed), oneAckError(err))
			if consumed == c.count {
				return consumed, err
			}
			note(cmd, "Warning: %v", err)
		}
	}
	return consumed, nil
}

// gather returns first and what waits behind it, up to room and within the
// rate, so that they can share one write and one acknowledgment.
func gather(ctx context.Context, first pulsar.Message, consumer pulsar.Consumer, limiter *rate.Limiter, room int) []pulsar.Message {
	if limiter.Wait(ctx) != nil {
		return nil
	}
	group := []pulsar.Message{first}
	for len(group) < room && len(consumer.Chan()) > 0 && limiter.Allow() {
		group = append(group, <-consumer.Chan())
	}
	return group
}

// oneAckError picks a cause from the library's error, which has one for each message.
func oneAckError(err error) error {
	if each, ok := errors.AsType[pulsar.AckError](err); ok {
		for _, cause := range each {
			return cause
		}
	}
	return err
}
