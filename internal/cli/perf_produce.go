package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/spf13/cobra"

	"parallax/internal/perf"
	"parallax/internal/prose"
	"parallax/internal/smallfile"
)

type perfProduce struct {
	load
	run              perf.Production
	size, partitions int
	file, delimiter  string
	compression      *choice[pulsar.CompressionType]
	access           *choice[pulsar.ProducerAccessMode]
	keys             *choice[perf.KeyMode]
}

func perfProduceCommand() *cobra.Command {
	p := &perfProduce{
		compression: choose("NONE|LZ4|ZLIB|ZSTD", pulsar.NoCompression, pulsar.LZ4, pulsar.ZLib, pulsar.ZSTD),
		access: choose("Shared|Exclusive|WaitForExclusive",
			pulsar.ProducerAccessModeShared, pulsar.ProducerAccessModeExclusive, pulsar.ProducerAccessModeWaitForExclusive),
		keys: choose("none|autoIncrement|random", perf.NoKeys, perf.CountingKeys, perf.RandomKeys),
	}
	cmd := p.command("produce", "Publish at a rate, and measure the time to each receipt",
		"demo/global/load --region us-west -r 10000 -s 1024 -time 30 -i 5", 100, lackedByPerfProduce, p.produce)
	flags, o := cmd.Flags(), &p.run.Options
	flags.VarP(within(&p.size, 1024, 0, maxFileSize), "size", "s", "bytes in each message")
	flags.StringVarP(&p.file, "payload-file", "f", "", "send the lines of this `file`, picked at random")
	flags.StringVarP(&p.delimiter, "payload-delimiter", "e", `\n`, "`text` between the file's payloads; '' sends it whole")
	flags.VarP(within(&p.run.Producers, 1, 1, mostHandles), "num-producers", "n", "producers on each topic")
	flags.StringVar(&o.Name, "producer-name", "", "the producers' `name`, numbered if a topic has several")
	flags.Var(p.access, "access-mode", "the `mode` of access to the topic: Shared, Exclusive or WaitForExclusive")
	flags.Var(within(&p.partitions, 0, 0, mostHandles), "partitions", "first create the topics with this many partitions")
	flags.VarP(within(&o.MaxPendingMessages, defaultQueueSize, 0, mostQueued), "max-outstanding", "o", "most sends without a receipt, for each producer and partition")
	flags.VarP(milliseconds(&o.BatchingMaxPublishDelay, time.Millisecond), "batch-time-window", "b", "how long a batch gathers; 0 is no batching")
	flags.Var(within(&o.BatchingMaxMessages, 1000, 1, mostQueued), "batch-max-messages", "most messages in a batch")
	flags.Var(within(&o.BatchingMaxSize, 4<<20, 1, maxFileSize), "batch-max-bytes", "most bytes in a batch")
	flags.BoolVar(&o.DisableBatching, "disable-batching", false, "send each message by itself")
	flags.BoolVar(&o.EnableChunking, "chunking", false, "send a message that is too large in chunks, and none in batches")
	flags.VarP(p.compression, "compression", "z", "how to compress")
	flags.Var(p.keys, "message-key-generation-mode", "the `mode` of keys: none, autoIncrement or random")
	flags.VarP(seconds(&p.run.DeliverAfter, 0), "delay", "d", "have Shared and Key_Shared subscriptions deliver this much later")
	flags.BoolVar(&p.run.SetEventTime, "set-event-time", false, "give each message an event time")
	flags.Var(seconds(&p.run.Warmup, time.Second), "warmup-time", "leave this much of the start out of the summary's latencies")
	flags.Var(seconds(&o.SendTimeout, 0), "send-timeout", "fail a send that has no receipt after this time; 0 waits")
	flags.BoolVar(&p.run.StopOnFailure, "exit-on-failure", false, "stop at the first send that fails")
	for name, short := range map[string]string{
		"producer-name": "-pn", "access-mode": "-am", "partitions": "-np", "batch-max-messages": "-bm", "batch-max-bytes": "-bb",
		"disable-batching": "-db", "chunking": "-ch", "message-key-generation-mode": "-mk", "set-event-time": "-set", "exit-on-failure": "-ef",
	} {
		spell(cmd, name, short)
	}
	return cmd
}

