package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"parallax/federation/pulsarrest"
	"parallax/internal/prose"
)

const deleteOnPulsarFlag = "delete-pulsar-topics"

// pulsarGuard refuses a list of clusters by which an Apache Pulsar cluster would
// leave itself out. Pulsar takes such a list, and force-deletes the topics.
type pulsarGuard struct{ meant bool }

func (g *pulsarGuard) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&g.meant, deleteOnPulsarFlag, false, "at Apache Pulsar, go on though that cluster is left out and so deletes its topics, with their backlog")
}

// pulsarLists are a namespace's. Pulsar keeps its topics while either names it.
type pulsarLists struct {
	Replication []string `json:"replication_clusters"`
	Allowed     []string `json:"allowed_clusters"`
}

func (l pulsarLists) all() []string { return slices.Concat(l.Replication, l.Allowed) }

// check is given the clusters that will keep what is at stake, as a function of the namespace's present lists.
func (g *pulsarGuard) check(c call, ns namespaceName, atStake string, keeping func(pulsarLists) []string) error {
	if g.meant {
		return nil
	}
	if pulsar, err := c.atPulsar(); !pulsar {
		return err
	}
	var lists pulsarLists
	if err := c.get(ns.path(namespacesRoot), nil, &lists); err != nil {
		return err
	}
	kept := keeping(lists)
	dropped := slices.DeleteFunc(lists.all(), func(name string) bool { return slices.Contains(kept, name) })
	if len(dropped) == 0 {
		return nil
	}
	var own pulsarrest.Settings
	err := c.get(brokersPath+"/configuration/runtime", nil, &own)
	if _, refused := errors.AsType[*refusedCall](err); err != nil && !refused {
		return err
	}
	switch {
	case own.Cluster == "":
		slices.Sort(dropped)
		return fmt.Errorf("%s is Apache Pulsar, and did not say which cluster it is (it tells only a superuser). The list leaves out %s: if it is among those, "+
			"it would delete %s, backlog included. Nothing has changed. Use a superuser's credentials, or add --%s to go on regardless",
			c.client.ServiceURL, printable(prose.List(slices.Compact(dropped))), atStake, deleteOnPulsarFlag)
	case slices.Contains(dropped, own.Cluster):
		return fmt.Errorf("%s is the Apache Pulsar cluster %s, which the list leaves out, so it would delete %s, backlog included. "+
			"Nothing has changed. Keep %[2]s on the list that Pulsar is given, or add --%[4]s if that is meant",
			c.client.ServiceURL, printable(own.Cluster), atStake, deleteOnPulsarFlag)
	}
	return nil
}

func (g *pulsarGuard) checkClusters(c call, ns namespaceName, clusters []string) error {
	return g.check(c, ns, "its topics of "+ns.String(), func(l pulsarLists) []string { return slices.Concat(clusters, l.Allowed) })
}

func (g *pulsarGuard) checkAllowed(c call, ns namespaceName, allowed []string) error {
	return g.check(c, ns, "its topics of "+ns.String(), func(l pulsarLists) []string { return slices.Concat(l.Replication, allowed) })
}

// checkTopic is for a global list. Pulsar itself refuses a local one that leaves it out.
func (g *pulsarGuard) checkTopic(c call, t topicName, clusters []string) error {
	return g.check(c, t.namespace, "its topic "+t.String(), func(pulsarLists) []string { return clusters })
}

// checkUncovered is for the removal of a topic's local list, which puts its global one in force.
func (g *pulsarGuard) checkUncovered(c call, t topicName) error {
	if pulsar, err := c.atPulsar(); !pulsar || g.meant {
		return err
	}
	var global []string
	if err := c.get(t.path()+"/replication", query{"isGlobal": true}, &global); err != nil || len(global) == 0 {
		return err
	}
	if err := g.checkTopic(c, t, global); err != nil {
		return fmt.Errorf("the topic's global list would come into force: %w", err)
	}
	return nil
}
