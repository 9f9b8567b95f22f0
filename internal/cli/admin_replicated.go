package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

const replicatedStatus = "/replicatedSubscriptionStatus"

func (a *admin) getReplicatedStatus() *cobra.Command {
	return a.onSubscription("get-replicated-subscription-status", "Print whether a subscription is replicated, for each partition", "",
		func(c call, path string) error { return c.printObject(path+replicatedStatus, nil) })
}

func (a *admin) setReplicatedStatus() *cobra.Command {
	var enable, disable bool
	cmd := a.onSubscription("set-replicated-subscription-status", "Start or stop replicating a subscription", " --enable",
		func(c call, path string) error {
			if enable == disable {
				return errors.New("give one of --enable and --disable")
			}
			return c.post(path+replicatedStatus, nil, enable)
		})
	cmd.Flags().BoolVarP(&enable, "enable", "e", false, "replicate it")
	cmd.Flags().BoolVarP(&disable, "disable", "d", false, "keep it to this region")
	return cmd
}
