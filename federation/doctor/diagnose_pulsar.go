package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parallax/federation"
	"parallax/internal/prose"
)

const (
	// testedPulsar is the line of releases that Parallax is tested beside.
	testedPulsar = "4.2"
	// namedNamespaces is how many a finding spells out.
	namedNamespaces = 5
)

// checkPulsar completes a region that is Apache Pulsar, and judges what it has told the others.
func (d *diagnosis) checkPulsar(r *Region) {
	paths := slices.DeleteFunc(d.pathsTo(r.Name), func(p Path) bool { return p.Pulsar == nil })
	if len(paths) == 0 || r.Surveyed {
		return
	}
	r.Pulsar, d.WeakerWithPulsar = true, federation.WeakerWithPulsar
	var all []PulsarNamespace
	for _, p := range paths {
		r.Version, all = cmp.Or(r.Version, p.Pulsar.Version), append(all, p.Pulsar.Namespaces...)
		d.checkPulsarPath(p)
	}
	alone := []string{r.Name}
	if r.Version != "" && !strings.HasPrefix(r.Version, testedPulsar+".") {
		d.add(Warning, Versions, alone, fmt.Sprintf("%s runs Apache Pulsar %s, and Parallax is tested only beside %s", r.Name, r.Version, testedPulsar),
			"Try a cut and a restart on a namespace that does not matter, or run "+testedPulsar+" there.")
	}
	if which := namespacesThat(all, func(ns PulsarNamespace) bool { return ns.Absent }); which != "" {
		d.add(Problem, Namespaces, alone, fmt.Sprintf("%s lacks %s, so it refuses what is sent there", r.Name, which),
			fmt.Sprintf("On %s, create each with `pulsar-admin namespaces create NAMESPACE --clusters ...`, and first its tenant.", r.Name))
	}
	if which := namespacesThat(all, lacking(r.Name)); which != "" {
		d.add(Problem, Namespaces, alone, fmt.Sprintf("%s is not among its own clusters of %s, so it refuses what is sent there", r.Name, which),
			fmt.Sprintf("Add it with `pulsar-admin namespaces set-clusters` on %s, or take it off here.", r.Name))
	}
	if which := namespacesThat(all, func(ns PulsarNamespace) bool { return ns.Deduplication != nil && !*ns.Deduplication }); which != "" {
		d.add(Warning, Deduplication, alone, fmt.Sprintf("deduplication is off on %s for %s, so it may store messages twice after a cut or a crash", r.Name, which),
			fmt.Sprintf("On %s, run `pulsar-admin namespaces set-deduplication NAMESPACE --enable`, or set brokerDeduplicationEnabled=true.", r.Name))
	}
}

