package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
)

// objectNames completes the names of one kind's objects in the cluster that the command's flags choose.
type objectNames struct {
	kind schema.GroupVersionKind
	// own objects are in Stowage's namespace unless -n is given, whichever the context names.
	own bool
	// offers may be nil, for all.
	offers func(metav1.Object) bool
}

var (
	nodeNames         = objectNames{kind: corev1.SchemeGroupVersion.WithKind("Node")}
	namespaceNames    = objectNames{kind: corev1.SchemeGroupVersion.WithKind("Namespace")}
	podNames          = objectNames{kind: corev1.SchemeGroupVersion.WithKind("Pod")}
	rolloutNames      = objectNames{kind: rolloutKind}
	installationNames = objectNames{kind: v1alpha1.GroupVersion.WithKind("Installation"), own: true}
)

// completionPatience keeps a cluster that does not answer from freezing the shell.
const completionPatience = 5 * time.Second

// first completes a command's only argument.
func (o objectNames) first(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return o.each(cmd, args, typed)
}

// each completes a flag or any argument, after the KIND/ if one was typed. On any failure it offers nothing.
func (o objectNames) each(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	flag := func(name string) string { return cmd.Flag(name).Value.String() }
	cluster := clusterFlags{kubeconfig: flag("kubeconfig"), context: flag("context"), namespace: flag("namespace"), patience: completionPatience}
	c, namespace, err := cluster.connect()
	if o.own {
		namespace = cluster.ownNamespace()
	}
	list := kube.MetadataList(o.kind)
	if err == nil && c.List(cmd.Context(), list, client.InNamespace(namespace)) == nil {
		for _, item := range list.Items {
			if name := kindPrefix(typed) + item.Name; strings.HasPrefix(name, typed) && (o.offers == nil || o.offers(&item)) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// kindPrefix is the KIND/ of KIND/NAME, or empty.
func kindPrefix(argument string) string { return argument[:strings.Index(argument, "/")+1] }

// workloadNames are those that can be adopted, of the kind that was typed.
func workloadNames(typed string) objectNames {
	workload, _ := parseWorkload(kindPrefix(typed)) // only its kind is wanted
	return objectNames{
		kind:   appsv1.SchemeGroupVersion.WithKind(string(workload.Kind)),
		offers: func(obj metav1.Object) bool { return metav1.GetControllerOfNoCopy(obj) == nil },
	}
}

func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
