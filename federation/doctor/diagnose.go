package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxSkew is how far two clocks may surely differ.
const maxSkew = time.Second

// Severity says whether a finding needs action.
type Severity string

// The severities.
const (
	Problem Severity = "problem" // it stops or endangers replication
	Warning Severity = "warning"
)

// Check names what a finding is about.
type Check string

// The checks.
const (
	Reachability Check = "reachability"
	OneWay       Check = "one-way"
	Advertised   Check = "advertised-address"
	Names        Check = "name"
	Registration Check = "registration"
	Clock        Check = "clock"
	Versions     Check = "version"
	MessageSize  Check = "message-size"
	Certificates Check = "certificate"
	Credentials  Check = "credentials"
	Roles        Check = "role"
	// These are only of Apache Pulsar.
	Namespaces    Check = "namespace"
	Deduplication Check = "deduplication"
)

// Finding is one thing that is wrong, and what to change.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	Regions  []string `json:"regions"`
	Text     string   `json:"text"`
	Remedy   string   `json:"remedy"`
}

// diagnosis is the work of diagnose.
type diagnosis struct {
	Report
	surveys map[string]survey
}

func diagnose(asked string, surveys map[string]survey) Report {
	d := diagnosis{Report{Asked: asked, Paths: []Path{}, Findings: []Finding{}}, surveys}
	surveyed := slices.Sorted(maps.Keys(surveys))
	all := slices.Clone(surveyed)
	for _, name := range surveyed {
		for _, p := range surveys[name].Paths {
			d.Paths, all = append(d.Paths, p), append(all, p.To)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(all))) {
		s, ok := surveys[name]
		d.Regions = append(d.Regions, Region{Name: name, Surveyed: ok, Version: s.Version})
		d.checkPulsar(&d.Regions[len(d.Regions)-1])
		d.checkBuilds(&d.Regions[len(d.Regions)-1], s.Upgrade)
		d.checkRoles(name)
		d.checkLapses(name)
		if d.checkOwn(name, s); !d.checkGone(name) {
			for _, p := range d.pathsTo(name) {
				d.checkPath(p)
			}
		}
	}
	d.checkAlike(surveyed)
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return d.Report
}

func (d *diagnosis) add(s Severity, c Check, regions []string, text, remedy string) {
	d.Findings = append(d.Findings, Finding{s, c, regions, text, remedy})
}

func (d *diagnosis) pathsTo(region string) []Path {
	return slices.DeleteFunc(slices.Clone(d.Paths), func(p Path) bool { return p.To != region })
}

func (d *diagnosis) path(from, to string) (Path, bool) {
	at := slices.IndexFunc(d.Paths, func(p Path) bool { return p.From == from && p.To == to })
	if at < 0 {
		return Path{}, false
	}
	return d.Paths[at], true
}

// ports returns the probes of the addresses in the cluster record.
func (p Path) ports() []Probe { return append([]Probe{p.Web}, p.Entries...) }

// dead reports whether nothing at all answered at the record's addresses.
func (p Path) dead() bool {
	return !slices.ContainsFunc(p.ports(), func(probe Probe) bool { return probe.OK || probe.Answered != "" || probe.Flaw != "" })
}

// checkGone gives one finding for a region of which nobody sees any sign.
func (d *diagnosis) checkGone(region string) bool {
	paths := d.pathsTo(region)
	if _, surveyed := d.surveys[region]; surveyed || slices.ContainsFunc(paths, func(p Path) bool { return !p.dead() || p.Calling }) {
		return false
	}
	d.add(Problem, Reachability, []string{region},
		fmt.Sprintf("no region reaches %s, at %s: %s", region, addresses(paths[0].ports()), paths[0].Web.Error),
		fmt.Sprintf("Start it. If it runs, open those ports to its peers, or correct them with `parallax admin clusters update %s`. "+
			"If it is gone for good, run `parallax admin clusters retire %[1]s --lost`.", region))
	return true
}

