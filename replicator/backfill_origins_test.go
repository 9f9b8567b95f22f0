package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnOriginThatWasTakenOffBackfillsItsOwnHistory(t *testing.T) {
	inWorld(t, setup{regions: []string{"west", "east", "cent"}}, func(t *testing.T, w *world) {
		for _, name := range w.names {
			w.subscribe(name)
			w.setClusters(name, "west", "cent")
		}
		w.publish("cent", 1, 5)
		w.settle()
		for _, name := range w.names {
			w.setClusters(name, "west")
		}
		for _, name := range []string{"east", "west", "cent"} {
			w.backfill(name, 0, "west", "east")
		}
		w.settle()
		require.Equal(t, numbers(1, 5), w.texts("east"))
		require.Equal(t, numbers(1, 5), w.texts("west"))
	})
}
