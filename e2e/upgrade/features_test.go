package upgrade

import (
	"fmt"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
	"parallax/topology"
)

// features uses what needs the second format level, in a namespace of its own.
type features struct {
	*stock
	texts    []string // of each topic
	warnings []string // of the deletion and the clearing
}

func newFeatures(t *testing.T, today build, at *harness.Site, name string) *features {
	f := &features{stock: &stock{t: t, by: today, at: at, namespace: fmt.Sprintf("%s/%s-%s", harness.Tenant, at.Name, name)}}
	f.admin("namespaces create NS")
	for _, local := range []string{"offloaded", "deleted", "cleared"} {
		f.admin("topics create NS/"+local, "topics create-subscription NS/"+local+" -s all -m earliest")
		f.texts = f.publish(pulsar.ProducerOptions{Topic: f.topic(local)}, 20, nil)
	}
	f.owes(f.topic("offloaded"), "all", len(f.texts), f.texts)
	for _, command := range []string{"delete -f " + f.topic("deleted"), "clear-backlog -s all " + f.topic("cleared")} {
		result := today.try(t, at, "admin topics "+command)
		require.Zero(t, result.Code, result.Stderr)
		f.warnings = append(f.warnings, result.Stderr)
	}
	return f
}

// commands are what a region refuses until it is finalised.
func (f *features) commands() []string {
	return []string{
		"topics offload " + f.topic("offloaded") + " -s 0",
		"topics restore " + f.topic("deleted"),
		"topics rewind-backlog " + f.topic("cleared") + " -s all",
	}
}

// tryFeatures requires a region that is not finalised to refuse each, and returns what must outlast a rollback.
func tryFeatures(t *testing.T, today build, at *harness.Site) *stock {
	f := newFeatures(t, today, at, "early")
	for _, warning := range f.warnings {
		require.Contains(t, warning, topology.FinalizeCommand)
	}
	for _, command := range f.commands() {
		today.refused(t, at, "admin "+command, topology.FinalizeCommand)
	}
	f.owes(f.topic("cleared"), "all", 0, nil)
	f.verify("with the features refused")
	return f.stock
}

// useFeatures requires each to work in a region that is finalised.
func useFeatures(t *testing.T, today build, at *harness.Site) {
	f := newFeatures(t, today, at, "late")
	for _, command := range f.commands() {
		f.admin(command)
	}
	require.Contains(t, today.run(t, at, "admin topics offload-status -w "+f.topic("offloaded")), "success")
	f.owes(f.topic("deleted"), "all", len(f.texts), f.texts)
	f.owes(f.topic("cleared"), "all", len(f.texts), f.texts)
	f.verify("with the features used")
}
