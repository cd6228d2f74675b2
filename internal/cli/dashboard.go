package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/dashboard"
)

func newDashboard() *cobra.Command {
	var cluster clusterFlags
	var address string
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "See every card and core in a browser",
		Long: `Serves a read-only page on loopback until Ctrl-C, and prints its URL. It reads the
cluster with your kubeconfig, so whoever has that URL, and can reach this machine's
loopback, sees what you may see.`,
		Example: `  stowage dashboard
  stowage dashboard --context prod --address 127.0.0.1:8000`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := dashboard.Listen(cmd.Context(), address)
			if errors.Is(err, dashboard.ErrNotLoopback) {
				return usagef("--address is %q; %w", address, err)
			} else if err != nil {
				return fmt.Errorf("%w; choose another --address, or leave it out", err)
			}
			defer listener.Close()
			options, err := dashboardOptions(cluster)
			if err != nil {
				return err
			}
			server := dashboard.New(cmd.Context(), options)
			if err := server.Connect(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), dashboard.URL(listener.Addr().String(), server.Token))
			fmt.Fprintln(cmd.ErrOrStderr(), "Open that in a browser, and press Ctrl-C here to stop.")
			return server.Serve(cmd.Context(), listener)
		},
	}
	cluster.add(cmd, "The namespace of pasted manifests that name none")
	cmd.Flags().StringVar(&address, "address", "127.0.0.1:0", "Where to listen, on loopback; port 0 is any that is free")
	return cmd
}

func dashboardOptions(cluster clusterFlags) (options dashboard.Options, err error) {
	if options.Config, err = cluster.restConfig(); err != nil {
		return options, err
	}
	if options.Namespace, _, err = cluster.loader().Namespace(); err != nil {
		return options, err
	}
	kubeconfig, err := cluster.loader().RawConfig()
	options.Name = cmp.Or(cluster.context, kubeconfig.CurrentContext, options.Config.Host)
	cluster.namespace = "" // each object has its own
	options.Flags = cluster.given()
	return options, err
}
