package status

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"parallax/internal/advice"
)

// diskAlarm is the time to a full disk, in seconds, below which a region is degraded.
const diskAlarm = 3600

func (v *verdict) region(name string) Region {
	f, first := v.found[name], len(v.Problems)
	if f.pulsar {
		return v.pulsarPeer(name)
	}
	r := Region{Name: name, Contact: f.direct, Via: f.via}
	r.Faults = v.faultsWhere(func(f Fault) bool { return f.Region == name })
	if f.snapshot == nil {
		r.Health = v.absent(r)
		return r
	}
	survey := f.snapshot.Survey
	r.Details = &Details{
		Brokers: survey.Brokers, Bookies: append([]Bookie{}, f.snapshot.Bookies...), Conflicts: f.snapshot.Conflicts,
		Topics: survey.Topics, TopicsNotLoaded: survey.NotLoaded, UnservedBundles: survey.Unserved, Upgrade: f.snapshot.Upgrade,
	}
	if why := f.snapshot.Metadata; why != "" {
		v.raise(Problem{KindMetadata, Degraded, name, "", fmt.Sprintf("%s cannot use its metadata store: %s", name, why),
			"Restore the store; loaded topics still work, so do not restart the brokers"})
	}
	if since := f.snapshot.HeldSince; !since.IsZero() {
		v.raise(Problem{KindHeld, Degraded, name, "",
			fmt.Sprintf("%s frees no storage, since its metadata was restored at %s", name, since.UTC().Format(time.RFC3339)),
			advice.In(name, "Check its topics, see what would go with `parallax admin metadata collect --dry-run`, and then run that without --dry-run")})
	}
	if f.snapshot.Retiring {
		v.raise(Problem{KindRetiring, Degraded, name, "", name + " is being retired, and refuses producers",
			fmt.Sprintf("If `parallax admin clusters retire %s` was interrupted, run it again to go on, or with --cancel", name)})
	}
	if f.snapshot.Retired {
		v.raise(Problem{KindRetiring, Degraded, name, "", name + " was retired, so the other regions refuse it",
			advice.In(name, "Stop it once its consumers have finished, or bring it back with `parallax admin clusters join URL`")})
	}
	v.builds(r)
	v.brokers(r)
	v.bookies(r)
	v.objectStore(r)
	v.disk(r, survey.DiskGrowth)
	r.Health = v.healthSince(first)
	return r
}

// absent judges a name for which nobody has answered.
func (v *verdict) absent(r Region) Health {
	const unknown = "so its links are unknown"
	p := Problem{Kind: KindRegionDown, Health: Unknown, Region: r.Name}
	switch {
	case v.onlyAnAlias(r.Name):
		return Degraded // contacts raises it, with those who have the address
	case r.Reach == Unregistered:
		p.Text = fmt.Sprintf("%s cannot be asked, %s: %s", r.Name, unknown, r.Reason)
		p.Advice = fmt.Sprintf("Register %s and %s with each other by `parallax admin clusters create`", r.Name, v.Asked)
		if own := v.answered(v.Asked); own != nil && own.Retired {
			p.Advice = "Ask a region that is still in the federation"
		}
	case r.Reach == Refused:
		p.Text = fmt.Sprintf("%s does not tell its status, %s: %s", r.Name, unknown, r.Reason)
		p.Advice = "Run `parallax doctor`"
	default:
		p.Health, p.Text = Degraded, fmt.Sprintf("%s does not answer, %s", r.Name, unknown)
		p.Advice = "Start it, or run `parallax doctor` to check its address and the network"
	}
	v.raise(p)
	return p.Health
}

// onlyAnAlias reports whether a name's address leads to another region, and no region knows a better one.
func (v *verdict) onlyAnAlias(name string) (misaddressed bool) {
	for _, f := range v.found {
		switch f.contacts[name].Reach {
		case Misaddressed:
			misaddressed = true
		case Reachable, Unreachable, Silent, Refused:
			return false
		}
	}
	return misaddressed && v.answered(name) == nil
}

