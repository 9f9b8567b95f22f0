package federation

import (
	"context"
	"slices"

	"parallax/federation/policy"
	"parallax/internal/names"
)

// fieldPersistence holds all three numbers, so that edits in two regions
// cannot merge into a quorum that neither chose.
const fieldPersistence = "persistence"

// Persistence is how a namespace's new ledgers are spread over bookies.
type Persistence = policy.Persistence

// Persistence returns a namespace's persistence, if it has one of its own.
func (v *View) Persistence(ns names.Namespace) (Persistence, bool) {
	p := v.namespaces[ns].persistence
	return p, p != Persistence{}
}

// SetPersistence gives a namespace a persistence of its own.
func (c *Config) SetPersistence(ctx context.Context, ns names.Namespace, p Persistence) error {
	if err := p.Check(); err != nil {
		return err
	}
	return c.update(ctx, namespaceObject(ns), setField(fieldPersistence, p.String()))
}

// RemovePersistence returns a namespace to the brokers' default.
func (c *Config) RemovePersistence(ctx context.Context, ns names.Namespace) error {
	return c.update(ctx, namespaceObject(ns), setField(fieldPersistence, ""))
}

func setField(name, value string) edit {
	return func(_ *View, r policy.Record, at policy.Stamp) (policy.Record, error) {
		return r.SetField(name, value, at), nil
	}
}

func readPersistence(r policy.Record) (Persistence, error) {
	if text := r.Field(fieldPersistence); text != "" {
		return policy.ParsePersistence(text)
	}
	return Persistence{}, nil
}

// Persistences lists, once each, the persistence policies of the namespaces in this cluster.
func (v *View) Persistences() []Persistence {
	var list []Persistence
	for _, ns := range v.AllNamespaces() {
		if p, set := v.Persistence(ns); set && v.Reaches(ns, v.local) && !slices.Contains(list, p) {
			list = append(list, p)
		}
	}
	return list
}
