package replicator_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/internal/crashfs"
	"parallax/internal/entry"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

// playedPulsar takes replication as Apache Pulsar 4.2 does with deduplication on. It
// answers a duplicate or a refusal at once, and a stored entry only after a write's time.
type playedPulsar struct {
	t *testing.T

	mu        sync.Mutex
	counts    map[string]int           // the topics, with their partition counts
	held      map[string][]heldMessage // by topic
	marks     map[[2]string]entry.ID   // by topic and producer
	producers map[[2]string]*playedProducer
	schemas   []string
	calls     []string // of the REST API
	readFrom  []int    // where each reader began
	token     string   // that it asks for, if any
	onFlow    func()   // called once, when a reader next asks for messages

	old, overQuota, needsSchema, noMarkers, readable bool
	maxSize, topicLimit                              int
	maxDelay                                         int64
}

type heldMessage struct {
	text string
	meta *pb.MessageMetadata
	body []byte
}

type playedProducer struct {
	key    [2]string
	id     uint64
	writer *wire.Writer
	next   int // of a reader, which is kept as a producer without a name
}

// besidePlayedPulsar runs a test in which west replicates to an Apache Pulsar named east.
func besidePlayedPulsar(t *testing.T, test func(*testing.T, *world, *playedPulsar)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // packets still on their way
		w := &world{t: t, net: newNetwork(), names: []string{"west", "east"}, regions: map[string]*brokertest.Region{}}
		p := playPulsar(t, w.net, "east")
		w.regions["west"] = brokertest.Start(t, brokertest.Options{
			Name: "west", FS: crashfs.New(),
			Listen: func(string, string) (net.Listener, error) { return w.net.listen("west") },
			Configure: func(o *broker.Options) {
				o.Dial, o.Log, o.Defaults.Inactivity.Delete = w.net.dialer("west"), slog.New(slog.DiscardHandler), false
				o.Callers = o.Federation.Callers(nil)
			},
		})
		f, ctx := w.regions["west"].Federation, t.Context()
		require.NoError(t, f.CreateCluster(ctx, federation.Cluster{Name: "east", BrokerServiceURL: "pulsar://east:6650", ServiceURL: "http://east-web:6650"}))
		require.NoError(t, f.CreateTenant(ctx, federation.Tenant{Name: namespace.Tenant, AllowedClusters: w.names}))
		require.NoError(t, f.CreateNamespace(ctx, namespace, w.names))
		test(t, w, p)
	})
}

func playPulsar(t *testing.T, n *network, name string) *playedPulsar {
	p := &playedPulsar{
		t: t, maxSize: wire.DefaultMaxMessageSize, counts: map[string]int{}, held: map[string][]heldMessage{},
		marks: map[[2]string]entry.ID{}, producers: map[[2]string]*playedProducer{},
	}
	binaryPort, err := n.listen(name)
	require.NoError(t, err)
	webPort, err := n.listen(name + "-web")
	require.NoError(t, err)
	web := &http.Server{Handler: http.HandlerFunc(p.serveREST)}
	t.Cleanup(func() { _, _ = binaryPort.Close(), web.Close() })
	go func() { _ = web.Serve(webPort) }()
	go func() {
		for conn, err := binaryPort.Accept(); err == nil; conn, err = binaryPort.Accept() {
			go p.serve(conn, "pulsar://"+name+":6650")
		}
	}()
	return p
}

// set changes the peer, or reads it, under its lock.
func (p *playedPulsar) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *playedPulsar) messages(topic fmt.Stringer) (held []heldMessage) {
	p.set(func() { held = slices.Clone(p.held[topic.String()]) })
	return held
}

func (p *playedPulsar) texts(topic fmt.Stringer) (texts []string) {
	for _, m := range p.messages(topic) {
		if m.meta.MarkerType == nil {
			texts = append(texts, m.text)
		}
	}
	return texts
}

func (p *playedPulsar) producerNames() (all []string) {
	p.set(func() {
		for key := range p.producers {
			all = append(all, key[1])
		}
	})
	return all
}

func (p *playedPulsar) restCalls() (calls []string) {
	p.set(func() { calls = slices.Clone(p.calls) })
	return calls
}

