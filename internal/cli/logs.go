package cli

import (
	"context"

	"github.com/spf13/cobra"

	"devstack/internal/stack"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:               "logs COMPONENT",
		Short:             "Print the logs of etcd, dns, kcp or a workload",
		Long:              "Print the logs of etcd, dns, kcp or a workload, with what operators run for it.",
		Example:           "  devstack logs kcp -f",
		ValidArgsFunction: a.completeComponents,
		Args:              takes(1, 1),
		RunE: a.onRunningStack(func(ctx context.Context, running *stack.Running, args []string) error {
			return running.Logs(ctx, args[0], follow, a.stdout)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the pods end")
	return cmd
}
