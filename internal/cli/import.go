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
		Use:   "import FILE...",
		Short: "Print another system's configuration as Stowage's resources",
		Long: `Converts gpu-quota-admission's gpuquota ConfigMap, or the JSON inside it, into a
GPUQuota for each namespace.

Converts CPU-Pooler's ConfigMap, or its poolconfig-* files, into CPUProfiles that
select the same nodes. The names of a cpu_allocation_mapping in any of the files
become aliases of the pools.

Converts a BCS deployment, in JSON or YAML, into a Rollout. If it has a literal
registry password, a Secret with that password is printed too.

Converts a scheduler Policy of Kubernetes 1.22 or earlier, bare or in a ConfigMap,
into a ConfigMap that a HostedScheduler's spec.configuration can name.

It changes nothing in any cluster. A file may be a folder of files, or - for
standard input.`,
		Example: `  kubectl -n kube-system get configmap gpuquota -o yaml | stowage import - | kubectl apply -f -
  stowage import /etc/cpu-pooler caas.yaml > profiles.yaml
  stowage import deployment.json | kubectl apply -f -
  stowage import policy.cfg | kubectl -n tenant-a apply -f -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := input.ReadForeign(args, stdinOf(cmd))
			if err != nil {
				return err
			}
			printNotes(cmd.ErrOrStderr(), imported.Notes)
			scheme := kube.NewScheme()
			manifests := make([]*unstructured.Unstructured, len(imported.Objects))
			for i, obj := range imported.Objects {
				if manifests[i], err = kube.Manifest(obj, scheme); err != nil {
					return err
				}
			}
			return output.printManifests(cmd.OutOrStdout(), manifests)
		},
	}
	output.addFlag(cmd)
	return cmd
}
