package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"parallax/internal/names"
	"parallax/internal/prose"
	"parallax/internal/smallfile"
)

// maxFileSize is the largest maxMessageSize that a region can be given.
const maxFileSize = 128 << 20

type produce struct {
	*target
	messages, properties []string
	files, clusters      list
	separator, key       string
	times                int
	rate                 float64
	noBatching, chunking bool
	localOnly            bool
	compression          *choice[pulsar.CompressionType]
}

func produceCommand(t *target) *cobra.Command {
	p := &produce{target: t, compression: choose("NONE|LZ4|ZLIB|ZSTD", pulsar.NoCompression, pulsar.LZ4, pulsar.ZLib, pulsar.ZSTD)}
	cmd := command("produce TOPIC", "Publish messages", "client produce my-topic --messages hello,world -n 3", p.run)
	flags := cmd.Flags()
	flags.StringArrayVarP(&p.messages, "messages", "m", nil, "`text` to send, split into messages at the separator; repeatable")
	flags.StringVarP(&p.separator, "separator", "s", ",", "`text` between messages; '' sends each value whole")
	flags.VarP(&p.files, "files", "f", "files to send, each as one message")
	flags.IntVarP(&p.times, "num-produce", "n", 1, "how many times to send them all")
	flags.Float64VarP(&p.rate, "rate", "r", 0, "messages a second; 0 is as fast as possible")
	flags.StringVarP(&p.key, "key", "k", "", "the messages' key")
	flags.StringSliceVarP(&p.properties, "properties", "p", nil, "the messages' properties, as `k1=v1,k2=v2`")
	flags.BoolVar(&p.noBatching, "disable-batching", false, "send each message by itself")
	flags.BoolVarP(&p.chunking, "chunking", "c", false, "send a message that is too large in chunks, and none in batches")
	flags.VarP(p.compression, "compression", "z", "how to compress")
	flags.Var(&p.clusters, "replication-clusters", "replicate only to these of the namespace's clusters")
	flags.BoolVar(&p.localOnly, "disable-replication", false, "keep the messages in this region")
	spell(cmd, "disable-batching", "-db")
	spell(cmd, "disable-replication", "-dr")
	cmd.MarkFlagsOneRequired("messages", "files")
	cmd.MarkFlagsMutuallyExclusive("replication-clusters", "disable-replication")
	return cmd
}

func (p *produce) run(cmd *cobra.Command, args []string) error {
	messages, err := p.compose()
	if err != nil {
		return err
	}
	limiter, err := pace(p.rate)
	if err != nil {
		return err
	}
	ctx, watch, stop := untilRefused(cmd.Context())
	defer stop()
	s, err := p.connect(cmd.Context(), args[0], watch)
	if err != nil {
		return err
	}
	defer s.Close()
	p.noteUnreachedClusters(cmd, s)
	producer, err := s.CreateProducer(pulsar.ProducerOptions{
		Topic: s.topic.String(), CompressionType: p.compression.value(),
		DisableBatching: p.noBatching || p.chunking, EnableChunking: p.chunking,
	})
	if err != nil {
		return refusal("publish to", s.topic.String(), err)
	}
	confirmed, err := p.send(ctx, producer, messages, limiter)
	if errors.Is(err, pulsar.ErrMessageTooLarge) {
		err = errors.New("a message is larger than the region's maxMessageSize; --chunking sends it in parts")
	}
	if err != nil {
		return fmt.Errorf("stopped with %d messages confirmed: %w", confirmed, err)
	}
	if p.asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Produced int64 `json:"produced"`
		}{confirmed})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d messages successfully produced\n", confirmed)
	return err
}

// compose checks the flags and returns one round of messages.
func (p *produce) compose() (messages []pulsar.ProducerMessage, err error) {
	if p.times < 1 {
		return nil, fmt.Errorf("--num-produce %d: it must be 1 or more", p.times)
	}
	if p.clusters != nil && len(p.clusters) == 0 {
		return nil, errors.New("--replication-clusters names no cluster; to replicate to none, use --disable-replication")
	}
	m := pulsar.ProducerMessage{Key: p.key, ReplicationClusters: p.clusters, DisableReplication: p.localOnly}
	if m.Properties, err = keyValues("--properties", p.properties); err != nil {
		return nil, err
	}
	for _, text := range p.messages {
		for _, part := range splitMessages(text, p.separator) {
			m.Payload = []byte(part)
			messages = append(messages, m)
		}
	}
	for _, path := range p.files {
		if m.Payload, err = smallfile.Read(path, maxFileSize); err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	if len(messages) == 0 {
		return nil, errors.New("there is nothing to send: give --messages or --files a value")
	}
	return messages, nil
}

// splitMessages drops empty parts at the end, as pulsar-client does.
func splitMessages(text, separator string) []string {
	if separator == "" {
		return []string{text}
	}
	parts := strings.Split(text, separator)
	for len(parts) > 1 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return parts
}

// noteUnreachedClusters points out a name in the messages' list that the
// namespace lacks, which the region passes over without a word.
func (p *produce) noteUnreachedClusters(cmd *cobra.Command, s session) {
	var replicas []string
	if p.clusters == nil || s.api == nil || s.api.get(s.topic.namespace.replicationPath(), nil, &replicas) != nil {
		return
	}
	for _, name := range p.clusters {
		if name != names.LocalOnly && !slices.Contains(replicas, name) {
			note(cmd, "%s will not get these messages: %s is only in %s.", name, s.topic.Namespace, prose.List(replicas))
		}
	}
}

// send publishes until all is sent, a send fails or ctx ends, and then waits
// for the answers to what it has sent, unless ctx ended with a refusedSend.
func (p *produce) send(ctx context.Context, producer pulsar.Producer, messages []pulsar.ProducerMessage, limiter *rate.Limiter) (int64, error) {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		confirmed atomic.Int64
		pending   sync.WaitGroup
	)
	total := int64(p.times) * int64(len(messages))
	for i := int64(0); i < total && limiter.Wait(sending) == nil; i++ {
		m := messages[i%int64(len(messages))] // a copy, since the library writes to it
		pending.Add(1)
		producer.SendAsync(sending, &m, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			defer pending.Done()
			if err != nil {
				stop(err)
				return
			}
			confirmed.Add(1)
		})
	}
	answered := make(chan struct{})
	go func() {
		pending.Wait() // at the latest until the client is closed
		close(answered)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	}
	if refused, ok := errors.AsType[refusedSend](context.Cause(ctx)); ok {
		if total-confirmed.Load() > 1 {
			return confirmed.Load(), fmt.Errorf("%w; others that were on their way may have been stored", refused)
		}
		return confirmed.Load(), refused
	}
	<-answered
	switch {
	case confirmed.Load() == total:
		return total, nil
	case ctx.Err() != nil:
		return confirmed.Load(), errInterrupted
	}
	return confirmed.Load(), context.Cause(sending)
}
