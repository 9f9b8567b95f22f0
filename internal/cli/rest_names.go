package cli

import (
	"net/url"
	"path"
	"strings"

	"parallax/internal/names"
)

// namespaceName is a namespace as the user named it. A legacy name goes to the
// legacy routes, so that the region checks the cluster in it.
type namespaceName struct {
	names.Namespace
	legacyCluster string
}

func parseNamespace(text string) (namespaceName, error) {
	ns, err := names.ParseNamespace(text)
	if parts := strings.Split(text, "/"); len(parts) == 3 {
		return namespaceName{ns, parts[1]}, err
	}
	return namespaceName{Namespace: ns}, err
}

func (n namespaceName) String() string { return path.Join(n.Tenant, n.legacyCluster, n.Name) }

// path returns the namespace's route below a root, such as "persistent".
func (n namespaceName) path(root string) string {
	return path.Join(n.spell("/admin/v2", "/admin"), root, n.String())
}

// spell chooses between a piece of a route and its legacy form.
func (n namespaceName) spell(modern, legacy string) string {
	if n.legacyCluster != "" {
		return legacy
	}
	return modern
}

// topicName is a topic as the user named it.
type topicName struct {
	names.Topic
	namespace namespaceName
}

func parseTopic(text string) (topicName, error) {
	t, cluster, err := names.ParseTopic(text)
	return topicName{t, namespaceName{t.Namespace, cluster}}, err
}

func (t topicName) String() string {
	return string(t.Domain) + "://" + t.namespace.String() + "/" + t.Local
}

func (t topicName) path() string {
	return t.namespace.path(string(t.Domain)) + "/" + url.PathEscape(t.Local)
}

func (t topicName) lookupPath() string {
	return path.Join("/lookup/v2", t.namespace.spell("topic", "destination"), string(t.Domain), t.namespace.String(), url.PathEscape(t.Local))
}

// subscriptionPath escapes the name twice, as Pulsar's API has it.
func (t topicName) subscriptionPath(name string) (string, error) {
	return t.path() + "/subscription/" + url.PathEscape(url.PathEscape(name)), names.CheckSubscription(name)
}
