package status

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/federation/upgrade"
	"parallax/topology"
)

func TestAnUpgradeIsNotedAndIsNoFault(t *testing.T) {
	today := topology.Build{Version: "2.0", Oldest: 1, Newest: 2}
	runs := func(region string, level topology.Level, bookie topology.Build) *upgrade.Report {
		return new(upgrade.Judge(region, level, []topology.Process{{Role: "broker", Name: "b1", Build: today}, {Role: "bookie", Name: "k1", Build: bookie}}))
	}
	for name, c := range map[string]struct {
		east   *upgrade.Report
		health Health
		notes  []string
	}{
		"alike":       {runs("east", 2, today), Healthy, nil},
		"old":         {nil, Healthy, []string{"east answers from an old build that tells no format level; west runs 2.0 at format level 2"}},
		"mixed":       {runs("east", 1, topology.Build{}), Healthy, []string{"east runs a mix of builds", "The regions differ"}},
		"unfinalised": {runs("east", 1, today), Healthy, []string{topology.FinalizeCommand + " --region east`", "east runs 2.0 at format level 1; west"}},
		"left behind": {runs("east", 2, topology.Build{}), Degraded, []string{"The regions differ"}},
	} {
		found, west, east := pair()
		west.Upgrade, east.Upgrade = runs("west", 2, today), c.east
		report := judge("west", found)
		require.Equal(t, c.health, report.Health, name)
		require.Len(t, report.Notes, len(c.notes), name)
		for i, note := range c.notes {
			require.Contains(t, report.Notes[i], note, name)
		}
	}
}
