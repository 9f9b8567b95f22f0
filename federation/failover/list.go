package failover

import (
	"slices"

	"parallax/federation"
)

// List returns the states of a tenant's namespaces, or of all for "". With a region it
// keeps those that are there, or whose failover policy has it or has made it active.
func List(v *federation.View, local, tenant, region string) ([]State, error) {
	namespaces := v.AllNamespaces()
	if tenant != "" {
		if _, err := v.FindTenant(tenant); err != nil {
			return nil, err
		}
		namespaces = v.Namespaces(tenant)
	}
	states := []State{}
	for _, ns := range namespaces {
		s := StateOf(v, local, ns)
		if region == "" || s.Active == region || slices.Contains(s.Regions, region) || s.Active == "" && v.Reaches(ns, region) {
			states = append(states, s)
		}
	}
	// A region that was removed may still be the active one.
	if region != "" && !slices.ContainsFunc(states, func(s State) bool { return s.Active != "" }) {
		if _, err := v.FindCluster(region); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Line is one line of a move's answer over HTTP, when progress was asked for. The last has a Result or an Error.
type Line struct {
	Step   *Step   `json:"step,omitempty"`
	Result *Result `json:"result,omitempty"`
	Error  string  `json:"error,omitzero"`
}
