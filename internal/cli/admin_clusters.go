package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"parallax/internal/names"
)

// clusterData stands in for the admin library's type, which has no listener.
type clusterData struct {
	ServiceURL       string `json:"serviceUrl"`
	BrokerServiceURL string `json:"brokerServiceUrl"`
	ListenerName     string `json:"listenerName,omitempty"`
}

func parseCluster(name string) (string, error) { return name, names.CheckCluster(name) }

func (a *admin) clusters() *cobra.Command {
	return group("clusters", "Register the regions that this one can replicate to",
		a.createCluster(), a.updateCluster(), a.joinFederation(), a.retireCluster(),
		a.onCluster("get", "Print a cluster's addresses", "",
			func(c call, path string) error { return c.printObject(path, nil) }),
		a.listing("List the clusters", "clusters list", clustersPath),
		adminAction(a, "delete CLUSTER", "Forget a cluster's addresses; to remove a region, see retire", "clusters delete us-east", parseCluster, call.deleteCluster),
	)
}

func (a *admin) onCluster(name, short, flags string, do func(c call, path string) error) *cobra.Command {
	return adminAction(a, name+" CLUSTER", short, "clusters "+name+" us-east"+flags,
		func(cluster string) (string, error) { return clustersPath + "/" + cluster, names.CheckCluster(cluster) }, do)
}

func (a *admin) createCluster() *cobra.Command {
	var cluster clusterData
	cmd := a.onCluster("create", "Register a cluster, and sync with it once it has registered this one", " --url http://east:8080 --broker-url pulsar://east:6650",
		func(c call, path string) error {
			if cluster.ServiceURL == "" && cluster.BrokerServiceURL == "" && isNotFound(c.get(path, nil, new(clusterData))) {
				return errors.New("give --url or --broker-url: only a cluster that was found in Consul needs neither")
			}
			return c.put(path, nil, cluster)
		})
	addClusterFlags(cmd, &cluster)
	return cmd
}

func (a *admin) updateCluster() *cobra.Command {
	var changed clusterData
	var cmd *cobra.Command
	cmd = a.onCluster("update", "Change a cluster's addresses, keeping what is not given", " --broker-url pulsar://east:6650",
		func(c call, path string) error {
			var cluster clusterData
			if err := c.get(path, nil, &cluster); err != nil {
				return err
			}
			cluster.ServiceURL = cmp.Or(changed.ServiceURL, cluster.ServiceURL)
			cluster.BrokerServiceURL = cmp.Or(changed.BrokerServiceURL, cluster.BrokerServiceURL)
			if cmd.Flags().Changed("listener-name") {
				cluster.ListenerName = changed.ListenerName
			}
			return c.post(path, nil, cluster)
		})
	addClusterFlags(cmd, &changed)
	cmd.MarkFlagsOneRequired("url", "broker-url", "listener-name")
	return cmd
}

func addClusterFlags(cmd *cobra.Command, cluster *clusterData) {
	cmd.Flags().StringVar(&cluster.ServiceURL, "url", "", "the cluster's REST API, http://HOST:PORT")
	cmd.Flags().StringVar(&cluster.BrokerServiceURL, "broker-url", "", "its binary protocol, pulsar://HOST:PORT")
	cmd.Flags().StringVar(&cluster.ListenerName, "listener-name", "", "the advertised listener of its brokers that replication connects to; '' for none")
}
