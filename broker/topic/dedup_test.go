package topic_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/internal/telemetry/telemetrytest"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
	"parallax/ledger/topiclog"
)

// named is a producer with a name and sequence ids of the test's choice.
type named struct {
	*topic.Producer
	discard
	t *testing.T

	mu       sync.Mutex
	receipts []topic.Receipt
	closed   bool
}

func (p *named) Receipts(receipts []topic.Receipt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.receipts = append(p.receipts, receipts...)
}

func (p *named) Closed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}

func connect(t *testing.T, r *brokertest.Region, name string) *named {
	t.Helper()
	loaded, err := r.Broker.Topic(t.Context(), orders, true)
	require.NoError(t, err)
	p := &named{t: t}
	p.Producer, err = loaded.AddProducer(t.Context(), topic.ProducerOptions{Name: name}, p)
	require.NoError(t, err)
	return p
}

func (p *named) message(id uint64, text string, changes ...func(*pb.MessageMetadata)) topic.Send {
	m := &pb.MessageMetadata{ProducerName: new(p.Name()), SequenceId: &id, PublishTime: new(uint64(1))}
	for _, change := range changes {
		change(m)
	}
	metadata, err := proto.Marshal(m)
	require.NoError(p.t, err)
	s := topic.Send{SequenceID: id, HighestSequenceID: m.GetHighestSequenceId()}
	s.Body, err = wire.CheckBody(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(metadata))), metadata, []byte(text)))
	require.NoError(p.t, err)
	require.NoError(p.t, s.Meta.Decode(s.Body))
	return s
}

func through(id uint64) func(*pb.MessageMetadata) {
	return func(m *pb.MessageMetadata) { m.HighestSequenceId, m.NumMessagesInBatch = &id, new(int32(2)) }
}

// chunk makes a message one of three chunks.
func chunk(index int32, published uint64) func(*pb.MessageMetadata) {
	return func(m *pb.MessageMetadata) {
		m.Uuid, m.ChunkId, m.NumChunksFromMsg, m.PublishTime = new("u"), &index, new(int32(3)), &published
	}
}

// outcomes takes the answers so far: + for a send that was stored, = for a duplicate and ! for an error.
func (p *named) outcomes() (signs string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.receipts {
		switch {
		case r.Err != nil:
			signs += "!"
		case r.ID.Ledger < 0:
			signs += "="
		default:
			signs += "+"
		}
	}
	p.receipts = nil
	return signs
}

func (p *named) send(sends ...topic.Send) (outcomes string) {
	p.Publish(sends)
	require.NoError(p.t, p.Drain(p.t.Context()))
	return p.outcomes()
}

// deduplicating starts a region that checkpoints only when it has to.
func deduplicating(t *testing.T, fs *crashfs.FS, limits topic.Deduplication) *brokertest.Region {
	return brokertest.Start(t, brokertest.Options{
		FS: fs, Logs: topiclog.Options{CheckpointDelay: time.Hour},
		Configure: func(o *broker.Options) { o.Defaults.Deduplication, o.Deduplication = true, limits },
	})
}

func cutPower(r *brokertest.Region) {
	r.FS = r.FS.(*crashfs.FS).CutNow(crashfs.Unsynced{})
	r.Restart()
}

func TestDuplicateIsAnsweredInItsTurnOnceItsOriginalIsStored(t *testing.T) {
	fs := crashfs.New()
	r := deduplicating(t, fs, topic.Deduplication{})
	p := connect(t, r, "p")
	require.EqualValues(t, -1, p.LastSequenceID())
	_, release := fs.HoldSyncs(onBookie)
	defer release()

	p.Publish([]topic.Send{p.message(0, "a")})
	p.Close()
	require.Empty(t, p.outcomes())
	other := connect(t, r, "other")
	other.Publish([]topic.Send{other.message(0, "b")})
	other.Publish([]topic.Send{other.message(0, "b")})
	require.Empty(t, other.outcomes())
	release()
	require.Equal(t, "+=+=", other.send(other.message(7, "c"), other.message(3, "late")))

	require.EqualValues(t, 0, connect(t, r, "p").LastSequenceID())
	require.Equal(t, []string{"a", "b", "c"}, texts(r.Read(orders)))
	require.EqualValues(t, 2, telemetrytest.Read(r.Broker)["parallax_deduplicated_messages_total"])
	stats, err := r.Broker.Stats(t.Context(), orders)
	require.NoError(t, err)
	require.Equal(t, "Enabled", stats.DeduplicationStatus)
}

