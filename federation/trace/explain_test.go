package trace

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhyARegionLacksAMessage(t *testing.T) {
	origin := func(owed bool) Sighting {
		return Sighting{HasTopic: true, Deliveries: map[string]Delivery{"east": {Owed: owed, State: "paused"}}}
	}
	for says, c := range map[string]struct {
		west, east Sighting
		silent     string
		want       Fate
	}{
		"it arrived, and has been trimmed": {west: origin(false), east: Sighting{HasTopic: true, Passed: true}, want: Gone},
		"either it has been trimmed":       {west: origin(false), east: Sighting{HasTopic: true, Passed: true, Gaps: true}, want: Gone},
		"deleted since, or west gave":      {west: origin(false), want: Gone},
		"west gave it up":                  {west: origin(false), east: Sighting{HasTopic: true}, want: Dropped},
		"east was taken off":               {west: Sighting{HasTopic: true}, want: Dropped},
		"the link is paused":               {west: origin(true), silent: "east", want: Owed},
		"only its origin sends it":         {silent: "west", want: Owed},
		"west no longer owes it":           {west: origin(false), silent: "east", want: Unknown},
	} {
		seen := sightings{"west": {Answer: c.west}, "east": {Answer: c.east}}
		if o, ok := seen[c.silent]; ok {
			o.Err = errors.New("no answer")
			seen[c.silent] = o
		}
		fate, reason := whyAbsent("west", "east", seen)
		require.Equal(t, c.want, fate, says)
		require.Contains(t, reason, says)
	}
}
