package cli

import "github.com/spf13/cobra"

func (a *admin) setClusters() *cobra.Command {
	var clusters list
	cmd := a.onNamespace("set-clusters", "Set the clusters that a namespace is replicated between, and say which regions have applied that", " --clusters us-west,us-east",
		func(c call, ns namespaceName) error {
			if err := c.post(ns.replicationPath(), nil, clusters); err != nil {
				return err
			}
			return c.reportApplied()
		})
	cmd.Flags().VarP(&clusters, "clusters", "c", "clusters to replicate between")
	mandatory(cmd, "clusters")
	return cmd
}
