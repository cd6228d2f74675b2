// Package control is the stowage-control command.
package control

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"stowage.dev/stowage/internal/autoscaler"
	"stowage.dev/stowage/internal/bcs/gateway"
	"stowage.dev/stowage/internal/controller"
	"stowage.dev/stowage/internal/operator"
	"stowage.dev/stowage/internal/operator/hosted"
	schedulercommand "stowage.dev/stowage/internal/scheduler/command"
	"stowage.dev/stowage/internal/scheduler/extender"
	"stowage.dev/stowage/internal/version"
)

// Main runs a command line and returns its exit code. It changes process-wide state.
func Main(args []string) int {
	root := &cobra.Command{
		Use:           "stowage-control",
		Short:         "The parts of Stowage that run in a cluster",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(schedulercommand.New(), controller.New(), autoscaler.New(), extender.New(), gateway.New(), operator.New(), hosted.NewWaitCommand())
	root.SetArgs(args)
	pflag.CommandLine = new(pflag.FlagSet) // or cobra would give every command Kubernetes' global flags
	// An error that comes before the command starts is one of usage.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }

	cmd, err := root.ExecuteC()
	klog.Flush()
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "Error:", err)
	if started {
		return 1
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return 2
}
