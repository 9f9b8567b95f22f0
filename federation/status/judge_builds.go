package status

import (
	"fmt"
	"slices"
	"strings"

	"parallax/federation/upgrade"
	"parallax/internal/advice"
)

// builds notes an upgrade that is under way, which is no fault.
func (v *verdict) builds(r Region) {
	switch u := r.Upgrade; {
	case u == nil || u.Phase == upgrade.Settled:
	case u.Phase == upgrade.Unreadable:
		v.raise(Problem{KindBuild, Degraded, r.Name, "", u.Summary, "Stop each at once, and start it with the new build"})
	default:
		v.note("%s.", advice.In(r.Name, u.Summary))
	}
}

// buildsApart notes regions that run different builds.
func (v *verdict) buildsApart() {
	var builds, each []string
	for _, r := range v.Regions {
		if r.Details == nil {
			continue
		}
		runs := "answers from an old build that tells no format level"
		if u := r.Upgrade; u != nil {
			runs = fmt.Sprintf("runs %s at format level %d", strings.Join(u.Versions, " and "), u.Level)
		}
		builds, each = append(builds, runs), append(each, r.Name+" "+runs)
	}
	if len(slices.Compact(builds)) > 1 {
		v.note("The regions differ in build or format level: %s.", strings.Join(each, "; "))
	}
}
