package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/target"
)

const (
	onlyOperator   = "operator"
	onlyComponents = "components"
)

// leftToTheOperator keeps Flux and Argo CD from updating a workload ahead of the operator, or undoing its rollback.
var leftToTheOperator = labels.Set{"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent", "argocd.argoproj.io/hook": "Skip"}

type dryRunFlags struct {
	dryRun bool
	only   string
	output format
}

func (f *dryRunFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "Print what a first installation consists of, without asking any cluster")
	cmd.Flags().StringVar(&f.only, "only", "", "With --dry-run: "+onlyOperator+" for it and its Installation, or "+onlyComponents+" for Stowage without an operator")
	completeFlag(cmd, "only", onlyOperator, onlyComponents)
	f.output.addFlag(cmd)
}

// run reports whether this is a dry run.
func (f *dryRunFlags) run(w io.Writer, installation *v1alpha1.Installation) (bool, error) {
	if !f.dryRun {
		if f.only != "" || f.output != "" {
			return false, usagef("--only and --output are for --dry-run")
		}
		return false, nil
	}
	objects, err := f.objects(installation)
	if err != nil {
		return true, err
	}
	if cmp.Or(f.output, formatWide) == formatWide {
		return true, f.output.print(w, nil, func(w io.Writer) {
			for _, obj := range objects {
				fmt.Fprintln(w, printable(target.RefOf(obj).String()))
			}
		})
	}
	scheme, written := kube.NewScheme(), make([]*unstructured.Unstructured, len(objects))
	for n, obj := range objects {
		if written[n], err = kube.Manifest(obj, scheme); err != nil {
			return true, err
		}
	}
	return true, f.output.printManifests(w, written)
}

func (f *dryRunFlags) objects(installation *v1alpha1.Installation) ([]client.Object, error) {
	namespace, release := installation.Namespace, &installation.Spec.Release
	remote := installation.Spec.KubeconfigSecret != nil
	switch {
	case f.only == onlyComponents && remote:
		return manifests.Installed(manifests.DefaultNamespace, release), nil
	case f.only == onlyComponents:
		return manifests.Installed(namespace, release), nil
	case f.only != onlyOperator && f.only != "":
		return nil, usagef("--only is %q; choose %s or %s", f.only, onlyOperator, onlyComponents)
	case remote:
		return []client.Object{installation}, nil
	case f.only == onlyOperator:
		return append(operatorManifests(namespace, release), installation), nil
	}
	objects := everything(namespace, release)
	for _, obj := range objects {
		if manifests.TemplateOf(obj) != nil && obj.GetName() != string(manifests.Operator) {
			obj.SetAnnotations(leftToTheOperator)
		}
	}
	return append(objects, installation), nil
}
