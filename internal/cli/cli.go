// Package cli is the stowage command. Results go to standard output and
// progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/internal/exit"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/version"
)

// Main runs the process's command line and returns its exit code.
func Main() int {
	args := os.Args[1:]
	if len(args) > 0 && args[0] == sandbox.ChildCommand {
		return sandbox.RunChild(args[1:])
	}
	pflag.CommandLine = new(pflag.FlagSet) // or cobra would give every command Kubernetes' global flags
	// What the libraries log is also returned as an error, or is of no use to a person.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())

	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return Run(ctx, args, os.Stdin, os.Stdout, os.Stderr)
}

// New returns the command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "stowage",
		Short: "GPU shares for Kubernetes, packed by one placement engine",
		Long: `Stowage gives Kubernetes clusters GPU shares, pinned CPUs, rollouts and node
autoscaling. This command runs a sandbox, simulates and plans, installs Stowage,
and shows and steers a cluster that has it.

It finds a cluster as kubectl does. Results go to standard output, and progress
to standard error. It exits with 0 on success, 1 on failure, and 2 on wrong
usage or bad input.`,
		Example: `  stowage up --demo
  stowage doctor --context prod
  stowage top`,
		Version: version.String(),
	}
	root.AddCommand(newUp(), newDown(), newSimulate(), newPlan(), newTop(), newWhy(), newDashboard(), newImport(), newNode(), newRollout(), newDoctor(),
		newInstall(), newDiff(), newUninstall())
	return root
}

// Run runs a command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := New()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := exit.Execute(ctx, root)
	if err == nil {
		return exit.OK
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	code := exit.Report(cmd, printableError{err})
	if _, badInput := errors.AsType[*input.Error](err); badInput {
		return exit.Usage
	}
	return code
}

// printableError may quote a file or a cluster.
type printableError struct{ error }

func (e printableError) Error() string { return printableLines(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return exit.UsageError{Err: fmt.Errorf(format, args...)}
}

// chooseSubcommand is the RunE of a command that only groups others.
func chooseSubcommand(cmd *cobra.Command, _ []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return usagef("choose one of %s", strings.Join(names, ", "))
}
