package doctor

import (
	"parallax/federation/upgrade"
	"parallax/internal/advice"
)

// checkBuilds finds an upgrade that was left half done.
func (d *diagnosis) checkBuilds(region *Region, u *upgrade.Report) {
	if u == nil {
		return
	}
	if region.FormatLevel = u.Level; u.Phase == upgrade.Settled {
		return
	}
	severity, remedy := Warning, "Give every process of the region the same build. `parallax admin upgrade status` lists them."
	switch {
	case u.Phase == upgrade.Unreadable:
		severity, remedy = Problem, "Stop each at once, and start it with the new build."
	case u.Phase == upgrade.Unfinalized && u.Ready:
		remedy = "Finalise it once you will not roll back. Until then, what needs the newer level is refused or off."
	}
	d.add(severity, Versions, []string{region.Name}, advice.In(region.Name, u.Summary), advice.In(region.Name, remedy))
}
