package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"parallax/federation/manifest"
	"parallax/internal/fault"
)

// PulsarGet makes a GET at an Apache Pulsar cluster, of a path that is escaped
// already. A 404 is a fault.NotFound, and a 405 a fault.Unsupported.
type PulsarGet func(path string) (json.RawMessage, error)

// Omission is something that an Apache Pulsar cluster has, and its export has not.
type Omission struct {
	Entry  string // such as "namespace acme/orders"
	Key    string // as Pulsar names it; "" for the whole entry
	Reason string
}

func (o Omission) String() string {
	if o.Key == "" {
		return o.Entry + ": " + o.Reason
	}
	return o.Entry + ": " + o.Key + ": " + o.Reason
}

// errLacked quotes no value, since some hold credentials.
var errLacked = fault.New(fault.Unsupported, "the file has no such setting")

// ExportPulsar reads the configuration of an Apache Pulsar cluster, by the same
// tables that serve its routes here. What is set there is either in the Document
// or among the Omissions, but for Pulsar's system namespaces and topics.
func ExportPulsar(get PulsarGet, only manifest.Part) (manifest.Document, []Omission, error) {
	e := &pulsarExport{get: get, only: only, Document: manifest.NewDocument()}
	for _, step := range []func() error{e.readSettings, e.readClusters, e.readTenants} {
		if err := step(); err != nil {
			return manifest.Document{}, nil, err
		}
	}
	return e.Document, e.omitted, only.CheckIn(e.Document)
}

type pulsarExport struct {
	manifest.Document
	get      PulsarGet
	only     manifest.Part
	settings map[string]string // of the broker that answers
	omitted  []Omission
}

// pulsarEntry is a cluster, a tenant, a namespace or a topic that is being read.
type pulsarEntry struct {
	*pulsarExport
	name string
}

func (e *pulsarExport) entry(noun, name string) pulsarEntry { return pulsarEntry{e, noun + " " + name} }

// carries notes an omission unless err is nil, and reports whether it is.
func (e pulsarEntry) carries(key string, err error) bool {
	if err != nil {
		e.omitted = append(e.omitted, Omission{e.name, key, err.Error()})
	}
	return err == nil
}

// fill is form.fill, with an omission for each field that the form does not take.
func (e pulsarEntry) fill(f form, fields map[string]json.RawMessage) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if into, honoured := f.into[name]; honoured {
			e.carries(name, decode(fields[name], name, into))
		} else if !f.unset(name, fields[name]) {
			e.carries(name, errLacked)
		}
	}
}

// among returns the clusters of a list that are allowed. Pulsar keeps the others, where apply refuses them.
func (e pulsarEntry) among(key string, listed, allowed []string) (kept []string) {
	for _, cluster := range slices.Compact(slices.Sorted(slices.Values(listed))) {
		if slices.Contains(allowed, cluster) {
			kept = append(kept, cluster)
		} else {
			e.carries(key, fmt.Errorf("the cluster %.300q does not exist, or is not allowed", cluster))
		}
	}
	return kept
}

func (e *pulsarExport) read(path string, into any) error {
	data, err := e.get(path)
	if err == nil && len(data) > 0 {
		if !json.Valid(data) { // Pulsar sends a string without its quotes
			data, _ = json.Marshal(string(data))
		}
		err = decode(data, "the answer", into)
	}
	if err != nil {
		return fmt.Errorf("reading %s of Apache Pulsar: %w", path, err)
	}
	return nil
}

// readIfThere leaves into alone for what has gone since it was listed, and
// for a route that this Pulsar lacks or has switched off.
func (e *pulsarExport) readIfThere(path string, into any) error {
	err := e.read(path, into)
	if kind := fault.KindOf(err); kind == fault.NotFound || kind == fault.Unsupported {
		return nil
	}
	return err
}

// noteIfSet is for a route whose policy cannot be carried.
func (e pulsarEntry) noteIfSet(key, path string) error {
	var value json.RawMessage
	err := e.readIfThere(path, &value)
	if isSet(value) {
		e.carries(key, errLacked)
	}
	return err
}

func isSet(value json.RawMessage) bool { return value != nil && !(form{}).unset("", value) }