func (v *verdict) brokers(r Region) {
	var silent []string
	for _, b := range r.Brokers {
		switch {
		case b.Silent:
			silent = append(silent, b.Name)
		case b.NotReady == "":
			r.BrokersUp++
		default:
			v.raise(Problem{KindBrokers, Degraded, r.Name, "", fmt.Sprintf("broker %s of %s takes no messages: %s", b.Name, r.Name, b.NotReady),
				advice.In(r.Name, "See its log, and `parallax admin bookies list`")})
		}
	}
	if len(silent) > 0 {
		v.raise(Problem{KindBrokers, Unknown, r.Name, "", fmt.Sprintf("%s has no answer from broker %s in time, so its topics are unknown", r.Name, few(silent)),
			"Check the process and its load; if it is dead, the other brokers take its topics within seconds"})
	} else if r.UnservedBundles > 0 {
		v.raise(Problem{KindTopics, Unknown, r.Name, "", fmt.Sprintf("%s has %s that no broker serves, whose topics are unknown", r.Name, plural(r.UnservedBundles, "bundle")),
			"Ask again, since a move takes seconds; if it lasts, see the brokers' logs and the isolation policies"})
	}
	if r.TopicsNotLoaded > 0 {
		v.raise(Problem{KindTopics, Unknown, r.Name, "", fmt.Sprintf("%s has not loaded %s, whose links are unknown", r.Name, plural(r.TopicsNotLoaded, "topic")),
			"Ask again if a broker has just started; if it lasts, the brokers' logs say why"})
	}
}

func (v *verdict) bookies(r Region) {
	see := advice.In(r.Name, "See `parallax admin bookies list`")
	var down []string
	for _, b := range r.Bookies {
		switch {
		case !b.Live:
			down = append(down, b.Name)
		case b.ReadOnly == "":
			r.BookiesUp++
		default:
			v.raise(Problem{KindBookies, Degraded, r.Name, "", fmt.Sprintf("bookie %s of %s is read-only: %s", b.Name, r.Name, b.ReadOnly), see})
		}
	}
	if len(down) > 0 {
		v.raise(Problem{KindBookies, Degraded, r.Name, "", fmt.Sprintf("%s has %s down: %s", r.Name, plural(len(down), "bookie"), few(down)), see})
	}
}

func (v *verdict) disk(r Region, growth float64) {
	for _, b := range r.Bookies {
		if b.Live && b.TotalBytes > 0 {
			if r.FreeBytes == nil {
				r.FreeBytes = new(int64)
			}
			*r.FreeBytes += b.FreeBytes
		}
	}
	if r.FreeBytes == nil || growth <= 0 {
		return
	}
	r.SecondsToFull = new(float64(*r.FreeBytes) / growth)
	if *r.SecondsToFull < diskAlarm {
		v.raise(Problem{KindDisk, Degraded, r.Name, "", fmt.Sprintf("what %s owes its peers fills its disks in %s", r.Name, Span(*r.SecondsToFull)),
			"Restore or resume its links, add disk, or limit what may be owed"})
	}
}

// misaddressed raises one problem for a name, though sync may have given its wrong address to every region.
func (v *verdict) misaddressed(from, to, reason string) {
	if slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Kind == KindMisaddressed && p.Peer == to }) {
		return
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(v.found)) {
		if name != from && v.found[name].contacts[to].Reach == Misaddressed {
			others = append(others, name)
		}
	}
	text := fmt.Sprintf("in %s, %s", from, reason)
	if len(others) > 0 {
		text += ", and it is wrong in " + few(others) + " too"
	}
	v.raise(Problem{KindMisaddressed, Degraded, from, to, text,
		advice.In(from, fmt.Sprintf("Correct it with `parallax admin clusters update %s`, or delete that cluster", to))})
}

// contacts judges the addresses that a region has for its peers, whether or not a topic uses them.
func (v *verdict) contacts(from string) {
	contacts := v.found[from].contacts
	for _, to := range slices.Sorted(maps.Keys(contacts)) {
		switch c := contacts[to]; {
		case c.Reach == Misaddressed:
			v.misaddressed(from, to, c.Reason)
		case c.Reach == Reachable || v.answered(to) == nil: // or the region's absence says it all
		case c.Reach == Unregistered:
			v.note("%s has registered %s, which has not registered it.", from, to)
		case c.Reach == Silent && from != v.Asked: // it had too little time to call that a fault
			v.note("%s had no answer from %s within %v.", from, to, innerPatience)
		default:
			v.raise(Problem{KindNoContact, Degraded, from, to, fmt.Sprintf("%s is up, but %s cannot call it: %s", to, from, c.Reason),
				"Run `parallax doctor` to check the address and the network between the two"})
		}
	}
}