func (d *diagnosis) checkOwn(region string, s survey) {
	callsNobody := len(s.Own) == 1 && len(s.Paths) == 0
	for _, probe := range s.Own {
		switch {
		case probe.Flaw == Refused && callsNobody:
			d.add(Warning, Credentials, []string{region}, fmt.Sprintf("%s has no credentials of its own that it accepts: %s", region, probe.Error),
				"Set brokerClientAuthenticationPlugin and brokerClientAuthenticationParameters before it has a peer or another broker.")
		case probe.Flaw != "":
			check := Certificates
			if probe.Flaw == Refused || probe.Flaw == WrongRole {
				check = Credentials
			}
			d.add(Problem, check, []string{region}, fmt.Sprintf("the brokers of %s cannot call their broker %s at %s: %s", region, probe.Broker, probe.Address, probe.Error),
				"Correct that broker's certificate, or the region's brokerClientTrustCertsFilePath and brokerClientAuthenticationParameters.")
		case !probe.OK:
			d.add(Warning, Advertised, []string{region},
				fmt.Sprintf("broker %s of %s advertises %s, which fails from that region itself: %s", probe.Broker, region, probe.Address, probe.Error),
				"Unless that address works only from outside, restart the broker with an --advertised-address (advertisedAddress) that clients and peers can reach.")
		}
	}
}

func (d *diagnosis) checkPath(p Path) {
	pair := []string{p.From, p.To}
	update := fmt.Sprintf("`parallax admin --region %s clusters update %s --url ... --broker-url ...`", p.From, p.To)
	var failed []Probe
	flaws := map[Flaw]bool{"": true}
	for _, probe := range append(p.ports(), p.Lookups...) {
		if !flaws[probe.Flaw] {
			flaws[probe.Flaw] = true
			d.checkFlaw(p, probe)
		}
	}
	for _, probe := range p.ports() {
		if probe.Answered != "" {
			d.add(Problem, Names, pair, misnamed(p, probe),
				fmt.Sprintf("Give the right addresses with %s, or delete the record: a cluster must be registered under the name that it runs with.", update))
			return
		} else if !probe.OK && probe.Flaw == "" {
			failed = append(failed, probe)
		}
	}
	if len(failed) > 0 {
		d.checkBlocked(p, failed, update)
	}
	for _, probe := range p.Lookups {
		if !probe.OK && probe.Flaw == "" && p.Pulsar == nil {
			d.add(Problem, Advertised, pair,
				fmt.Sprintf("%s reaches %s, but not the address that lookups there give for broker %s, which advertises %s: %s",
					p.From, p.To, probe.Broker, probe.Address, probe.Error),
				fmt.Sprintf("Restart that broker with an --advertised-address (advertisedAddress) that %s can reach, or give it an entry in "+
					"advertisedListeners and name that in %[1]s's record of %s, with --listener-name.", p.From, p.To))
		}
	}
	if p.Web.OK && !p.Registered && p.Pulsar == nil {
		d.add(Warning, Registration, pair,
			fmt.Sprintf("%s has registered %s, but not the other way round, so they share no configuration and nothing comes back", p.From, p.To),
			fmt.Sprintf("Run `parallax admin clusters join %s --region %s`.", p.Web.Address, p.From))
	}
	d.checkClock(p)
}

func misnamed(p Path, probe Probe) string {
	if probe.Answered == p.From {
		return fmt.Sprintf("in %s, cluster %s is registered at %s, which leads to a region named %[1]s", p.From, p.To, probe.Address)
	}
	return fmt.Sprintf("in %s, cluster %s is registered at %s, which belongs to cluster %s", p.From, p.To, probe.Address, probe.Answered)
}