func TestBatchIsADuplicateOnlyIfAllOfItIs(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{})
	p := connect(t, r, "p")
	// Batches by key overlap.
	require.Equal(t, "++==", p.send(
		p.message(0, "even", through(4)), p.message(1, "odd", through(5)), p.message(1, "odd", through(5)), p.message(5, "single")))
	cutPower(r)
	require.EqualValues(t, 5, connect(t, r, "p").LastSequenceID())
}

func TestResendsAreStoredOnceAfterAPowerCutAtAnyPoint(t *testing.T) {
	want := []string{"a", "b0", "b1", "b2", "c", "d"}
	all := func(p *named) []topic.Send {
		return []topic.Send{
			p.message(0, "a"), p.message(1, "b0", chunk(0, 5)), p.message(1, "b1", chunk(1, 5)), p.message(1, "b2", chunk(2, 5)),
			p.message(2, "c", through(3)), p.message(4, "d"),
		}
	}
	for at, reached := 1, true; reached; at++ {
		t.Run(fmt.Sprint("operation=", at), func(t *testing.T) {
			fs := crashfs.New()
			r := deduplicating(t, fs, topic.Deduplication{})
			require.NoError(t, r.Broker.CreateSubscription(t.Context(), orders, "keep", subscription.Start{Earliest: true}, nil))
			p := connect(t, r, "p")
			cut := fs.CutAt(at, crashfs.Unsynced{Percent: at % 3 * 50, Seed: uint64(at)})
			for i, s := range all(p) {
				p.send(s)
				if i == 1 { // which checkpoints in the middle of the chunks
					require.NoError(t, r.Broker.CreateSubscription(t.Context(), orders, "more", subscription.Start{}, nil))
				}
			}
			if reached = cut.Taken(); !reached {
				return
			}
			r.FS = cut.FS()
			r.Restart()
			p = connect(t, r, "p")
			require.Regexp(t, `^=*\+*$`, p.send(all(p)...))
			require.Equal(t, want, texts(r.Read(orders)))
		})
	}
}

func TestNewMessageUnderTheIDOfAnUnfinishedOneKeepsAllItsChunks(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{})
	p := connect(t, r, "p")
	require.Equal(t, "++", p.send(p.message(0, "old0", chunk(0, 5)), p.message(0, "old1", chunk(1, 5))))
	r.Restart()
	p = connect(t, r, "p")
	require.EqualValues(t, -1, p.LastSequenceID())
	require.Equal(t, "=", p.send(p.message(0, "old1", chunk(1, 5))))
	require.Equal(t, "+++", p.send(p.message(0, "new0", chunk(0, 6)), p.message(0, "new1", chunk(1, 6)), p.message(0, "new2", chunk(2, 6))))
	require.Equal(t, "==", p.send(p.message(0, "new1", chunk(1, 6)), p.message(0, "new2", chunk(2, 6))))
}

func TestDamagedSendIsNotOvertakenAndThenTakenForADuplicate(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{})
	p := connect(t, r, "p")
	require.Equal(t, "+!", p.send(p.message(0, "a"), topic.Send{SequenceID: 1, Refused: fault.New(fault.Checksum, "wrong")}, p.message(2, "c")))
	require.True(t, p.closed)
	p = connect(t, r, "p")
	require.Equal(t, "++", p.send(p.message(1, "b"), p.message(2, "c")))
}

func TestSendUnderAnotherNameMovesNoOtherSequence(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{})
	p := connect(t, r, "bridge")
	forwarded := p.message(9, "a", func(m *pb.MessageMetadata) { m.ProducerName = new("origin") })
	require.Equal(t, "+=", p.send(forwarded, forwarded))
	cutPower(r)
	require.EqualValues(t, -1, connect(t, r, "origin").LastSequenceID())
}

