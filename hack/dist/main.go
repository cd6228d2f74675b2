// Command dist builds a release, and pushes it. Run it from the checkout's root,
// or through `make dist` and `make push`. See docs/releasing.md.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var (
		dir, registry string
		options       buildOptions
	)
	buildCommand := &cobra.Command{
		Use: "build", Short: "Build the archives, the images and the chart", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return build(cmd.Context(), folder(dir), options) },
	}
	buildCommand.Flags().StringVar(&options.version, "version", "", "The release's version (default: the commit's)")
	buildCommand.Flags().StringVar(&options.platforms, "platforms", "host", "GOOS/GOARCH pairs or host, separated by spaces or commas")
	buildCommand.Flags().BoolVar(&options.imagesOnly, "images-only", false, "Leave out the archives and the chart")

	pushCommand := &cobra.Command{
		Use: "push", Short: "Push the images and the chart that were built", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return push(cmd.Context(), folder(dir), registry, cmd.OutOrStdout())
		},
	}
	pushCommand.Flags().StringVar(&registry, "registry", "", "A host and perhaps a path, such as registry.example/stowage")

	root := &cobra.Command{Use: "dist", SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
	root.PersistentFlags().StringVar(&dir, "dir", "dist", "The release's folder")
	root.AddCommand(buildCommand, pushCommand)
	return root
}