func (p *perfProduce) produce(cmd *cobra.Command, args []string) error {
	if err := p.prepare(cmd, args); err != nil {
		return err
	}
	ctx, watch, stop := untilRefused(cmd.Context())
	defer stop()
	run := p.run
	if err := p.createPartitioned(ctx); err != nil {
		return err
	}
	client, err := p.client(ctx, run.Topics[0], watch)
	if err != nil {
		return err
	}
	report := &perfReport{cmd: cmd, asJSON: p.asJSON, producing: true}
	run.Progress = report.progress
	run.Started = func() {
		note(cmd, "Publishing to %s with %s, %s. Latency is the time to the receipt.",
			describeTopics(run.Topics), prose.Count(len(run.Topics)*run.Producers, "producer", "producers"), describeLimits(run.Run))
	}
	summary, err := perf.Produce(ctx, client, run)
	if err != nil {
		return notBegun("publish to", err)
	}
	if err := report.summary(summary); err != nil {
		return err
	}
	if refused, ok := errors.AsType[refusedSend](context.Cause(ctx)); ok {
		return errors.Join(refused, sendFailures(summary))
	}
	if summary.OnlyWarmup {
		note(cmd, "Nothing was published after --warmup-time, so the latencies are the warm-up's.")
	}
	if summary.Unsent > 0 {
		note(cmd, "The rate was not kept: %s due but not sent. Latencies count from when a message was due; --rate 0 finds the highest rate.",
			prose.Count(summary.Unsent, "more message was", "more messages were"))
	}
	return sendFailures(summary)
}

// prepare checks the flags and completes the run from them.
func (p *perfProduce) prepare(cmd *cobra.Command, args []string) (err error) {
	if p.run.Run, err = p.plan(cmd, args, p.run.Producers); err != nil {
		return err
	}
	o := &p.run.Options
	p.run.Keys, o.CompressionType, o.ProducerAccessMode = p.keys.value(), p.compression.value(), p.access.value()
	o.DisableBatching = o.DisableBatching || o.EnableChunking || o.BatchingMaxPublishDelay == 0
	o.SendTimeout = cmp.Or(o.SendTimeout, -1) // the library takes 0 for its default
	switch given := cmd.Flags().Changed; {
	case o.ProducerAccessMode != pulsar.ProducerAccessModeShared && p.run.Producers > 1:
		return fmt.Errorf("--access-mode %s allows one producer on a topic, not %d", p.access, p.run.Producers)
	case given("payload-file") && given("size"):
		return errors.New("--payload-file decides the messages' size: leave out --size")
	case given("payload-file"):
		p.run.Payloads, err = readPayloads(p.file, p.delimiter)
		return err
	case given("payload-delimiter"):
		return errors.New("--payload-delimiter needs --payload-file")
	}
	p.run.Payloads = [][]byte{perf.Letters(p.size)}
	return nil
}

func readPayloads(path, delimiter string) ([][]byte, error) {
	text, err := smallfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	payloads := [][]byte{text}
	if delimiter != "" {
		payloads = bytes.Split(text, []byte(strings.ReplaceAll(delimiter, `\n`, "\n")))
	}
	if payloads = slices.DeleteFunc(payloads, func(p []byte) bool { return len(p) == 0 }); len(payloads) == 0 {
		return nil, fmt.Errorf("%s has no payload in it", path)
	}
	return payloads, nil
}

// createPartitioned does what --partitions asks. A topic that has that many already will do.
func (p *perfProduce) createPartitioned(ctx context.Context) error {
	if p.partitions == 0 {
		return nil
	}
	at, err := p.service(ctx)
	if err != nil {
		return err
	}
	if at.AdminURL == "" {
		return fmt.Errorf("--partitions creates topics over REST: give --admin-url as well as %s", at.ServiceURL)
	}
	api, err := p.restAPI(ctx, at.AdminURL, p.region)
	if err != nil {
		return err
	}
	api.client.HTTPClient.Timeout = reachPatience
	for _, name := range p.run.Topics {
		topic, err := parseTopic(name)
		if err != nil {
			return err
		}
		refused := api.put(topic.path()+"/partitions", nil, p.partitions)
		if refused == nil {
			continue
		}
		var has struct{ Partitions int }
		if _, answered := errors.AsType[*refusedCall](refused); !answered || api.get(topic.path()+"/partitions", nil, &has) != nil || has.Partitions == 0 {
			return fmt.Errorf("cannot create %s with partitions: %w", name, refused)
		}
		if has.Partitions != p.partitions {
			return fmt.Errorf("%s has %s already, not %d", name, prose.Count(has.Partitions, "partition", "partitions"), p.partitions)
		}
	}
	return nil
}

// sendFailures returns an error unless every send was confirmed.
func sendFailures(s perf.Summary) error {
	var failed, unanswered error
	if cause := s.FirstFailure; cause != nil {
		if errors.Is(cause, pulsar.ErrMessageTooLarge) {
			cause = errors.New("the message is larger than the region's maxMessageSize; --chunking sends it in parts")
		}
		failed = fmt.Errorf("%s failed; the first: %w", prose.Count(s.Failed, "send", "sends"), cause)
	}
	if s.Outstanding > 0 {
		unanswered = fmt.Errorf("the region did not answer %s, which may or may not be stored", prose.Count(s.Outstanding, "send", "sends"))
	}
	return errors.Join(failed, unanswered)
}