func (p *playedPulsar) exceedQuota() {
	p.set(func() {
		p.overQuota = true
		for key, producer := range p.producers {
			delete(p.producers, key)
			producer.writer.Command(&pb.BaseCommand{Type: pb.BaseCommand_CLOSE_PRODUCER.Enum(),
				CloseProducer: &pb.CommandCloseProducer{ProducerId: &producer.id, RequestId: new(uint64(0))}})
		}
	})
}

func (p *playedPulsar) serveREST(w http.ResponseWriter, r *http.Request) {
	var count int
	_, _ = fmt.Fscan(r.Body, &count) // 0 for a topic without partitions
	domain, name, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/admin/v2/"), "/partitions"), "/")
	p.set(func() {
		if p.token != "" && r.Header.Get("Authorization") != "Bearer "+p.token {
			http.Error(w, `{"reason":"who are you"}`, http.StatusUnauthorized)
			return
		}
		p.calls = append(p.calls, fmt.Sprint(r.Method, " ", r.URL.RequestURI(), " ", count))
		if _, exists := p.counts[domain+"://"+name]; exists && r.Method == http.MethodPut {
			w.WriteHeader(http.StatusConflict)
			return
		}
		p.counts[domain+"://"+name] = count
		w.WriteHeader(http.StatusNoContent)
	})
}

func (p *playedPulsar) serve(conn net.Conn, url string) {
	reader, writer := wire.NewReader(conn, wire.DefaultMaxMessageSize+wire.FramePadding), wire.NewWriter(conn)
	own := map[uint64]*playedProducer{}
	written := make(chan wire.Receipt, 1<<14)
	go func() {
		for r := range written {
			time.Sleep(100 * time.Microsecond)
			writer.Batch(func(b *wire.Batch) { b.Receipt(&r) })
		}
	}()
	defer p.set(func() {
		close(written)
		writer.Close()
		_ = conn.Close()
		for _, producer := range own {
			p.remove(producer)
		}
	})
	for {
		frame, ok, err := reader.Next()
		if !ok {
			if err != nil || reader.Fill() != nil {
				return
			}
			continue
		}
		cmd, err := wire.Decode(frame)
		if !assert.NoError(p.t, err) {
			return
		}
		p.set(func() {
			if frame.Type == pb.BaseCommand_SEND {
				p.take(own[cmd.Send.GetProducerId()], cmd.Send, frame.Body, written)
			} else if reply := p.answer(cmd, url, own, writer); reply != nil {
				writer.Command(reply)
			}
		})
	}
}

func (p *playedPulsar) remove(producer *playedProducer) {
	if producer != nil && p.producers[producer.key] == producer {
		delete(p.producers, producer.key)
	}
}

