package replicator_test

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/entry"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
)

// These are clients that stay open while their namespace moves, and do what pulsar-client-go does.

// givePolicy makes the first region active.
func (w *world) givePolicy() {
	for _, r := range w.regions {
		require.NoError(w.t, r.Federation.SetFailover(w.t.Context(), namespace, policy.Failover{Regions: w.names}))
	}
}

// activate tells every region of a move.
func (w *world) activate(to string) {
	for _, r := range w.regions {
		last := r.Federation.View().LastMove(namespace)
		require.NoError(w.t, r.Federation.Activate(w.t.Context(), namespace, last.Number, to, federation.ByFailover))
	}
}

func (w *world) ordersIn(region string) *topic.Topic {
	loaded, err := w.regions[region].Broker.Topic(w.t.Context(), orders, true)
	require.NoError(w.t, err)
	return loaded
}

// parcel is a message with one chunk for each byte of its text.
type parcel struct {
	text      string
	sequence  uint64
	published uint64
	due       time.Time // if it is delayed
	batch     int32     // how many messages it claims to hold, if it is a batch
}

func (p parcel) send(w *world, index int) topic.Send {
	m := &pb.MessageMetadata{ProducerName: new("mover"), SequenceId: &p.sequence, PublishTime: &p.published}
	payload := p.text
	if index >= 0 {
		m.Uuid, m.ChunkId, m.NumChunksFromMsg = &p.text, new(int32(index)), new(int32(len(p.text)))
		payload = p.text[index : index+1]
	}
	if !p.due.IsZero() {
		m.DeliverAtTime = new(p.due.UnixMilli())
	}
	if p.batch > 0 {
		m.NumMessagesInBatch = &p.batch
	}
	metadata, err := proto.Marshal(m)
	require.NoError(w.t, err)
	s := topic.Send{SequenceID: p.sequence}
	s.Body, err = wire.CheckBody(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(metadata))), metadata, []byte(payload)))
	require.NoError(w.t, err)
	require.NoError(w.t, s.Meta.Decode(s.Body))
	return s
}

// unchunked is the index that sends a parcel in one piece.
const unchunked = -1

// sendParcel sends some of its chunks, and waits for their receipts.
func (w *world) sendParcel(region string, message parcel, indexes ...int) {
	w.t.Helper()
	p, err := w.ordersIn(region).AddProducer(w.t.Context(), topic.ProducerOptions{Name: "mover"}, deafProducer{})
	require.NoError(w.t, err)
	defer p.Close()
	var sends []topic.Send
	for _, i := range indexes {
		sends = append(sends, message.send(w, i))
	}
	p.Publish(sends)
	require.NoError(w.t, p.Drain(w.t.Context()))
}

type deafProducer struct{}

func (deafProducer) Receipts([]topic.Receipt)   {}
func (deafProducer) Closed()                    {}
func (deafProducer) Alive(context.Context) bool { return true }

// traveller is a consumer or a reader. It assembles chunks, and drops one that is out of turn.
type traveller struct {
	*subscription.Consumer
	w       *world
	from    *topic.Topic
	options subscription.Options
	move    policy.MoveNumber
	last    *subscription.Foreign // the id of the last message that it took
	partial map[string]string     // by uuid
	dropped int

	mu    sync.Mutex
	queue []subscription.Delivery
}

func (w *world) newReader() *traveller {
	return &traveller{w: w, options: subscription.Options{Subscription: "reader", Start: subscription.Start{Earliest: true}}}
}

func (w *world) newConsumer(kind subscription.Type) *traveller {
	c := w.newReader()
	c.options.Subscription, c.options.Durable, c.options.Type = "s", true, kind
	return c
}

// goTo subscribes in a region. A reader names its last message, which has another move's number.
func (c *traveller) goTo(region string) *traveller {
	if c.Consumer != nil {
		c.from.Reconfigure() // it is the move that closes a client
		c.Close()
	}
	c.from, c.queue, c.partial = c.w.ordersIn(region), nil, map[string]string{}
	c.move = c.from.Post().Move
	if c.last != nil && !c.options.Durable {
		c.options.Start = subscription.Start{ID: &entry.ID{}, Foreign: c.last}
	}
	var err error
	c.Consumer, err = c.from.Subscriptions().Subscribe(c.w.t.Context(), c.options, c)
	require.NoError(c.w.t, err)
	c.Start()
	c.Flow(1 << 30)
	return c
}

// take returns up to n of the messages that have come.
func (c *traveller) take(n int) (texts []string) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; len(c.queue) > 0 && len(texts) < n; c.queue = c.queue[1:] {
		var m wire.Metadata
		body := c.queue[0].Body()
		require.NoError(c.w.t, m.Decode(body))
		text := string(body[10+binary.BigEndian.Uint32(body[6:]):])
		if uuid := string(m.UUID); m.Chunks > 1 {
			switch have := c.partial[uuid]; {
			case m.ChunkID == 0:
			case int(m.ChunkID) == len(have):
				text = have + text
			default:
				if c.dropped++; int(m.ChunkID) > len(have) {
					delete(c.partial, uuid)
				}
				continue
			}
			if c.partial[uuid] = text; len(text) < int(m.Chunks) {
				continue
			}
			delete(c.partial, uuid)
		}
		texts, c.last = append(texts, text), &subscription.Foreign{Move: c.move, ID: c.queue[0].ID}
	}
	return texts
}

// arrived returns the entries that have come, and leaves them to be taken.
func (c *traveller) arrived() []subscription.Delivery {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.queue)
}

// takeAll lets replication settle first.
func (c *traveller) takeAll() []string {
	time.Sleep(5 * time.Second)
	return c.take(1 << 30)
}

func (c *traveller) ackAll() { c.AckCumulative(subscription.Ack{ID: c.last.ID}) }

func (c *traveller) Deliver(batch []subscription.Delivery) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, batch...)
	return len(batch)
}

func (*traveller) Active(bool)                {}
func (*traveller) Closed()                    {}
func (*traveller) Alive(context.Context) bool { return true }
