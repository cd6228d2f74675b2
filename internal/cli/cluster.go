package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

// clusterFlags choose a cluster as kubectl's do.
type clusterFlags struct {
	kubeconfig, context, namespace string
	// patience bounds each request, unless it is 0.
	patience time.Duration
}

func (f *clusterFlags) add(cmd *cobra.Command, namespaceUsage string) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "Path to the kubeconfig (default $KUBECONFIG, then ~/.kube/config)")
	cmd.Flags().StringVar(&f.context, "context", "", "The kubeconfig's context to use")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := f.loader().RawConfig() // without one there is nothing to offer
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", namespaceNames.each))
}

// given returns the flags that were set, for a command that is suggested.
func (f *clusterFlags) given() (arguments []string) {
	for _, flag := range [][2]string{{"-n", f.namespace}, {"--context", f.context}, {"--kubeconfig", f.kubeconfig}} {
		if flag[1] != "" {
			arguments = append(arguments, flag[:]...)
		}
	}
	return arguments
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil // migrating would write to the user's files
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

func (f *clusterFlags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; give --kubeconfig or set KUBECONFIG (a sandbox's is " + defaultDir + "/kubeconfig)")
	} else if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout = -1, f.patience
	return config, nil
}

// connect returns a client, and the namespace that the flags or the context name.
func (f *clusterFlags) connect() (client.WithWatch, string, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := f.loader().Namespace()
	if err != nil {
		return nil, "", err
	}
	c, err := kube.NewClient(config)
	return c, namespace, err
}

const ownNamespaceUsage = "Stowage's own namespace (default " + manifests.DefaultNamespace + ")"

// ownNamespace ignores the context's namespace, which is where the user works.
func (f *clusterFlags) ownNamespace() string { return cmp.Or(f.namespace, manifests.DefaultNamespace) }