func TestSwitchingDeduplicationOffForgetsForGood(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{})
	set := func(on bool) {
		require.NoError(t, r.Federation.Customize(t.Context(), federation.OfTopic(orders), func(c *federation.Custom) error {
			return policy.RuleDeduplication.Set(&c.Overrides, on)
		}))
	}
	p := connect(t, r, "p")
	require.Equal(t, "+=", p.send(p.message(100, "a"), p.message(100, "a")))
	set(false)
	require.Equal(t, "+", p.send(p.message(100, "a")))
	set(true)
	require.Equal(t, "+=", p.send(p.message(101, "b"), p.message(101, "b")))
	r.Restart()

	// A producer that is told to start from 0 must not meet the old sequence again.
	set(false)
	require.EqualValues(t, -1, connect(t, r, "p").LastSequenceID())
	set(true)
	cutPower(r)
	p = connect(t, r, "p")
	require.Equal(t, "+", p.send(p.message(0, "new")))
}

func TestProducersThatLeftAreForgottenByCountAndByTime(t *testing.T) {
	r := deduplicating(t, crashfs.New(), topic.Deduplication{Producers: 3, Memory: time.Hour})
	stays := connect(t, r, "stays")
	stays.send(stays.message(1, "x"))
	for i := range 10 {
		p := connect(t, r, fmt.Sprint(i))
		p.send(p.message(1, "x"))
		p.Close()
	}
	remembered := func() (n int) {
		for i := range 10 {
			p := connect(t, r, fmt.Sprint(i))
			n += int(p.LastSequenceID()+1) / 2
			p.Close()
		}
		return n
	}
	loaded, err := r.Broker.Topic(t.Context(), orders, false)
	require.NoError(t, err)
	require.NoError(t, loaded.Sweep(t.Context(), time.Now()))
	require.Equal(t, 2, remembered())
	require.NoError(t, loaded.Sweep(t.Context(), time.Now().Add(2*time.Hour)))
	require.Zero(t, remembered())
	require.Equal(t, "=", stays.send(stays.message(1, "x")))
}

func TestRequiredEncryptionRefusesPlainProducersAndMessages(t *testing.T) {
	r := brokertest.Start(t, brokertest.Options{})
	silent := connect(t, r, "silent") // as the Go client is about encryption
	loaded, err := r.Broker.Topic(t.Context(), orders, false)
	require.NoError(t, err)
	plain := &named{t: t}
	plain.Producer, err = loaded.AddProducer(t.Context(), topic.ProducerOptions{Plaintext: true}, plain)
	require.NoError(t, err)

	require.NoError(t, r.Federation.Customize(t.Context(), federation.OfNamespace(orders.Namespace), func(c *federation.Custom) error {
		return policy.RuleEncryptionRequired.Set(&c.Overrides, true)
	}))
	require.Equal(t, "!+", silent.send(silent.message(0, "plain"), silent.message(1, "secret", func(m *pb.MessageMetadata) {
		m.EncryptionKeys = []*pb.EncryptionKeys{{Key: new("k"), Value: []byte{1}}}
	})))
	require.True(t, plain.closed)
	_, err = loaded.AddProducer(t.Context(), topic.ProducerOptions{Plaintext: true}, plain)
	require.ErrorContains(t, err, "takes only encrypted messages")
	require.Equal(t, []string{"secret"}, texts(r.Read(orders)))
}

func TestMessagesTooLargeOrTooLateAreRefused(t *testing.T) {
	r := brokertest.Start(t, brokertest.Options{})
	p := connect(t, r, "p")
	require.NoError(t, r.Federation.Customize(t.Context(), federation.OfTopic(orders), func(c *federation.Custom) error {
		require.NoError(t, policy.RuleMaxMessageSize.Set(&c.Overrides, 200))
		return policy.RuleDelayedDelivery.Set(&c.Overrides, policy.DelayedDelivery{Longest: time.Minute})
	}))
	after := func(d time.Duration) func(*pb.MessageMetadata) {
		return func(m *pb.MessageMetadata) { m.DeliverAtTime = new(int64(m.GetPublishTime()) + d.Milliseconds()) }
	}
	require.Equal(t, "!+!+", p.send(p.message(0, string(make([]byte, 201))), p.message(1, "small"),
		p.message(2, "late", after(time.Hour)), p.message(3, "soon", after(time.Minute))))
	require.Equal(t, []string{"small", "soon"}, texts(r.Read(orders)))
	require.Equal(t, "+", p.send(p.message(4, string(make([]byte, 201)), func(m *pb.MessageMetadata) {
		m.Uuid, m.ChunkId, m.NumChunksFromMsg = new("u"), new(int32(0)), new(int32(2))
	})))
}
