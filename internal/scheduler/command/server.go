package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/scheduler"
)

const (
	emulationFlag = "emulated-version"
	// serverPatience lets a scheduler start beside its API server.
	serverPatience = time.Minute
)

// matchServer makes the scheduler emulate the API server's version, and checks
// that our resources are served if it needs them. Otherwise it would wait for
// ever, and in silence, to list an API that is not there.
func matchServer(ctx context.Context, flags *pflag.FlagSet, opts *options.Options, written *configv1.KubeSchedulerConfiguration, m mode) error {
	kubeconfig := opts.Deprecated.Kubeconfig
	if opts.ConfigFile != "" {
		kubeconfig = written.ClientConnection.Kubeconfig // kube-scheduler then ignores the flag
	}
	restConfig, err := clientcmd.BuildConfigFromFlags(opts.Master, kubeconfig)
	if err != nil {
		return fmt.Errorf("%w; outside a cluster give --kubeconfig, or clientConnection.kubeconfig in --config", err)
	}
	client, err := discovery.NewDiscoveryClientForConfig(restConfig)
	if err != nil {
		return err
	}

	var server *apiversion.Info
	var problem error
	if wait.PollUntilContextTimeout(ctx, time.Second, serverPatience, true, func(ctx context.Context) (bool, error) {
		if server, problem = probe(client, m); problem != nil {
			klog.FromContext(ctx).Info("Waiting for the API server", "reason", problem)
		}
		return problem == nil, nil
	}) != nil {
		return cmp.Or(problem, ctx.Err())
	}
	if flags.Changed(emulationFlag) {
		return nil
	}
	own := opts.ComponentGlobalsRegistry.EffectiveVersionFor(compatibility.DefaultKubeComponent).BinaryVersion()
	emulated, err := versionToEmulate(server, own)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Matching the API server", "emulatedVersion", emulated)
	return flags.Set(emulationFlag, emulated.String())
}

func probe(client discovery.DiscoveryInterface, m mode) (*apiversion.Info, error) {
	server, err := client.ServerVersion()
	if err != nil || m.stock {
		return server, err
	}
	served, err := client.ServerResourcesForGroupVersion(v1alpha1.GroupVersion.String())
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, needed := range []schema.GroupVersionResource{scheduler.Inventories, scheduler.Quotas} {
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == needed.Resource }) {
			return nil, fmt.Errorf("the cluster does not serve %s; apply Stowage's custom resource definitions", needed.GroupResource())
		}
	}
	return server, nil
}

// versionToEmulate returns the older of the two minor versions.
func versionToEmulate(server *apiversion.Info, own *version.Version) (*version.Version, error) {
	theirs, err := kube.VersionOf(server)
	if err != nil {
		return nil, fmt.Errorf("%w; give --%s", err, emulationFlag)
	}
	if theirs.LessThan(kube.OldestKubernetes) {
		return nil, fmt.Errorf("the API server is Kubernetes %s, and Stowage needs %s or later; upgrade the cluster", theirs, kube.OldestKubernetes)
	}
	if own.LessThan(theirs) {
		theirs = own
	}
	return version.MajorMinor(theirs.Major(), theirs.Minor()), nil
}
