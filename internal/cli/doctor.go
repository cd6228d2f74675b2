package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"stowage.dev/stowage/internal/doctor"
	"stowage.dev/stowage/internal/version"
	"stowage.dev/stowage/internal/words"
)

const nodesShown = 5

func newDoctor() *cobra.Command {
	var cluster clusterFlags
	var output format
	var probeImage string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster before or after installing, and say how to mend what is wrong",
		Long: `Checks versions, the installation, rights, the nodes and what competes for them,
and prints each finding with its fix. In a cluster without Stowage, it checks
whether the cluster is fit for it. It changes nothing, and exits 1 if it finds an
error. -o wide names all of a finding's nodes.`,
		Example: `  stowage doctor
  stowage doctor --context prod -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := cluster.restConfig()
			if err != nil {
				return err
			}
			snapshot, err := doctor.Read(cmd.Context(), config, doctor.Options{Namespace: cluster.ownNamespace(), ProbeImage: probeImage, Version: version.Tag()})
			if err != nil {
				return err
			}
			report := doctor.Examine(snapshot)
			err = output.print(cmd.OutOrStdout(), report, func(w io.Writer) { printFindings(w, report, output == formatWide) })
			if err == nil && !report.Healthy {
				return errors.New("the cluster is not healthy")
			}
			return err
		},
	}
	cluster.add(cmd, ownNamespaceUsage)
	output.addFlag(cmd)
	addProbeImageFlag(cmd, &probeImage)
	return cmd
}

func printFindings(w io.Writer, report *doctor.Report, wide bool) {
	counts := map[doctor.Severity]int{}
	for _, f := range report.Findings {
		counts[f.Severity]++
		fmt.Fprintf(w, "%s: %s\n", f.Severity, printable(f.Problem))
		shown := nodesShown
		if wide {
			shown = len(f.Nodes)
		}
		if len(f.Nodes) > 0 {
			fmt.Fprintf(w, "  On:  %s\n", words.Some(f.Nodes, shown))
		}
		fmt.Fprintf(w, "  Fix: %s\n\n", printable(f.Fix))
	}
	state := fmt.Sprintf("%d of %s opted in", report.OptedIn, words.Count(report.Nodes, "node"))
	if !report.Installed {
		state = words.Count(report.Nodes, "node") + ", without Stowage"
	}
	fmt.Fprintf(w, "%s and %s; %s.\n", words.Count(counts[doctor.Error], "error"), words.Count(counts[doctor.Warning], "warning"), state)
}