func (p *playedPulsar) answer(cmd *pb.BaseCommand, url string, own map[uint64]*playedProducer, writer *wire.Writer) *pb.BaseCommand {
	switch cmd.GetType() {
	case pb.BaseCommand_CONNECT:
		assert.True(p.t, cmd.Connect.GetFeatureFlags().GetSupportsReplDedupByLidAndEid())
		return &pb.BaseCommand{Type: pb.BaseCommand_CONNECTED.Enum(), Connected: &pb.CommandConnected{
			ServerVersion: new("Pulsar Server"), MaxMessageSize: new(int32(p.maxSize)), FeatureFlags: &pb.FeatureFlags{SupportsReplDedupByLidAndEid: new(!p.old)},
		}}
	case pb.BaseCommand_PING:
		return &pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: &pb.CommandPong{}}
	case pb.BaseCommand_LOOKUP:
		return &pb.BaseCommand{Type: pb.BaseCommand_LOOKUP_RESPONSE.Enum(), LookupTopicResponse: &pb.CommandLookupTopicResponse{
			RequestId: cmd.LookupTopic.RequestId, BrokerServiceUrl: &url, Response: pb.CommandLookupTopicResponse_Connect.Enum(),
		}}
	case pb.BaseCommand_PARTITIONED_METADATA:
		assert.False(p.t, cmd.PartitionMetadata.GetMetadataAutoCreationEnabled())
		count, exists := p.counts[cmd.PartitionMetadata.GetTopic()]
		answer := &pb.CommandPartitionedTopicMetadataResponse{RequestId: cmd.PartitionMetadata.RequestId, Partitions: new(uint32(count))}
		if !exists {
			answer.Response, answer.Error = pb.CommandPartitionedTopicMetadataResponse_Failed.Enum(), pb.ServerError_TopicNotFound.Enum()
		}
		return &pb.BaseCommand{Type: pb.BaseCommand_PARTITIONED_METADATA_RESPONSE.Enum(), PartitionMetadataResponse: answer}
	case pb.BaseCommand_PRODUCER:
		return p.open(cmd.Producer, own, writer)
	case pb.BaseCommand_CLOSE_PRODUCER:
		p.remove(own[cmd.CloseProducer.GetProducerId()])
		delete(own, cmd.CloseProducer.GetProducerId())
		return nil
	case pb.BaseCommand_SUBSCRIBE, pb.BaseCommand_GET_LAST_MESSAGE_ID, pb.BaseCommand_FLOW, pb.BaseCommand_CLOSE_CONSUMER:
		return p.read(cmd, own, writer)
	case pb.BaseCommand_GET_SCHEMA:
		return &pb.BaseCommand{Type: pb.BaseCommand_GET_SCHEMA_RESPONSE.Enum(), GetSchemaResponse: &pb.CommandGetSchemaResponse{
			RequestId: cmd.GetSchema.RequestId, Schema: &pb.Schema{Name: new("s"), Type: pb.Schema_Avro.Enum(), SchemaData: []byte(p.schemas[0])},
		}}
	case pb.BaseCommand_GET_OR_CREATE_SCHEMA:
		assert.Nil(p.t, cmd.GetOrCreateSchema.Lineage)
		text := string(cmd.GetOrCreateSchema.GetSchema().GetSchemaData())
		if !slices.Contains(p.schemas, text) {
			p.schemas = append(p.schemas, text)
		}
		return &pb.BaseCommand{Type: pb.BaseCommand_GET_OR_CREATE_SCHEMA_RESPONSE.Enum(), GetOrCreateSchemaResponse: &pb.CommandGetOrCreateSchemaResponse{
			RequestId: cmd.GetOrCreateSchema.RequestId, SchemaVersion: wire.EncodeSchemaVersion(int64(slices.Index(p.schemas, text))),
		}}
	}
	p.t.Errorf("Apache Pulsar was sent %v", cmd.GetType())
	return nil
}

// read serves a reader, if the peer is readable.
func (p *playedPulsar) read(cmd *pb.BaseCommand, own map[uint64]*playedProducer, writer *wire.Writer) *pb.BaseCommand {
	switch {
	case cmd.Subscribe != nil && !p.readable:
		return &pb.BaseCommand{Type: pb.BaseCommand_ERROR.Enum(), Error: &pb.CommandError{
			RequestId: cmd.Subscribe.RequestId, Error: pb.ServerError_AuthorizationError.Enum(), Message: new("not authorized"),
		}}
	case cmd.Subscribe != nil:
		assert.False(p.t, cmd.Subscribe.GetDurable())
		reader := &playedProducer{key: [2]string{cmd.Subscribe.GetTopic()}}
		if own[cmd.Subscribe.GetConsumerId()] = reader; cmd.Subscribe.StartMessageId != nil {
			reader.next = int(cmd.Subscribe.StartMessageId.GetEntryId()) + 1
		}
		p.readFrom = append(p.readFrom, reader.next)
		return &pb.BaseCommand{Type: pb.BaseCommand_SUCCESS.Enum(), Success: &pb.CommandSuccess{RequestId: cmd.Subscribe.RequestId}}
	case cmd.GetLastMessageId != nil:
		last := len(p.held[own[cmd.GetLastMessageId.GetConsumerId()].key[0]]) - 1
		return &pb.BaseCommand{Type: pb.BaseCommand_GET_LAST_MESSAGE_ID_RESPONSE.Enum(), GetLastMessageIdResponse: &pb.CommandGetLastMessageIdResponse{
			RequestId: cmd.GetLastMessageId.RequestId, LastMessageId: &pb.MessageIdData{LedgerId: new(uint64(1)), EntryId: new(uint64(last))},
		}}
	case cmd.Flow != nil:
		if p.onFlow != nil {
			p.onFlow()
			p.onFlow = nil
		}
		reader := own[cmd.Flow.GetConsumerId()]
		held := p.held[reader.key[0]]
		for end := min(len(held), reader.next+int(cmd.Flow.GetMessagePermits())); reader.next < end; reader.next++ {
			m := wire.Message{ConsumerID: cmd.Flow.GetConsumerId(), ID: entry.ID{Ledger: 1, Entry: int64(reader.next)}, Partition: -1}
			writer.Batch(func(b *wire.Batch) { b.Message(&m, held[reader.next].body) })
		}
	}
	return nil
}

