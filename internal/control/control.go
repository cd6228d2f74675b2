// Package control is the stowage-control command.
package control

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"stowage.dev/stowage/internal/autoscaler"
	"stowage.dev/stowage/internal/bcs/gateway"
	"stowage.dev/stowage/internal/controller"
	"stowage.dev/stowage/internal/exit"
	"stowage.dev/stowage/internal/operator"
	"stowage.dev/stowage/internal/operator/hosted"
	schedulercommand "stowage.dev/stowage/internal/scheduler/command"
	"stowage.dev/stowage/internal/scheduler/extender"
	"stowage.dev/stowage/internal/version"
)

// New returns the command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "stowage-control",
		Short: "The parts of Stowage that run in a cluster",
		Long: `Each command is one component. "stowage install" and the chart run them in pods,
with the right flags and rights; run one yourself to develop or to debug.`,
		Example: "  stowage-control scheduler --kubeconfig ~/.kube/config",
		Version: version.String(),
	}
	root.AddCommand(schedulercommand.New(), controller.New(), autoscaler.New(), extender.New(), gateway.New(), operator.New(), hosted.NewWaitCommand())
	return root
}

// Main runs a command line and returns its exit code. It changes process-wide state.
func Main(args []string) int {
	root := New()
	root.SetArgs(args)
	pflag.CommandLine = new(pflag.FlagSet) // or cobra would give every command Kubernetes' global flags
	defer klog.Flush()
	return exit.Report(exit.Execute(context.Background(), root))
}
