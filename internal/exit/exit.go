// Package exit ends Stowage's programs in one way: with 0 on success, 1 on failure and 2 on wrong usage or bad input.
package exit

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// The codes.
const (
	OK      = 0
	Failure = 1
	Usage   = 2
)

// UsageError is a command line that makes no sense.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Execute runs a command line, and returns the command that it named. An error that
// comes before that starts, as from its flags or its Args, is a [UsageError].
func Execute(ctx context.Context, root *cobra.Command) (*cobra.Command, error) {
	root.SilenceUsage, root.SilenceErrors = true, true
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra would check these only after this hook.
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = UsageError{err}
	}
	return cmd, err
}

// Report prints the error of [Execute], if there is one, and returns the code.
func Report(cmd *cobra.Command, err error) int {
	if err == nil {
		return OK
	}
	cmd.PrintErrln("Error:", err)
	if _, misused := errors.AsType[UsageError](err); misused {
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return Usage
	}
	return Failure
}
