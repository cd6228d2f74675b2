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
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/version"
)

// Exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2 // also for bad input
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

// Run runs a command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "stowage",
		Short:         "GPU shares for Kubernetes, packed by one placement engine",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newUp(), newDown(), newSimulate(), newPlan(), newTop(), newWhy(), newDashboard(), newImport(), newNode(), newRollout(), newDoctor(),
		newInstall(), newDiff(), newUninstall())
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// An error that comes before the command starts is one of usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "Error:", printableLines(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused || !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, badInput := errors.AsType[*input.Error](err); badInput {
		return exitUsage
	}
	return exitFailure
}

// usageError is a command line that parses but makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
