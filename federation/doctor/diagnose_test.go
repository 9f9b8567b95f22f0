package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStaleRecordIsToldWhereOthersReachTheRegion(t *testing.T) {
	toEast := func(from, host string, ok bool) survey {
		return survey{Paths: []Path{{From: from, To: "east", Registered: true, Web: Probe{Address: "http://" + host, OK: ok}}}}
	}
	remedy := func(northUses string) string {
		report := diagnose("west", map[string]survey{"west": toEast("west", "old", false), "north": toEast("north", northUses, true)})
		require.Len(t, report.Findings, 1)
		return report.Findings[0].Remedy
	}
	require.Contains(t, remedy("new"), "north reaches it at http://new.")
	require.Contains(t, remedy("old"), "Let west's brokers open connections to http://old")
}

func TestDiagnose(t *testing.T) {
	blocked := func(p *Path) {
		p.Web, p.Entries = Probe{Address: "http://east:8080", Error: "timeout"}, []Probe{{Address: "pulsar://east:6650"}}
	}
	for name, c := range map[string]struct {
		out, back func(*Path) // west's path to east, and east's to west
		east      func(*survey)
		unasked   bool
		want      []Check
		text      string
	}{
		"healthy":             {},
		"down":                {out: blocked, unasked: true, want: []Check{Reachability}, text: "no region reaches east"},
		"blocked one way":     {out: blocked, want: []Check{OneWay}, text: "east reaches west, but west cannot reach east at http://east:8080 and pulsar://east:6650"},
		"blocked both ways":   {out: blocked, back: blocked, want: []Check{Reachability, Reachability}},
		"only heard from":     {out: func(p *Path) { blocked(p); p.Calling = true }, unasked: true, want: []Check{OneWay}, text: "east reaches west"},
		"one port":            {out: func(p *Path) { p.Entries[0].OK = false }, want: []Check{OneWay}, text: "at pulsar://east:6650:"},
		"no serviceUrl":       {out: func(p *Path) { p.Web = Probe{} }, want: []Check{Registration}},
		"not registered back": {out: func(p *Path) { p.Registered = false }, unasked: true, want: []Check{Registration}},
		"another's address":   {out: func(p *Path) { p.Web = Probe{Answered: "north"} }, want: []Check{Names}, text: "belongs to cluster north"},
		"a wrong advertised address is no firewall": {
			out: blocked, east: func(s *survey) { s.Own = []Probe{{Broker: "b1", Address: "pulsar://east:6650"}} },
			want: []Check{Advertised, Advertised}, text: "broker b1 of east advertises pulsar://east:6650, which fails even from there, so west cannot",
		},
		"skew, reported once": {
			out: func(p *Path) { p.ClockAhead = -5 * time.Second }, back: func(p *Path) { p.ClockAhead = 5 * time.Second },
			want: []Check{Clock}, text: "the clock of west is 5s ahead of that of east",
		},
		"skew, seen from one side": {out: func(p *Path) { p.ClockAhead = -5 * time.Second }, unasked: true, want: []Check{Clock}, text: "clock of west is 5s ahead"},
		"a slow line is no skew":   {out: func(p *Path) { p.ClockAhead, p.RoundTrip = 2*time.Second, 3*time.Second }},
		"problems come first": {
			back: func(p *Path) { p.Lookups = []Probe{{Broker: "b1"}} }, east: func(s *survey) { s.Version, s.MaxMessageSize, s.Own = "2", 1, []Probe{{}} },
			want: []Check{Advertised, Advertised, Versions, MessageSize}, text: "broker b1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			healthy := func(from, to string, change func(*Path)) survey {
				p := Path{From: from, To: to, Registered: true, Web: Probe{Address: "http://" + to + ":8080", OK: true},
					Entries: []Probe{{Address: "pulsar://" + to + ":6650", OK: true}}}
				if change != nil {
					change(&p)
				}
				return survey{Version: "1", Paths: []Path{p}}
			}
			surveys, east := map[string]survey{"west": healthy("west", "east", c.out)}, healthy("east", "west", c.back)
			if c.east != nil {
				c.east(&east)
			}
			if !c.unasked {
				surveys["east"] = east
			}
			var checks []Check
			report := diagnose("west", surveys)
			for _, f := range report.Findings {
				checks = append(checks, f.Check)
				require.NotEmpty(t, f.Remedy)
			}
			require.Equal(t, c.want, checks)
			if c.text != "" {
				require.Contains(t, report.Findings[0].Text, c.text)
			}
		})
	}
}
