package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/kube"
)

func newImport() *cobra.Command {
	output := formatYAML
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Print another system's configuration as Stowage's resources",
		Long: `Converts gpu-quota-admission's gpuquota ConfigMap, or the JSON inside it, into a
GPUQuota for each namespace. It changes nothing in any cluster. The file may be
a folder of files, or - for standard input.`,
		Example: "  kubectl -n kube-system get configmap gpuquota -o yaml | stowage import - | kubectl apply -f -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := input.ReadForeign(args[0], stdinOf(cmd))
			if err != nil {
				return err
			}
			printNotes(cmd.ErrOrStderr(), imported.Notes)
			scheme := kube.NewScheme()
			manifests := make([]*unstructured.Unstructured, len(imported.Quotas))
			for i, quota := range imported.Quotas {
				if manifests[i], err = kube.Manifest(quota, scheme); err != nil {
					return err
				}
			}
			return output.printManifests(cmd.OutOrStdout(), manifests)
		},
	}
	output.addFlag(cmd)
	return cmd
}
