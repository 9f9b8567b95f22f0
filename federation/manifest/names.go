package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"parallax/federation"
	"parallax/federation/policy"
	"parallax/internal/names"
)

func itself(name string) string { return name }

func plainName(check func(string) error) func(string) (string, error) {
	return func(name string) (string, error) { return name, check(name) }
}

// parseNamespace takes no legacy name, whose cluster would say nothing here.
func parseNamespace(text string) (names.Namespace, error) {
	if strings.Count(text, "/") != 1 {
		return names.Namespace{}, fmt.Errorf("invalid namespace name %.300q: write tenant/namespace", text)
	}
	return names.ParseNamespace(text)
}

// parseTopic takes no short name either, lest a key that is indented too little become a topic.
func parseTopic(text string) (names.Topic, error) {
	t, legacyCluster, err := names.ParseTopic(text)
	if legacyCluster != "" || !strings.Contains(text, "/") {
		return t, fmt.Errorf("invalid topic name %.300q: write tenant/namespace/topic, or the same after non-persistent://", text)
	}
	if base, index := t.Base(); index >= 0 {
		return t, fmt.Errorf("%s names a partition, which has no settings of its own: write %s", text, topicName(base))
	}
	return t, err
}

func topicName(t names.Topic) string {
	return strings.TrimPrefix(t.String(), string(names.Persistent)+"://")
}

var linkForm = regexp.MustCompile(`^(\S+?) *-> *(\S+)(?: +for +(.+))?$`)

func parseLink(text string) (s federation.LinkScope, err error) {
	parts := linkForm.FindStringSubmatch(text)
	if parts == nil {
		return s, fmt.Errorf(`invalid link %.300q: write "FROM -> TO", or "FROM -> TO for" and a namespace or a topic`, text)
	}
	s.From, s.To = parts[1], parts[2]
	switch target := parts[3]; {
	case target == "":
	case strings.Count(target, "/") <= 1:
		s.Namespace, err = parseNamespace(target)
	default:
		s.Topic, err = parseTopic(target)
		s.Namespace = s.Topic.Namespace
	}
	return s, cmp.Or(names.CheckCluster(s.From), names.CheckCluster(s.To), err)
}

func linkName(s federation.LinkScope) string {
	name := s.From + " -> " + s.To
	switch {
	case s.Topic != names.Topic{}:
		return name + " for " + topicName(s.Topic)
	case s.Namespace != names.Namespace{}:
		return name + " for " + s.Namespace.String()
	}
	return name
}

func parseIsolation(text string) (IsolationName, error) {
	cluster, name, whole := strings.Cut(text, "/")
	if !whole || name == "brokers" { // a route of Pulsar's API
		return IsolationName{}, fmt.Errorf(`invalid isolation policy name %.300q: write cluster/policy, with a policy not named "brokers"`, text)
	}
	return IsolationName{cluster, name}, cmp.Or(names.CheckCluster(cluster), policy.CheckName("isolation policy", name))
}
