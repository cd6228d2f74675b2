package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/internal/operator/installation/step"
	"stowage.dev/stowage/internal/operator/target"
	"stowage.dev/stowage/internal/words"
)

// difference is one item of diff's JSON.
type difference struct {
	// Action is create, update or delete.
	Action    string `json:"action"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Diff is in the unified format.
	Diff string `json:"diff"`
}

func newDiff() *cobra.Command {
	var cluster clusterFlags
	var release releaseFlags
	var output format
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "diff [NAME]",
		Short: "Show what installing or upgrading would change",
		Long: `Shows what "stowage install" with the same flags would change, by dry runs on the
API server. NAME is an Installation; for one of another cluster, that cluster is
asked, with the Installation's kubeconfig.

Objects that would come or go are only named, unless -o wide is given.`,
		Example: `  stowage diff --version v0.2.0
  stowage diff tenant-a -n tenants`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: installationNames.first,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := release.read(cmd, &cluster, args)
			if err != nil {
				return err
			}
			differences, err := diff(cmd.Context(), &cluster, request, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if len(differences) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "Nothing would change.")
			}
			err = output.print(cmd.OutOrStdout(), differences, func(w io.Writer) {
				for _, d := range differences {
					if d.Action == "update" || output == formatWide {
						fmt.Fprint(w, printableLines(d.Diff))
					} else {
						fmt.Fprintln(w, d.Action, d.Kind, printable(objectName(d.Namespace, d.Name)))
					}
				}
			})
			if err == nil && exitCode && len(differences) > 0 {
				return errors.New(words.Count(len(differences), "object") + " would change")
			}
			return err
		},
	}
	cluster.add(cmd, installationNamespaceUsage)
	release.add(cmd)
	output.addFlag(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "Exit 1 if anything would change")
	return cmd
}

func objectName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

func diff(ctx context.Context, flags *clusterFlags, request *installationRequest, notes io.Writer) ([]difference, error) {
	s, err := flags.visit(ctx, request.key)
	if err != nil {
		return nil, err
	}
	wanted, release, err := s.resolve(request)
	if err != nil {
		return nil, err
	}
	if last := wanted.Status.LastHealthy; last != nil {
		release.Registry = cmp.Or(release.Registry, last.Registry) // an operator that is no Deployment
	}
	cluster, err := s.targetOf(ctx, wanted)
	if err != nil {
		return nil, err
	}
	objects := step.Objects(cluster.Namespace, release, &wanted.Status)
	if cluster == s.Cluster && s.helmRelease() == "" {
		objects = withOperator(cluster.Namespace, release, objects)
	}
	survey, err := cluster.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if conflict, err := cluster.Conflicts(ctx, survey, objects); err != nil {
		return nil, err
	} else if conflict != "" {
		fmt.Fprintf(notes, "Note: %s. This is what --take-over would do.\n", printable(conflict))
	}
	changes, err := cluster.Diff(ctx, survey, objects)
	if err != nil {
		return nil, err
	}
	differences := make([]difference, len(changes))
	for i, change := range changes {
		if differences[i], err = differenceOf(change); err != nil {
			return nil, err
		}
	}
	return differences, nil
}

func differenceOf(change target.Change) (d difference, err error) {
	d = difference{Action: "update", Kind: change.Ref.Kind.Kind, Namespace: change.Ref.Namespace, Name: change.Ref.Name}
	if change.Before == nil {
		d.Action = "create"
	} else if change.After == nil {
		d.Action = "delete"
	}
	lines := func(obj *unstructured.Unstructured) []string {
		if obj == nil {
			return nil
		}
		text, failure := yaml.Marshal(obj)
		err = errors.Join(err, failure)
		split := difflib.SplitLines(string(text))
		return split[:len(split)-1] // it adds an empty one
	}
	unified := difflib.UnifiedDiff{A: lines(change.Before), B: lines(change.After), FromFile: change.Ref.String(), ToFile: change.Ref.String(), Context: 3}
	if err == nil {
		d.Diff, err = difflib.GetUnifiedDiffString(unified)
	}
	return d, err
}
