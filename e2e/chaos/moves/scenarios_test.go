package moves

import "testing"

func trial() Trial { return Trial{Library: Go, Switchovers: *switchovers, Timings: *timings} }

func TestSwitchoversLoseRepeatAndReorderNothing(t *testing.T) { trial().BackAndForth(t) }

func TestClientsOutliveTheActiveRegionAndItsStrandedMessagesArriveOnce(t *testing.T) { trial().Kill(t) }

func TestGatewaysThatDisagreeLoseNothing(t *testing.T) { trial().Disagree(t) }

func TestAnotherRegionDeliversExactlyWhatWasNotAcknowledged(t *testing.T) { trial().Subset(t) }

func TestACumulativeAckSkipsNothingThatWasAddressedElsewhere(t *testing.T) { trial().Elsewhere(t) }
