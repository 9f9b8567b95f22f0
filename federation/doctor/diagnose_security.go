package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// checkFlaw explains a probe that reached its address, and was not trusted or did not trust.
func (d *diagnosis) checkFlaw(p Path, probe Probe) {
	pair := []string{p.From, p.To}
	update := fmt.Sprintf("Run `parallax admin --region %s clusters update %s", p.From, p.To)
	text := fmt.Sprintf("%s does not accept the certificate of %s at %s: %s", p.From, p.To, probe.Address, probe.Error)
	switch probe.Flaw {
	case Untrusted:
		d.add(Problem, Certificates, pair, text, update+" --trust-cert FILE` with the authority that signed it.")
	case Misnamed:
		d.add(Problem, Certificates, pair, text, "Issue it for that host, or register a host that it names.")
	case Expired:
		d.add(Problem, Certificates, pair, text, fmt.Sprintf("Replace the file in %s, which needs no restart. If it is in date, check the clock of %s.", p.To, p.From))
	case Handshake:
		d.add(Problem, Certificates, pair, fmt.Sprintf("TLS fails from %s to %s at %s: %s", p.From, p.To, probe.Address, probe.Error),
			"Check that the port is a TLS one. "+update+" --tls-certificate-filepath FILE --tls-key-filepath FILE` if it asks for a client certificate.")
	case Refused:
		d.add(Problem, Credentials, pair, fmt.Sprintf("%s does not accept the credentials of %s: %s", p.To, p.From, probe.Error),
			update+" --auth-plugin token --auth-parameters token:TOKEN` with a token that "+p.To+" has issued.")
	case WrongRole:
		if p.Pulsar != nil {
			d.add(Problem, Roles, pair, fmt.Sprintf("%s refuses the role of %s: %s", p.To, p.From, probe.Error), "Add that role to superUserRoles on "+p.To+".")
			return
		}
		if trusted, known := d.surveys[p.To].Roles[p.From]; known && trusted == "" {
			return // checkRoles says it
		}
		d.add(Problem, Roles, pair, fmt.Sprintf("%s authenticates in %s as %q, which is not the role trusted as it there", p.From, p.To, p.Role),
			fmt.Sprintf("If that role is right, run `parallax admin clusters update %s --role %s --region %s`. If not, give %[1]s other credentials for %[3]s.",
				p.From, cmp.Or(p.Role, "ROLE"), p.To))
	case Withheld:
		d.add(Problem, Credentials, pair, probe.Error, "Until then nothing goes from "+p.From+" to "+p.To+" that way.")
	}
}

// checkRoles looks at whom a region trusts as its peers.
func (d *diagnosis) checkRoles(region string) {
	roles, holders := d.surveys[region].Roles, map[string][]string{}
	for _, peer := range slices.Sorted(maps.Keys(roles)) {
		if role := roles[peer]; role != "" {
			holders[role] = append(holders[role], peer)
			continue
		}
		back, _ := d.path(peer, region)
		d.add(Problem, Roles, []string{region, peer}, fmt.Sprintf("the record of %s in %s has no role, so %[2]s refuses its messages and calls", peer, region),
			fmt.Sprintf("Run `parallax admin --region %s clusters update %s --role %s`.", region, peer, cmp.Or(back.Role, "ROLE")))
	}
	for _, role := range slices.Sorted(maps.Keys(holders)) {
		if peers := holders[role]; len(peers) > 1 {
			d.add(Warning, Roles, append([]string{region}, peers...),
				fmt.Sprintf("%s trusts the one role %q as %s, so each can pass for the other", region, role, strings.Join(peers, " and ")),
				fmt.Sprintf("Give each credentials of its own, and name their roles with `parallax admin clusters update NAME --role ROLE --region %s`.", region))
		}
	}
}

// checkLapses reports each certificate and token once, however many regions have seen it.
func (d *diagnosis) checkLapses(region string) {
	seen := map[string]bool{}
	report := func(l Lapse, whose, remedy string) {
		key := fmt.Sprint(l.What, l.Token, l.At.Unix())
		if seen[key] {
			return
		}
		seen[key] = true
		severity, check, what, verb := Warning, Certificates, "certificate", "expires"
		if l.Token {
			check, what = Credentials, "token of role"
		}
		if l.Past {
			severity, verb = Problem, "expired"
		}
		d.add(severity, check, []string{region}, fmt.Sprintf("the %s %q, %s, %s at %s", what, l.What, whose, verb, l.At.UTC().Format(time.RFC3339)), remedy)
	}
	const replace = "Replace its file, which needs no restart."
	own := d.surveys[region]
	served := slices.Clone(own.Own)
	for _, p := range d.pathsTo(region) {
		served = slices.Concat(served, p.ports(), p.Lookups)
	}
	for _, probe := range served {
		if probe.Lapse != nil {
			report(*probe.Lapse, fmt.Sprintf("by which %s is verified at %s", region, probe.Address), replace)
		}
	}
	for _, l := range own.Presents {
		report(l, "which the brokers of "+region+" present", replace)
	}
	for _, p := range own.Paths {
		for _, l := range p.Presents {
			report(l, fmt.Sprintf("which %s presents to %s", region, p.To),
				fmt.Sprintf("Replace its file, or give another with `parallax admin clusters update %s --region %s`.", p.To, region))
		}
	}
}
