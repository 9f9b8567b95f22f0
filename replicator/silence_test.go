package replicator_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/federation"
	"parallax/federation/policy"
	"parallax/replicator"
)

// recoveryLimit is the promise for a silent connection.
const recoveryLimit = 15 * time.Second

// silence leaves the connections that exist open and mute. New ones work.
func silence(l *line) { l.muteRequests, l.muteReplies = l.dials, l.dials }

func (w *world) dials(from, to string) (dials int) {
	w.net.change(from, to, func(l *line) { dials = l.dials })
	return dials
}

func (w *world) requireDrained(from, to string) {
	w.t.Helper()
	link := w.link(from, to)
	require.Equal(w.t, replicator.Replicating, link.State, link.Reason)
	require.Zero(w.t, link.ReplicationBacklog)
}

func TestSilentConnectionIsReplacedInTime(t *testing.T) {
	ways := map[string]func(*line){
		"both ways": silence,
		"requests":  func(l *line) { l.muteRequests = l.dials },
		"replies":   func(l *line) { l.muteReplies = l.dials },
	}
	// Each leaves west with the messages 1 to the number that it returns.
	activities := map[string]func(*world) int{
		"idle": func(*world) int { return 1 },
		"sending": func(w *world) int {
			w.publish("west", 2, 3)
			return 3
		},
		"looking up": func(w *world) int {
			require.NoError(w.t, w.regions["west"].Broker.Unload(w.t.Context(), orders))
			w.publish("west", 2, 3)
			return 3
		},
	}
	for way, mute := range ways {
		for activity, do := range activities {
			t.Run(way+", "+activity, func(t *testing.T) {
				inWorld(t, setup{}, func(t *testing.T, w *world) {
					w.publish("west", 1, 1)
					time.Sleep(22*time.Second + time.Millisecond) // just after a ping's answer, and 8 seconds before the peer's own ping
					before := w.dials("west", "east")
					w.net.change("west", "east", mute)
					last := do(w)
					time.Sleep(recoveryLimit)

					require.Equal(t, before+1, w.dials("west", "east"))
					w.requireDrained("west", "east")
					require.Equal(t, numbers(1, last), w.texts("east"))
				})
			})
		}
	}
}

// With a delay each step takes a round trip of a second: CONNECT, LOOKUP, PRODUCER, SEND.
func TestSilenceAtEachStepOfAHandshakeIsOvercomeInTime(t *testing.T) {
	for step := range 4 {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			inWorld(t, setup{}, func(t *testing.T, w *world) {
				w.net.change("west", "east", func(l *line) { l.delay = time.Second / 2 })
				w.publish("west", 1, 2)
				time.Sleep(time.Duration(step)*time.Second + time.Second/4)
				w.net.change("west", "east", func(l *line) { silence(l); l.delay = 0 })
				time.Sleep(recoveryLimit)
				w.requireDrained("west", "east")
				require.Equal(t, numbers(1, 2), w.texts("east"))
			})
		})
	}
}

func TestLinkToASilentPeerIsNotCalledHealthy(t *testing.T) {
	for _, owed := range []int{0, 2} {
		inWorld(t, setup{}, func(t *testing.T, w *world) {
			w.publish("west", 1, 1)
			w.loseReplies("west", "east")
			if owed > 0 {
				w.publish("west", 2, 1+owed)
			}
			time.Sleep(recoveryLimit)
			for range 60 {
				require.False(t, w.link("west", "east").Connected)
				time.Sleep(time.Second)
			}
			w.heal("west", "east")
			time.Sleep(recoveryLimit)
			w.requireDrained("west", "east")
			require.Equal(t, numbers(1, 1+owed), w.texts("east"))
		})
	}
}

func TestIdleConnectionOfAnHTTPLookupDelaysNoRecovery(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		listener, err := w.net.listen("web")
		require.NoError(t, err)
		web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"brokerUrl":"pulsar://east:6650"}`)
		})}
		var serving sync.WaitGroup
		serving.Go(func() { _ = web.Serve(listener) })
		defer serving.Wait()
		defer func() { _ = web.Close() }()
		require.NoError(t, w.regions["west"].Federation.UpdateCluster(t.Context(), federation.Cluster{Name: "east", ServiceURL: "http://web:6650"}))
		w.publish("west", 1, 1)
		w.settle()

		w.net.change("west", "web", silence)
		w.net.change("west", "east", silence)
		w.publish("west", 2, 2)
		time.Sleep(recoveryLimit)
		require.Equal(t, numbers(1, 2), w.texts("east"))
	})
}

func TestStaleProducerGivesWayAtOnce(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		stale := w.link("east", "west").InboundConnectedSince
		w.net.change("west", "east", silence)
		w.regions["west"].Restart()
		require.Len(t, w.stats("east").Publishers, 1, "east has not heard that the producer is gone")
		w.publish("west", 2, 2)
		time.Sleep(time.Second)
		require.Equal(t, numbers(1, 2), w.texts("east"))
		fresh := w.link("east", "west").InboundConnectedSince
		require.NotEqual(t, stale, fresh)

		time.Sleep(2 * time.Minute) // east gives up the old connection, which must not take the new producer along
		require.Len(t, w.stats("east").Publishers, 1)
		require.Equal(t, fresh, w.link("east", "west").InboundConnectedSince)
	})
}

func TestSilentPeerBlocksNoProducer(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		impose(w, "west", policy.RuleSizeQuota, policy.BacklogQuota[int64]{Limit: 1 << 20, Action: policy.HoldProducers})
		w.publish("west", 1, 1)
		w.settle()
		w.net.change("west", "east", func(l *line) { silence(l); l.hangs = true })
		for range 12 { // more than the link's window and the quota
			began := time.Now()
			w.regions["west"].Publish(orders, brokertest.Message{Text: strings.Repeat("x", 512<<10)})
			require.Zero(t, time.Since(began))
			time.Sleep(3 * time.Second)
		}
		require.EqualValues(t, 12, w.link("west", "east").ReplicationBacklog)
	})
}