// checkBlocked explains the ports that fail, of a region that shows some sign of life.
func (d *diagnosis) checkBlocked(p Path, failed []Probe, update string) {
	pair := []string{p.From, p.To}
	if p.Web.Address == "" && len(failed) == 1 {
		loss := "messages cross but configuration and status do not"
		if p.Pulsar != nil {
			loss = "it can neither create topics there nor check its settings"
		}
		d.add(Warning, Registration, pair, fmt.Sprintf("%s has no serviceUrl for %s, so %s", p.From, p.To, loss), "Add it with "+update+".")
		return
	}
	remedy := fmt.Sprintf("Let %s's brokers open connections to %s in the firewall, or correct the address with %s.", p.From, addresses(failed), update)
	cause := fmt.Sprintf("%s cannot reach %s at %s: %s", p.From, p.To, addresses(failed), failed[0].Error)
	if own, found := d.unusable(p.To, failed); found {
		d.add(Problem, Advertised, pair, fmt.Sprintf("broker %s of %s advertises %s, which fails even from there, so %s", own.Broker, p.To, own.Address, cause),
			fmt.Sprintf("Restart that broker with an --advertised-address (advertisedAddress) that %s can reach. If the address is meant only "+
				"for other regions, check the firewall and what forwards it.", p.From))
		return
	}
	if other, found := d.reachedElsewhere(p, failed); found {
		remedy += fmt.Sprintf(" The address may be out of date: %s reaches it at %s.", other.From, addresses(other.ports()))
	}
	back, known := d.path(p.To, p.From)
	if known && !slices.ContainsFunc(back.ports(), func(probe Probe) bool { return !probe.OK }) || !known && p.Calling {
		d.add(Problem, OneWay, pair, fmt.Sprintf("the way is open in one direction only: %s reaches %s, but %s", p.To, p.From, cause), remedy)
	} else {
		d.add(Problem, Reachability, pair, cause, remedy)
	}
}

func among(probes []Probe, address string) bool {
	return slices.ContainsFunc(probes, func(p Probe) bool { return p.Address == address })
}

// unusable finds one of the failed addresses that a region advertises and cannot reach itself.
func (d *diagnosis) unusable(region string, failed []Probe) (Probe, bool) {
	for _, own := range d.surveys[region].Own {
		if !own.OK && among(failed, own.Address) {
			return own, true
		}
	}
	return Probe{}, false
}

// reachedElsewhere finds a path to p's region that works, and uses none of the failed addresses.
func (d *diagnosis) reachedElsewhere(p Path, failed []Probe) (Path, bool) {
	for _, other := range d.pathsTo(p.To) {
		if !slices.ContainsFunc(other.ports(), func(probe Probe) bool { return !probe.OK || among(failed, probe.Address) }) {
			return other, true
		}
	}
	return Path{}, false
}

func addresses(probes []Probe) string {
	var all []string
	for _, p := range probes {
		if p.Address != "" {
			all = append(all, p.Address)
		}
	}
	return cmp.Or(strings.Join(all, " and "), "no address")
}

func (p Path) skewed() bool { return p.Web.OK && p.ClockAhead.Abs()-p.RoundTrip/2 > maxSkew }

// checkClock reports a pair once, from the region that is behind if both have measured.
func (d *diagnosis) checkClock(p Path) {
	if back, _ := d.path(p.To, p.From); !p.skewed() || p.ClockAhead < 0 && back.skewed() {
		return
	}
	behind, ahead := p.From, p.To
	if p.ClockAhead < 0 {
		behind, ahead = ahead, behind
	}
	d.add(Problem, Clock, []string{ahead, behind},
		fmt.Sprintf("the clock of %s is %v ahead of that of %s", ahead, p.ClockAhead.Abs().Round(100*time.Millisecond), behind),
		"Run NTP (chrony or systemd-timesyncd) on the brokers' hosts. Until then delayed messages, TTLs and seeks by time differ "+
			"between the two, and of two edits made at once the earlier can win.")
}

// checkAlike compares each region with the first.
func (d *diagnosis) checkAlike(regions []string) {
	if len(regions) == 0 {
		return
	}
	first := d.surveys[regions[0]]
	for _, name := range regions[1:] {
		s, pair := d.surveys[name], []string{regions[0], name}
		if s.Version != first.Version {
			d.add(Warning, Versions, pair, fmt.Sprintf("%s runs version %s, and %s version %s", regions[0], first.Version, name, s.Version),
				"Upgrade the older one.")
		}
		if s.MaxMessageSize != first.MaxMessageSize {
			d.add(Warning, MessageSize, pair,
				fmt.Sprintf("%s takes messages of up to %d bytes, and %s of up to %d, so one in between would stop its link",
					regions[0], first.MaxMessageSize, name, s.MaxMessageSize),
				"Give maxMessageSize the same value in every region.")
		}
	}
}
