package broker

import (
	"context"
	"slices"
	"strconv"

	"parallax/federation/doctor"
	"parallax/federation/trace"
	"parallax/internal/names"
)

// sampleTries bounds the search for a name that falls into a bundle.
const sampleTries = 4096

// Look says what this region knows of one entry. It creates no topic.
func (b *Broker) Look(ctx context.Context, q trace.Question) (trace.Sighting, error) {
	r, err := b.onTopic(ctx, q.Topic, call{Op: opLook, Look: q})
	return r.Sighting, unlessNotFound(err)
}

// Advertised lists the live brokers, each with a topic name that it would serve.
func (b *Broker) Advertised() (all []doctor.Broker) {
	for _, m := range b.Brokers() {
		all = append(all, doctor.Broker{Name: m.Name, URL: m.BrokerURL, URLTLS: m.BrokerURLTLS, Sample: b.sampleOf(m.Name)})
	}
	return all
}

func (b *Broker) sampleOf(broker string) names.Topic {
	view := b.opts.Federation.View()
	bundles := b.Owned(broker)
	if len(b.Brokers()) == 1 { // it would take any that a lookup asked for
		for _, ns := range view.AllNamespaces() {
			bundles = append(bundles, names.EvenBundles(ns, 1)...)
		}
	}
	for _, bundle := range bundles {
		if !slices.Contains(view.Replicas(bundle.Namespace), b.opts.Region.Name) {
			continue
		}
		for i := range sampleTries {
			if t := (names.Topic{Domain: names.Persistent, Namespace: bundle.Namespace, Local: "doctor-" + strconv.Itoa(i)}); bundle.Contains(t) {
				return t
			}
		}
	}
	return names.Topic{}
}
