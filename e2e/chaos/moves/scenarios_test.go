package moves

import "testing"

// trial runs a scenario beside the others, unless its timings are wanted.
func trial(t *testing.T) Trial {
	if !*timings {
		t.Parallel()
	}
	return Trial{Library: Go, Switchovers: *switchovers, Timings: *timings}
}

func TestSwitchoversLoseRepeatAndReorderNothing(t *testing.T) { trial(t).BackAndForth(t) }

func TestClientsOutliveTheActiveRegionAndItsStrandedMessagesArriveOnce(t *testing.T) {
	trial(t).Kill(t)
}

func TestGatewaysThatDisagreeLoseNothing(t *testing.T) { trial(t).Disagree(t) }

func TestAnotherRegionDeliversExactlyWhatWasNotAcknowledged(t *testing.T) { trial(t).Subset(t) }

func TestACumulativeAckSkipsNothingThatWasAddressedElsewhere(t *testing.T) { trial(t).Elsewhere(t) }

func TestOtherLayouts(t *testing.T) {
	if !*layouts {
		t.Skip("`make chaos` runs these, with -layouts")
	}
	t.Run("three regions", func(t *testing.T) { trial(t).ThreeRegions(t) })
	t.Run("production", func(t *testing.T) { trial(t).Production(t) })
}
