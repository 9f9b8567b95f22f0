package topic_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/internal/crashfs"
	"parallax/internal/entry"
	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/ledger/topiclog"
	"parallax/ledger/topiclog/logtest"
)

const patience = time.Minute

var orders = logtest.Topic("orders")

func quiet(o *broker.Options) { o.Log = slog.New(slog.DiscardHandler) }

func texts(held []brokertest.Held) (all []string) {
	for _, m := range held {
		all = append(all, m.Text)
	}
	return all
}

func onBookie(op errorfs.Op) bool { return strings.HasPrefix(op.Path, "bookie") }

func TestAnswersWaitForTheDiskAndKeepTheirOrder(t *testing.T) {
	fs := crashfs.New()
	r := brokertest.Start(t, brokertest.Options{FS: fs})
	p, err := r.Producer(orders)
	require.NoError(t, err)
	_, release := fs.HoldSyncs(onBookie)
	defer release()

	p.Send(brokertest.Message{Text: "a"}, brokertest.Message{Text: "b"})
	p.Publish([]topic.Send{{SequenceID: 99, Refused: fault.New(fault.Checksum, "wrong")}})
	p.Send(brokertest.Message{Text: "c"})
	unloaded := make(chan error)
	go func() { unloaded <- r.Broker.Unload(t.Context(), orders) }()
	require.Empty(t, p.Receipts())
	require.False(t, p.Dismissed(), "a client that heard this first would resend stored messages")

	release()
	require.NoError(t, <-unloaded)
	require.True(t, p.Dismissed())
	receipts := p.Receipts()
	require.Len(t, receipts, 4)
	ledger := receipts[0].ID.Ledger
	require.Equal(t, topic.Receipt{SequenceID: 1, ID: entry.ID{Ledger: ledger, Entry: 1}}, receipts[1])
	require.Equal(t, fault.Checksum, fault.KindOf(receipts[2].Err))
	require.Equal(t, topic.Receipt{SequenceID: 2, ID: entry.ID{Ledger: ledger, Entry: 2}}, receipts[3])
	require.Equal(t, []string{"a", "b", "c"}, texts(r.Read(orders)))
}

func TestEveryReceiptSurvivesAPowerCutAtAnyPoint(t *testing.T) {
	logs := topiclog.Options{Rollover: topiclog.Rollover{MaxEntries: 3}}
	for at, reached := 1, true; reached; at++ {
		t.Run(fmt.Sprint("operation=", at), func(t *testing.T) {
			fs := crashfs.New()
			r := brokertest.Start(t, brokertest.Options{FS: fs, Logs: logs})
			cut := fs.CutAt(at, crashfs.Unsynced{Percent: at % 3 * 50, Seed: uint64(at)})
			require.NoError(t, r.Broker.CreateSubscription(t.Context(), orders, "keep", subscription.Start{Earliest: true}, nil))
			p, err := r.Producer(orders)
			require.NoError(t, err)
			var confirmed atomic.Int64
			p.OnReceipt = func(brokertest.Message) {
				if !cut.Taken() {
					confirmed.Add(1)
				}
			}
			var sent []string
			for i := range 8 {
				sent = append(sent, fmt.Sprint(i))
				p.Send(brokertest.Message{Text: sent[i]})
				require.NoError(t, p.Drain(t.Context()))
			}
			r.Stop()
			if reached = cut.Taken(); !reached {
				return
			}

			r.FS = cut.FS()
			r.Start()
			r.Publish(orders, brokertest.Message{Text: "after"})
			got := texts(r.Read(orders))
			kept := len(got) - 1
			require.GreaterOrEqual(t, kept, int(confirmed.Load()))
			require.Equal(t, append(sent[:kept], "after"), got)
		})
	}
}

func TestFailedSyncIsNeverFollowedByAReceipt(t *testing.T) {
	fs := crashfs.New()
	r := brokertest.Start(t, brokertest.Options{FS: fs, Configure: quiet})
	r.Publish(orders, brokertest.Message{Text: "confirmed"})
	p, err := r.Producer(orders)
	require.NoError(t, err)

	var failed atomic.Bool
	fs.Intercept(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasPrefix(op.Path, "bookie") && !failed.Swap(true) {
			return crashfs.ErrSync
		}
		return nil
	})
	for range 5 {
		p.Send(brokertest.Message{Text: "unconfirmed"})
	}
	require.Eventually(t, p.Dismissed, patience, time.Millisecond)
	require.Empty(t, p.Receipts())
	_, err = r.Producer(orders)
	require.ErrorContains(t, err, "fsync", "the disk is not trusted again before a restart")
	require.ErrorContains(t, r.Broker.Ready(), "fsync")

	r.FS = fs.CutNow(crashfs.Unsynced{})
	r.Abandon()
	r.Start()
	require.Equal(t, []string{"confirmed"}, texts(r.Read(orders)))
}

func TestFullDiskRefusesProducersAndServesConsumers(t *testing.T) {
	fs := crashfs.New()
	fs.SetCapacity(96 << 20)
	r := brokertest.Start(t, brokertest.Options{FS: fs, Configure: quiet, Logs: topiclog.Options{SweepInterval: 20 * time.Millisecond}})
	require.NoError(t, r.Broker.CreateSubscription(t.Context(), orders, "slow", subscription.Start{}, nil))
	p, err := r.Producer(orders)
	require.NoError(t, err)
	payload := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	for !p.Dismissed() {
		p.Send(brokertest.Message{Text: string(payload)})
		require.NoError(t, p.Drain(t.Context()))
	}
	_, err = r.Producer(orders)
	require.Equal(t, fault.DiskFull, fault.KindOf(err), err)
	require.Len(t, r.Read(orders), len(p.Receipts()))

	require.NoError(t, r.Broker.Seek(t.Context(), orders, "slow", subscription.Target{Time: time.Now().Add(time.Hour)}))
	require.Eventually(t, func() bool { return r.Broker.Ready() == nil }, patience, 10*time.Millisecond)
	r.Publish(orders, brokertest.Message{Text: "room again"})
}

type discard struct{ topic.ProducerSink }

func (discard) Receipts([]topic.Receipt) {}
func (discard) Closed()                  {}

func TestPublishAllocatesNothingPerMessage(t *testing.T) {
	r := brokertest.Start(t, brokertest.Options{})
	loaded, err := r.Broker.Topic(t.Context(), orders, true)
	require.NoError(t, err)
	p, err := loaded.AddProducer(t.Context(), topic.ProducerOptions{}, discard{})
	require.NoError(t, err)
	sends := make([]topic.Send, 2000)
	for i := range sends {
		sends[i] = topic.Send{Body: []byte("body"), Meta: wire.Metadata{Messages: 1}}
	}
	allocations := testing.AllocsPerRun(20, func() {
		p.Publish(sends)
		require.NoError(t, p.Drain(t.Context()))
	})
	require.Less(t, allocations, float64(len(sends)/20), "from Publish to the disk and back")
}
