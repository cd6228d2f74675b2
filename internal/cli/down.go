package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/sandbox"
)

func newDown() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop a sandbox, and keep its state",
		Long: `Stops the sandbox in the folder, and returns once it has ended. Its nodes and
objects stay for the next "stowage up"; delete the folder to be rid of them.`,
		Example: `  stowage down
  stowage down --dir lab`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			wasRunning, err := sandbox.Dir(dir).Down(cmd.Context())
			switch {
			case err != nil:
				return err
			case wasRunning:
				fmt.Fprintf(cmd.OutOrStdout(), "The sandbox has stopped. Its state stays in %s.\n", dir)
			default:
				fmt.Fprintf(cmd.OutOrStdout(), "No sandbox is running in %s.\n", dir)
			}
			return nil
		},
	}
	addDirFlag(cmd, &dir)
	return cmd
}