func (p *playedPulsar) open(cmd *pb.CommandProducer, own map[uint64]*playedProducer, writer *wire.Writer) *pb.BaseCommand {
	assert.Nil(p.t, cmd.Lane)
	refuse := func(code pb.ServerError, why string) *pb.BaseCommand {
		return &pb.BaseCommand{Type: pb.BaseCommand_ERROR.Enum(), Error: &pb.CommandError{RequestId: cmd.RequestId, Error: &code, Message: &why}}
	}
	key := [2]string{cmd.GetTopic(), cmd.GetProducerName()}
	switch {
	case p.overQuota:
		return refuse(pb.ServerError_ProducerBlockedQuotaExceededError, "Cannot create producer on topic with backlog quota exceeded")
	case p.needsSchema && cmd.Schema == nil:
		return refuse(pb.ServerError_IncompatibleSchema, "Producers cannot connect without a schema")
	case p.producers[key] != nil:
		return refuse(pb.ServerError_ProducerBusy, "Producer is already connected to topic")
	}
	p.producers[key] = &playedProducer{key: key, id: cmd.GetProducerId(), writer: writer}
	own[cmd.GetProducerId()] = p.producers[key]
	return &pb.BaseCommand{Type: pb.BaseCommand_PRODUCER_SUCCESS.Enum(), ProducerSuccess: &pb.CommandProducerSuccess{RequestId: cmd.RequestId, ProducerName: cmd.ProducerName}}
}

func (p *playedPulsar) take(producer *playedProducer, send *pb.CommandSend, body []byte, written chan<- wire.Receipt) {
	if !assert.NotNil(p.t, producer, "a send on a closed producer") || p.producers[producer.key] != producer {
		return
	}
	_, err := wire.CheckBody(body)
	end, meta := 10+binary.BigEndian.Uint32(body[6:]), new(pb.MessageMetadata)
	assert.NoError(p.t, cmp.Or(err, proto.Unmarshal(body[10:end], meta)))
	assert.Empty(p.t, send.Route)
	assert.Equal(p.t, meta.MarkerType != nil, send.GetMarker())
	var at entry.ID
	first := slices.IndexFunc(meta.Properties, func(pair *pb.KeyValue) bool { return pair.GetKey() == wire.SourcePosition })
	_, err = fmt.Sscanf(meta.Properties[first].GetValue(), "%d:%d", &at.Ledger, &at.Entry)
	assert.NoError(p.t, err)

	topic, mark := producer.key[0], p.marks[producer.key]
	receipt := wire.Receipt{ProducerID: producer.id, SequenceID: uint64(at.Ledger), HighestSequenceID: uint64(at.Entry)}
	switch {
	case p.noMarkers && send.GetMarker(), p.topicLimit > 0 && len(body) > p.topicLimit, p.maxDelay > 0 && meta.GetDeliverAtTime()-int64(meta.GetPublishTime()) > p.maxDelay:
		producer.writer.Command(&pb.BaseCommand{Type: pb.BaseCommand_SEND_ERROR.Enum(), SendError: &pb.CommandSendError{
			ProducerId: &producer.id, SequenceId: send.SequenceId, Error: pb.ServerError_NotAllowedError.Enum(), Message: new("Exceeds the maximum"),
		}})
		return
	case strings.HasPrefix(topic, "non-persistent"):
		receipt.SequenceID, receipt.HighestSequenceID = send.GetSequenceId(), 0
	case send.GetMarker():
		receipt.SequenceID, receipt.HighestSequenceID = send.GetSequenceId(), wire.MarkerReceipt
	case at.Compare(mark) <= 0:
		receipt.ID = entry.ID{Ledger: -1, Entry: -1}
		producer.writer.Batch(func(b *wire.Batch) { b.Receipt(&receipt) })
		return
	default:
		p.marks[producer.key] = at
	}
	p.held[topic] = append(p.held[topic], heldMessage{string(body[end:]), meta, slices.Clone(body)})
	receipt.ID = entry.ID{Ledger: 1, Entry: int64(len(p.held[topic]) - 1)}
	written <- receipt
}
