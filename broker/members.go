package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"parallax/broker/placement"
	"parallax/federation"
	"parallax/internal/names"
	"parallax/topology"
)

const (
	membersPrefix = "brokers/"
	reportFormat  = topology.Format[report](1)
)

// Member is a live broker of the region.
type Member struct {
	Name string `json:"name"`
	// Each URL is "" if it has no such port.
	BrokerURL    string `json:"brokerUrl"`
	WebURL       string `json:"webUrl"`
	BrokerURLTLS string `json:"brokerUrlTls,omitempty"`
	WebURLTLS    string `json:"webUrlTls,omitempty"`
	// Draining says that it is stopping, and takes no more bundles.
	Draining bool `json:"draining,omitzero"`
}

// report is the value of a broker's live key.
type report struct {
	Member
	Listeners    map[string]string `json:"listeners,omitempty"`
	ListenersTLS map[string]string `json:"listenersTls,omitempty"`
	Usage        float64           `json:"usage,omitzero"` // CPU, percent
	Loads        []bundleLoad      `json:"loads,omitempty"`

	Build    topology.Build          `json:"build,omitzero"`
	Gateways map[string]heardGateway `json:"gateways,omitempty"` // by name; replaced, never changed
}

// introduction is the report of a broker that has done nothing yet.
func (o *Options) introduction() report {
	return report{
		Member:    Member{Name: o.Name, BrokerURL: o.BrokerURL, WebURL: o.WebURL, BrokerURLTLS: o.BrokerURLTLS, WebURLTLS: o.WebURLTLS},
		Listeners: o.Listeners, ListenersTLS: o.ListenersTLS, Build: o.Build,
	}
}

type bundleLoad struct {
	Bundle names.Bundle   `json:"bundle"`
	Load   placement.Load `json:"load"`
}

// Brokers returns the region's live brokers, sorted by name.
func (b *Broker) Brokers() []Member {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []Member
	for _, name := range slices.Sorted(maps.Keys(b.members)) {
		all = append(all, b.members[name].Member)
	}
	return all
}

// Leader returns the broker that does the work that one of a region's brokers does for all.
func (b *Broker) Leader() (_ Member, known bool) {
	if brokers := b.Brokers(); len(brokers) > 0 {
		return brokers[0], true
	}
	return Member{}, false
}

// Leads reports whether this broker is the Leader, or knows of none.
func (b *Broker) Leads() bool {
	leader, known := b.Leader()
	return !known || leader.Name == b.opts.Name
}

// join announces the broker, and returns once it has seen the region.
func (b *Broker) join(ctx context.Context) error {
	value, err := reportFormat.Marshal(b.self)
	if err == nil {
		b.presence, err = topology.Announce(ctx, b.opts.Meta, membersPrefix+names.KeySegment(b.opts.Name), value, b.opts.Log)
	}
	if err != nil {
		return fmt.Errorf("join the region as broker %s: %w", b.opts.Name, err)
	}
	return errors.Join(
		b.follow(ctx, membersPrefix, b.seeMembers),
		b.follow(ctx, topology.DivisionsPrefix, func(records []topology.Record) error {
			divisions, err := topology.DecodeDivisions(records)
			b.update(func() { b.divisions = divisions })
			return err
		}),
		b.follow(ctx, topology.OwnersPrefix, func(records []topology.Record) error {
			owners, err := b.ownership.DecodeOwners(records)
			b.update(func() { b.owners = owners })
			return err
		}),
	)
}

// follow gives see a prefix's first snapshot before it returns, and the others in the background.
func (b *Broker) follow(ctx context.Context, prefix string, see func([]topology.Record) error) error {
	snapshots := b.opts.Meta.Watch(b.life, prefix)
	select {
	case records := <-snapshots:
		if err := see(records); err != nil {
			return err
		}
	case <-ctx.Done():
		return fmt.Errorf("read %s from the metadata: %w", prefix, ctx.Err())
	}
	b.spawn(func() {
		for records := range snapshots {
			if err := see(records); err != nil {
				b.opts.Log.Error("passing over metadata that cannot be read", "error", err)
			}
		}
	})
	return nil
}

func decodeMembers(records []topology.Record) (members map[string]report, errs error) {
	members = map[string]report{}
	for _, r := range records {
		if member, err := reportFormat.Decode(r); err != nil {
			errs = errors.Join(errs, err)
		} else {
			members[member.Name] = member
		}
	}
	return members, errs
}

func (b *Broker) seeMembers(records []topology.Record) error {
	members, errs := decodeMembers(records)
	b.update(func() {
		loads := map[names.Bundle]placement.Load{}
		for _, bundles := range b.divisions {
			for _, name := range bundles {
				loads[name] = b.loads[name]
			}
		}
		for _, member := range members {
			for _, l := range member.Loads {
				loads[l.Bundle] = l.Load
			}
		}
		b.members, b.loads = members, loads
	})
	return errs
}

// announce changes what the broker says of itself.
func (b *Broker) announce(change func(*report)) {
	b.update(func() {
		change(&b.self)
		b.publishSelf()
	})
}

// The methods below need mu held.

func (b *Broker) publishSelf() {
	if value, err := reportFormat.Marshal(b.self); err != nil {
		b.opts.Log.Error("cannot encode the broker's report", "error", err)
	} else if b.presence != nil {
		b.presence.Update(value)
	}
}

// eligible returns the brokers that may take a namespace's bundles. Without
// byUsage it assumes that none is busy, which gives those that should have them.
func (b *Broker) eligible(ns names.Namespace, byUsage bool) []string {
	if b.opts.Alone && !b.self.Draining {
		return []string{b.opts.Name}
	}
	var live []federation.Candidate
	for _, name := range slices.Sorted(maps.Keys(b.members)) {
		member := b.members[name]
		if member.Draining || name == b.opts.Name && b.self.Draining {
			continue
		}
		if !byUsage {
			member.Usage = 0
		}
		live = append(live, federation.Candidate{Name: name, Usage: member.Usage})
	}
	return b.opts.Federation.View().Eligible(ns, live)
}

// othersEligible is eligible without this broker.
func (b *Broker) othersEligible(ns names.Namespace) []string {
	return slices.DeleteFunc(b.eligible(ns, true), func(name string) bool { return name == b.opts.Name })
}

// plan starts a placement from the present claims, counting a free bundle as its heir's.
func (b *Broker) plan() *placement.Plan {
	owners := map[names.Bundle]string{}
	for name := range b.owners.Heirs {
		if heir := b.heirOf(name); heir.Broker != "" {
			owners[name] = heir.Broker
		}
	}
	for name, claim := range b.owners.Claims {
		owners[name] = claim.Owner
	}
	return placement.New(owners, b.loads)
}

// heirOf returns the bundle's heir, if it has one that may take it.
func (b *Broker) heirOf(name names.Bundle) topology.Heir {
	if heir, ok := b.owners.Heirs[name]; ok && slices.Contains(b.eligible(name.Namespace, true), heir.Broker) {
		return heir
	}
	return topology.Heir{}
}
