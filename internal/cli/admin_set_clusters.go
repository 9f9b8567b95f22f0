package cli

import "github.com/spf13/cobra"

func (a *admin) setClusters() *cobra.Command {
	var clusters list
	var history backfillFlags
	cmd := a.onNamespace("set-clusters", "Set the clusters that a namespace is replicated between, and say which regions have applied that", " --clusters us-west,us-east",
		func(c call, ns namespaceName) error {
			if err := history.postClusters(c, ns, clusters); err != nil {
				return err
			}
			return history.conclude(c, ns.backfillPath(), call.reportApplied)
		})
	cmd.Flags().VarP(&clusters, "clusters", "c", "clusters to replicate between")
	mandatory(cmd, "clusters")
	history.add(cmd)
	return cmd
}
