package replicator_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parallax/broker/brokertest"
	"parallax/broker/subscription"
	"parallax/internal/crashfs"
	"parallax/internal/entry"
)

var threeToMoveAmong = setup{regions: []string{"west", "east", "cent"}}

func TestReaderRepeatsOnlyItsLastEntryAtEachSwitchover(t *testing.T) {
	inWorld(t, threeToMoveAmong, func(t *testing.T, w *world) {
		w.publish("west", 1, 10)
		w.givePolicy()
		reader, last := w.newReader().goTo("west"), 10
		require.Equal(t, numbers(1, last), reader.takeAll())
		for i, to := range []string{"east", "west", "cent", "east", "cent", "west", "east"} {
			if i == 4 {
				w.powerCut(to, crashfs.Unsynced{})
			}
			w.activate(to)
			require.Equal(t, numbers(last, last), reader.goTo(to).takeAll(), "move %d", i)
			if i != 2 { // or nothing is published there
				w.publish(to, last+1, last+10)
				require.Equal(t, numbers(last+1, last+10), reader.takeAll())
				last += 10
			}
		}
	})
}

func TestLaggingReaderFindsItsPlaceInALongLogWithoutReadingIt(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.givePolicy()
		const published, taken = 75_000, 72_000 // more than a search reads
		for n := 0; n < published; n += 5000 {
			w.publish("west", n+1, n+5000)
		}
		reader := w.newReader().goTo("west")
		w.settle()
		require.Len(t, reader.take(taken), taken)
		w.regions["east"].Restart()
		w.activate("east")
		require.Equal(t, numbers(taken, published), reader.goTo("east").takeAll())
	})
}

func TestReaderGoesBackForWhatItsRegionGotLateOrNever(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.givePolicy()
		w.publish("west", 1, 3)
		reader := w.newReader().goTo("west")
		require.Equal(t, numbers(1, 3), reader.takeAll())
		w.cut("west", "east")
		w.publish("west", 4, 5)

		w.activate("east")
		w.publish("east", 6, 7)
		require.Equal(t, []string{"3", "6", "7"}, reader.goTo("east").takeAll())
		w.heal("west", "east")
		w.settle() // 4 and 5 arrive, and the reader does not take them
		w.activate("west")
		require.Equal(t, numbers(4, 7), reader.goTo("west").takeAll(), "the stranded ones lie before its last message here")

		w.regions["east"].Publish(orders, brokertest.Message{Text: "only east", To: []string{"east"}})
		w.settle()
		w.publish("west", 8, 9)
		require.Equal(t, numbers(8, 9), reader.takeAll())
		w.activate("east")
		require.Equal(t, []string{"only east", "8", "9"}, reader.goTo("east").takeAll())
	})
}

func TestReaderOfWhichNothingIsKnownStartsAtTheFirstEntry(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.givePolicy()
		w.publish("west", 1, 3)
		w.settle()
		w.cut("west", "east")
		reader := w.newReader().goTo("west")
		require.Equal(t, numbers(1, 3), reader.takeAll())
		w.activate("east")
		require.Equal(t, numbers(1, 3), reader.goTo("east").takeAll())
	})
}

func TestReaderKeepsItsPlaceWhenOnlyTheMoveNumberChanges(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 5)
		reader := w.newReader().goTo("west")
		require.Equal(t, numbers(1, 3), reader.take(3))
		w.givePolicy()
		require.Equal(t, numbers(3, 4), reader.goTo("west").take(2))
		w.activate("east")
		w.activate("west")
		require.Equal(t, numbers(4, 5), reader.goTo("west").takeAll())
	})
}

func TestReaderFromTheLatestMessageMissesNothingDuringAMove(t *testing.T) {
	for _, history := range []int{0, 3} {
		inWorld(t, setup{}, func(t *testing.T, w *world) {
			fromLatest := func(name string) *traveller {
				r := w.newReader()
				r.options.Subscription, r.options.Start = name, subscription.Start{ID: &entry.ID{Ledger: math.MaxInt64, Entry: math.MaxInt64}}
				return r
			}
			w.publish("west", 1, history)
			reader, late := fromLatest("reader").goTo("west"), fromLatest("late").goTo("west")
			w.givePolicy()
			w.publish("west", 4, 4)
			reader.goTo("west")
			late.goTo("west")
			for i, to := range []string{"east", "west", "east"} { // it takes nothing, so it has no id
				w.settle()
				w.activate(to)
				w.publish(to, 5+i, 5+i)
				reader.goTo(to)
			}
			require.Equal(t, numbers(4, 7), reader.takeAll())
			require.Empty(t, fromLatest("new").goTo("east").takeAll())
			time.Sleep(3 * time.Minute)
			require.Empty(t, late.goTo("east").takeAll(), "by now the name may be another reader's")
		})
	}
}

func TestReaderDoesNotResumeInsideAChunkedMessage(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.givePolicy()
		reader, message := w.newReader().goTo("west"), parcel{text: "abc"}
		w.publish("west", 1, 2)
		w.sendParcel("west", message, 0, 1)
		w.publish("west", 3, 5000) // past a waypoint
		w.publish("west", 5001, 5002)
		w.sendParcel("west", message, 2)
		reader.goTo("west")
		w.settle()
		require.Equal(t, numbers(1, 5002), reader.take(5002))
		w.activate("east")
		require.Equal(t, append(numbers(3, 5002), "abc"), reader.goTo("east").takeAll())
	})
}

// A producer and a reader follow the moves. Links are cut, regions lose power,
// the reader lags, and a chunked message is usually half sent.
func TestReaderSkipsNothingWhateverTheMoves(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inWorld(t, threeToMoveAmong, func(t *testing.T, w *world) {
				random := rand.New(rand.NewPCG(seed, 8))
				pick := func() string { return w.names[random.IntN(len(w.names))] }
				w.givePolicy()
				active, reader := "west", w.newReader().goTo("west")
				var sent, got []string
				message, next := parcel{text: "A-0"}, 0
				sendChunk := func() {
					w.sendParcel(active, message, next)
					if next++; next == len(message.text) {
						sent = append(sent, message.text)
						message, next = parcel{text: fmt.Sprint("A-", len(sent))}, 0
					}
				}
				for range 120 {
					switch step, a, b := random.IntN(20), pick(), pick(); {
					case step < 4:
						w.publish(active, len(sent), len(sent))
						sent = append(sent, fmt.Sprint(len(sent)))
					case step < 9:
						sendChunk()
					case step < 12:
						got = append(got, reader.take(1+random.IntN(6))...)
					case step < 13 && a != b:
						w.cut(a, b)
					case step < 15 && a != b:
						w.heal(a, b)
					case step < 17:
						time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
					case step < 19 && a != active:
						active, next = a, max(next-random.IntN(2), 0) // a receipt may be lost
						w.activate(active)
						reader.goTo(active)
					case a != active:
						w.powerCut(a, crashfs.Unsynced{})
					}
				}
				for next > 0 {
					sendChunk()
				}
				for _, a := range w.names {
					for _, b := range w.names {
						w.heal(a, b)
					}
				}
				time.Sleep(time.Minute)
				require.Subset(t, append(got, reader.takeAll()...), sent)
			})
		})
	}
}
