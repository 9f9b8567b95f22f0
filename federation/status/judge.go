package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"parallax/federation"
	"parallax/federation/status/tally"
	"parallax/internal/advice"
)

// verdict is a Report in the making.
type verdict struct {
	Report
	found   map[string]*finding
	faults  map[string]federation.DrillFault // by namespace, as is drilled
	drilled map[string]federation.Drilled
}

// judge makes the Report of what a region has found.
func judge(asked string, found map[string]*finding) Report {
	v := &verdict{Report{
		Asked: asked, Problems: []Problem{}, Notes: []string{}, Links: []Link{}, Failover: []Readiness{}, WithoutPolicy: []string{},
		Namespaces: []Namespace{}, WorstTopics: []WorstTopic{}, Conflicts: Conflicts{Newest: []federation.Conflict{}}, Drills: []Drill{}, Faults: []Fault{},
	}, found, map[string]federation.DrillFault{}, map[string]federation.Drilled{}}
	v.findPulsar()
	regions := slices.Sorted(maps.Keys(found))
	v.drills(regions)
	for _, name := range regions {
		v.Regions = append(v.Regions, v.region(name))
	}
	for _, from := range v.Regions {
		for _, to := range v.receivers(from.Name) {
			v.Links = append(v.Links, v.link(from, to))
		}
	}
	for _, name := range regions {
		v.contacts(name)
		v.refusals(name)
	}
	v.buildsApart()
	v.conflicts()
	v.failover()
	v.worstTopics()
	v.tones()

	slices.SortStableFunc(v.Problems, func(a, b Problem) int { return cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)) })
	v.Health = v.healthSince(0)
	v.Summary = v.summary()
	return v.Report
}

func (v *verdict) raise(p Problem) { v.Problems = append(v.Problems, p) }

func (v *verdict) note(format string, args ...any) {
	v.Notes = append(v.Notes, fmt.Sprintf(format, args...))
}

// healthSince returns the worst of the problems from an index on.
func (v *verdict) healthSince(first int) Health {
	health := Healthy
	for _, p := range v.Problems[first:] {
		health = health.or(p.Health)
	}
	return health
}

// answered returns a region's snapshot, or nil.
func (v *verdict) answered(region string) *snapshot {
	if f := v.found[region]; f != nil {
		return f.snapshot
	}
	return nil
}

// conflicts are no fault: the regions agree on the winner.
func (v *verdict) conflicts() {
	var most Region
	for _, r := range v.Regions {
		if r.Details != nil && r.Conflicts > 0 && (most.Details == nil || r.Conflicts > most.Conflicts) {
			most = r
		}
	}
	if most.Details != nil {
		v.Conflicts = Conflicts{most.Conflicts, append(v.Conflicts.Newest, v.answered(most.Name).NewestConflicts...)}
		v.note("The configuration has %s, where one region's edit overruled another's: see %s.",
			plural(most.Conflicts, "conflict"), advice.In(most.Name, "`parallax admin conflicts`"))
	}
}

func (v *verdict) summary() string {
	if len(v.Problems) > 0 {
		p := v.Problems[slices.IndexFunc(v.Problems, func(p Problem) bool { return p.Health == v.Health })]
		more := ""
		if n := len(v.Problems); n > 1 {
			more = fmt.Sprintf(" (1 of %d problems)", n)
		}
		return fmt.Sprintf("%s%s: %s. %s.", capital(string(v.Health)), more, p.Text, p.Advice)
	}
	var used, paused int
	for _, l := range v.Links {
		if l.State != tally.Unused {
			used++
		}
		if l.State == tally.Paused || len(l.Pauses) > 0 {
			paused++
		}
	}
	members := plural(v.parallaxRegions(), "region")
	if peers := len(v.Regions) - v.parallaxRegions(); peers > 0 {
		members += " and " + plural(peers, "Apache Pulsar peer")
	}
	text := fmt.Sprintf("Healthy: %s, %s in use", members, plural(used, "link"))
	if paused > 0 {
		text += fmt.Sprintf(", %d with a pause", paused)
	}
	return text + v.underWay() + "."
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