// checkPulsarPath judges what concerns one region alone.
func (d *diagnosis) checkPulsarPath(p Path) {
	pair, says := []string{p.From, p.To}, p.Pulsar
	if says.Cluster != "" && says.Cluster != p.To {
		d.add(Problem, Names, pair, fmt.Sprintf("in %s, cluster %s is registered at %s, which belongs to cluster %.255s", p.From, p.To, p.Web.Address, says.Cluster),
			"Correct the addresses, or delete the record and create it under Pulsar's clusterName: a cluster must be registered under the name that it runs with.")
	}
	if which := namespacesThat(says.Namespaces, lacking(p.From)); says.Stranger {
		d.add(Warning, Registration, pair, fmt.Sprintf("%s has registered %s, but not the other way round, so nothing comes back", p.From, p.To),
			fmt.Sprintf("On %s, run `pulsar-admin clusters create %s --url ... --broker-url ...`, and add it to the tenants' and namespaces' clusters.", p.To, p.From))
	} else if which != "" {
		d.add(Warning, Namespaces, pair, fmt.Sprintf("%s does not list %s among the clusters of %s, so nothing of it comes back", p.To, p.From, which),
			fmt.Sprintf("On %s, add it with `pulsar-admin namespaces set-clusters`, unless one way is meant.", p.To))
	}
	d.checkWayBack(p)
	// Only a warning, since a lookup also fails while Pulsar is slow to load a bundle.
	if i := slices.IndexFunc(p.Lookups, func(l Probe) bool { return !l.OK && l.Flaw == "" }); i >= 0 {
		d.add(Warning, Advertised, pair, fmt.Sprintf("%s reaches %s, but a lookup there does not lead to a broker, so links cannot send: %s", p.From, p.To, p.Lookups[i].Error),
			fmt.Sprintf("Give Pulsar's brokers an advertisedAddress that %s can reach, or an entry in advertisedListeners "+
				"and name that in %[1]s's record of %s, with --listener-name.", p.From, p.To))
	}
	switch theirs, ours := says.MaxMessageSize, d.surveys[p.From].MaxMessageSize; {
	case theirs > ours:
		d.add(Problem, MessageSize, pair, fmt.Sprintf("%s takes messages of up to %d bytes, and %s of up to %d, and Apache Pulsar silently drops one that its peer cannot take",
			p.To, theirs, p.From, ours), "Raise maxMessageSize in "+p.From+".")
	case theirs > 0 && theirs < ours:
		d.add(Warning, MessageSize, pair, fmt.Sprintf("%s takes messages of up to %d bytes, and %s of up to %d, so one in between would stop its link",
			p.From, ours, p.To, theirs), "Give maxMessageSize the same value in every region.")
	}
	if says.Unread != "" {
		d.add(Warning, Credentials, pair, fmt.Sprintf("%s could not read all the settings of %s, so some are not checked: %s", p.From, p.To, says.Unread),
			fmt.Sprintf("If it was refused, add its role to superUserRoles on %s.", p.To))
	}
}

// checkWayBack judges whether Pulsar's replicators reach the region.
func (d *diagnosis) checkWayBack(p Path) {
	pair, back := []string{p.From, p.To}, p.Pulsar.Back
	correct := fmt.Sprintf("correct it on %s with `pulsar-admin clusters update %s --url ... --broker-url ...`, "+
		"and restart Pulsar's brokers if they have tried the old address.", p.To, p.From)
	// A flaw is about trust, and the probe has neither Pulsar's credentials nor its authorities.
	wrong := slices.IndexFunc(back.Entries, func(e Probe) bool { return !e.OK && e.Flaw == "" })
	if wrong >= 0 { // only a warning, since a region may have no route to its own outer address
		d.add(Warning, Registration, pair, fmt.Sprintf("%s has registered %s at %.300s, where %[2]s does not find itself: %[4]s",
			p.To, p.From, back.Entries[wrong].Address, back.Entries[wrong].Error), "Unless only Pulsar can reach that address, "+correct)
	}
	if len(back.Stuck) == 0 {
		return
	}
	text := fmt.Sprintf("%s has a backlog for %s and is not connected to it, for %d of the topics sampled, such as %s", p.To, p.From, len(back.Stuck), back.Stuck[0])
	if back.Connected > 0 {
		d.add(Warning, Reachability, pair, text, "Others are connected. If it lasts, `parallax status` or Pulsar's log has the reason.")
		return
	}
	d.add(Problem, Reachability, pair, text, fmt.Sprintf("`parallax status` shows a refusal, and Pulsar's log any other reason. If Pulsar cannot reach %.300s, %s",
		cmp.Or(back.Address, "the address in its record"), correct))
}

func lacking(cluster string) func(PulsarNamespace) bool {
	return func(ns PulsarNamespace) bool { return !ns.Absent && !slices.Contains(ns.Clusters, cluster) }
}

// namespacesThat names those of which something holds, each once. It is "" if there is none.
func namespacesThat(all []PulsarNamespace, holds func(PulsarNamespace) bool) string {
	var found []string
	for _, ns := range all {
		if holds(ns) {
			found = append(found, ns.Name)
		}
	}
	slices.Sort(found)
	return prose.Few(slices.Compact(found), namedNamespaces)
}
