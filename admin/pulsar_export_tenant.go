package admin

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"parallax/federation/manifest"
	"parallax/internal/fault"
	"parallax/internal/names"
)

// systemTenant has the namespaces that Pulsar keeps for itself, and may have users' too.
const systemTenant = "pulsar"

func isSystemNamespace(name string) bool {
	return name == systemTenant+"/system" || name == "public/functions" ||
		strings.HasPrefix(name, systemTenant+"/") && strings.Contains(name, ":") // a broker's heartbeat
}

func (e *pulsarExport) readTenants() error {
	var all []string
	if err := e.read("/admin/v2/tenants", &all); err != nil {
		return err
	}
	for _, name := range slices.Sorted(slices.Values(all)) {
		if entry := e.entry("tenant", name); e.only.HasTenant(name) && entry.carries("", names.CheckTenant(name)) {
			if err := entry.readTenant(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e pulsarEntry) readTenant(name string) error {
	var fields map[string]json.RawMessage
	var namespaces []string
	if err := e.read("/admin/v2/tenants/"+url.PathEscape(name), &fields); err != nil {
		return err
	}
	if err := e.read("/admin/v2/namespaces/"+url.PathEscape(name), &namespaces); err != nil {
		return err
	}
	if namespaces = slices.DeleteFunc(namespaces, isSystemNamespace); name == systemTenant && len(namespaces) == 0 {
		return nil
	}
	var t manifest.Tenant
	e.fill(form{into: map[string]any{"adminRoles": &t.AdminRoles, "allowedClusters": &t.AllowedClusters}}, fields)
	t.AdminRoles = e.roles("adminRoles", t.AdminRoles)
	if t.AllowedClusters = e.among("allowedClusters", t.AllowedClusters, slices.Collect(maps.Keys(e.Clusters))); len(t.AllowedClusters) == 0 {
		e.carries("", fault.New(fault.Precondition, "it is allowed in no cluster, and is left out with its namespaces"))
		return nil
	}
	e.Tenants[name] = t
	for _, full := range slices.Sorted(slices.Values(namespaces)) {
		local := strings.TrimPrefix(full, name+"/")
		if !e.only.HasNamespace(names.Namespace{Tenant: name, Name: local}) {
			continue
		}
		entry := e.entry("namespace", full)
		if ns, err := names.NewNamespace(name, local); entry.carries("", err) {
			if err := entry.readNamespace(ns); err != nil {
				return err
			}
		}
	}
	return nil
}
