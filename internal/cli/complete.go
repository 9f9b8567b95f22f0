package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"parallax/internal/names"
)

// completionPatience keeps a shell from hanging on a region that is away.
const completionPatience = 5 * time.Second

// completeNames has the shell offer the region's names for the first argument of
// each command below cmd, going by the word that stands for it in the usage.
func (t *target) completeNames(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		t.completeNames(sub)
	}
	words := strings.Fields(cmd.Use)
	if len(words) < 2 {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		api, err := t.admin(ctx)
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		offers := slices.DeleteFunc(api.namesFor(words[1], typed), func(name string) bool { return !strings.HasPrefix(name, typed) })
		if len(offers) > 0 && strings.HasSuffix(offers[0], "/") {
			return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// namesFor lists the names that may continue what is typed, one part of a path at a time.
func (r *restAPI) namesFor(placeholder, typed string) (offers []string) {
	scheme, rest := "", typed
	if domain, after, full := strings.Cut(typed, "://"); full {
		scheme, rest = domain+"://", after
	}
	depth := map[string]int{"TENANT": 1, "NAMESPACE": 2, "TENANT/NAMESPACE": 2, "TOPIC": 3}[strings.Trim(placeholder, "[]")]
	parts := strings.Split(rest, "/")
	// A name that is not valid finds nothing, and so does a call that fails.
	switch {
	case placeholder == "CLUSTER":
		_ = r.get(clustersPath, nil, &offers)
		return offers
	case len(parts) > depth:
	case len(parts) == 1:
		_ = r.get(tenantsPath, nil, &offers)
	case names.CheckTenant(parts[0]) != nil:
	case len(parts) == 2:
		_ = r.get("/admin/v2/namespaces/"+parts[0], nil, &offers)
	default:
		offers = r.topicsOf(parts[0], parts[1])
	}
	for i := range offers {
		if offers[i] = scheme + offers[i]; len(parts) < depth {
			offers[i] += "/"
		}
	}
	return offers
}

// topicsOf lists a namespace's persistent topics, partitioned ones by their own name, without the scheme.
func (r *restAPI) topicsOf(tenant, namespace string) (topics []string) {
	ns, err := names.NewNamespace(tenant, namespace)
	if err != nil || r.get("/admin/v2/persistent/"+ns.String(), nil, &topics) != nil {
		return nil
	}
	for i, name := range topics {
		if t, _, err := names.ParseTopic(name); err == nil {
			base, _ := t.Base()
			topics[i] = ns.String() + "/" + base.Local
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
