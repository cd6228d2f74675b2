// Package operator is `stowage-control operator`. It installs Stowage in
// clusters, and hosts schedulers for them.
package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/leader"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/helmhook"
	"stowage.dev/stowage/internal/operator/hosted"
	"stowage.dev/stowage/internal/operator/installation"
	"stowage.dev/stowage/internal/version"
)

type options struct {
	kubeconfig, namespace         string
	healthAddress, metricsAddress string
	election                      leader.Election
	// image is the operator's own.
	image string
}

// New returns the command.
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Keep Installations and HostedSchedulers as their specs say",
		Long: `Installs, upgrades, repairs and removes Stowage in this cluster and in others, as
their Installations say, and runs the schedulers that HostedSchedulers describe.
It first brings the definitions of those two resources up to date.`,
		Example: `  stowage-control operator --image registry.example/stowage/stowage-control:v0.1.0`,
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if _, _, ok := manifests.ControlProgram.Split(o.image); !ok {
				return fmt.Errorf("--image is %q; give one such as %s", o.image, manifests.ControlProgram.Image("registry.example", "v0.1.0"))
			}
			return nil
		}),
		RunE: func(*cobra.Command, []string) error { return o.run(signals.SetupSignalHandler()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: the pod's ServiceAccount)")
	flags.StringVar(&o.namespace, "namespace", manifests.DefaultNamespace, "The operator's own namespace, into which it installs Stowage in this cluster")
	flags.StringVar(&o.image, "image", manifests.ControlProgram.Image("", version.Tag()), "The default image of HostedSchedulers. Its registry is the default of Installations")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "Where /livez and /readyz are served; 0 for nowhere")
	flags.StringVar(&o.metricsAddress, "metrics-address", "0", "Where /metrics is served, without authentication; 0 for nowhere")
	o.election.AddFlags(flags)
	kube.AddVerbosityFlag(flags)
	return cmd
}

func (o *options) registry() string {
	registry, _, _ := manifests.ControlProgram.Split(o.image)
	return registry
}

func (o *options) run(ctx context.Context) error {
	ctrllog.SetLogger(klog.Background())
	config, err := kube.Config("", o.kubeconfig)
	if err != nil {
		return err
	}
	direct, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	// Helm never upgrades a definition.
	if err := kube.Define(ctx, direct, manifests.OperatorDefinitions(), string(manifests.Operator), time.Minute); err != nil {
		return err
	}
	limits := hosted.CacheLimits()
	limits[&batchv1.Job{}] = helmhook.CacheLimit(o.namespace)
	mgr, err := o.election.NewManager(config, manager.Options{
		Scheme: kube.NewScheme(),
		// Only the metadata of Secrets and ConfigMaps is watched. The few that matter are read when needed.
		Client:                 client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}},
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: limits},
		Metrics:                metricsserver.Options{BindAddress: o.metricsAddress},
		HealthProbeBindAddress: o.healthAddress,
		LivenessEndpointName:   "/livez",

		LeaderElectionNamespace: o.namespace,
		LeaderElectionID:        string(manifests.Operator),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		installation.Setup(ctx, mgr, installation.Options{Namespace: o.namespace, Registry: o.registry()}),
		hosted.Setup(mgr, o.image),
		helmhook.Setup(mgr),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
